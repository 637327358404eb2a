"""Any Qiskit circuit as a fast torch layer."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Self

import torch
from numpy.typing import ArrayLike
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN
from torch import Tensor

from ...qnn.compiled_network import CompiledNetwork, ReadoutName, StateNetwork
from ...qnn.errors import NetworkError
from ...qnn.statevector_qnn import StatevectorQNN
from ...qnn.statevector_sampler_qnn import Interpret, StatevectorSamplerQNN
from ...simulator.compilation.observables import Observables
from ..engines.autograd import Context, uncompiled
from ..engines.evaluators import CircuitEvaluator
from ..engines.noisy import Device, Mitigation, NoisyEngine
from .circuit_layer import CircuitLayer
from .encodings import with_loading_angles
from .fisher import quantum_fisher_matrix

# Each readout's network, and the options that only it takes.
_READOUTS: dict[str, tuple[Callable[..., CompiledNetwork], set[str]]] = {
    "expectations": (StatevectorQNN, {"observables", "apply_layout"}),
    "probabilities": (StatevectorSamplerQNN, {"qubits", "interpret", "output_shape"}),
    "state": (StateNetwork, set()),
}


class QuantumLayer(CircuitLayer):
    """A torch layer that runs any Qiskit circuit exactly, with gradients by inputs and weights.

    First-order work on the CPU runs on compiled kernels, on ``torch.get_num_threads()`` threads.
    Other devices, higher derivatives, ``torch.func`` and tracing use plain torch.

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
        noise: A backend whose gate and readout errors the outputs suffer; see ``set_noise``.
        shots: With ``noise``, the shots for each row; by default there is no shot noise.
        mitigate: With ``noise``, ``"readout"`` undoes the readout errors as ``run_on`` does.
        initial_weights: The first weights; by default uniform in [−1, 1].
        device: Where ``weight`` lives.
        dtype: The dtype of ``weight``; by default that of ``initial_weights``, or torch's default.

    Raises:
        ValueError: If the network refuses the circuit, an option belongs to another readout, or
            the weights have the wrong length.

    Examples:
        >>> x, w = Parameter("x"), Parameter("w")
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.ry(x + w, 0)
        >>> layer = QuantumLayer(circuit, [x], [w], "Z", initial_weights=[0.0])
        >>> output = layer(torch.tensor([math.pi / 6]))  # ⟨Z⟩ = cos(x + w).
        >>> output.backward()
        >>> output.detach(), layer.weight.grad
        (tensor([0.8660]), tensor([-0.5000]))
    """

    _neural_network: CompiledNetwork
    _in_double = False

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
        noise: Device | None = None,
        shots: int | None = None,
        mitigate: Mitigation = False,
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
        self.set_noise(noise, shots=shots, mitigate=mitigate)

    @classmethod
    def from_qnn(
        cls,
        qnn: EstimatorQNN | SamplerQNN | TorchConnector,
        initial_weights: ArrayLike | Tensor | None = None,
        sparse: bool | None = None,
        *,
        noise: Device | None = None,
        shots: int | None = None,
        mitigate: Mitigation = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> Self:
        """Return the exact layer for a stock network; call it in place of ``TorchConnector``.

        It warns if the results will differ by more than shot noise.

        Args:
            qnn: An ``EstimatorQNN`` or ``SamplerQNN``, or its ``TorchConnector`` with its weights.
            initial_weights: The first weights.
            sparse: Whether the outputs are sparse tensors; by default, if ``qnn``'s are.
            noise: A backend whose errors the outputs suffer; see ``set_noise``.
            shots: With ``noise``, the shots for each row.
            mitigate: With ``noise``, ``"readout"`` undoes the readout errors.
            device: Where ``weight`` lives.
            dtype: The dtype of ``weight``. Without it the layer computes in double precision, as
                ``TorchConnector`` does; with it, in that of its inputs.

        Returns:
            A layer with the network's circuit, parameters and outputs.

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
        exact: CompiledNetwork
        if isinstance(network, SamplerQNN):
            exact = StatevectorSamplerQNN.from_qnn(network)
        else:
            exact = StatevectorQNN.from_qnn(network)
        exact.input_gradients = True
        layer = cls(
            exact,
            initial_weights=initial_weights,
            noise=noise,
            shots=shots,
            mitigate=mitigate,
            device=device,
            dtype=dtype,
        )
        layer._sparse = bool(qnn.sparse) if sparse is None else sparse
        layer._in_double = dtype is None
        return layer

    def set_noise(
        self, backend: Device | None, *, shots: int | None = None, mitigate: Mitigation = False
    ) -> None:
        """Simulate a device's errors from now on, differentiably; or none again, for None.

        The circuit is transpiled and placed as ``run_on`` does it. The errors are those that Aer's
        ``NoiseModel.from_backend`` derives from the calibration. Nothing is submitted.

        Args:
            backend: A backend, its name or its ``Target``.
            shots: The shots for each row, shared among its measurement bases and drawn with
                torch's generator. Gradients are those of the mean. None gives the mean itself.
            mitigate: ``"readout"`` undoes the readout errors, which widens the shot noise.

        Raises:
            ValueError: If the backend has no calibration, the readout is the state, the outputs
                depend on too many qubits, or the layer is inside ``run_on``.
        """
        if not (self.engine.exact or isinstance(self.engine, NoisyEngine)):
            raise ValueError("A layer's noise cannot be changed inside run_on.")
        if backend is not None:
            network = self._neural_network
            gates = network.with_loading_gates if network.program.parameter_loads else network
            self.engine = NoisyEngine(gates, backend, shots=shots, mitigate=mitigate)
        elif shots is not None or mitigate:
            raise ValueError("The options shots and mitigate need a backend, as noise=backend.")
        elif isinstance(self.engine, NoisyEngine):
            del self.engine

    def quantum_fisher_matrix(self, input_data: Tensor | None = None) -> Tensor:
        """Return the quantum Fisher matrix of the ideal state, by the weights.

        It is F = 4·Re(⟨∂ᵢψ|∂ⱼψ⟩ − ⟨∂ᵢψ|ψ⟩⟨ψ|∂ⱼψ⟩), four times the Fubini–Study metric. It ignores
        the readout and any noise.

        Args:
            input_data: Shape (…, inputs). A circuit without inputs needs none.

        Returns:
            Shape (…, weights, weights), with no gradients of its own.
        """
        if input_data is None:
            input_data = self.weight.new_empty(0)
        self._check_inputs(input_data)
        program = self._neural_network.program
        return quantum_fisher_matrix(program, input_data, self._checked_weight())

    def reset_parameters(self) -> None:
        """Draw the weights anew, uniformly from −1 to 1, as ``TorchConnector`` does."""
        torch.nn.init.uniform_(self.weight, -1, 1)

    @uncompiled
    def forward(self, input_data: Tensor | None = None) -> Tensor:
        """Run the circuit on each row of inputs.

        Args:
            input_data: Shape (…, len(input_params)). A circuit without inputs needs none.

        Returns:
            Shape (…, outputs), or (…, ``output_shape``), with the dtype and device of the input.
            A state has the matching complex dtype.

        Raises:
            ValueError: If the last axis has the wrong length, or the outputs depend on too many
                qubits to simulate.
            TypeError: If the input is complex, or no tensor.
        """
        if input_data is None:
            input_data = self.weight.new_empty(0)
        self._check_inputs(input_data)
        network = self._neural_network
        weight = self._checked_weight()
        if self._sparse:
            weight = _SparseGradient.apply(weight)
        widened = self._in_double and input_data.is_cpu and input_data.dtype is torch.float32
        if widened:
            input_data = input_data.double()
        if not self.engine.exact and (loads := network.program.parameter_loads):
            input_data = with_loading_angles(loads, input_data, weight)
            network = network.with_loading_gates
        outputs = self.engine.run(network, CircuitEvaluator(network.executable), input_data, weight)
        if widened:
            outputs = outputs.float()
        if len(network.output_shape) > 1:
            outputs = outputs.unflatten(-1, network.output_shape)
        if network.readout == "state":  # torch has next to no complex maths in half precision.
            precision = torch.promote_types(outputs.dtype, torch.float32)
            outputs = torch.view_as_complex(outputs.to(precision))
        return outputs.to_sparse() if self._sparse else outputs

    def extra_repr(self) -> str:
        """Return the sizes, for ``print(model)``."""
        network = self._neural_network
        noise = f", {self.engine}" if isinstance(self.engine, NoisyEngine) else ""
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"qubits={network.program.num_qubits}, weights={network.num_weights}, "
            f"readout={network.readout!r}{noise}"
        )


class _SparseGradient(torch.autograd.Function):
    """Gives the weights of a sparse layer a sparse gradient, as ``TorchConnector`` does."""

    @staticmethod
    def forward(ctx: Context, weight: Tensor) -> Tensor:
        return weight.view_as(weight)

    @staticmethod
    def backward(ctx: Context, gradient: Tensor) -> Tensor:
        return gradient.to_sparse()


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
