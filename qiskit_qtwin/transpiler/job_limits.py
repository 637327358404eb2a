"""The limits of IBM's service, and how work is split to fit them."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from qiskit import QuantumCircuit

# These are from IBM's guides "Job limits" and "Maximum execution time".
MAX_EXECUTIONS = 10_000_000
"""Bindings times shots in one job."""
MAX_INSTRUCTIONS = 26_800_000
"""Control-system instructions on one qubit, over all the circuits of one job."""
MAX_JOB_SECONDS = 3 * 3600
"""The QPU time of one job."""
_INSTRUCTIONS = {"barrier": 0, "rz": 1, "delay": 1, "sx": 2, "x": 2, "measure": 10, "reset": 17}
_OTHER_GATE_INSTRUCTIONS = 5
_START_INSTRUCTIONS = 50  # Added once for each circuit.
# Twirling sets each qubit's gates between two entanglers as RZ SX RZ SX RZ.
_TWIRL_INSTRUCTIONS = 7

MAX_SHOTS = 100_000
"""Shots of one binding."""
# Our own limit, which keeps an upload to some tens of megabytes.
_MAX_PARAMETER_VALUES = 2_000_000


class Executions(NamedTuple):
    """What the service runs for one binding: this many circuits, and this many shots in all."""

    circuits: int
    shots: int


class JobSplit(NamedTuple):
    """How the runs of one circuit are divided into jobs.

    Attributes:
        repeats: How often each binding is sent, since its shots may be too many for once.
        shots: The shots to ask for each time.
        runs_per_job: The most bindings in a job, repeats included.
    """

    repeats: int
    shots: int
    runs_per_job: int


def split_jobs(
    circuit: QuantumCircuit, shots: int, executions: Callable[[int], Executions] | None = None
) -> JobSplit:
    """Return the largest jobs of a circuit that keep to the service's limits.

    Args:
        circuit: An ISA circuit.
        shots: The shots wanted for each binding.
        executions: Gives what is really run when some shots are asked for, if options such as
            twirling change that.
    """
    repeats = math.ceil(shots / MAX_SHOTS)
    shots //= repeats
    sent = executions(shots) if executions else Executions(1, shots)
    instructions = sent.circuits * _instructions_per_qubit(circuit, twirled=sent.circuits > 1)
    runs_per_job = min(
        MAX_EXECUTIONS // sent.shots,
        MAX_INSTRUCTIONS // instructions,
        _MAX_PARAMETER_VALUES // (circuit.num_parameters + 1),
    )
    return JobSplit(repeats, shots, max(runs_per_job, 1))


def _instructions_per_qubit(circuit: QuantumCircuit, twirled: bool) -> int:
    load: Counter[object] = Counter()
    for step in circuit.data:
        count = _INSTRUCTIONS.get(step.name, _OTHER_GATE_INSTRUCTIONS)
        for qubit in step.qubits:
            load[qubit] += count
    busiest = max(load.values(), default=0)
    if twirled:
        busiest += _TWIRL_INSTRUCTIONS * (circuit.depth(lambda step: len(step.qubits) > 1) + 1)
    return _START_INSTRUCTIONS + busiest
