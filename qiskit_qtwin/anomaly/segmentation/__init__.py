"""Step 1 of an inspection: telling the part from the air, and its materials from each other."""

from .part import Part
from .steps import segment_part

__all__ = ["Part", "segment_part"]
