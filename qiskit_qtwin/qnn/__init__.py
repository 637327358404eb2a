"""Qiskit Machine Learning ``NeuralNetwork`` classes that run on the exact kernels."""

from ..simulator.observables import z_observables
from .orthogonal_qnn import OrthogonalQNN
from .statevector_qnn import StatevectorQNN

__all__ = ["OrthogonalQNN", "StatevectorQNN", "z_observables"]
