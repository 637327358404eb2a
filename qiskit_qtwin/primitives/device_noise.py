"""Aer's model of a device's noise, applied exactly to small circuits for many bindings at once."""

import math
from collections.abc import Iterator
from functools import lru_cache, reduce

import numpy as np
from qiskit.circuit import CircuitInstruction, Gate, QuantumCircuit
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import PTM
from qiskit.transpiler import QubitProperties, Target

from ..simulator.compilation.expressions import AngleCompiler
from ..simulator.noisy.channels import FIXED, Channel, fuse_channels
from ..simulator.noisy.density import NoisyProgram, NoisySimulation

MAX_DENSITY_QUBITS = 13
"""Their 4ⁿ coefficients take 256 MiB, and two copies are alive at once."""
# The transfer matrix of each of these is a + b·cos θ + c·sin θ.
_ROTATIONS = {"rx", "ry", "rz", "p", "u1", "rxx", "ryy", "rzz", "rzx"}
# Bindings run in batches of about this many probabilities.
_PROBABILITIES_AT_ONCE = 1 << 18


def _placed(circuit: QuantumCircuit, step: CircuitInstruction) -> tuple[str, tuple[int, ...]]:
    """Return an instruction's name and the indices of its qubits."""
    return step.name, tuple(circuit.find_bit(qubit).index for qubit in step.qubits)


def has_transfer_matrices(circuit: QuantumCircuit) -> bool:
    """Say whether the circuit is standard gates on one or two qubits, and then measurements."""
    measured: set[object] = set()
    for step in circuit.data:
        if not measured.isdisjoint((*step.qubits, *step.clbits)):
            return False
        if step.name == "measure":
            measured.update(step.qubits, step.clbits)
            continue
        is_small = step.is_standard_gate() and len(step.qubits) <= 2
        if not is_small or (step.params and step.name not in _ROTATIONS):
            return False
    return True


@lru_cache
def _ideal_terms(name: str) -> np.ndarray:
    """A gate's transfer matrix, or a, b and c of a rotation's, on the first axis."""
    gate: Gate = get_standard_gate_name_mapping()[name]
    if name not in _ROTATIONS:
        return PTM(gate).data.real[None]
    none, quarter, half = (PTM(gate.base_class(t)).data.real for t in (0, math.pi / 2, math.pi))
    constant = (none + half) / 2
    return np.stack([constant, none - constant, quarter - constant])


def _relaxation(qubit: QubitProperties, seconds: float) -> np.ndarray:
    """The transfer matrix of a qubit's decay towards ``|0⟩``."""
    t1 = qubit.t1 or math.inf
    t2 = min(qubit.t2 or math.inf, 2 * t1)
    matrix = np.diag(np.exp(-seconds / np.array([math.inf, t2, t2, t1])))
    matrix[3, 0] = 1 - matrix[3, 3]
    return matrix


class DeviceNoise:
    """The errors that Aer's ``NoiseModel.from_backend`` derives from a calibration, in closed form.

    After each gate its qubits depolarise, and then relax for its duration; together the two make
    up the gate's reported error. Aer's own objects take seconds to turn into matrices.

    Args:
        target: The device.
    """

    def __init__(self, target: Target) -> None:
        self._target = target

    def _gate_error(self, name: str, qubits: tuple[int, ...]) -> np.ndarray:
        known = self._target.get(name, {}).get(qubits)
        size = 2 ** len(qubits)
        relaxation: np.ndarray = np.eye(size**2)
        if known is None:
            return relaxation
        if known.duration and (properties := self._target.qubit_properties):
            each = [_relaxation(properties[qubit], known.duration) for qubit in reversed(qubits)]
            relaxation = reduce(np.kron, each)
        fidelity = (relaxation.trace() / size + 1) / (size + 1)
        unexplained = min(known.error or 0, size / (size + 1)) - (1 - fidelity)
        if unexplained > 0:
            depolarised = min(size * unexplained / (size * fidelity - 1), size**2 / (size**2 - 1))
            relaxation[:, 1:] *= 1 - depolarised
        return relaxation

    def confusion(self, qubit: int) -> np.ndarray:
        """Return a qubit's readout matrix, P(row's bit is read | column's is true): (2, 2)."""
        known = self._target.get("measure", {}).get((qubit,))
        error = getattr(known, "error", None) or 0.0
        false_one = getattr(known, "prob_meas1_prep0", error)
        false_zero = getattr(known, "prob_meas0_prep1", error)
        return np.array([[1 - false_one, false_zero], [false_one, 1 - false_zero]])

    def program(self, circuit: QuantumCircuit) -> NoisyProgram:
        """Return the noisy program whose inputs are the circuit's parameters, in their order.

        Args:
            circuit: On the device's qubits; it ``has_transfer_matrices``, and measures every bit.
        """
        steps = [(_placed(circuit, step), step) for step in circuit.data]
        read_into = {step.clbits[0]: on[0] for (_, on), step in steps if step.clbits}
        confusions = {read_into[bit]: self.confusion(read_into[bit]) for bit in circuit.clbits}
        kinds = {kind for kind, step in steps if not step.clbits}
        noisy = {(name, on): self._gate_error(name, on) @ _ideal_terms(name) for name, on in kinds}

        compiler = AngleCompiler(list(circuit.parameters), [])
        channels = []
        for (name, on), step in steps:
            if name == "measure":
                continue
            terms = noisy[name, on]
            node = FIXED
            if step.is_parameterized():
                node = compiler.node(step.params[0])
            elif step.params:
                angle = float(step.params[0])
                terms = np.tensordot([[1, math.cos(angle), math.sin(angle)]], terms, 1)
            channels.append(Channel(on, terms, node))
        blocks = fuse_channels(channels, confusions)
        return NoisyProgram(blocks, compiler.tape.build(), measured=list(confusions))

    def probabilities(self, circuit: QuantumCircuit, values: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the probabilities of the outcomes, a few bindings at a time.

        Args:
            circuit: On the device's qubits; it ``has_transfer_matrices``, and measures every bit.
            values: Shape (bindings, parameters).

        Yields:
            Shape (some bindings, 2ᵐ), with the first of the m bits the least significant.
        """
        program = self.program(circuit)
        count = max(_PROBABILITIES_AT_ONCE >> circuit.num_clbits, 1)
        for start in range(0, len(values), count):
            batch = np.ascontiguousarray(values[start : start + count], np.float64)
            # Single precision is far finer than any number of shots can resolve.
            simulation = NoisySimulation(program, batch, np.empty(0), dtype=np.float32)
            yield simulation.outputs.clip(min=0).astype(np.float64)
