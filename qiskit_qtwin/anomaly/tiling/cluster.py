"""Spreading tiles over a Dask cluster."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from ..blocks import Box
from ..segmentation.slabs import Scan
from .tiles import TileResult

if TYPE_CHECKING:
    from distributed import Client, Future

WORKERLESS_SECONDS = 60.0
"""How long a cluster may be without workers, which is time enough to start or restart some."""
_POLL_SECONDS = 0.5
Result = TypeVar("Result")


class Job(NamedTuple):
    """A tile's work: a function, and the voxels to call it on, which may be a Dask array."""

    inspect: Callable[[np.ndarray], TileResult]
    voxels: np.ndarray


def _result(client: "Client", future: "Future[Result]") -> Result:
    from distributed import wait

    last_seen = time.monotonic()
    while True:
        try:
            wait(future, timeout=_POLL_SECONDS)
        except TimeoutError:
            if client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > WORKERLESS_SECONDS:
                raise ConnectionError(
                    f"The Dask cluster has had no workers for {WORKERLESS_SECONDS:g} seconds. "
                    "Start some and inspect again; a run with a folder resumes."
                ) from None
        else:
            return future.result()


@dataclass(frozen=True)
class _ComputedOnCluster:
    array: Scan
    client: "Client"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def __getitem__(self, box: Box) -> np.ndarray:
        return _result(self.client, self.client.compute(self.array[box]))


def readable(scan: Scan, client: "Client | None") -> Scan:
    """Return a scan to slice here. A Dask array alone would wait for ever for lost workers."""
    return _ComputedOnCluster(scan, client) if client and hasattr(scan, "dask") else scan


def run_jobs(jobs: Iterable[Job | TileResult], client: "Client | None") -> Iterator[TileResult]:
    """Yield each job's result in order, from this process or a cluster; pass on known results.

    Only a few tiles are in flight at once. Dask runs again those of a worker that dies.

    Raises:
        ConnectionError: If the cluster has lost all its workers.
    """
    if client is None:
        yield from (job.inspect(job.voxels) if isinstance(job, Job) else job for job in jobs)
        return
    from dask import delayed

    pending: deque[Future | TileResult] = deque()

    def oldest() -> TileResult:
        first = pending.popleft()
        return first if isinstance(first, TileResult) else _result(client, first)

    for job in jobs:
        if isinstance(job, Job):
            pending.append(client.compute(delayed(job.inspect, pure=False)(job.voxels)))
        else:
            pending.append(job)
        in_flight = sum(not isinstance(entry, TileResult) for entry in pending)
        if in_flight > 2 * len(client.nthreads()) or isinstance(pending[0], TileResult):
            yield oldest()
    while pending:
        yield oldest()


def current_client() -> "Client | None":
    """Return the default client, if the user has made one."""
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None
