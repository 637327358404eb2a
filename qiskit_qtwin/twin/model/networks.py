"""The networks from standardised readings to POD coefficients, and the plan that builds one.

Each network has ``adapt`` and ``encode`` for the part that has nothing to train, ``forward`` on
the encoded rows, and ``predict``, which does both on NumPy arrays.
"""

import math
from dataclasses import dataclass

from ..version1.network import Version1Network
from .paper_network import PaperNetwork
from .residual_network import ResidualNetwork
from .row_kernels import ACTIVATIONS

# A batch of larger states, with their gradients, takes gigabytes.
MAX_QUBITS = 20
# The SPD matrix of this many polynomial terms takes 128 MB, and seconds to diagonalise.
MAX_TERMS = 4096

Network = PaperNetwork | ResidualNetwork


class SizeError(ValueError):
    """The model would be too large to train."""


@dataclass(frozen=True)
class Architecture:
    """All that is needed to build a network again; a model file holds it.

    Attributes:
        channels: The number of readings in a row.
        modes: The number of POD coefficients to predict.
        hidden: The widths of the classical hidden layers.
        encoding: What the circuit is given, or None for no circuit. The default has
            ``"direction"``, and had ``"learned"`` in file format 1.
        num_qubits: The circuit's width.
        reps: The layers of its ansatz.
        degree: That of the polynomial expansion in the Poly-SPD presets.
        epsilon: Their ε in K = zzᵀ + εI.
        residual: Whether the network learns what a linear fit leaves, as the default does.
        members: The number of heads whose mean is the prediction.
        polar: Whether the heads' output is scaled by the size of the reading.
        whiten: Whether the channels are decorrelated first.
        activation: That of the heads.
        registers: 2 if the default loads its vector as a Hilbert–Schmidt state; 1 if it loads a
            longer one as the amplitudes of all its qubits.
        fitted_for_noise: Whether it was trained under a device's errors.
    """

    channels: int
    modes: int
    hidden: tuple[int, ...]
    encoding: str | None
    num_qubits: int
    reps: int
    degree: int
    epsilon: float
    residual: bool
    members: int = 1
    polar: bool = False
    whiten: bool = False
    activation: str = "silu"
    registers: int = 2
    fitted_for_noise: bool = False

    def __post_init__(self) -> None:
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"Unknown activation {self.activation!r}.")
        if self.encoding and self.num_qubits > MAX_QUBITS:
            raise SizeError(
                f"Too many qubits: this model needs {self.num_qubits}, and the limit for training "
                f"is {MAX_QUBITS}."
            )
        has_registers = self.encoding in ("direction", "learned", "hilbert_schmidt")
        if has_registers and self.num_qubits % self.registers:
            raise ValueError(
                f"A Hilbert–Schmidt state needs an even number of qubits, got {self.num_qubits}."
            )
        if self.encoding in ("spd", "hilbert_schmidt") and self.terms > MAX_TERMS:
            raise SizeError(
                f"{self.channels} channels at degree {self.degree} give {self.terms:,} polynomial "
                f"terms; the limit is {MAX_TERMS:,}."
            )

    @property
    def terms(self) -> int:
        """The length of the polynomial expansion z."""
        return math.comb(self.channels + self.degree, self.degree)

    def build(self) -> Network:
        """Return a network with fresh weights."""
        if not self.residual:
            return PaperNetwork(self)
        return Version1Network(self) if self.encoding == "learned" else ResidualNetwork(self)
