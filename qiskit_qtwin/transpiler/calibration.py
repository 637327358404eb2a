"""Reading a device's calibration so that no gap in it passes for a perfect qubit."""

import math

from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.transpiler import InstructionProperties, Target

# IBM reports an error of 1 for a gate that failed its calibration; a readout at ½ is a coin.
_DEAD_ERROR = 0.5
# RZ is a change of frame, and has no error.
_GATES = ("sx", "x", "rx", "cx", "cz", "ecr", "rzz")
_RZZ_BOUNDS = [(0, math.pi / 2)]
# The errors assumed of a circuit under a noise model that comes with no calibration.
_UNSTATED_ERRORS = 0.2

Errors = dict[tuple[int, ...], float]


def _stated_error(properties: InstructionProperties | None) -> float:
    return getattr(properties, "error", None) or 0.0


def working_errors(target: Target, name: str) -> Errors:
    """Return an instruction's error on each tuple of qubits where it works.

    Where the calibration gives none, the error is taken to be that of the worst working one.
    """
    stated = {on: _stated_error(given) for on, given in target[name].items() if on is not None}
    # A link that is dead one way is dead.
    working = {on: e for on, e in stated.items() if max(e, stated.get(on[::-1], 0)) < _DEAD_ERROR}
    worst = max(working.values(), default=0.0)
    return {on: error or worst for on, error in working.items()}


def dead_qubits(target: Target) -> set[int]:
    """Return the qubits that cannot be rotated or read."""
    dead: set[int] = set()
    for name in ("sx", "measure"):
        if name in target and None not in target[name]:
            working = working_errors(target, name)
            dead.update(qubit for qubit in range(target.num_qubits) if (qubit,) not in working)
    return dead


def working_target(target: Target) -> Target:
    """Return the target without links that are dead or end on a dead qubit, and with no gaps.

    Qiskit's layout passes read a missing error as zero, and its routing reads no errors at all.
    """
    dead = dead_qubits(target)
    changed = {}
    for name in {*_GATES, "measure"}.intersection(target):
        if None in (given := target[name]):
            continue
        errors = working_errors(target, name)
        kept = {on: errors.get(on, 1.0) for on in given if len(on) == 1}
        kept |= {on: error for on, error in errors.items() if dead.isdisjoint(on)}
        if kept != {on: _stated_error(properties) for on, properties in given.items()}:
            changed[name] = {
                on: InstructionProperties(getattr(given[on], "duration", None), kept[on])
                for on in given
                if on in kept
            }
    if not changed:
        return target
    working = Target(
        num_qubits=target.num_qubits, dt=target.dt, qubit_properties=target.qubit_properties
    )
    for name in target:
        operation = target.operation_from_name(name)
        if not isinstance(operation, type) and (where := changed.get(name, target[name])):
            # A target does not tell its bounds, and RZZ is the one gate that IBM bounds.
            bounds = _RZZ_BOUNDS if name == "rzz" and target.gate_has_angle_bounds(name) else None
            working.add_instruction(operation, dict(where), name=name, angle_bounds=bounds)
    return working


def expected_gate_errors(circuit: QuantumCircuit, backend: BackendV2 | None) -> float:
    """Return how many gate errors a shot of an ISA circuit has on average, by the calibration."""
    target = getattr(backend, "target", None)
    if target is None:
        return 0.0
    gates = {name: working_errors(target, name) for name in _GATES if name in target}
    total = 0.0
    for step in circuit.data:
        if step.name in gates:
            on = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
            total += gates[step.name].get(on, 0.0)
    has_noise_model = getattr(getattr(backend, "options", None), "noise_model", None) is not None
    return total or _UNSTATED_ERRORS * has_noise_model


def runs_on(circuit: QuantumCircuit, target: Target) -> bool:
    """Return whether the device has every instruction of an ISA circuit, in working order."""
    for step in circuit.data:
        on = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
        if step.name != "barrier" and not (
            target.instruction_supported(step.name, on)
            and _stated_error(target[step.name].get(on)) < _DEAD_ERROR
        ):
            return False
    return True
