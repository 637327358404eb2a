"""An RBS circuit as a ``NeuralNetwork``."""

from functools import cached_property

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit_machine_learning.neural_networks import NeuralNetwork

from ..circuit import hamming_loader, orthogonal_layer, unary_loader
from ..linalg import Layout, hamming_loader_angles, loader_angles
from ..simulator.givens import Rotation, Subspace

_LOADER = "semi_diagonal"


class OrthogonalQNN(NeuralNetwork):
    """Loads x, applies a layout's gates, and gives the signed output amplitudes times ‖x‖.

    Args:
        layout: The gates; the weights are their angles.
        hamming_weight: The weight k of the states. The inputs and outputs are amplitudes in the
            order of ``linalg.subspace_basis``.
        input_gradients: Whether ``backward`` also returns the gradients by the inputs.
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
        layout, weight = self.subspace.layout, self.subspace.weight
        loader = (
            unary_loader(layout.in_features, _LOADER)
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
        """The values of ``input_params`` that load each row of ``inputs``."""
        if self.subspace.weight == 1:
            return loader_angles(inputs, _LOADER)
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
        by_input, by_weight = (
            np.empty((*shape, self.num_inputs)),
            np.empty((*shape, self.num_weights)),
        )
        for sample, row in enumerate(np.asarray(input_data)):
            rotation = self._rotate(row[None], weights)
            for output, unit in enumerate(np.eye(shape[1])):
                by_input[sample, output], by_weight[sample, output] = rotation.gradients(unit[None])
        return by_input if self.input_gradients else None, by_weight
