"""What a layer asks of a backend: circuits to run, and how to read their results."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

GRADIENTS = ("auto", "shift", "spsa")
DEFAULT_SHOTS = 4096
# Under "auto", a gradient takes the shots of this many angles, however many there are,
_ANGLES_AT_FULL_SHOTS = 64
# but no shifted circuit gets fewer than this.
_FEWEST_PROBE_SHOTS = 128
# Simultaneous perturbation (SPSA) shifts all angles at once, each by at most the first of these
# and all together by at most the second, in radians. That stands out of the shot noise, and is
# still nearly linear.
_SPSA_SHIFT = 0.3
_SPSA_LENGTH = 0.7

Answer = TypeVar("Answer", covariant=True)
Gradients = tuple[np.ndarray, np.ndarray]
"""The gradients by the inputs and by the weights."""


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
class Task(Generic[Answer]):
    """Requests, and the function that turns their runs into the answer.

    Attributes:
        requests: What to run now.
        finish: Takes each request's runs, as booleans of shape (shots, bits). It gives the answer,
            or the task of a further round.
        later: The requests of all further rounds, for their cost. Their bindings are not read.
    """

    requests: Sequence[Request]
    finish: Callable[[list[Iterator[np.ndarray]]], "Answer | Task[Answer]"]
    later: Sequence[Request] = ()

    @property
    def all_requests(self) -> list[Request]:
        """The requests of this round and of the later ones."""
        return [*self.requests, *self.later]


class SampledNetwork(Protocol):
    """A network's circuits, transpiled for one backend."""

    def outputs(self, inputs: np.ndarray, weights: np.ndarray) -> Task[np.ndarray]:
        """Return the task that gives the outputs, shape (rows, outputs)."""

    def gradients(
        self,
        inputs: np.ndarray,
        weights: np.ndarray,
        cotangents: np.ndarray,
        wanted: tuple[bool, bool],
    ) -> Task[Gradients]:
        """Return the task that gives the gradients of ``(cotangents * outputs).sum()``.

        They are by the inputs and by the weights. One that is not ``wanted`` is arbitrary.
        """


TaskOf = Callable[[SampledNetwork], Task[Answer]]
"""Builds a task from a network's transpiled circuits."""


@dataclass(kw_only=True)
class Settings:
    """How to measure. Most attributes are the arguments of ``run_on``.

    Attributes:
        backend: What to transpile for, or None if any gates will do.
        extrapolate: Whether a circuit layer's gate errors are mitigated too.
        takes_copies: Whether a circuit of packed copies can run.
        pin: Maps a name and a fresh ISA circuit to the one to use; see ``Journal``.
        rng: The source of a task's random choices. It is replaced before each task.
        acceptance: For each batch so far, each row's share of shots that passed post-selection.
    """

    backend: BackendV2 | None
    shots: int | None = None
    mitigate: bool = True
    extrapolate: bool = True
    gradient: str = "auto"
    copies: int | None = None
    piece_qubits: int | None = None
    takes_copies: bool = True
    pin: Callable[[object, QuantumCircuit], QuantumCircuit] = lambda name, circuit: circuit
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    acceptance: list[np.ndarray] = field(default_factory=list)

    @property
    def row_shots(self) -> int:
        """The shots for each row through a layer."""
        return self.shots or DEFAULT_SHOTS

    def probes(self, count: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return shifts s and factors f of ``count`` angles: gradient = Σ f·[y(+s) − y(−s)].

        Both have shape (probes, rows or 1, count).
        """
        if self.gradient != "spsa" or not count:
            unit = np.eye(count)[:, None]
            return math.pi / 2 * unit, unit / 2
        size = min(_SPSA_SHIFT, _SPSA_LENGTH / math.sqrt(count))
        signs = self.rng.choice([-1.0, 1.0], (1, rows, count))
        return size * signs, signs / (2 * math.sin(size))

    def probe_shots(self, count: int) -> int:
        """Return the shots for each row at each shift, in a gradient by ``count`` angles."""
        if self.gradient != "auto" or count <= _ANGLES_AT_FULL_SHOTS:
            return self.row_shots
        shared = self.row_shots * _ANGLES_AT_FULL_SHOTS // count
        return min(max(shared, _FEWEST_PROBE_SHOTS), self.row_shots)
