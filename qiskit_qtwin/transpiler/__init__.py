"""From logical circuits to ISA circuits. Importing this loads neither torch nor numba."""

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
