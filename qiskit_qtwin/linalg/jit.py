"""How the package's numba functions are compiled and cached."""

from collections.abc import Callable
from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    try:
        return njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # Neither the install nor the home folder can be written.
        return njit(nogil=True, **options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile an entry point, and cache it on disk for later processes if there is room."""
    return _cached(function, _OPTIONS)


def parallel_kernel(function: Callable[..., Any]) -> Any:
    """Compile an entry point with a ``prange`` loop, and cache it likewise."""
    return _cached(function, {"parallel": True})


helper: Callable[[Any], Any] = njit(**_INTERNAL)
"""Compiles a function that only kernels call; it is cached as a part of them."""

inlined: Callable[[Any], Any] = njit(forceinline=True, **_INTERNAL)
"""A helper that is always merged into its caller, where constant arguments fold away."""
