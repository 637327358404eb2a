"""The exact counterpart of ``EstimatorQNN``."""

import warnings
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from qiskit_machine_learning.neural_networks import EstimatorQNN, NeuralNetwork

from ..simulator._cpu.pauli_program import PauliProgram
from ..simulator.compiler import compile_circuit
from ..simulator.observables import resolve_observables
from ..simulator.statevector import Simulation


def _check_parameters(circuit: QuantumCircuit, listed: list[Parameter]) -> None:
    known = set(listed)
    if unlisted := [parameter.name for parameter in circuit.parameters if parameter not in known]:
        raise ValueError(
            f"The circuit has {len(unlisted)} parameters that are in neither input_params nor "
            f"weight_params, such as {', '.join(unlisted[:3])}."
        )
    if twice := [name for name, count in Counter(p.name for p in listed).items() if count > 1]:
        raise ValueError(f"Parameter {twice[0]} is listed twice in input_params and weight_params.")


class StatevectorQNN(NeuralNetwork):
    """Exact expectation values of a circuit, with gradients by the adjoint method.

    Args:
        circuit: Any unitary circuit. Parameters may be shared and may stand in expressions.
        input_params: The parameters that take the columns of the input, in order.
        weight_params: The trainable parameters, in order.
        observables: One observable or a list, each a ``SparsePauliOp``, ``Pauli``, label,
            ``SparseObservable`` or ``Operator``. The default is Z on all qubits at once.
        input_gradients: Whether ``backward`` also returns the gradients by the inputs.

    Raises:
        ValueError: If a parameter is not listed exactly once, an instruction is not unitary, an
            observable is not Hermitian, or the observables depend on more than 28 qubits.
    """

    def __init__(
        self,
        circuit: QuantumCircuit,
        *,
        input_params: Iterable[Parameter] | None = None,
        weight_params: Iterable[Parameter] | None = None,
        observables: Any = None,
        input_gradients: bool = False,
        apply_layout: bool | None = None,
    ) -> None:
        self._circuit = circuit.copy()
        self._input_params = [] if input_params is None else list(input_params)
        self._weight_params = [] if weight_params is None else list(weight_params)
        _check_parameters(circuit, self._input_params + self._weight_params)
        self._observables = resolve_observables(observables, circuit, apply_layout)
        self._build = compile_circuit(
            circuit, self._input_params, self._weight_params, self._observables
        )
        super().__init__(
            num_inputs=len(self._input_params),
            num_weights=len(self._weight_params),
            sparse=False,
            output_shape=len(self._observables),
            input_gradients=input_gradients,
        )

    @cached_property
    def program(self) -> PauliProgram:
        """What the kernels run. It is made at first use, so a wide network can go to a device."""
        return self._build()

    @classmethod
    def from_qnn(cls, qnn: object) -> Self:
        """The same circuit, parameters and observables, computed exactly.

        Raises:
            TypeError: If ``qnn`` is of another kind, such as a ``SamplerQNN``.
        """
        if not isinstance(qnn, EstimatorQNN | StatevectorQNN):
            raise TypeError(f"Expected an EstimatorQNN, got a {type(qnn).__name__}.")
        circuit, observables = qnn.circuit, list(qnn.observables)
        if circuit.layout:
            width = len(circuit.layout.final_index_layout())
            stock_default = [SparsePauliOp("I" * (circuit.num_qubits - width) + "Z" * width)]
            if observables == stock_default != resolve_observables(None, circuit):
                warnings.warn(
                    "EstimatorQNN's default observable ignores the circuit's layout. It is moved "
                    "to the circuit's own qubits here, so the outputs differ from that network's.",
                    stacklevel=2,
                )
                observables = resolve_observables(None, circuit)
        return cls(
            circuit,
            input_params=qnn.input_params,
            weight_params=qnn.weight_params,
            observables=observables,
            input_gradients=qnn.input_gradients,
            apply_layout=False,
        )

    @property
    def circuit(self) -> QuantumCircuit:
        """A copy of the circuit."""
        return self._circuit.copy()

    @property
    def input_params(self) -> list[Parameter]:
        """The parameters that take the inputs."""
        return list(self._input_params)

    @property
    def weight_params(self) -> list[Parameter]:
        """The trainable parameters."""
        return list(self._weight_params)

    @property
    def observables(self) -> list[SparsePauliOp]:
        """The observable of each output."""
        return list(self._observables)

    def _simulate(
        self, inputs: np.ndarray | None, weights: np.ndarray | None, differentiable: bool
    ) -> Simulation:
        inputs = np.empty((1, 0)) if inputs is None else np.ascontiguousarray(inputs)
        weights = np.empty(0) if weights is None else weights
        if (inputs.shape[1], len(weights)) != (self.num_inputs, self.num_weights):
            raise ValueError(
                f"Expected {self.num_inputs} inputs and {self.num_weights} weights, "
                f"got {inputs.shape[1]} and {len(weights)}."
            )
        return Simulation(self.program, inputs, weights, differentiable=differentiable)

    def _forward(self, input_data: np.ndarray | None, weights: np.ndarray | None) -> np.ndarray:
        return self._simulate(input_data, weights, False).outputs

    def _backward(
        self, input_data: np.ndarray | None, weights: np.ndarray | None
    ) -> tuple[np.ndarray | None, np.ndarray]:
        simulation = self._simulate(input_data, weights, True)
        batch, outputs = simulation.outputs.shape
        rows = [
            simulation.gradients(np.tile(unit, (batch, 1)), per_sample=True)
            for unit in np.eye(outputs)
        ]
        by_input, by_weight = (np.stack(part, axis=1) for part in zip(*rows, strict=True))
        return by_input if self.input_gradients else None, by_weight
