"""Steps 3 and 4 of an inspection: labelling the defects, and measuring them on the grey values.

Tiles yield only the voxels in and around defects. Everything else is done on the union of those
voxels, so that where the tiles fall changes nothing.
"""

from .candidates import LISTED, VOXEL, find_candidates
from .collector import DefectCollector

__all__ = ["LISTED", "VOXEL", "DefectCollector", "find_candidates"]
