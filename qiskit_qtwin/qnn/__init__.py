"""Qiskit Machine Learning ``NeuralNetwork`` classes that run on the exact kernels."""

from .observables import z_observables
from .statevector_qnn import StatevectorQNN

__all__ = ["StatevectorQNN", "z_observables"]
