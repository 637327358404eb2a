"""One run on a backend: its transpiled networks, its random choices, and plans against jobs."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

import numpy as np
from qiskit_machine_learning.neural_networks import NeuralNetwork

from .circuit_layers.estimated import EstimatedCircuit
from .circuit_layers.sampled import SampledCircuit
from .jobs.budget import Cost
from .jobs.estimator_mode import EstimatorMode
from .jobs.executor import Executor
from .jobs.journal import digest
from .jobs.pins import StalePlacement
from .networks import is_orthogonal
from .orthogonal_layers.amplitudes import SampledAmplitudes, matrix_task
from .tasks import Answer, Request, SampledNetwork, Settings, Task, TaskOf

# Measured matrices are kept for this many sets of angles, so a long training run stays in memory.
_MATRICES_KEPT = 1024


class Dispatcher:
    """Performs the tasks of one run or, while planning, only adds up their cost.

    Args:
        executor: Where the jobs go.
        settings: How to measure.
        seed: Seeds the choices of rows and of SPSA's directions.
        dry_run: Whether to plan throughout.

    Attributes:
        matrices: Measured matrices by network and angles; None for one that was only planned.
        was_asked: Whether any circuit has been wanted, even if only for a plan.
    """

    def __init__(
        self, executor: Executor, settings: Settings, seed: int | None, dry_run: bool
    ) -> None:
        self.executor = executor
        self.settings = settings
        self.dry_run = dry_run
        self.matrices: dict[tuple[NeuralNetwork, bytes], np.ndarray | None] = {}
        self._row_seed = seed or 0
        # A rerun must ask for the same circuits to find them in the journal.
        repeatable = seed is not None or executor.pins is not None
        self._direction_seed = self._row_seed if repeatable else np.random.SeedSequence().entropy
        self._choices = 0
        self._rows_seen: WeakKeyDictionary[NeuralNetwork, int] = WeakKeyDictionary()
        self.was_asked = False
        self._rehearsed: Cost | None = None
        # By the id of its circuit, the largest request of the rehearsal.
        self._largest: dict[int, Request] = {}
        self._simulable: set[tuple[int, int]] = set()
        self._sampled: WeakKeyDictionary[NeuralNetwork, SampledNetwork] = WeakKeyDictionary()

    @property
    def planning(self) -> bool:
        """Whether this is a dry run or a rehearsal."""
        return self.dry_run or self._rehearsed is not None

    @property
    def rehearses(self) -> bool:
        """Whether a call that begins now must be rehearsed first."""
        return not self.planning and self.executor.budget.seconds < math.inf

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Plan the tasks of a block, then raise ``BudgetError`` unless all of them fit."""
        choices = self._choices
        matrices = self.matrices
        self.matrices = dict(matrices)
        rows_seen = self._rows_seen.copy()
        self._rehearsed = Cost()
        try:
            yield
            self.executor.budget.check(self._rehearsed)
            self._check_simulable(self._largest.values())
        finally:
            self._choices = choices
            self.matrices = matrices
            self._rows_seen = rows_seen
            self._rehearsed = None
            self._largest.clear()

    def _check_simulable(self, requests: Iterable[Request]) -> None:
        for request in requests:
            if (size := (id(request.circuit), request.num_runs)) not in self._simulable:
                self.executor.mode.check_simulable(request)
                self._simulable.add(size)

    def _generator(self, seed: object, *arrays: np.ndarray) -> np.random.Generator:
        # The arrays set apart the steps of a training loop that opens a new run for each.
        self._choices += 1
        return np.random.default_rng(int(digest(seed, self._choices, *arrays), 16))

    def choose_rows(
        self, network: NeuralNetwork, rows: int, fraction: float, weights: np.ndarray
    ) -> np.ndarray:
        """Return the sorted indices of a random share of a batch's rows."""
        # What rounding leaves is carried on, or small batches would never send a row.
        seen = self._rows_seen.get(network, 0)
        self._rows_seen[network] = seen + rows
        count = math.floor(fraction * (seen + rows) + 0.5) - math.floor(fraction * seen + 0.5)
        return np.sort(self._generator(self._row_seed, weights).permutation(rows)[:count])

    def _task(self, network: NeuralNetwork, task_of: TaskOf[Answer]) -> Task[Answer]:
        self.was_asked = True
        if network not in self._sampled:
            self._sampled[network] = self._transpiled(network)
        return task_of(self._sampled[network])

    def _transpiled(self, network: NeuralNetwork) -> SampledNetwork:
        if isinstance(self.executor.mode, EstimatorMode):
            return EstimatedCircuit(network, self.settings)
        if is_orthogonal(network):
            return SampledAmplitudes(network.subspace, self.settings)
        return SampledCircuit(network, self.settings)

    def cost(self, network: NeuralNetwork, task_of: TaskOf) -> Cost:
        """Return what a task would take, over all its rounds."""
        return self.executor.tariff.of(self._task(network, task_of).all_requests)

    def plan(self, network: NeuralNetwork, task_of: TaskOf) -> None:
        """Count a task in the rehearsal or the dry run."""
        requests = self._task(network, task_of).all_requests
        cost = self.executor.tariff.of(requests)
        if self._rehearsed is None:
            self.executor.budget.charge(cost)
            return
        self._rehearsed += cost
        for request in requests:
            if request.num_runs >= self._largest.get(id(request.circuit), request).num_runs:
                self._largest[id(request.circuit)] = request

    def perform(
        self, network: NeuralNetwork, task_of: TaskOf[Answer], *operands: np.ndarray
    ) -> Answer:
        """Run a task and return its answer. ``operands`` seed its random choices."""
        seed = self._generator(self._direction_seed, *operands).integers(2**63)
        while True:
            self.settings.rng = np.random.default_rng(seed)
            try:
                return self._run_rounds(self._task(network, task_of))
            except StalePlacement:
                del self._sampled[network]

    def _run_rounds(self, task: Task[Answer]) -> Answer:
        executor = self.executor
        executor.budget.check(executor.tariff.of(task.all_requests))
        self._check_simulable(task.all_requests)
        answer = task.finish(executor.run(task.requests))
        while isinstance(answer, Task):
            answer = answer.finish(executor.run(answer.requests, begun=True))
        return answer

    def matrix(self, network: NeuralNetwork, weights: np.ndarray) -> np.ndarray | None:
        """Return a network's matrix, measured once for each set of angles; None if planning."""
        key = network, weights.tobytes()
        if key not in self.matrices:
            if len(self.matrices) >= _MATRICES_KEPT:
                del self.matrices[next(iter(self.matrices))]
            if self.planning:
                self.plan(network, matrix_task(weights))
                self.matrices[key] = None
            else:
                self.matrices[key] = self.perform(network, matrix_task(weights))
        return self.matrices[key]
