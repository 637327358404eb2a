"""What the networks on the statevector kernels share."""

import copy
import warnings
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar, Literal, Self, TypeAlias

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit_machine_learning.neural_networks import NeuralNetwork

from ..circuit.feature_maps import amplitude_feature_map
from ..primitives.compiled_estimator import CompiledEstimator
from ..primitives.compiled_sampler import CompiledSampler
from ..simulator.compilation.compiler import compile_circuit
from ..simulator.compilation.evolution import with_exact_evolutions
from ..simulator.compilation.observables import logical_qubits
from ..simulator.compilation.unitary_part import RAW_FEATURES, unitary_part
from ..simulator.readouts import Executable, Readout, State
from ..simulator.statevector import Simulation

ReadoutName: TypeAlias = Literal["expectations", "probabilities", "state"]


def _check_parameters(circuit: QuantumCircuit, listed: list[Parameter]) -> None:
    known = set(listed)
    if unlisted := [parameter.name for parameter in circuit.parameters if parameter not in known]:
        raise ValueError(
            f"The circuit has {len(unlisted)} parameters that are in neither input_params nor "
            f"weight_params, such as {', '.join(unlisted[:3])}."
        )
    if twice := [name for name, count in Counter(p.name for p in listed).items() if count > 1]:
        raise ValueError(f"Parameter {twice[0]} is listed twice in input_params and weight_params.")


def circuit_as_run_by(primitive: object, circuit: QuantumCircuit) -> QuantumCircuit:
    """Return a circuit whose exact result is ``primitive``'s, or warn that there may be none."""
    noiseless = StatevectorEstimator, StatevectorSampler, CompiledEstimator, CompiledSampler
    if isinstance(primitive, noiseless):
        return with_exact_evolutions(circuit)
    warnings.warn(
        f"The network runs on a {type(primitive).__name__}, but its copy is simulated exactly, "
        "without that backend's noise. To send a layer's circuits to a backend, use run_on.",
        stacklevel=3,
    )
    return circuit


class CompiledNetwork(NeuralNetwork):
    """A circuit and a readout. Nothing is simulated until it is called, so any width is allowed.

    Attributes:
        readout: What the outputs are.
        unitary_circuit: The circuit as gates alone: no measurements, resets or boxes.
        program: That circuit, compiled.
        executable: The program with the readout, which subclasses set.
        num_virtual_qubits: The width of the circuit before any transpiling.
    """

    readout: ClassVar[ReadoutName]
    executable: Executable

    def __init__(
        self,
        circuit: QuantumCircuit,
        input_params: Iterable[Parameter] | None,
        weight_params: Iterable[Parameter] | None,
        input_gradients: bool,
    ) -> None:
        self._circuit = circuit.copy()
        self._input_params = [] if input_params is None else list(input_params)
        self._weight_params = [] if weight_params is None else list(weight_params)
        _check_parameters(circuit, self._input_params + self._weight_params)
        self.unitary_circuit, self._measurements = unitary_part(self._circuit)
        self.program = compile_circuit(
            self.unitary_circuit, self._input_params, self._weight_params
        )
        self.num_virtual_qubits = len(logical_qubits(circuit))
        # Not super(): the stock class that a subclass stands in for would set up its primitives.
        NeuralNetwork.__init__(
            self,
            num_inputs=len(self._input_params),
            num_weights=len(self._weight_params),
            sparse=False,
            output_shape=1,
            input_gradients=input_gradients,
        )

    def _set_readout(self, readout: Readout, output_shape: tuple[int, ...]) -> None:
        self.executable = Executable(self.program, readout)
        self._output_shape = output_shape
        vars(self).pop("with_loading_gates", None)

    @cached_property
    def with_loading_gates(self) -> Self:
        """This network for a device, which cannot load a ``raw_feature_vector`` directly.

        Each becomes an ``amplitude_feature_map``, whose angles are further inputs.
        """
        gates = self.unitary_circuit.copy_empty_like()
        angles: list[Parameter] = []
        for step in self.unitary_circuit.data:
            if step.name == RAW_FEATURES:
                prefix = f"_loading_angle_{len(angles)}"
                loader = amplitude_feature_map(len(step.params), parameter_prefix=prefix)
                gates.compose(loader, step.qubits, inplace=True)
                angles += loader.parameters
            else:
                gates.append(step)
        network = copy.copy(self)
        network._circuit = network.unitary_circuit = gates
        network._input_params = self._input_params + angles
        network._num_inputs += len(angles)
        network.program = compile_circuit(gates, network.input_params, self._weight_params)
        network._set_readout(self.executable.readout, self.output_shape)
        return network

    @property
    def circuit(self) -> QuantumCircuit:
        """A copy of the circuit."""
        return self._circuit.copy()

    @property
    def input_params(self) -> list[Parameter]:
        """The parameters that take the inputs."""
        return list(self._input_params)

    @property
    def weight_params(self) -> list[Parameter]:
        """The trainable parameters."""
        return list(self._weight_params)

    def _simulate(
        self, inputs: np.ndarray | None, weights: np.ndarray | None, differentiable: bool
    ) -> Simulation:
        inputs = np.empty((1, 0)) if inputs is None else np.ascontiguousarray(inputs)
        weights = np.empty(0) if weights is None else weights
        if (inputs.shape[1], len(weights)) != (self.num_inputs, self.num_weights):
            raise ValueError(
                f"Expected {self.num_inputs} inputs and {self.num_weights} weights, "
                f"got {inputs.shape[1]} and {len(weights)}."
            )
        return Simulation(self.executable, inputs, weights, differentiable=differentiable)

    def _shaped(self, flat: np.ndarray) -> np.ndarray:
        """``flat`` with its second axis, the outputs, in the network's own shape."""
        return flat.reshape(len(flat), *self.output_shape, *flat.shape[2:])

    def _forward(self, input_data: np.ndarray | None, weights: np.ndarray | None) -> np.ndarray:
        return self._shaped(self._simulate(input_data, weights, False).outputs)

    def _backward(
        self, input_data: np.ndarray | None, weights: np.ndarray | None
    ) -> tuple[np.ndarray | None, np.ndarray]:
        by_input, by_weight = self._simulate(input_data, weights, True).jacobians()
        return self._shaped(by_input) if self.input_gradients else None, self._shaped(by_weight)


class StateNetwork(CompiledNetwork):
    """The final state as ``Statevector`` gives it, shape (2ⁿ, 2): real and imaginary parts."""

    readout = "state"

    def __init__(
        self,
        circuit: QuantumCircuit,
        *,
        input_params: Iterable[Parameter] | None = None,
        weight_params: Iterable[Parameter] | None = None,
        input_gradients: bool = False,
    ) -> None:
        super().__init__(circuit, input_params, weight_params, input_gradients)
        self._set_readout(State(), (1 << circuit.num_qubits, 2))
