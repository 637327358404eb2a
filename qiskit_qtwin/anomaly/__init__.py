"""CT inspection: autoencoders that find defects in 3D scans and say how sure they are."""

from .acceptance import AcceptanceRules, Verdict
from .blocks import block_labels
from .detector import AnomalyDetector
from .inspection import Inspection
from .metrics import GreyRule, block_metrics, reliability
from .report import inspect_scans, inspect_to_folder

__all__ = [
    "AcceptanceRules",
    "AnomalyDetector",
    "GreyRule",
    "Inspection",
    "Verdict",
    "block_labels",
    "block_metrics",
    "inspect_scans",
    "inspect_to_folder",
    "reliability",
]
