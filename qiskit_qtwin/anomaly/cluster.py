"""Spreading tiles over a Dask cluster."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from .grey import GreyScale
from .tiles import Tile, TileResult

Job = tuple[Tile, str, Any]
"""A tile, the name of its result, and its voxels."""


def on_cluster(
    client: Any, score: Callable[..., TileResult], grey: GreyScale, jobs: Iterable[Job]
) -> Iterator[tuple[Job, TileResult]]:
    """Only a few tiles are in flight at once. Dask runs again those of a worker that dies."""
    from dask import delayed
    from distributed import as_completed

    running: dict[Any, Job] = {}
    jobs, finished = iter(jobs), as_completed()
    while True:
        for job in islice(jobs, max(2 * len(client.nthreads()) + 1 - len(running), 0)):
            future = client.compute(
                delayed(partial(score, grey=grey, tile=job[0]), pure=False)(job[2])
            )
            running[future] = job
            finished.add(future)
        if not running:
            return
        future = next(finished)
        yield running.pop(future), future.result()


def current_client() -> Any:
    """The default client, if the user has made one."""
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None
