"""Safe use of threads: numba's pool, and Python's for long calls."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba

# numba's fallback pool aborts the process if two threads enter it, and GNU OpenMP hangs after a
# fork. Whoever cannot take this lock works alone; a forked child never can.
_pool = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _pool.acquire(blocking=False))


def default_threads() -> int:
    """Return the threads that ``OMP_NUM_THREADS`` allows, or else all that numba has."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(allowed), 1) if allowed.isdecimal() else numba.config.NUMBA_NUM_THREADS


def run_shares(
    serial: Callable[..., None],
    parallel: Callable[..., None],
    arguments: tuple[object, ...],
    shares: int,
) -> None:
    """Call ``serial(*arguments, share, shares)`` for each share, through ``parallel`` if it can."""
    if shares == 1 or not _pool.acquire(blocking=False):
        for share in range(shares):
            serial(*arguments, share, shares)
        return
    before = numba.get_num_threads()
    try:
        numba.set_num_threads(min(shares, before))
        parallel(*arguments, shares)
    finally:
        numba.set_num_threads(before)
        _pool.release()


def call_together(calls: list[Callable[[], None]]) -> None:
    """Make the calls at once, on this thread and on kept ones; the kernels release the GIL."""
    others = [_helpers(os.getpid()).submit(call) for call in calls[1:]]
    try:
        calls[0]()
    finally:
        for other in others:
            other.result()


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), "qtwin")
