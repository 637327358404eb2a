"""How the entry points that share a batch among threads are compiled and cached."""

from collections.abc import Callable
from typing import cast

from numba import njit


def parallel_kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a function with a ``prange`` loop, and cache it on disk if there is room."""
    try:
        compiled = njit(cache=True, nogil=True, parallel=True)(function)
    except RuntimeError:  # Neither the install nor the home folder can be written.
        compiled = njit(nogil=True, parallel=True)(function)
    return cast(Callable[..., None], compiled)
