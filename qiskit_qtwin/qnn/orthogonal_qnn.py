"""An orthogonal layer's circuit as a ``NeuralNetwork``."""

from functools import cached_property

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit_machine_learning.neural_networks import NeuralNetwork

from ..circuit import hamming_loader, orthogonal_layer, unary_loader
from ..linalg import Layout, hamming_loader_angles, loader_angles
from ..linalg.loaders import LINE_LOADER
from ..simulator.givens import Rotation, Subspace


class OrthogonalQNN(NeuralNetwork):
    """The network y = Ox, where O is the matrix of reconfigurable beam splitter (RBS) gates.

    Its circuit loads x/‖x‖ and applies the gates. The outputs are the signed amplitudes times ‖x‖.

    Args:
        layout: The gates; the weights are their angles, in radians.
        hamming_weight: The number of ones in each basis state. The inputs and outputs are
            amplitudes in the order of ``linalg.subspace_basis``.
        input_gradients: Whether ``backward`` also returns the gradients by the inputs.

    Raises:
        ValueError: If the weight is impossible, or the subspace is too large.

    Examples:
        >>> network = OrthogonalQNN(Layout.of("pyramid", 2))
        >>> network.forward([1, 2], [np.pi / 2]).round(6).tolist()
        [[-2.0, 1.0]]
    """

    def __init__(
        self, layout: Layout, hamming_weight: int = 1, *, input_gradients: bool = False
    ) -> None:
        self.subspace = subspace = Subspace(layout, hamming_weight)
        super().__init__(
            num_inputs=subspace.in_features,
            num_weights=layout.num_gates,
            sparse=False,
            output_shape=subspace.out_features,
            input_gradients=input_gradients,
        )

    @cached_property
    def _parts(self) -> tuple[QuantumCircuit, QuantumCircuit]:
        layout = self.subspace.layout
        weight = self.subspace.weight
        loader = (
            unary_loader(layout.in_features, LINE_LOADER)
            if weight == 1
            else hamming_loader(layout.in_features, weight)
        )
        return loader, orthogonal_layer(layout.num_qubits, layout)

    @property
    def circuit(self) -> QuantumCircuit:
        """The loader and then the layer. It is built when first asked for."""
        loader, layer = self._parts
        return layer.compose(loader, range(loader.num_qubits), front=True)

    @property
    def input_params(self) -> list[Parameter]:
        """The loader's angles, whose values ``input_angles`` gives."""
        return list(self._parts[0].parameters)

    @property
    def weight_params(self) -> list[Parameter]:
        """The layer's angles."""
        return list(self._parts[1].parameters)

    def input_angles(self, inputs: np.ndarray) -> np.ndarray:
        """Return the values of ``input_params`` that load each row into the circuit.

        Args:
            inputs: Shape (…, num_inputs).

        Returns:
            Angles in radians, shape (…, num_inputs − 1).
        """
        if self.subspace.weight == 1:
            return loader_angles(inputs, LINE_LOADER)
        return hamming_loader_angles(inputs, self.subspace.layout.in_features, self.subspace.weight)

    def _rotate(self, inputs: np.ndarray | None, weights: np.ndarray | None) -> Rotation:
        weights = np.empty(0) if weights is None else weights
        if inputs is None or (inputs.shape[1], len(weights)) != (self.num_inputs, self.num_weights):
            raise ValueError(f"Expected {self.num_inputs} inputs and {self.num_weights} weights.")
        return Rotation(self.subspace, np.ascontiguousarray(inputs), weights, differentiable=True)

    def _forward(self, input_data: np.ndarray | None, weights: np.ndarray | None) -> np.ndarray:
        return self._rotate(input_data, weights).outputs

    def _backward(
        self, input_data: np.ndarray | None, weights: np.ndarray | None
    ) -> tuple[np.ndarray | None, np.ndarray]:
        shape = self._rotate(input_data, weights).outputs.shape
        by_input = np.empty((*shape, self.num_inputs))
        by_weight = np.empty((*shape, self.num_weights))
        for sample, row in enumerate(np.asarray(input_data)):
            rotation = self._rotate(row[None], weights)
            for output, unit in enumerate(np.eye(shape[1])):
                by_input[sample, output], by_weight[sample, output] = rotation.gradients(unit[None])
        return by_input if self.input_gradients else None, by_weight
