"""Nodal results of finite-element programs, their meshes, and what sensors would read in them."""

from .reading import FEResults, is_fe_results, read_fe_results

__all__ = ["FEResults", "is_fe_results", "read_fe_results"]
