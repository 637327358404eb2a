"""V2 samplers, and the way from circuits to mitigated results."""

from .post_selection import UnaryPostSelectionSampler, post_select, unary_probabilities
from .readout import measure_readout
from .simulator import SimulatorSampler
from .unary_sampler import UnarySampler

__all__ = [
    "SimulatorSampler",
    "UnaryPostSelectionSampler",
    "UnarySampler",
    "measure_readout",
    "post_select",
    "unary_probabilities",
]
