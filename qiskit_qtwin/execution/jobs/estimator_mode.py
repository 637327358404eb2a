"""A V2 Estimator as the place where circuits run."""

import math
from collections.abc import Iterator

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BaseEstimatorV2, BasePrimitiveJob, PrimitiveResult

from ...transpiler.job_limits import Executions, JobSplit
from ..circuit_layers.sampled import CircuitRequest
from ..tasks import DEFAULT_SHOTS
from .modes import Mode, Options

# What Runtime's Estimator folds by, unless it is told.
_USUAL_NOISE_FACTORS = 3


class EstimatorMode(Mode[CircuitRequest]):
    """A ready Estimator. Its requests are ``CircuitRequest``s with observables.

    Args:
        given: The Estimator.
        options: Must be None.
        own_precision: Whether the Estimator's own precision holds, since no shots were given.
    """

    def __init__(self, given: BaseEstimatorV2, options: Options, own_precision: bool) -> None:
        super().__init__(given, options)
        self._own_precision = own_precision

    def _options(self) -> object:
        # Runtime fills in twirling and mitigation from the resilience level.
        return getattr(self.primitive, "finalize_options", super()._options)()

    @property
    def identity(self) -> str:
        """What, besides the PUB, decides a job's result."""
        own_shots = self._own_precision and self._own_shots()
        # A learnt noise model is left out: it prints differently in each process.
        chosen = ("measure_mitigation", "zne_mitigation", "zne", "pec_mitigation", "pec")
        resilience = [self._option(f"resilience.{name}") for name in chosen]
        return f"{super().identity} {resilience} {own_shots}"

    def _own_shots(self) -> int:
        precision = self._option("default_precision")
        by_precision = math.ceil(precision**-2) if precision else DEFAULT_SHOTS
        return self._option("default_shots") or by_precision

    def executions(self, request: CircuitRequest, shots: int) -> Executions:
        """Return what is run for one binding; with probabilistic error cancellation, at most."""
        each = super().executions(request, self._own_shots() if self._own_precision else shots)
        versions = request.num_bases
        if self._option("resilience.zne_mitigation"):
            factors = self._option("resilience.zne.noise_factors")
            versions *= _USUAL_NOISE_FACTORS if factors == "auto" else len(factors)
        if self._option("resilience.pec_mitigation"):
            if not (overhead := self._option("resilience.pec.max_overhead")):
                raise ValueError("PEC has no bound on its cost; set resilience.pec.max_overhead.")
            versions *= math.ceil(overhead)
        return Executions(versions * each.circuits, versions * each.shots)

    def calibration_shots(self, request: CircuitRequest, shots: int) -> int:
        """Return the shots with which each job learns its readout errors."""
        if not self._option("resilience.measure_mitigation"):
            return 0
        each = super().executions(request, self._own_shots() if self._own_precision else shots)
        circuits = self._option("resilience.measure_noise_learning.num_randomizations")
        return each.shots if circuits == "auto" else circuits * each.shots // each.circuits

    def split(self, request: CircuitRequest) -> JobSplit:
        """Return how a request is divided into jobs. The service divides a binding's shots."""
        split = super().split(request)
        return JobSplit(1, request.shots, max(split.runs_per_job // split.repeats, 1))

    def content(self, request: CircuitRequest) -> object:
        """Return what identifies a request in the journal, besides its bindings and shots."""
        return super().content(request), [one.to_sparse_list() for one in request.observables]

    def _run(self, request: CircuitRequest, bindings: np.ndarray, shots: int) -> BasePrimitiveJob:
        # An Estimator takes ⌈1/precision²⌉ shots, which rounding must not raise by one.
        precision = None if self._own_precision else (shots - 0.5) ** -0.5
        pub = request.circuit, request.observables, bindings[:, None]
        return self.primitive.run([pub], precision=precision)

    def read(self, result: PrimitiveResult) -> np.ndarray:
        """Return a job's expectation values, shape (bindings, observables)."""
        return np.asarray(result[0].data.evs, dtype=np.float64)

    def runs(self, circuit: QuantumCircuit, array: np.ndarray) -> Iterator[np.ndarray]:
        """Yield each binding's expectation values."""
        return iter(array)
