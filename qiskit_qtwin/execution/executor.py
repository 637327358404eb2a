"""Running batches of bindings: within a budget, under the service's limits, and only once."""

import math
import operator
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError
from qiskit.primitives import BitArray

from ..service import MAX_EXECUTIONS, MAX_SHOTS, BudgetError, JobError
from .journal import Journal, circuit_digest
from .modes import Mode

_MAX_VALUES = 2_000_000
_JOB_SECONDS = 2.0
_USUAL_DELAY = 250e-6


class Request(Protocol):
    """A circuit to run ``num_runs`` times. Its bindings are computed only if it is submitted."""

    num_runs: int
    shots: int

    @property
    def circuit(self) -> QuantumCircuit:
        """An ISA circuit with one register."""

    @property
    def bindings(self) -> np.ndarray:
        """A row of parameter values for each run."""


@dataclass(frozen=True)
class Cost:
    """The size of the largest circuit, and the totals of a run."""

    qubits: int = 0
    two_qubit_gates: int = 0
    depth: int = 0
    jobs: int = 0
    shots: int = 0
    qpu_seconds: float = 0.0

    def __add__(self, other: "Cost") -> "Cost":
        mine, theirs = list(vars(self).values()), list(vars(other).values())
        return Cost(*map(max, mine[:3], theirs[:3]), *map(operator.add, mine[3:], theirs[3:]))

    def __str__(self) -> str:
        return (
            f"{self.qubits} qubits, {self.two_qubit_gates:,} two-qubit gates, "
            f"depth {self.depth:,}; {self.jobs:,} jobs, {self.shots:,} shots, "
            f"about {self.qpu_seconds:,.0f} s of QPU time"
        )


@dataclass
class _Job:
    circuit: QuantumCircuit
    bindings: np.ndarray
    shots: int
    key: str = ""
    handle: Any = None
    bits: BitArray | None = None


def _split(request: Request) -> tuple[int, int, int]:
    """How often each binding is repeated, with how many shots, and the bindings in a job."""
    repeats = math.ceil(request.shots / MAX_SHOTS)
    shots = request.shots // repeats
    return (
        repeats,
        shots,
        max(min(MAX_EXECUTIONS // shots, _MAX_VALUES // (request.circuit.num_parameters + 1)), 1),
    )


@dataclass
class Executor:
    """Submits requests and gathers their bits.

    Attributes:
        budget: The most QPU seconds that all requests together may take, by estimate.
        spent: The cost of the requests so far, whether they were run, resumed or only planned.
        job_ids: The jobs that hold their results.
    """

    mode: Mode
    budget: float = math.inf
    journal: Journal | None = None
    spent: Cost = Cost()
    job_ids: list[str] = field(default_factory=list)
    _known: dict[int, tuple[QuantumCircuit, Cost]] = field(default_factory=dict)

    def _one_shot(self, circuit: QuantumCircuit) -> Cost:
        if id(circuit) not in self._known:
            backend, seconds = self.mode.backend, _USUAL_DELAY
            if hasattr(backend, "configuration"):
                seconds = getattr(backend.configuration(), "default_rep_delay", None) or seconds
            with suppress(QiskitError, AttributeError):  # A simulator's gates have no durations.
                seconds += circuit.estimate_duration(backend.target)
            qubits = len({qubit for step in circuit.data for qubit in step.qubits})
            cost = Cost(qubits, circuit.num_nonlocal_gates(), circuit.depth(), 0, 1, seconds)
            self._known[id(circuit)] = circuit, cost
        return self._known[id(circuit)][1]

    def cost(self, requests: Sequence[Request]) -> Cost:
        """What the requests would take."""
        total = Cost()
        for request in filter(lambda request: request.num_runs, requests):
            (repeats, shots, per_job), one = _split(request), self._one_shot(request.circuit)
            jobs, shots = (
                math.ceil(request.num_runs * repeats / per_job),
                request.num_runs * repeats * shots,
            )
            total += replace(
                one,
                jobs=jobs,
                shots=shots,
                qpu_seconds=jobs * _JOB_SECONDS + shots * one.qpu_seconds,
            )
        return total

    def check(self, cost: Cost) -> None:
        """Raise ``BudgetError`` unless ``cost`` fits in what is left."""
        if (total := self.spent + cost).qpu_seconds > self.budget:
            raise BudgetError(
                f"This run needs {total}, and the budget is {self.budget:,g} s. Nothing more was "
                "submitted. Raise the budget, or lower the shots or the fraction."
            )

    def run(self, requests: Sequence[Request]) -> list[Iterator[np.ndarray]]:
        """For each request, each run's bits in turn, as booleans of shape (shots, bits).

        Raises:
            BudgetError: Before anything is submitted, if the requests pass the budget.
            JobError: If a job failed. The others are collected first.
        """
        self.check(cost := self.cost(requests))
        groups = [self._jobs(request) if request.num_runs else [] for request in requests]
        self.spent += cost
        jobs, failures = [job for group in groups for job in group], []
        for job in jobs:
            self._start(job)
        for job in jobs:
            try:
                self._collect(job)
            except Exception as error:
                failures.append((job.handle.job_id(), error))
        if failures:
            kept = (
                f" The rest are kept in {self.journal.folder}; run again to finish."
                if self.journal
                else ""
            )
            raise JobError(
                f"{len(failures)} of {len(jobs)} jobs gave no result; job {failures[0][0]}: "
                f"{failures[0][1]}{kept}"
            ) from failures[0][1]
        return [
            _runs(group, _split(request)[0])
            for group, request in zip(groups, requests, strict=True)
        ]

    def _jobs(self, request: Request) -> list[_Job]:
        repeats, shots, per_job = _split(request)
        bindings = request.bindings.repeat(repeats, axis=0)
        jobs = [
            _Job(request.circuit, bindings[i : i + per_job], shots)
            for i in range(0, len(bindings), per_job)
        ]
        if self.journal:
            content = self.mode.identity, circuit_digest(request.circuit), shots
            for job in jobs:
                job.key = self.journal.key(*content, job.bindings)
        return jobs

    def _start(self, job: _Job) -> None:
        if self.journal and (job_id := self.journal.job_id(job.key)):
            job.bits = self.journal.result(job.key)
            if job.bits is None:
                job.handle = self.mode.find_job(job_id)
            # Only a job known to have failed is bought again; one that cannot be reached raises.
            if job.bits is not None or (
                job.handle and job.handle.status() not in ("ERROR", "CANCELLED")
            ):
                self.job_ids.append(job_id)
                return
        job.handle = self.mode.submit((job.circuit, job.bindings), job.shots)
        self.job_ids.append(job.handle.job_id())
        if self.journal:
            self.journal.record_id(job.key, self.job_ids[-1])

    def _collect(self, job: _Job) -> None:
        if job.bits is None:
            job.bits = job.handle.result()[0].join_data()
            if self.journal:
                self.journal.record_result(job.key, job.bits)


def _runs(jobs: list[_Job], repeats: int) -> Iterator[np.ndarray]:
    parts: list[np.ndarray] = []
    for job in jobs:
        assert job.bits is not None
        for index in range(len(job.bindings)):
            parts.append(job.bits[index].to_bool_array("little"))
            if len(parts) == repeats:
                yield np.concatenate(parts)
                parts = []
