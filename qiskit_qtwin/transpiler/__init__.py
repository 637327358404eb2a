"""From logical circuits to ISA circuits. Importing this loads neither torch nor numba."""

from .convolution import transpile_ortho_conv3d
from .passes import DropUnusedRBS, LineLayout, MergeRBS, ResynthesizeAsBrick

__all__ = [
    "DropUnusedRBS",
    "LineLayout",
    "MergeRBS",
    "ResynthesizeAsBrick",
    "transpile_ortho_conv3d",
]
