"""Simulated data sets, generated on demand."""

from .bridge import BridgeCases, load_bridge

__all__ = ["BridgeCases", "load_bridge"]
