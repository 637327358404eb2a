"""Observables, however given, as Hermitian Pauli sums on a circuit's own qubits."""

import warnings
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit.quantum_info import Operator, Pauli, PauliList, SparseObservable, SparsePauliOp

Observable: TypeAlias = SparsePauliOp | SparseObservable | Operator | Pauli | str | dict[str, float]
Observables: TypeAlias = Observable | Sequence[Observable] | PauliList

# Imaginary parts up to this share of the largest coefficient pass as rounding.
_HERMITIAN_TOLERANCE = 1e-8


def z_observables(num_qubits: int) -> list[SparsePauliOp]:
    """Return the observable Z on each qubit in turn, for a network with one output a qubit.

    Args:
        num_qubits: The width of the circuit.

    Returns:
        ``num_qubits`` observables, qubit 0 first.

    Examples:
        >>> [str(observable.paulis[0]) for observable in z_observables(2)]
        ['IZ', 'ZI']
    """
    return [
        SparsePauliOp.from_sparse_list([("Z", [qubit], 1)], num_qubits)
        for qubit in range(num_qubits)
    ]


def _pauli_sum(observable: Observable) -> SparsePauliOp:
    if isinstance(observable, SparseObservable):
        return SparsePauliOp.from_sparse_observable(observable)
    if isinstance(observable, Operator):
        return SparsePauliOp.from_operator(observable, atol=0, rtol=0)
    if isinstance(observable, dict):
        return SparsePauliOp.from_list(observable.items())
    return SparsePauliOp(observable)


def logical_qubits(circuit: QuantumCircuit) -> list[int]:
    """Return where each qubit of the original circuit ends up, if ``circuit`` is transpiled."""
    if circuit.layout is None:
        return list(range(circuit.num_qubits))
    return circuit.layout.final_index_layout()


def resolve_observables(
    observables: Observables | None, circuit: QuantumCircuit, apply_layout: bool | None = None
) -> list[SparsePauliOp]:
    """Return one Pauli sum for each output, on all the qubits of ``circuit``.

    Args:
        observables: One observable or several; by default, Z on all the original qubits at once.
        circuit: If it is transpiled, observables of the original width are moved to where the
            layout left those qubits. Wider ones are taken to be laid out already.
        apply_layout: Settles the case of a circuit that the transpiler permuted but did not widen.
            False says that the observables are laid out already. None moves them, with a warning.

    Raises:
        ValueError: If there is none, or one has the wrong width or is not Hermitian.
    """
    width = circuit.num_qubits
    places = logical_qubits(circuit)
    if observables is None:
        return [SparsePauliOp("Z" * len(places)).apply_layout(places, width)]
    several = observables if isinstance(observables, list | tuple | PauliList) else [observables]
    given = [_hermitian(_pauli_sum(item), index) for index, item in enumerate(several)]
    if not given:
        raise ValueError("Expected at least one observable, got none.")
    for index, observable in enumerate(given):
        if observable.num_qubits not in (width, len(places)):
            raise ValueError(
                f"Observable {index} acts on {observable.num_qubits} qubits, "
                f"but the circuit has {width}."
            )
    if len(places) < width:
        return [o if o.num_qubits == width else o.apply_layout(places, width) for o in given]
    if apply_layout is False or places == list(range(width)):
        return given
    moved = [observable.apply_layout(places) for observable in given]
    if apply_layout is None and not all(map(SparsePauliOp.equiv, moved, given)):
        warnings.warn(
            "The transpiler permuted this circuit's qubits, and the observables are moved with "
            "them. Pass apply_layout=True to confirm that, or False if they are laid out already.",
            stacklevel=3,
        )
    return moved


def _hermitian(observable: SparsePauliOp, index: int) -> SparsePauliOp:
    if observable.coeffs.dtype == object:
        raise ValueError(f"Observable {index} has unbound parameters in its coefficients.")
    if observable.size > 1:
        observable = observable.simplify(atol=0, rtol=0)
    if (
        np.abs(observable.coeffs.imag).max()
        > _HERMITIAN_TOLERANCE * np.abs(observable.coeffs).max()
    ):
        raise ValueError(f"Observable {index} is not Hermitian: it has complex coefficients.")
    return observable
