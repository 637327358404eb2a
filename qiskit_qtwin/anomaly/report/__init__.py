"""An inspection as files: tables, volumes, a verdict and one HTML page."""

from .folder import inspect_to_folder
from .summary import inspect_scans

__all__ = ["inspect_scans", "inspect_to_folder"]
