"""Qiskit Machine Learning ``NeuralNetwork`` classes that run on the exact kernels."""

from ..simulator.observables import z_observables
from .orthogonal_qnn import OrthogonalQNN
from .statevector_qnn import StatevectorQNN
from .statevector_sampler_qnn import StatevectorSamplerQNN

__all__ = ["OrthogonalQNN", "StatevectorQNN", "StatevectorSamplerQNN", "z_observables"]
