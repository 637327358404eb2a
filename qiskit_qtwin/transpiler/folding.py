"""Amplifying an ISA circuit's noise without changing what it computes."""

import math
from collections import Counter

from qiskit import QuantumCircuit

NOISE_FACTOR = "noise_factor"
"""The key under which a folded circuit's metadata has its factor."""

_SELF_INVERSE = ("x", "cx", "cz", "ecr")
# A device has no inverse of these, but a Pauli on either side of one reverses it.
_REVERSED_BY = {"sx": "z", "rx": "z", "rzz": "x"}


def fold_gates(circuit: QuantumCircuit, noise_factor: float) -> QuantumCircuit:
    """Return the circuit with gates G replaced by G G† G, in the same instruction set.

    One-qubit gates are folded too, since they cause up to a third of a Heron's errors. The folding
    in ``qiskit-mitigation`` leaves them out, and extrapolation then leaves their errors in.

    Args:
        circuit: An ISA circuit, bound or not.
        noise_factor: From 1 to 3. Below 3, the folds are spread evenly over the uses of each gate.

    Returns:
        A new circuit with the same parameters, and the factor in its metadata.
    """
    folded = circuit.copy_empty_like()
    folded.metadata = circuit.metadata | {NOISE_FACTOR: noise_factor}
    folds_per_use = (noise_factor - 1) / 2
    uses: Counter[object] = Counter()
    for step in circuit.data:
        folded.append(step, copy=False)
        if step.name not in _SELF_INVERSE and step.name not in _REVERSED_BY:
            continue
        gate = step.name, step.qubits
        folds_before = math.floor(uses[gate] * folds_per_use + 0.5)
        uses[gate] += 1
        if math.floor(uses[gate] * folds_per_use + 0.5) == folds_before:
            continue
        for _ in range(2):
            if _REVERSED_BY.get(step.name) == "z":
                folded.rz(math.pi, step.qubits[0])
            elif _REVERSED_BY.get(step.name) == "x":
                folded.x(step.qubits[0])
            folded.append(step, copy=False)
    return folded
