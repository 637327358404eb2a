"""The architectures on offer: our default and the six rows of the paper's Table 1."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Preset:
    """A network's shape. A circuit is its encoding, ``reps`` ring layers and a measurement.

    Attributes:
        description: Its name in the paper, or the model in a line.
        hidden: Widths of the classical hidden layers.
        encoding: What the circuit is given, or None for no circuit.
        num_qubits: The circuit's width; None means one qubit for each channel.
        reps: The layers of the ansatz.
        clustered: Whether a last hidden layer of ``n_clusters`` units follows.
    """

    description: str
    hidden: tuple[int, ...]
    encoding: Literal["direction", "sensors", "hidden", "spd", "hilbert_schmidt"] | None = None
    num_qubits: int | None = None
    reps: int = 10
    clustered: bool = False


PRESETS = {
    "default": Preset("Linear fit + QMLP on its residual", (64, 64, 64), "direction", 6, reps=2),
    "mlp": Preset("Baseline classic MLP", (64, 32)),
    "quantum_classical": Preset("Quantum-Classical MLP", (64, 32), "sensors"),
    "classical_quantum": Preset("Classical-Quantum MLP", (64, 32), "hidden", 8),
    "clustered_mlp": Preset("Classic MLP, clustering enforced", (64, 32), clustered=True),
    "poly_spd": Preset("QMLP, Poly-SPD + clustering", (64,), "spd", 10, clustered=True),
    "poly_spd_hs": Preset(
        "QMLP, Poly-SPD + Hilbert–Schmidt + clustering",
        (64,),
        "hilbert_schmidt",
        10,
        clustered=True,
    ),
}
