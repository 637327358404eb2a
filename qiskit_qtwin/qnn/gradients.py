"""Exact gradients by the adjoint method, for the ``gradient`` of a stock network."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.primitives.containers import ObservablesArray
from qiskit.quantum_info import SparsePauliOp
from qiskit_machine_learning.gradients import (
    BaseEstimatorGradient,
    BaseSamplerGradient,
    EstimatorGradientResult,
    SamplerGradientResult,
)

from ..primitives.compiled_circuit import (
    KEPT_CIRCUITS,
    Keyed,
    compiled,
    keyed_circuit,
    keyed_observables,
)
from ..primitives.compiled_estimator import CompiledEstimator
from ..primitives.compiled_sampler import CompiledSampler
from ..simulator.compilation.evolution import with_exact_evolutions
from ..simulator.compilation.observables import logical_qubits
from ..simulator.readouts import Executable
from ..simulator.statevector import Simulation
from .statevector_sampler_qnn import StatevectorSamplerQNN


class CompiledEstimatorGradient(BaseEstimatorGradient):
    """Exact gradients of expectation values, in place of ``ParamShiftEstimatorGradient``.

    Give it to an ``EstimatorQNN`` as its ``gradient``. It uses the adjoint method, which takes
    two passes through the circuit however many parameters there are.

    Examples:
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.ry(Parameter("θ"), 0)
        >>> job = CompiledEstimatorGradient().run([circuit], [SparsePauliOp("Z")], [[np.pi / 6]])
        >>> job.result().gradients[0].round(6).tolist()  # The derivative of cos θ.
        [-0.5]
    """

    def __init__(self) -> None:
        super().__init__(CompiledEstimator())

    def _run(
        self,
        circuits: Sequence[QuantumCircuit],
        observables: Sequence[SparsePauliOp],
        parameter_values: Sequence[Sequence[float]] | np.ndarray,
        parameters: Sequence[Sequence[Parameter]],
        **options: object,
    ) -> EstimatorGradientResult:
        def executable(row: int) -> Executable:
            observable = ObservablesArray.coerce_observable(observables[row])
            return compiled(circuits[row]).expectations(keyed_observables([observable]))

        jacobians = _jacobians(
            circuits, parameter_values, parameters, executable, lambda row: id(observables[row])
        )
        return EstimatorGradientResult(
            gradients=[jacobian[:, 0] for jacobian in jacobians],
            metadata=[{"parameters": wanted} for wanted in parameters],
            options=options,
        )


class CompiledSamplerGradient(BaseSamplerGradient):
    """Exact gradients of probabilities, in place of ``ParamShiftSamplerGradient``.

    Give it to a ``SamplerQNN`` as its ``gradient``. It uses the adjoint method, and has no shot
    noise.
    """

    def __init__(self) -> None:
        super().__init__(CompiledSampler())

    def _run(
        self,
        circuits: Sequence[QuantumCircuit],
        parameter_values: Sequence[Sequence[float]],
        parameters: Sequence[Sequence[Parameter]],
        **options: object,
    ) -> SamplerGradientResult:
        def executable(row: int) -> Executable:
            circuit = circuits[row]
            return _probabilities(keyed_circuit(circuit), tuple(logical_qubits(circuit)))

        gradients = [
            [_nonzero_by_outcome(row) for row in jacobian.tolist()]
            for jacobian in _jacobians(circuits, parameter_values, parameters, executable)
        ]
        metadata = [{"parameters": wanted} for wanted in parameters]
        return SamplerGradientResult(gradients=gradients, metadata=metadata, options=options)


def _nonzero_by_outcome(derivatives: list[float]) -> dict[int, float]:
    return {outcome: value for outcome, value in enumerate(derivatives) if value}


@lru_cache(KEPT_CIRCUITS)
def _probabilities(circuit: Keyed[QuantumCircuit], qubits: tuple[int, ...]) -> Executable:
    """The layout is no part of a circuit's key, so the qubits that it picks are an argument."""
    exact = with_exact_evolutions(circuit.value)
    return StatevectorSamplerQNN(exact, input_params=circuit.value.parameters).executable


def _jacobians(
    circuits: Sequence[QuantumCircuit],
    values: Sequence[Sequence[float]] | np.ndarray,
    parameters: Sequence[Sequence[Parameter]],
    executable: Callable[[int], Executable],
    readout_key: Callable[[int], Hashable] = lambda row: None,
) -> Iterator[np.ndarray]:
    """Each row's derivatives, shape (its parameters, outputs). Rows that are alike run together."""

    def key(row: int) -> Hashable:
        return id(circuits[row]), id(parameters[row]), readout_key(row)

    for _, group in groupby(range(len(circuits)), key):
        rows = list(group)
        first = rows[0]
        column_of = {parameter: i for i, parameter in enumerate(circuits[first].parameters)}
        columns = [column_of[parameter] for parameter in parameters[first]]
        inputs = np.array([values[row] for row in rows], np.float64)
        simulation = Simulation(executable(first), inputs, np.empty(0), differentiable=True)
        yield from simulation.jacobians()[0][:, :, columns].swapaxes(1, 2)
