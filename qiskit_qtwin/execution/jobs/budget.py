"""What requests cost, and the account that keeps a run within its budget."""

import math
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError

from ...errors import BudgetError
from ...transpiler.folding import NOISE_FACTOR
from ...transpiler.job_limits import MAX_JOB_SECONDS, JobSplit
from ..tasks import Request
from .modes import Mode

# What IBM's guide to workload usage gives for loading a job.
_JOB_SECONDS = 2.0


@dataclass(frozen=True)
class Cost:
    """What a run on a backend takes. The sizes are those of its largest circuit, before folding.

    Attributes:
        qubits: The qubits that the circuit uses.
        two_qubit_gates: Its two-qubit gates.
        depth: Its depth.
        jobs: The number of jobs.
        shots: All executions of all circuits, calibration included.
        qpu_seconds: The time on the quantum processing unit (QPU): estimated, or billed if more.
    """

    qubits: int = 0
    two_qubit_gates: int = 0
    depth: int = 0
    jobs: int = 0
    shots: int = 0
    qpu_seconds: float = 0.0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            qubits=max(self.qubits, other.qubits),
            two_qubit_gates=max(self.two_qubit_gates, other.two_qubit_gates),
            depth=max(self.depth, other.depth),
            jobs=self.jobs + other.jobs,
            shots=self.shots + other.shots,
            qpu_seconds=self.qpu_seconds + other.qpu_seconds,
        )

    def __str__(self) -> str:
        return (
            f"{self.qubits} qubits, {self.two_qubit_gates:,} two-qubit gates, "
            f"depth {self.depth:,}; {self.jobs:,} job{'' if self.jobs == 1 else 's'}, "
            f"{self.shots:,} shots, "
            f"about {self.qpu_seconds:,.0f} s of QPU time"
        )


class Tariff:
    """Prices requests in one mode. What it learns of a circuit, it works out once."""

    def __init__(self, mode: Mode) -> None:
        self._mode = mode
        # The circuits are kept, so that their ids are not given to others.
        self._shots: dict[int, tuple[QuantumCircuit, Cost]] = {}
        self._splits: dict[tuple[int, int, str], JobSplit] = {}

    def _one_shot(self, circuit: QuantumCircuit) -> Cost:
        if id(circuit) not in self._shots:
            seconds = 0.0
            if self._mode.backend is not None:
                with suppress(QiskitError, AttributeError):  # A simulator's gates take no time.
                    seconds = circuit.estimate_duration(self._mode.backend.target)
            cost = Cost(
                qubits=len({qubit for step in circuit.data for qubit in step.qubits}),
                two_qubit_gates=circuit.num_nonlocal_gates(),
                depth=circuit.depth(),
                qpu_seconds=seconds,
            )
            if NOISE_FACTOR in circuit.metadata:
                cost = Cost(qpu_seconds=seconds)
            self._shots[id(circuit)] = circuit, cost
        return self._shots[id(circuit)][1]

    def split(self, request: Request) -> JobSplit:
        """Return how a request is divided into jobs."""
        self._one_shot(request.circuit)
        key = id(request.circuit), request.shots, self._mode.identity
        if key not in self._splits:
            self._splits[key] = self._mode.split(request)
        return self._splits[key]

    def of_runs(self, request: Request, runs: int) -> Cost:
        """Return the cost of some of a request's bindings, repeats counted singly."""
        split = self.split(request)
        one_shot = self._one_shot(request.circuit)
        jobs = math.ceil(runs / split.runs_per_job)
        shots = runs * self._mode.executions(request, split.shots).shots
        shots += jobs * self._mode.calibration_shots(request, split.shots)
        seconds = jobs * _JOB_SECONDS + shots * (one_shot.qpu_seconds + self._mode.rep_delay)
        return replace(one_shot, jobs=jobs, shots=shots, qpu_seconds=seconds)

    def of(self, requests: Iterable[Request]) -> Cost:
        """Return the cost of whole requests."""
        total = Cost()
        for request in requests:
            if request.num_runs:
                total += self.of_runs(request, request.num_runs * self.split(request).repeats)
        return total


class Budget:
    """The QPU seconds that a run may take, and those that it has taken.

    Args:
        seconds: The limit.
        by_wall_time: Whether all the time from the start of the first job on is billed, as it is
            in a dedicated session.
    """

    def __init__(self, seconds: float, by_wall_time: bool = False) -> None:
        self.seconds = seconds
        self._by_wall_time = by_wall_time
        self._charged = Cost()
        self._clock_start: float | None = None

    @property
    def spent(self) -> Cost:
        """The cost of the requests so far, whether they were run, resumed or only planned."""
        if self._clock_start is None:
            return self._charged
        wall_time = time.monotonic() - self._clock_start
        return replace(self._charged, qpu_seconds=max(self._charged.qpu_seconds, wall_time))

    def charge(self, cost: Cost) -> None:
        """Add to what was spent."""
        self._charged += cost

    def job_finished(self, estimate: float, billed: float) -> None:
        """Charge what a job took beyond its estimate, and start a session's clock."""
        self.charge(Cost(qpu_seconds=max(billed - estimate, 0)))
        if self._by_wall_time and self._clock_start is None:
            # The wait in the queue before the first job is free.
            self._clock_start = time.monotonic() - max(billed, estimate)

    def stop_clock(self) -> None:
        """Fix a session's wall time at what it is now."""
        self._charged = self.spent
        self._clock_start = None

    def check(self, cost: Cost) -> None:
        """Raise ``BudgetError`` unless ``cost`` fits in what is left."""
        total = self.spent + cost
        if total.qpu_seconds > self.seconds and not math.isclose(total.qpu_seconds, self.seconds):
            idle = " A session is billed for its idle time too." if self._by_wall_time else ""
            raise BudgetError(
                f"This run needs {total}, and the budget is {self.seconds:,g} s.{idle} Nothing "
                "more was submitted. Raise the budget, or lower the shots or the fraction."
            )

    def time_limits(self, costs: list[Cost]) -> list[int | None]:
        """Share what is left among jobs, as each one's ``max_execution_time``."""
        if self.seconds == math.inf:
            return [None] * len(costs)
        total = sum(cost.qpu_seconds for cost in costs)
        slack = self.seconds - self.spent.qpu_seconds - total
        limits: list[int | None] = []
        for cost in costs:
            # Half goes evenly, since a short job's overhead is as uncertain as a long one's.
            share = (1 / len(costs) + cost.qpu_seconds / total) / 2
            limit = max(
                math.floor(round(cost.qpu_seconds + share * slack, 6)), math.ceil(cost.qpu_seconds)
            )
            limits.append(min(limit, MAX_JOB_SECONDS))
        return limits
