"""Simulated data sets, generated on demand."""

from .bridge import BridgeCases, bridge_response, load_bridge
from .scans import make_scans

__all__ = ["BridgeCases", "bridge_response", "load_bridge", "make_scans"]
