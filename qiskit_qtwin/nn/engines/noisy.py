"""The engine that simulates a device's errors, differentiably."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Literal, TypeAlias

import torch
from qiskit.providers import BackendV2
from qiskit.transpiler import Target
from qiskit_machine_learning.neural_networks import NeuralNetwork
from torch import Tensor

from ...execution.circuit_layers.noise_model import NoiseModel
from ...execution.jobs.modes import backend_named
from ...qnn.compiled_network import CompiledNetwork
from ...transpiler.isa import device_target
from ..layers.circuit_layer import CircuitLayer
from .autograd import Evaluator, apply_kernel, output_dtype
from .base import Engine
from .evaluators import NoisyEvaluator

Device: TypeAlias = BackendV2 | Target | str
Mitigation: TypeAlias = Literal[False, "readout"]


class NoisyEngine(Engine):
    """Runs one layer's circuit as a density matrix; see ``QuantumLayer.set_noise``.

    Attributes:
        shots: The shots for each row, or None for no shot noise.
        mitigate: What ``run_on`` must mitigate to give the same outputs.
        model: The circuit on the device, and its errors.
    """

    def __init__(
        self, network: CompiledNetwork, backend: Device, *, shots: int | None, mitigate: Mitigation
    ) -> None:
        if shots is not None and not (isinstance(shots, Integral) and shots >= 1):
            raise ValueError(f"Expected a whole number of shots of at least 1, got {shots!r}.")
        if mitigate not in (False, "readout"):
            raise ValueError(
                f'Expected mitigate to be False or "readout", got {mitigate!r}. The extrapolation '
                "of gate errors is not simulated: it aims at the outputs of a layer without noise."
            )
        backend = backend_named(backend) if isinstance(backend, str) else backend
        self._name = getattr(backend, "name", "a Target")
        self._target = _calibrated_target(backend)
        self.shots = shots
        self.mitigate = mitigate
        self._compile(network)

    def _compile(self, network: CompiledNetwork) -> None:
        self.model = NoiseModel(network, self._target, corrects_readout=bool(self.mitigate))
        self._decoded = replace(self.model.program, decoder=self.model.decoders[0])
        self._executable = network.executable

    def __str__(self) -> str:
        return f"noise={self._name!r}, shots={self.shots}, mitigate={self.mitigate!r}"

    @property
    def exact(self) -> bool:
        """False, since the outputs suffer the device's errors."""
        return False

    def run(
        self, network: NeuralNetwork, kernel: Evaluator, inputs: Tensor, weight: Tensor
    ) -> Tensor:
        """Return the noisy outputs, shape (…, outputs)."""
        assert isinstance(network, CompiledNetwork)  # Only a QuantumLayer takes noise.
        if network.executable is not self._executable:  # Its set_interpret was called.
            self._compile(network)
        model = self.model
        dtype = output_dtype(inputs, weight)
        inputs = inputs.to(torch.promote_types(dtype, torch.float32))
        rows = inputs[..., None, :]
        if model.bases.size:
            bases = rows.new_tensor(model.bases)
            zeros = torch.zeros_like(rows[..., :0].sum(-1, keepdim=True) + bases[:, :1])
            rows = torch.cat([zeros + rows, zeros + bases], -1)
        if self.shots is None and len(model.bases) == 1:
            evaluator = NoisyEvaluator(self._decoded, inputs.requires_grad)
            return apply_kernel(evaluator, rows, weight)[..., 0, :].to(dtype)
        probabilities = apply_kernel(
            NoisyEvaluator(model.program, inputs.requires_grad), rows, weight
        )
        if self.shots is not None:
            shares = _sampled(probabilities.detach(), max(self.shots // len(model.bases), 1))
            probabilities = shares + (probabilities - probabilities.detach())  # NaN stays NaN.
        outputs = probabilities.flatten(-2) @ probabilities.new_tensor(model.decoders).flatten(0, 1)
        if self.mitigate and network.readout == "probabilities":
            # Undoing readout errors can take a sampled share below zero.
            possible = outputs.clamp(min=0)
            outputs = possible / possible.sum(-1, keepdim=True)
        return outputs.to(dtype)


def _calibrated_target(backend: BackendV2 | Target) -> Target:
    if not isinstance(backend, BackendV2 | Target):
        kind = type(backend).__name__
        raise TypeError(f"Expected noise to be a backend, its name or its Target, got a {kind}.")
    target = device_target(backend)
    stated = (known for places in (target or {}).values() for known in places.values())
    if target is None or not any(getattr(known, "error", None) for known in stated):
        raise ValueError(
            "This backend has no calibration to take errors from; a simulator's own noise_model "
            "is not read. Pass a device or a fake one, such as FakeFez()."
        )
    return target


def _sampled(probabilities: Tensor, shots: int) -> Tensor:
    """Return each outcome's share of the shots, split bit by bit: the cost ignores their number."""
    totals = [probabilities.clamp(min=0)]
    while totals[-1].shape[-1] > 1:
        totals.append(totals[-1].unflatten(-1, (-1, 2)).sum(-1))
    counts = torch.full_like(totals[-1], shots)
    for whole, halves in zip(totals[:0:-1], totals[-2::-1], strict=True):
        zeros = torch.binomial(counts, (halves[..., ::2] / whole).nan_to_num())
        counts = torch.stack([zeros, counts - zeros], -1).flatten(-2)
    return counts / shots


def trained_mitigation(layers: Iterable[CircuitLayer]) -> bool | str:
    """Return the ``mitigate`` with which ``run_on`` gives what these layers give without it.

    Raises:
        ValueError: If the layers' noise differs in that.
    """
    stated = (
        layer.engine.mitigate if isinstance(layer.engine, NoisyEngine) else layer.trained_mitigation
        for layer in layers
    )
    choices = {choice for choice in stated if choice is not None}
    if len(choices) > 1:
        raise ValueError(
            "Some of this model's noisy layers mitigate readout errors and some do not. Pass "
            "mitigate to run_on, which treats them all alike."
        )
    return choices.pop() if choices else True
