"""The web application: which address gives what. It needs the ``web`` extra."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from functools import cache, partial

import orjson
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ..monitor import Monitor
from ..page.content import PageContent
from ..page.state import Json, version_of
from . import http_api
from .origins import allowed_hosts, refusal_of

Endpoint = Callable[[Request], Awaitable[Response]]
MOST_REQUEST_BYTES = 1 << 20
# The page's request for news is answered at the first change, but no sooner than the first of
# these seconds, which spares a browser under a fast feed; and by the second, as a sign of life.
_SHORTEST_WAIT = 0.08
_LONGEST_WAIT = 1.0
_CHECK_EVERY = 0.02


def _response(content: Json | bytes, status: int = 200) -> Response:
    if isinstance(content, bytes):
        return Response(content, status, media_type="application/octet-stream")
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)  # NaN becomes null.
    return Response(body, status, media_type="application/json")


def _answer(work: Callable[[], Json | bytes]) -> Response:
    try:
        return _response(work())
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        return _response({"error": str(error)}, 400)


def _get(path: str, answer: Callable[[QueryParams], Json | bytes]) -> Route:
    return Route(path, lambda request: _answer(lambda: answer(request.query_params)))


def _with_json_body(answer: Callable[[object], Json]) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_REQUEST_BYTES:
                return _response({"error": "A request may have at most 1 MiB."}, 413)
        return await run_in_threadpool(_answer, lambda: answer(json.loads(body)))

    return endpoint


def _from_our_page_only(endpoint: Endpoint, host: str) -> Endpoint:
    async def guarded(request: Request) -> Response:
        if refusal := refusal_of(request.headers, host):
            return _response({"error": refusal}, 403)
        return await endpoint(request)

    return guarded


def _page_routes(monitor: Monitor) -> list[Route]:
    content = PageContent(monitor)

    async def state(request: Request) -> Response:
        if after := request.query_params.get("after"):
            deadline = time.monotonic() + _LONGEST_WAIT
            await asyncio.sleep(_SHORTEST_WAIT)
            while time.monotonic() < deadline and version_of(monitor.snapshot()) == after:
                await asyncio.sleep(_CHECK_EVERY)
        return _response(await run_in_threadpool(content.state))

    def history(query: QueryParams) -> Json:
        return content.charts.latest(
            quantity=query.get("quantity"),
            output=query.get("output"),
            channel=int(query["channel"]) if "channel" in query else None,
            most_channels=int(query.get("channels", 1)),
        )

    return [
        Route("/state", state),
        _get("/setup", lambda _: content.setup()),
        _get("/mesh", lambda _: content.mesh()),
        _get("/field", lambda query: content.field(query.get("quantity"))),
        _get(
            "/node", lambda query: content.node(query.get("quantity"), int(query.get("vertex", 0)))
        ),
        _get(
            "/outputs", lambda query: content.outputs(query.get("quantity"), query.get("match", ""))
        ),
        _get("/history", history),
    ]


def application(monitor: Monitor, host: str) -> Starlette:
    """Return the page and the API of a monitor, for a server that listens on ``host``."""
    model = cache(partial(http_api.model, monitor))
    predict = _with_json_body(partial(http_api.predict, monitor))
    acknowledge = _with_json_body(partial(http_api.acknowledge, monitor))
    routes = [
        _get("/api/model", lambda _: model()),
        _get("/api/latest", lambda _: http_api.latest(monitor)),
        _get("/api/alarms", lambda _: http_api.alarms(monitor)),
        Route("/api/predict", predict, methods=["POST"]),
        Route("/api/acknowledge", _from_our_page_only(acknowledge, host), methods=["POST"]),
        Mount("/api/page", routes=_page_routes(monitor)),
        Mount("/", StaticFiles(packages=[("qiskit_qtwin.twin.live", "web")], html=True)),
    ]
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=allowed_hosts(host))
    return Starlette(routes=routes, middleware=[hosts])
