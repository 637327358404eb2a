"""CT inspection: autoencoders that find defects in 3D scans and say how sure they are."""

from .blocks import block_labels
from .detector import AnomalyDetector
from .inspection import Inspection
from .metrics import GreyRule, block_metrics, reliability
from .report import inspect_to_folder

__all__ = [
    "AnomalyDetector",
    "GreyRule",
    "Inspection",
    "block_labels",
    "block_metrics",
    "inspect_to_folder",
    "reliability",
]
