"""One batch's way to a backend and back."""

import math
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..execution.executor import Cost, Executor
from ..execution.sampled import SampledAmplitudes, SampledExpectations, Settings, Task
from ..qnn import OrthogonalQNN
from .autograd import Evaluator


class Router:
    """Sends a share of each batch to an executor, and leaves the rest to the exact kernel.

    Attributes:
        planning: Whether to only add up the cost, and answer exactly.
        owed: What the backward pass of the latest planned call will cost.
    """

    def __init__(
        self, executor: Executor, settings: Settings, fraction: float, max_qubits: float
    ) -> None:
        self.executor, self.settings, self.fraction = executor, settings, fraction
        self._max_qubits = max_qubits
        self.planning, self.closed, self.owed = False, False, Cost()
        self._sampled: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()

    def takes(self, network: Any) -> bool:
        """Whether the network is narrow enough to be sent."""
        wide = (
            isinstance(network, OrthogonalQNN)
            and network.subspace.layout.num_qubits > self._max_qubits
        )
        return not wide

    def sampled(self, network: Any) -> Any:
        """The network's circuits on the backend; they are transpiled once."""
        if network not in self._sampled:
            kind = SampledAmplitudes if isinstance(network, OrthogonalQNN) else SampledExpectations
            self._sampled[network] = kind(network, self.settings)
        return self._sampled[network]

    def evaluator(self, network: Any, exact: Evaluator, wanted: tuple[bool, bool]) -> Evaluator:
        """What a layer calls in place of its kernel; ``wanted`` says which gradients it needs."""
        return partial(RoutedEvaluation, self, network, exact, wanted)

    def perform(self, task: Task) -> Any:
        """The task's answer, or None while planning."""
        if self.closed:
            raise RuntimeError("The run_on block has ended; call backward inside it.")
        if self.planning:
            self.executor.spent += self.executor.cost(task.requests)
            return None
        return task.finish(self.executor.run(task.requests))


class RoutedEvaluation:
    """One batch through a layer under a ``Router``; it stands in for the kernel's evaluation."""

    def __init__(
        self,
        router: Router,
        network: Any,
        exact: Evaluator,
        wanted: tuple[bool, bool],
        inputs: np.ndarray,
        weights: np.ndarray,
        differentiable: bool,
    ) -> None:
        if not (np.isfinite(inputs).all() and np.isfinite(weights).all()):
            raise ValueError("A circuit's inputs or weights hold NaN or infinity.")
        self._router, self._sampled, self._wanted = router, router.sampled(network), wanted
        count = math.floor(router.fraction * len(inputs) + 0.5)
        self._rows = rows = np.sort(router.settings.rng.permutation(len(inputs))[:count])
        self._given = inputs[rows].astype(np.float64), weights.astype(np.float64)
        self._exact = exact(inputs, weights, differentiable)
        self.outputs = self._exact.outputs
        if count and (measured := router.perform(self._sampled.outputs(*self._given))) is not None:
            self.outputs[rows] = measured
        if count and differentiable and router.planning:
            # Any cotangents will do for the cost, so long as no two rows are alike.
            cotangents = np.random.default_rng(0).normal(size=self.outputs[rows].shape)
            router.owed += router.executor.cost(self._task(cotangents).requests)

    def _task(self, cotangents: np.ndarray) -> Task:
        return self._sampled.gradients(*self._given, cotangents.astype(np.float64), self._wanted)

    def gradients(self, cotangents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gradients of ``(cotangents * outputs).sum()`` by the inputs and by the weights."""
        router, rows = self._router, self._rows
        if not router.planning:
            router.executor.check(router.owed)
            router.owed = Cost()
        measured = router.perform(self._task(cotangents[rows])) if len(rows) else None
        if measured is None:
            return self._exact.gradients(cotangents)
        others = cotangents.copy()
        others[rows] = 0
        by_input, by_weight = self._exact.gradients(others)
        by_input[rows] = measured[0]
        by_weight += measured[1]
        return by_input, by_weight
