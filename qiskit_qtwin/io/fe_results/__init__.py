"""Nodal results of finite-element programs, their meshes, and what sensors would read in them."""

from .formats import is_fe_results
from .mesh import Mesh
from .quantity import Quantity
from .reading import read_fe_results
from .results import FEResults

__all__ = ["FEResults", "Mesh", "Quantity", "is_fe_results", "read_fe_results"]
