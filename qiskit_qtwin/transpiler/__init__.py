"""Passes, placement and cutting: from logical circuits to those that a device runs.

A circuit in a device's own gates and qubits is called an ISA circuit, for its instruction set
architecture. Importing this package loads neither torch nor numba.
"""

from .convolution import transpile_ortho_conv3d
from .cutting import Piece, cut_layout
from .passes import DropUnusedRBS, LineLayout, MergeRBS, ResynthesizeAsBrick

__all__ = [
    "DropUnusedRBS",
    "LineLayout",
    "MergeRBS",
    "Piece",
    "ResynthesizeAsBrick",
    "cut_layout",
    "transpile_ortho_conv3d",
]
