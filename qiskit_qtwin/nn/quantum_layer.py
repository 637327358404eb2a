"""Any Qiskit circuit as a fast torch layer."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN
from torch import Tensor

from ..qnn.compiled_network import CompiledNetwork, ReadoutName, StateNetwork
from ..qnn.errors import NetworkError
from ..qnn.statevector_qnn import StatevectorQNN
from ..qnn.statevector_sampler_qnn import Interpret, StatevectorSamplerQNN
from ..simulator.observables import Observables
from ..simulator.readouts import Executable
from ..simulator.statevector import Simulation
from .autograd import uncompiled
from .connector import CircuitLayer
from .encodings import with_loading_angles

# Each readout's network, and the options that only it takes.
_READOUTS: dict[str, tuple[Any, set[str]]] = {
    "expectations": (StatevectorQNN, {"observables", "apply_layout"}),
    "probabilities": (StatevectorSamplerQNN, {"qubits", "interpret", "output_shape"}),
    "state": (StateNetwork, set()),
}


class QuantumLayer(CircuitLayer):
    """Maps inputs of shape (…, len(input_params)) to a circuit's exact outputs (…, outputs).

    The output has the dtype and device of the input; a state has the matching complex dtype. The
    simulation runs on the CPU, on as many threads as ``torch.get_num_threads()`` gives.

    Args:
        circuit: Any unitary circuit, which may start with ``initialize`` or ``raw_feature_vector``
            and end with measurements. Parameters may be shared and may stand in expressions. One
            of this package's statevector networks may stand for the circuit and its readout.
        input_params: The parameters that take the last axis of the input, in order.
        weight_params: The parameters that ``weight`` holds, in order.
        observables: For expectations: one observable or a list; see ``StatevectorQNN``.
        readout: ``"expectations"``, ``"probabilities"``, or the ``"state"`` as ``Statevector``
            gives it, global phase included.
        qubits: For probabilities: the qubits to read; see ``StatevectorSamplerQNN``.
        interpret: For probabilities: maps an outcome to the output that it counts towards.
        output_shape: The shape of those outputs.
        apply_layout: For expectations of a transpiled circuit; see ``StatevectorQNN``.
        initial_weights: The first weights; by default uniform in [−1, 1].
        device: Where ``weight`` lives.
        dtype: The dtype of ``weight``; by default that of ``initial_weights``, or torch's default.

    Raises:
        ValueError: If the network refuses the circuit, an option belongs to another readout, or
            the weights have the wrong length.
    """

    _neural_network: CompiledNetwork

    def __init__(
        self,
        circuit: QuantumCircuit | CompiledNetwork,
        input_params: Iterable[Parameter] | None = None,
        weight_params: Iterable[Parameter] | None = None,
        observables: Observables | None = None,
        *,
        readout: ReadoutName = "expectations",
        qubits: Sequence[int] | None = None,
        interpret: Interpret | None = None,
        output_shape: int | tuple[int, ...] | None = None,
        apply_layout: bool | None = None,
        initial_weights: ArrayLike | Tensor | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        network = _network(
            circuit,
            readout,
            input_params=input_params,
            weight_params=weight_params,
            observables=observables,
            qubits=qubits,
            interpret=interpret,
            output_shape=output_shape,
            apply_layout=apply_layout,
        )
        super().__init__(network)
        self.in_features = network.num_inputs
        is_state = network.readout == "state"
        self.out_features = network.output_shape[0] if is_state else math.prod(network.output_shape)
        if initial_weights is None:
            weight = torch.empty(network.num_weights, device=device, dtype=dtype)
        else:
            weight = torch.as_tensor(initial_weights, device=device, dtype=dtype).detach().clone()
            weight = weight if weight.is_floating_point() else weight.to(torch.get_default_dtype())
        self.weight = torch.nn.Parameter(weight)
        if initial_weights is None:
            self.reset_parameters()
        self._checked_weight()
        self.register_load_state_dict_pre_hook(_drop_stock_alias)

    @classmethod
    def from_qnn(
        cls,
        qnn: EstimatorQNN | SamplerQNN | TorchConnector,
        initial_weights: ArrayLike | Tensor | None = None,
        sparse: bool | None = None,
        **options: Any,
    ) -> Self:
        """Return the exact layer for a stock network; call it in place of ``TorchConnector``.

        It warns if the results will differ by more than shot noise.

        Args:
            qnn: An ``EstimatorQNN`` or ``SamplerQNN``, or its ``TorchConnector`` with its weights.
            initial_weights: The first weights.
            sparse: Whether the outputs are sparse tensors; by default, if ``qnn``'s are.
            **options: The constructor's other keywords, such as ``dtype``.

        Raises:
            TypeError: If ``qnn`` is of another kind.
            ValueError: If sparse outputs are asked of a dense network.
        """
        network = qnn.neural_network if isinstance(qnn, TorchConnector) else qnn
        if isinstance(qnn, TorchConnector) and initial_weights is None:
            initial_weights = qnn.weight
        if not isinstance(network, EstimatorQNN | SamplerQNN):
            kind = type(network).__name__
            raise TypeError(f"Expected an EstimatorQNN or a SamplerQNN, got a {kind}.")
        if sparse and not network.sparse:
            raise NetworkError("A layer with sparse outputs needs a network with sparse=True.")
        exact_kind = StatevectorSamplerQNN if isinstance(network, SamplerQNN) else StatevectorQNN
        exact = exact_kind.from_qnn(network)
        exact.input_gradients = True
        layer = cls(exact, initial_weights=initial_weights, **options)
        layer._sparse = bool(qnn.sparse) if sparse is None else sparse
        return layer

    def reset_parameters(self) -> None:
        """Draw the weights anew, as ``TorchConnector`` does."""
        torch.nn.init.uniform_(self.weight, -1, 1)

    @uncompiled
    def forward(self, input_data: Tensor | None = None) -> Tensor:
        """Return the circuit's outputs. A circuit without inputs may be called with none."""
        if input_data is None:
            input_data = self.weight.new_empty(0)
        self._check_inputs(input_data)
        network = self._neural_network
        weight = self._checked_weight()
        if not self.engine.exact and (loads := network.program.parameter_loads):
            input_data = with_loading_angles(loads, input_data, weight)
            network = network.with_loading_gates
        kernel = partial(_simulate, network.executable)
        outputs = self.engine.run(network, kernel, input_data, weight)
        if len(network.output_shape) > 1:
            outputs = outputs.unflatten(-1, network.output_shape)
        if network.readout == "state":  # torch has next to no complex maths in half precision.
            precision = torch.promote_types(outputs.dtype, torch.float32)
            outputs = torch.view_as_complex(outputs.to(precision))
        return outputs.to_sparse() if self._sparse else outputs

    def extra_repr(self) -> str:
        """Return the sizes, for ``print(model)``."""
        network = self._neural_network
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"qubits={network.program.num_qubits}, weights={network.num_weights}, "
            f"readout={network.readout!r}"
        )


