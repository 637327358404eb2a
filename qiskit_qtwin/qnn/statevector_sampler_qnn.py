"""The exact counterpart of ``SamplerQNN``."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Self, TypeAlias

import numpy as np
from qiskit.circuit import ClassicalRegister, Parameter, QuantumCircuit
from qiskit_machine_learning.neural_networks import SamplerQNN
from qiskit_machine_learning.optionals import HAS_SPARSE
from qiskit_machine_learning.primitives import QMLSampler

from ..simulator.compilation.observables import logical_qubits
from ..simulator.readouts import Probabilities
from .compiled_network import CompiledNetwork, circuit_as_run_by
from .errors import NetworkError, check_convertible

Interpret: TypeAlias = Callable[[int], int | tuple[int, ...]]


def _meas_register(circuit: QuantumCircuit) -> ClassicalRegister | None:
    """Return the register that ``measure_all`` adds, which alone ``SamplerQNN`` reads."""
    return next((register for register in circuit.cregs if register.name == "meas"), None)


class StatevectorSamplerQNN(CompiledNetwork, SamplerQNN):
    """A quantum neural network (QNN) of exact probabilities, with adjoint-method gradients.

    It is a ``SamplerQNN``, so the library's tools treat it as one, but it has no sampler. An
    outcome is the integer in the classical bits (in ``meas`` alone, if there is such a register).
    A circuit with no measurements is read on all its qubits, in their order before transpiling.

    Args:
        circuit: Any circuit that ``StatevectorQNN`` takes.
        input_params: The parameters that take the columns of the input, in order.
        weight_params: The trainable parameters, in order.
        qubits: Read only these qubits, lowest bit first, in place of the circuit's measurements.
            They are numbered as before transpiling.
        interpret: Maps an outcome to the index of the output that its probability is added to.
        output_shape: The shape of the outputs, which ``interpret`` needs.
        sparse: Whether to return arrays of the ``sparse`` package.
        input_gradients: Whether ``backward`` also returns the gradients by the inputs.

    Attributes:
        measured_qubits: The wires of the circuit that are read.

    Raises:
        ValueError: If a parameter is not listed exactly once, an instruction is not unitary,
            ``qubits`` are not the circuit's, or ``interpret`` comes without ``output_shape``.

    Examples:
        >>> bell = QuantumCircuit(2)
        >>> _ = bell.h(0), bell.cx(0, 1)
        >>> StatevectorSamplerQNN(bell).forward(None, None).round(6).tolist()
        [[0.5, 0.0, 0.0, 0.5]]
    """

    readout = "probabilities"

    def __init__(
        self,
        circuit: QuantumCircuit,
        *,
        input_params: Iterable[Parameter] | None = None,
        weight_params: Iterable[Parameter] | None = None,
        qubits: Sequence[int] | None = None,
        interpret: Interpret | None = None,
        output_shape: int | tuple[int, ...] | None = None,
        sparse: bool = False,
        input_gradients: bool = False,
    ) -> None:
        super().__init__(circuit, input_params, weight_params, input_gradients)
        if sparse:
            HAS_SPARSE.require_now("sparse outputs")
        self._sparse = sparse
        self._qubits = None if qubits is None else list(qubits)
        self._wires = self._wire_of_each_bit()
        self.measured_qubits = [wire for wire in self._wires if wire is not None]
        self.set_interpret(interpret, output_shape)

    def _wire_of_each_bit(self) -> list[int | None]:
        """For each bit of an outcome, the wire that it reads, or None if it is never written."""
        circuit = self._circuit
        logical = logical_qubits(circuit)
        if (chosen := self._qubits) is not None:
            if not chosen or len(set(chosen) & set(range(len(logical)))) < len(chosen):
                raise ValueError(
                    f"Expected distinct qubits from 0 to {len(logical) - 1}, got {chosen}."
                )
            return [logical[qubit] for qubit in chosen]
        wires = self._wires_as_measured()
        # A measure_all after transpiling means all the original qubits.
        is_measure_all = _meas_register(circuit) and wires == list(range(circuit.num_qubits))
        return list(logical) if is_measure_all or not self._measurements else wires

    def _wires_as_measured(self) -> list[int | None]:
        bits = _meas_register(self._circuit) or self._circuit.clbits
        return [self._measurements.get(bit) for bit in bits]

    @classmethod
    def from_qnn(cls, qnn: SamplerQNN) -> Self:
        """Return the exact counterpart of a stock network.

        It warns if the results will differ by more than shot noise.

        Args:
            qnn: A ``SamplerQNN``.

        Returns:
            A network with the same circuit, parameters and ``interpret``.

        Raises:
            TypeError: If ``qnn`` is of another kind, or has a forward pass of its own.
        """
        if not isinstance(qnn, SamplerQNN):
            raise TypeError(f"Expected a SamplerQNN, got a {type(qnn).__name__}.")
        check_convertible(qnn, stock=SamplerQNN, ours=StatevectorSamplerQNN)
        is_ours = isinstance(qnn, StatevectorSamplerQNN)
        exact = cls(
            qnn.circuit if is_ours else circuit_as_run_by(qnn.sampler, qnn.circuit),
            input_params=qnn.input_params,
            weight_params=qnn.weight_params,
            qubits=qnn._qubits if isinstance(qnn, StatevectorSamplerQNN) else None,
            interpret=qnn.interpret,
            output_shape=qnn.output_shape,
            sparse=qnn.sparse,
            input_gradients=qnn.input_gradients,
        )
        if not is_ours:
            exact._warn_of_stock_faults(qnn.sampler)
        return exact

    def _warn_of_stock_faults(self, sampler: object) -> None:
        circuit = self._circuit
        if not self._measurements:
            return
        if not _meas_register(circuit):
            warnings.warn(
                "With no register named 'meas', SamplerQNN gives every row the mean of its batch. "
                "Here each row gets its own probabilities.",
                stacklevel=3,
            )
        # SamplerQNN looks for a qubit's value in the classical bit that has its wire's number.
        wire_in_bit = dict(enumerate(self._wires_as_measured()))
        if circuit.layout and [wire_in_bit.get(w) for w in logical_qubits(circuit)] != self._wires:
            warnings.warn(
                "SamplerQNN reads the wrong bits of a circuit that was measured before it was "
                "transpiled. They are read as measured here, so the outputs may differ.",
                stacklevel=3,
            )
        written = [bit for bit, wire in enumerate(self._wires) if wire is not None]
        last = max(written, default=-1)
        if last >= self.num_virtual_qubits:
            warnings.warn(
                "SamplerQNN drops the outcomes that need more bits than the circuit has qubits. "
                "They count here, so the outputs may differ.",
                stacklevel=3,
            )
        elif last >= len(written) and isinstance(sampler, QMLSampler):
            warnings.warn(
                "SamplerQNN's exact sampler skips the classical bits that no measurement writes. "
                "Here they read 0, as on a device, so the outputs may differ.",
                stacklevel=3,
            )

    def set_interpret(
        self, interpret: Interpret | None = None, output_shape: int | tuple[int, ...] | None = None
    ) -> None:
        """Change how outcomes are gathered into outputs.

        Args:
            interpret: Maps an outcome to the index of the output that its probability is added
                to. With None, each outcome is its own output.
            output_shape: The shape of the outputs, which ``interpret`` needs.

        Raises:
            ValueError: If ``output_shape`` is missing, or does not fit the outcomes.
        """
        if interpret is None:
            shape: tuple[int, ...] = (1 << len(self._wires),)
            if output_shape is not None and tuple(np.atleast_1d(output_shape)) != shape:
                raise NetworkError(
                    f"Without interpret the output_shape is {shape}, but {output_shape} was given."
                )
        elif output_shape is None:
            raise NetworkError("Expected an output_shape to go with interpret, got none.")
        else:
            shape = self._validate_output_shape(tuple(np.atleast_1d(output_shape).tolist()))
        self._interpret = interpret
        plain = interpret is None and None not in self._wires
        index = None if plain else self.output_index
        self._set_readout(Probabilities(self.measured_qubits, math.prod(shape), index), shape)

    def output_index(self, outcomes: np.ndarray) -> np.ndarray:
        """Return the flat index of the output that each outcome counts towards.

        Args:
            outcomes: Integers, shape (count,), whose bit j is the value of ``measured_qubits[j]``.

        Returns:
            Indices into the flattened outputs, shape (count,).

        Raises:
            ValueError: If ``interpret`` gives an index that does not fit ``output_shape``.
        """
        if None in self._wires:
            written = [bit for bit, wire in enumerate(self._wires) if wire is not None]
            outcomes = np.sum([(outcomes >> j & 1) << bit for j, bit in enumerate(written)], axis=0)
        if self._interpret is None:
            return outcomes
        shape = np.array(self.output_shape)
        indices = np.array(list(map(self._interpret, outcomes.tolist()))).reshape(len(outcomes), -1)
        if indices.dtype.kind not in "iub" or indices.shape[1] != len(shape):
            raise NetworkError(
                f"Expected interpret to give {len(shape)} integer(s), for the output_shape "
                f"{self.output_shape}, but it gave {indices[0].tolist()}."
            )
        if (outside := ((indices < -shape) | (indices >= shape)).any(axis=1)).any():
            raise NetworkError(
                f"interpret maps the outcome {outcomes[outside][0]} to "
                f"{indices[outside][0].tolist()}, outside the output_shape {self.output_shape}."
            )
        flat = np.ravel_multi_index(tuple(indices.T.astype(np.intp)), self.output_shape, "wrap")
        return np.asarray(flat)

    def _shaped(self, flat: np.ndarray) -> np.ndarray:
        shaped = super()._shaped(flat)
        if not self.sparse:
            return shaped
        from sparse import COO

        return COO.from_numpy(shaped)
