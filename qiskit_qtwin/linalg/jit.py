"""How the package's numba functions are compiled and cached."""

from collections.abc import Callable
from typing import Any

from numba import njit

Compiled = Any
"""What numba makes of a function. Its arguments may be types that only compiled code has."""

_OPTIONS: dict[str, object] = {"error_model": "numpy", "fastmath": {"contract"}}
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}


def _cached(function: Callable[..., object], options: dict[str, object]) -> Compiled:
    try:
        return njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # Neither the install nor the home folder can be written.
        return njit(nogil=True, **options)(function)


def kernel(function: Callable[..., object]) -> Compiled:
    """Compile an entry point, and cache it on disk for later processes if there is room."""
    return _cached(function, _OPTIONS)


def parallel_kernel(function: Callable[..., object]) -> Compiled:
    """Compile an entry point with a ``prange`` loop, and cache it likewise."""
    return _cached(function, {"parallel": True})


helper: Callable[[Callable[..., object]], Compiled] = njit(**_INTERNAL)
"""Compiles a function that only kernels call; it is cached as a part of them."""

inlined: Callable[[Callable[..., object]], Compiled] = njit(forceinline=True, **_INTERNAL)
"""A helper that is always merged into its caller, where constant arguments fold away."""
