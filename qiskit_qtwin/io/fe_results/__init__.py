"""Nodal results of finite-element programs, their meshes, and what sensors would read in them."""

from .formats.detection import is_fe_results
from .mesh import Mesh
from .nodal_scalars import NodalScalar
from .output_layout import NodalQuantity, OutputLayout
from .quantity import Quantity
from .reading import read_fe_results
from .results import FEResults
from .sensors.sensor import Sensor

__all__ = [
    "FEResults",
    "Mesh",
    "NodalQuantity",
    "NodalScalar",
    "OutputLayout",
    "Quantity",
    "Sensor",
    "is_fe_results",
    "read_fe_results",
]
