"""V2 samplers and estimators, and the way from circuits to mitigated results."""

from .compiled_estimator import CompiledEstimator
from .compiled_sampler import CompiledSampler
from .post_selection import UnaryPostSelectionSampler, post_select, unary_probabilities
from .readout_errors import measure_readout
from .simulator_sampler import SimulatorSampler
from .unary_sampler import UnarySampler

__all__ = [
    "CompiledEstimator",
    "CompiledSampler",
    "SimulatorSampler",
    "UnaryPostSelectionSampler",
    "UnarySampler",
    "measure_readout",
    "post_select",
    "unary_probabilities",
]
