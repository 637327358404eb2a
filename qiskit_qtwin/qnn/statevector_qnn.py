"""The exact counterpart of ``EstimatorQNN``."""

import warnings
from collections.abc import Iterable
from typing import Self

from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from qiskit_machine_learning.neural_networks import EstimatorQNN

from ..simulator.compilation.observables import Observables, logical_qubits, resolve_observables
from ..simulator.readouts import Expectations
from .compiled_network import CompiledNetwork, circuit_as_run_by
from .errors import check_convertible


class StatevectorQNN(CompiledNetwork, EstimatorQNN):
    """A quantum neural network (QNN) of exact expectation values, with adjoint-method gradients.

    It is an ``EstimatorQNN``, so the library's tools treat it as one, but it has no estimator.

    Args:
        circuit: Any unitary circuit, which may start with ``initialize`` or ``raw_feature_vector``
            and end with measurements. Parameters may be shared and may stand in expressions.
        input_params: The parameters that take the columns of the input, in order.
        weight_params: The trainable parameters, in order.
        observables: One observable or a list, each a ``SparsePauliOp``, ``Pauli``, label,
            ``SparseObservable`` or ``Operator``. The default is Z on all qubits at once. For a
            transpiled circuit, those of the original width follow the layout.
        input_gradients: Whether ``backward`` also returns the gradients by the inputs.
        apply_layout: For a circuit that the transpiler permuted without widening it: True to move
            the observables, False if they are laid out already. None moves them and warns.

    Raises:
        ValueError: If a parameter is not listed exactly once, an instruction is not unitary, or
            an observable is not Hermitian.

    Examples:
        >>> x, w = Parameter("x"), Parameter("w")
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.ry(x * w, 0)
        >>> network = StatevectorQNN(circuit, input_params=[x], weight_params=[w])
        >>> network.forward([[0.0], [1.0]], [2.0]).round(3).tolist()  # ⟨Z⟩ = cos xw.
        [[1.0], [-0.416]]
    """

    readout = "expectations"
    _default_precision = 0.0

    def __init__(
        self,
        circuit: QuantumCircuit,
        *,
        input_params: Iterable[Parameter] | None = None,
        weight_params: Iterable[Parameter] | None = None,
        observables: Observables | None = None,
        input_gradients: bool = False,
        apply_layout: bool | None = None,
    ) -> None:
        super().__init__(circuit, input_params, weight_params, input_gradients)
        self._observables = resolve_observables(observables, circuit, apply_layout)
        self._set_readout(Expectations(self._observables), (len(self._observables),))

    @classmethod
    def from_qnn(cls, qnn: EstimatorQNN) -> Self:
        """Return the exact counterpart of a stock network.

        It warns if the results will differ by more than shot noise.

        Args:
            qnn: An ``EstimatorQNN``. For a ``SamplerQNN``, see ``StatevectorSamplerQNN``.

        Returns:
            A network with the same circuit, parameters and observables.

        Raises:
            TypeError: If ``qnn`` is of another kind, or has a forward pass of its own.
        """
        if not isinstance(qnn, EstimatorQNN):
            raise TypeError(f"Expected an EstimatorQNN, got a {type(qnn).__name__}.")
        check_convertible(qnn, stock=EstimatorQNN, ours=StatevectorQNN)
        circuit = qnn.circuit
        observables = list(qnn.observables)
        if not isinstance(qnn, StatevectorQNN):
            circuit = circuit_as_run_by(qnn.estimator, circuit)
            width = len(logical_qubits(circuit))
            stock_default = [SparsePauliOp("I" * (circuit.num_qubits - width) + "Z" * width)]
            if observables == stock_default != resolve_observables(None, circuit):
                warnings.warn(
                    "EstimatorQNN's default observable ignores the circuit's layout. It is moved "
                    "to the circuit's own qubits here, so the outputs differ from that network's.",
                    stacklevel=2,
                )
                observables = resolve_observables(None, circuit)
        return cls(
            circuit,
            input_params=qnn.input_params,
            weight_params=qnn.weight_params,
            observables=observables,
            input_gradients=qnn.input_gradients,
            apply_layout=False,
        )

    @property
    def observables(self) -> list[SparsePauliOp]:
        """The observable of each output, on the circuit's own wires."""
        return list(self._observables)
