"""From logical circuits to ISA circuits, those in a backend's instruction set architecture."""

from typing import TypeAlias

from qiskit import QuantumCircuit, transpile
from qiskit.providers import BackendV2
from qiskit.transpiler import CouplingMap, Target

from .calibration import working_target

Destination: TypeAlias = BackendV2 | Target | None
"""What to transpile for. None stands for a simulator that takes any gates."""

_ONE_QUBIT_GATES = ["rz", "sx", "x"]


def device_target(backend: Destination) -> Target | None:
    """Return the target of a backend whose qubits are coupled in some pattern, or else None."""
    target = getattr(backend, "target", backend)
    return target if isinstance(target, Target) and target.build_coupling_map() else None


def lower(
    circuit: QuantumCircuit,
    backend: Destination = None,
    *,
    for_placement: bool = False,
    coupling_map: CouplingMap | None = None,
    optimization_level: int = 1,
) -> QuantumCircuit:
    """Return the circuit in RZ, SX, X and one two-qubit gate.

    Aer binds parameterised controlled rotations wrongly, so no simulator is given any.

    Args:
        circuit: Any circuit.
        backend: Chooses the two-qubit gate.
        for_placement: Whether ``to_isa`` follows. Swaps are then kept for it to elide, and so is
            RZZ for a device with fractional gates.
        coupling_map: The links to route along, if any.
        optimization_level: That of ``transpile``.
    """
    names = getattr(backend, "operation_names", ["cx"])
    entangler = next((name for name in ("cx", "cz", "ecr") if name in names), "cx")
    basis = [*_ONE_QUBIT_GATES, entangler]
    if for_placement and (target := device_target(backend)):
        basis.append("swap")
        # Qiskit cannot turn an unbound, bounded RZZ round, so each link must run both ways.
        if "rzz" in names and all(on and on[::-1] in target["rzz"] for on in target["rzz"]):
            basis.append("rzz")
    return transpile(
        circuit,
        basis_gates=basis,
        coupling_map=coupling_map,
        optimization_level=optimization_level,
        seed_transpiler=0,
    )


def to_isa(
    circuit: QuantumCircuit, backend: Destination, qubits: list[int] | None = None
) -> QuantumCircuit:
    """Transpile for ``backend``, which may be None for a simulator; on ``qubits`` if given.

    Raises:
        ValueError: If the backend has too few qubits.
    """
    if circuit.num_qubits > (width := getattr(backend, "num_qubits", circuit.num_qubits)):
        raise ValueError(f"The circuit needs {circuit.num_qubits} qubits; the backend has {width}.")
    if (target := device_target(backend)) is None:
        return lower(circuit, backend)
    return transpile(
        circuit,
        target=working_target(target),
        initial_layout=qubits,
        optimization_level=3,
        seed_transpiler=0,
    )
