"""Training a twin under the errors of a device, as the simulator's noise model gives them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Self, cast

import numpy as np
import torch
from qiskit.circuit import Measure, Parameter, QuantumCircuit
from qiskit.circuit.library import CZGate, RZGate, SXGate, XGate
from qiskit.providers import BackendV2
from qiskit.transpiler import InstructionProperties, Target
from qiskit_machine_learning.neural_networks import NeuralNetwork
from scipy.linalg import hadamard
from torch import Tensor

from ...execution.circuit_layers.noise_model import MAX_NOISY_QUBITS
from ...execution.jobs.modes import backend_named
from ...nn import QuantumLayer
from ...nn.engines.autograd import Evaluator
from ...nn.engines.base import Engine
from ...nn.engines.noisy import Device
from ...qnn.compiled_network import CompiledNetwork
from .reduction import ridge

CircuitNoise = float | Device
"""A device, or the share of the signal that an unknown one loses; 0 for none."""

# A device drifts from its calibration, so each row gets from none to this many times its errors.
_MOST_ERRORS_OF_KNOWN = 1.5
_MOST_ERRORS_OF_UNKNOWN = 2.0
# Each output's error also differs by this share, since other qubits will be the bad ones.
_UNEVENNESS_OF_KNOWN = 0.1
_UNEVENNESS_OF_UNKNOWN = 0.2
# Undoing readout errors of 1 to 2% on about three qubits widens the shot noise by this factor.
_MITIGATED_SHOT_NOISE = 1.1
# Keeps the gradient of a square root finite where an outcome is all but impossible.
_LEAST_CHANCE = 1e-4
# The noise model is run again after this many batches, since the angles have moved.
_BATCHES_PER_SIMULATION = 200
# The unknown device: a line of qubits with about the median errors of IBM's Heron processors.
_TYPICAL_CZ_ERROR = 4e-3
_TYPICAL_SX_ERROR = 3e-4
# What a model file says of a device that has no name.
_TYPICAL_LOSS = 0.3


def as_plain_noise(noise: CircuitNoise) -> float | str:
    """Return what stands for the option ``circuit_noise`` in a model file."""
    if isinstance(noise, BackendV2):
        return str(noise.name)
    return _TYPICAL_LOSS if isinstance(noise, Target) else noise


@dataclass(frozen=True)
class DeviceNoise:
    """What a twin is fitted for.

    Attributes:
        device: A device, or the share of the signal that an unknown one loses.
        shots: For each reading.
    """

    device: CircuitNoise
    shots: int

    @classmethod
    def of(cls, device: CircuitNoise, shots: int) -> Self:
        """Return the noise, having checked now, and not after a first training, that it is known.

        Raises:
            ValueError: If there is no such backend, or it has no calibration.
        """
        device = backend_named(device) if isinstance(device, str) else device
        if isinstance(device, BackendV2 | Target):
            QuantumLayer(QuantumCircuit(1), noise=device)
        return cls(device, shots)

    @contextmanager
    def applied_to(self, layer: QuantumLayer, *, all_strings: bool) -> Iterator[None]:
        """Give a layer's outputs these errors inside the block.

        Args:
            layer: One that reads single ⟨Z⟩, or all Z strings in the order of their bits.
            all_strings: Which of the two.
        """
        loss = float(self.device) if isinstance(self.device, Real) else None
        qubits = cast(CompiledNetwork, layer.neural_network).num_virtual_qubits
        if loss is None:
            layer.set_noise(self.device, mitigate="readout")
        elif qubits <= MAX_NOISY_QUBITS:
            layer.set_noise(_typical_device(qubits), mitigate="readout")
        layer.engine = _DeviceEngine(layer.engine, loss, self.shots, all_strings)
        try:
            yield
        finally:
            del layer.engine


def _typical_device(qubits: int) -> Target:
    def with_error(places: list[tuple[int, ...]], error: float) -> dict[tuple[int, ...], object]:
        return {place: InstructionProperties(error=error) for place in places}

    singles: list[tuple[int, ...]] = [(qubit,) for qubit in range(qubits + 1)]
    pairs: list[tuple[int, ...]] = [(qubit, qubit + 1) for qubit in range(qubits)]
    target = Target(num_qubits=len(singles))
    target.add_instruction(RZGate(Parameter("angle")), with_error(singles, 0))
    target.add_instruction(SXGate(), with_error(singles, _TYPICAL_SX_ERROR))
    target.add_instruction(XGate(), with_error(singles, _TYPICAL_SX_ERROR))
    target.add_instruction(
        CZGate(), with_error(pairs + [p[::-1] for p in pairs], _TYPICAL_CZ_ERROR)
    )
    target.add_instruction(Measure(), with_error(singles, 0))
    return target


class _DeviceEngine(Engine):
    """Gives the exact outputs, plus a device's gate errors and shot noise.

    A density matrix takes ten times as long as the rest of a step. So only an occasional batch is
    simulated under the noise model, and a linear fit to its errors serves the batches between.
    """

    def __init__(self, model: Engine, loss: float | None, shots: int, all_strings: bool) -> None:
        self._model = model
        self._loss = loss
        self._shots = shots
        self._all_strings = all_strings
        self._batches = 0
        self._response = torch.empty(0)
        self._bias = torch.empty(0)
        self._walsh = torch.empty(0)

    @property
    def exact(self) -> bool:
        return False

    def run(
        self, network: NeuralNetwork, kernel: Evaluator, inputs: Tensor, weight: Tensor
    ) -> Tensor:
        exact = super().run(network, kernel, inputs, weight)
        if self._batches % _BATCHES_PER_SIMULATION == 0:
            with torch.no_grad():
                self._learn_errors(exact, self._model.run(network, kernel, inputs, weight))
        self._batches += 1
        known = self._loss is None
        most = _MOST_ERRORS_OF_KNOWN if known else _MOST_ERRORS_OF_UNKNOWN
        unevenness = _UNEVENNESS_OF_KNOWN if known else _UNEVENNESS_OF_UNKNOWN
        strength = most * torch.rand_like(exact[:, :1]) * (1 + unevenness * torch.randn_like(exact))
        mean = exact + strength * torch.addmm(self._bias, exact, self._response)
        return mean + _MITIGATED_SHOT_NOISE / math.sqrt(self._shots) * self._shot_noise(mean)

    def _learn_errors(self, exact: Tensor, noisy: Tensor) -> None:
        if self._model.exact:  # Too wide to simulate: every output fades alike.
            noisy = torch.zeros_like(exact)
        ideal = exact.double().numpy(force=True)
        errors = (noisy - exact).double().numpy(force=True)
        # The part that all outputs share is known well even from a few rows.
        fading = -np.vdot(errors, ideal) / np.vdot(ideal, ideal)
        errors += fading * ideal
        response, _ = ridge(ideal - ideal.mean(axis=0), errors - errors.mean(axis=0))
        bias = errors.mean(axis=0) - ideal.mean(axis=0) @ response
        response -= fading * np.eye(len(response))
        scale = 1 if self._loss is None else self._loss / fading
        self._response = exact.new_tensor(scale * response)
        self._bias = exact.new_tensor(scale * bias)
        if self._all_strings:
            self._walsh = exact.new_tensor(hadamard(len(response) + 1)[1:])

    def _shot_noise(self, means: Tensor) -> Tensor:
        """Return Gaussian noise with the covariance of a single shot."""
        if not self._all_strings:
            return (1 - means.square()).clamp(min=_LEAST_CHANCE).sqrt() * torch.randn_like(means)
        chances = (1 + means @ self._walsh) / self._walsh.shape[1]
        counts = chances.clamp(min=_LEAST_CHANCE).sqrt() * torch.randn_like(chances)
        return counts @ self._walsh.T - means * counts.sum(1, keepdim=True)
