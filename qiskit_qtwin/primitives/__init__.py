"""V2 samplers and estimators, and post-selection of their results.

Their input is a PUB (primitive unified bloc): a circuit with its parameter values and, for an
estimator, its observables. A *binding* is one set of those values.
"""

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
