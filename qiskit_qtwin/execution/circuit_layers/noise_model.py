"""What ``run_on`` would measure of a circuit layer, as a noisy program."""

import math
from dataclasses import replace

import numpy as np
from qiskit.transpiler import Target
from scipy.linalg import block_diag

from ...primitives.device_noise import DeviceNoise, has_transfer_matrices
from ...simulator._cpu.tape import Op, Tape, TapeBuilder
from ...simulator.noisy.channels import FIXED
from ...simulator.noisy.density import NoisyProgram
from ..networks import CircuitNetwork, ProbabilityNetwork, gives_expectations, gives_probabilities
from .readouts import PauliReadout
from .template import CircuitTemplate

MAX_NOISY_QUBITS = 10
"""The qubits of a circuit under noise. A state then has 4¹⁰ coefficients, or 4 MiB."""
# Routing may borrow a few more.
_MOST_DEVICE_QUBITS = MAX_NOISY_QUBITS + 2


class NoiseModel:
    """A network's circuit, placed on a device, with that device's errors.

    Args:
        network: A compiled network of expectations or probabilities.
        target: The device.
        corrects_readout: Whether the decoding inverts each qubit's confusion matrix.

    Attributes:
        circuit: The ISA circuit.
        program: Gives the outcomes' probabilities. Its inputs are the network's, then a row of
            ``bases``.
        bases: The angles that choose each measurement basis, shape (bases, angles).
        decoders: What each outcome adds to each output, shape (bases, outcomes, outputs).

    Raises:
        ValueError: If the outputs are a state, or depend on too many qubits.
    """

    def __init__(self, network: CircuitNetwork, target: Target, *, corrects_readout: bool) -> None:
        rotated: list[int] = []
        self.bases = np.empty((1, 0))
        if gives_expectations(network):
            readout = PauliReadout(network.observables)
            measured = readout.measured
            rotated = readout.rotated
            self.bases = readout.bases
        elif gives_probabilities(network):
            measured = list(dict.fromkeys(network.measured_qubits))
        else:
            raise ValueError("A noisy circuit has no state. Read expectations or probabilities.")
        _check_width(len(measured), MAX_NOISY_QUBITS)
        template = CircuitTemplate(network, target, measured, rotated)
        self.circuit = template.circuit
        if not has_transfer_matrices(self.circuit):
            gates = list(self.circuit.count_ops())
            raise ValueError(f"Cannot simulate the noise of this device's gates {gates}.")
        noise = DeviceNoise(target)
        program = noise.program(self.circuit)
        felt = {qubit for block in program.blocks for qubit in block.qubits if qubit >= 0}
        _check_width(len(felt), _MOST_DEVICE_QUBITS)
        self.program = _of_inputs_and_weights(
            program, template, len(network.input_params), self.bases.shape[1]
        )

        outcomes = np.arange(1 << len(measured))[:, None] >> np.arange(len(measured)) & 1
        if gives_probabilities(network):
            decoders = _probability_decoders(network, measured, outcomes)
        else:
            decoders = _expectation_decoders(readout, outcomes)
        for bit, qubit in enumerate(program.measured if corrects_readout else []):
            by_bit = decoders.reshape(-1, 2, decoders.shape[2] << bit)
            decoders = (np.linalg.inv(noise.confusion(qubit)).T @ by_bit).reshape(decoders.shape)
        self.decoders = decoders


def _check_width(qubits: int, most: int) -> None:
    if qubits > most:
        raise ValueError(
            f"Too many qubits: the outputs depend on {qubits} of the device's, and noise is "
            f"simulated for circuits of up to {MAX_NOISY_QUBITS}. Use run_on for wider ones."
        )


def _expectation_decoders(readout: PauliReadout, outcomes: np.ndarray) -> np.ndarray:
    """Decode a single shot of each outcome in each basis."""
    count = len(readout.bases)
    shots = outcomes[:, None].astype(bool)
    signs = [readout.statistics(shots, basis, None).mean for basis in range(count)]
    statistics = block_diag(*(one.reshape(len(shots), one.size // len(shots)) for one in signs))
    # Each basis brings its share of the observables' constants.
    constants = readout.outputs(np.zeros_like(statistics[:1]), physical=False)
    values = readout.outputs(statistics, physical=False) - constants * (1 - 1 / count)
    return values.reshape(count, len(shots), -1)


def _probability_decoders(
    network: ProbabilityNetwork, measured: list[int], outcomes: np.ndarray
) -> np.ndarray:
    bits = outcomes[:, [measured.index(wire) for wire in network.measured_qubits]]
    indices = network.output_index(bits @ (1 << np.arange(bits.shape[1])))
    decoders = np.zeros((1, len(outcomes), math.prod(network.output_shape)))
    decoders[0, np.arange(len(outcomes)), indices] = 1
    return decoders


def _of_inputs_and_weights(
    program: NoisyProgram, template: CircuitTemplate, num_inputs: int, basis_angles: int
) -> NoisyProgram:
    """Return the program with the template's own tape in front of it, to compute its slots."""
    builder = TapeBuilder(template.tape)
    slots = []
    for parameter in template.circuit.parameters:
        from_end = len(parameter.vector) - parameter.index
        if parameter.index < len(template.nodes):
            slots.append(int(template.nodes[parameter.index]))
        elif from_end <= basis_angles:
            slots.append(builder.node(Op.INPUT, num_inputs + basis_angles - from_end))
        else:  # These only fold an RZZ's angle into the device's range, which we need not.
            slots.append(builder.constant(0.0))
    nodes = _append_tape(builder, program.tape, slots)
    blocks = [
        replace(
            block,
            factors=[
                f if f.node == FIXED else f._replace(node=nodes[f.node]) for f in block.factors
            ],
        )
        for block in program.blocks
    ]
    return replace(program, blocks=blocks, tape=builder.build())


def _append_tape(builder: TapeBuilder, tape: Tape, inputs: list[int]) -> list[int]:
    """Add a tape whose inputs are the given nodes, and return its nodes' new indices."""
    nodes: list[int] = []
    for op, left, right in tape.nodes.tolist():
        if op == Op.INPUT:
            nodes.append(inputs[left])
        elif op == Op.CONSTANT:
            nodes.append(builder.constant(tape.constants[left]))
        else:
            nodes.append(builder.node(op, nodes[left], nodes[right] if op <= Op.POWER else 0))
    return nodes
