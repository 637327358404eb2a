"""Serving a monitor's web page and HTTP API."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...extras import need
from .http.origins import SAFETY_HEADERS, in_url
from .monitor import Monitor

if TYPE_CHECKING:
    from starlette.applications import Starlette

_SECONDS_TO_STOP = 5


@dataclass(frozen=True)
class RunningPage:
    """A server that is running.

    Attributes:
        address: The URL of its page.
        is_alive: Returns whether it still runs.
    """

    address: str
    is_alive: Callable[[], bool]


def create_app(monitor: Monitor, host: str = "127.0.0.1") -> "Starlette":
    """Return the ASGI application of a monitor's page and API.

    Args:
        monitor: What is shown. The caller keeps it polling.
        host: What the server will listen on.

    Raises:
        ImportError: If the ``web`` extra is not installed.
    """
    need("starlette", "web")
    from .http.routes import application

    return application(monitor, host)


@contextmanager
def serve_page(monitor: Monitor, host: str = "127.0.0.1", port: int = 0) -> Iterator[RunningPage]:
    """Serve a monitor's page and API from another thread, until the ``with`` block ends.

    Args:
        monitor: What is shown. The caller keeps it polling.
        host: The name or address to listen on.
        port: The port, or 0 for any free one.

    Yields:
        The server, which already accepts connections.

    Raises:
        ImportError: If the ``web`` extra is not installed.
        OSError: If the port is taken, or the host is not this machine.
    """
    uvicorn = need("uvicorn", "web")
    config = uvicorn.Config(create_app(monitor, host), log_level="warning", headers=SAFETY_HEADERS)
    server = uvicorn.Server(config)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:
        # Otherwise each small answer waits some 40 ms for the acknowledgement of its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield RunningPage(f"http://{in_url(host)}:{listener.getsockname()[1]}", thread.is_alive)
        finally:
            server.should_exit = True
            thread.join(_SECONDS_TO_STOP)