def _simulate(
    executable: Executable, inputs: np.ndarray, weights: np.ndarray, gradients: bool
) -> Simulation:
    threads = torch.get_num_threads()
    return Simulation(executable, inputs, weights, threads=threads, differentiable=gradients)


def _network(
    circuit: QuantumCircuit | CompiledNetwork, readout: ReadoutName, **options: object
) -> CompiledNetwork:
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(circuit, CompiledNetwork):
        if given or readout not in ("expectations", circuit.readout):
            raise ValueError("A network brings its own parameters and readout; give only weights.")
        return circuit
    if not isinstance(circuit, QuantumCircuit):
        raise TypeError(
            f"Expected a QuantumCircuit, got a {type(circuit).__name__}. For a stock network, "
            "use QuantumLayer.from_qnn."
        )
    if readout not in _READOUTS:
        raise ValueError(f"Expected one of the readouts {list(_READOUTS)}, got {readout!r}.")
    kind, own_options = _READOUTS[readout]
    if foreign := sorted(given.keys() - own_options - {"input_params", "weight_params"}):
        raise ValueError(f"The option {foreign[0]} does not go with readout={readout!r}.")
    return kind(circuit, input_gradients=True, **given)


def _drop_stock_alias(
    layer: QuantumLayer, state: dict[str, Tensor], prefix: str, *_: object
) -> None:
    """Accept a ``TorchConnector``'s checkpoint, which holds its weights under a second name too."""
    if (alias := state.pop(prefix + "_weights", None)) is not None:
        state.setdefault(prefix + "weight", alias)
