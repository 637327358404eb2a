"""The parts of a fitted twin."""

from dataclasses import dataclass

from ..model.surrogate import Surrogate
from ..version1.intervals import Format1Intervals
from .checks.sensor_check import SensorCheck
from .intervals import Intervals


@dataclass(eq=False)
class Trust:
    """A twin's surrogate, with all that says how far to trust it.

    Attributes:
        surrogate: The map from readings to fields.
        check: Imputes dead channels, and judges readings by how their channels agree.
        intervals: Bounds the error of each output.
    """

    surrogate: Surrogate
    check: SensorCheck
    intervals: Intervals | Format1Intervals
