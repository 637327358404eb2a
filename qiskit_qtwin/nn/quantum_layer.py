"""Any Qiskit circuit as a fast torch layer."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.neural_networks import EstimatorQNN
from torch import Tensor

from ..qnn import StatevectorQNN
from ..simulator.statevector import Simulation
from .autograd import uncompiled
from .connector import CircuitLayer


class QuantumLayer(CircuitLayer):
    """Maps inputs of shape (…, len(input_params)) to exact expectation values (…, observables).

    The output has the dtype and device of the input. The simulation runs on the CPU, on as many
    threads as ``torch.get_num_threads()`` gives.

    Args:
        circuit: Any unitary circuit. Parameters may be shared and may stand in expressions.
        input_params: The parameters that take the last axis of the input, in order.
        weight_params: The parameters that ``weight`` holds, in order.
        observables: One observable or a list; see ``StatevectorQNN``.
        initial_weights: The first weights; by default uniform in [−1, 1].
        device: Where ``weight`` lives.
        dtype: The dtype of ``weight``; by default that of ``initial_weights``, or torch's default.

    Raises:
        ValueError: If ``StatevectorQNN`` refuses the circuit, or the weights have the wrong length.
    """

    _neural_network: StatevectorQNN

    def __init__(
        self,
        circuit: QuantumCircuit,
        input_params: Iterable[Parameter] | None = None,
        weight_params: Iterable[Parameter] | None = None,
        observables: Any = None,
        *,
        apply_layout: bool | None = None,
        initial_weights: ArrayLike | Tensor | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        network = StatevectorQNN(
            circuit,
            input_params=input_params,
            weight_params=weight_params,
            observables=observables,
            input_gradients=True,
            apply_layout=apply_layout,
        )
        super().__init__(network)
        self.in_features, self.out_features = network.num_inputs, network.output_shape[0]
        if initial_weights is None:
            weight = torch.empty(network.num_weights, device=device, dtype=dtype)
        else:
            weight = torch.as_tensor(initial_weights, device=device, dtype=dtype).detach().clone()
            weight = weight if weight.is_floating_point() else weight.to(torch.get_default_dtype())
        self.weight = torch.nn.Parameter(weight)
        if initial_weights is None:
            self.reset_parameters()
        self._checked_weight()

    @classmethod
    def from_qnn(cls, qnn: EstimatorQNN | TorchConnector, **options: Any) -> Self:
        """The fast layer for an ``EstimatorQNN``, or for its ``TorchConnector`` with its weights.

        ``options`` are the keyword-only arguments of the constructor.
        """
        if isinstance(qnn, TorchConnector):
            options.setdefault("initial_weights", qnn.weight)
        options.setdefault("apply_layout", False)
        exact = StatevectorQNN.from_qnn(getattr(qnn, "neural_network", qnn))
        return cls(
            exact.circuit, exact.input_params, exact.weight_params, exact.observables, **options
        )

    def reset_parameters(self) -> None:
        """Draw the weights anew, as ``TorchConnector`` does."""
        torch.nn.init.uniform_(self.weight, -1, 1)

    @uncompiled
    def forward(self, input_data: Tensor | None = None) -> Tensor:
        """The expectation values. A circuit without inputs may be called with none."""
        if input_data is None:
            input_data = self.weight.new_empty(0)
        self._check_inputs(input_data)
        return self._run(self._evaluate, input_data)

    def _evaluate(self, inputs: np.ndarray, weights: np.ndarray, gradients: bool) -> Simulation:
        program, threads = self._neural_network.program, torch.get_num_threads()
        return Simulation(program, inputs, weights, threads=threads, differentiable=gradients)

    def extra_repr(self) -> str:
        """The sizes, for ``print(model)``."""
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"qubits={self._neural_network.circuit.num_qubits}, weights={self._weight_shape[0]}"
        )
