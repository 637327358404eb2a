"""Simulated data sets, generated on demand."""

from .bridge import BridgeCases, load_bridge
from .scans import make_scans

__all__ = ["BridgeCases", "load_bridge", "make_scans"]
