"""What is used of the networks in ``qnn``, whose package lies above this one."""

from typing import Protocol, TypeGuard

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from qiskit_machine_learning.neural_networks import NeuralNetwork

from ..simulator.givens import Subspace


class CircuitNetwork(Protocol):
    """Any circuit with inputs and weights."""

    @property
    def unitary_circuit(self) -> QuantumCircuit:
        """Its gates, without measurements."""

    @property
    def input_params(self) -> list[Parameter]:
        """The parameters that take the inputs."""

    @property
    def weight_params(self) -> list[Parameter]:
        """The trainable parameters."""


class ExpectationNetwork(CircuitNetwork, Protocol):
    """A circuit whose outputs are expectation values."""

    @property
    def observables(self) -> list[SparsePauliOp]:
        """The observable of each output."""


class ProbabilityNetwork(CircuitNetwork, Protocol):
    """A circuit whose outputs are probabilities."""

    @property
    def measured_qubits(self) -> list[int]:
        """The wire that each bit of an outcome reads."""

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The shape of the outputs."""

    def output_index(self, outcomes: np.ndarray) -> np.ndarray:
        """Return the flat index of the output that each outcome counts towards."""


class OrthogonalNetwork(Protocol):
    """The circuit of an orthogonal layer."""

    @property
    def subspace(self) -> Subspace:
        """Its gates and Hamming weight."""


def gives_expectations(network: NeuralNetwork | CircuitNetwork) -> TypeGuard[ExpectationNetwork]:
    """Return whether a network's outputs are expectation values."""
    return getattr(network, "readout", None) == "expectations"


def gives_probabilities(network: NeuralNetwork | CircuitNetwork) -> TypeGuard[ProbabilityNetwork]:
    """Return whether a network's outputs are probabilities."""
    return getattr(network, "readout", None) == "probabilities"


def is_orthogonal(network: NeuralNetwork | CircuitNetwork) -> TypeGuard[OrthogonalNetwork]:
    """Return whether a network is an orthogonal layer's."""
    return hasattr(network, "subspace")
