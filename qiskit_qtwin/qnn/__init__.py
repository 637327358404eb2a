"""Qiskit Machine Learning's networks, gradients and kernels, on the exact simulator."""

from ..simulator.compilation.observables import z_observables
from .gradients import CompiledEstimatorGradient, CompiledSamplerGradient
from .kernels import FidelityKernel, HilbertSchmidtKernel
from .orthogonal_qnn import OrthogonalQNN
from .statevector_qnn import StatevectorQNN
from .statevector_sampler_qnn import StatevectorSamplerQNN

__all__ = [
    "CompiledEstimatorGradient",
    "CompiledSamplerGradient",
    "FidelityKernel",
    "HilbertSchmidtKernel",
    "OrthogonalQNN",
    "StatevectorQNN",
    "StatevectorSamplerQNN",
    "z_observables",
]
