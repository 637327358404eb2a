"""Observables, however given, as Hermitian Pauli sums on a circuit's own qubits."""

from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.quantum_info import Operator, PauliList, SparseObservable, SparsePauliOp


def z_observables(num_qubits: int) -> list[SparsePauliOp]:
    """Z on each qubit in turn."""
    return [
        SparsePauliOp.from_sparse_list([("Z", [qubit], 1)], num_qubits)
        for qubit in range(num_qubits)
    ]


def _pauli_sum(observable: Any) -> SparsePauliOp:
    if isinstance(observable, SparseObservable):
        return SparsePauliOp.from_sparse_observable(observable)
    if isinstance(observable, Operator):
        return SparsePauliOp.from_operator(observable, atol=0, rtol=0)
    if isinstance(observable, dict):
        return SparsePauliOp.from_list(observable.items())
    return SparsePauliOp(observable)


def resolve_observables(observables: Any, circuit: QuantumCircuit) -> list[SparsePauliOp]:
    """One Pauli sum for each output; by default, Z on all qubits at once.

    For a transpiled circuit, the default and any observable of the original width are moved to
    where the layout left those qubits.

    Raises:
        ValueError: If there is none, or one has the wrong width or is not Hermitian.
    """
    width = circuit.num_qubits
    places = circuit.layout.final_index_layout() if circuit.layout else list(range(width))
    if observables is None:
        return [SparsePauliOp("Z" * len(places)).apply_layout(places, width)]
    several = isinstance(observables, list | tuple | PauliList)
    resolved = []
    for index, observable in enumerate(map(_pauli_sum, observables if several else [observables])):
        if observable.num_qubits not in (width, len(places)):
            raise ValueError(
                f"Observable {index} acts on {observable.num_qubits} qubits, "
                f"but the circuit has {width}."
            )
        if observable.num_qubits != width:
            observable = observable.apply_layout(places, width)
        if observable.coeffs.dtype == object:
            raise ValueError(f"Observable {index} has unbound parameters in its coefficients.")
        if observable.size > 1:
            observable = observable.simplify(atol=0, rtol=0)
        if np.abs(observable.coeffs.imag).max() > 1e-8 * np.abs(observable.coeffs).max():
            raise ValueError(f"Observable {index} is not Hermitian: it has complex coefficients.")
        resolved.append(observable)
    if not resolved:
        raise ValueError("Expected at least one observable, got none.")
    return resolved
