"""Pauli strings as bit masks, and the frame that absorbs Clifford gates."""

from typing import NamedTuple


class PauliString(NamedTuple):
    """The operator i^phase · Z^z · X^x, with qubit q as bit q of each mask."""

    x: int = 0
    z: int = 0
    phase: int = 0

    def times(self, other: "PauliString", phase: int = 0) -> "PauliString":
        """The product i^phase · self · other."""
        phase += self.phase + other.phase + 2 * (self.x & other.z).bit_count()
        return PauliString(self.x ^ other.x, self.z ^ other.z, phase % 4)

    def commutes(self, other: "PauliString") -> bool:
        """Whether the two commute; otherwise they anticommute."""
        return not ((self.x & other.z) ^ (self.z & other.x)).bit_count() & 1

    @property
    def sign(self) -> int:
        """The s in P = s·iG, for a Hermitian P and the kernels' generator G of the same masks."""
        return 1 if self.phase < 2 else -1


class CliffordFrame:
    """The Clifford gates C met so far, kept as the images C†PC of each qubit's X and Z.

    A later rotation about P equals an earlier one about C†PC, so these gates are never simulated.
    All of them keep Z strings diagonal, which the kernel applies several at a time.

    Attributes:
        num_qubits: The width of the circuit.
        quarter_turns: The k in C|0…0⟩ = iᵏ|c⟩, where bit q of c is ``bit(q)``.
    """

    def __init__(self, num_qubits: int) -> None:
        self.num_qubits = num_qubits
        self.quarter_turns = 0
        self._x = [PauliString(x=1 << qubit) for qubit in range(num_qubits)]
        self._z = [PauliString(z=1 << qubit) for qubit in range(num_qubits)]

    def image(self, axes: str, qubits: list[int]) -> PauliString:
        """C†PC for the string with the letters ``axes`` on ``qubits``."""
        product = PauliString()
        for axis, qubit in zip(axes, qubits, strict=True):
            if axis in "YZ":
                product = product.times(self._z[qubit], phase=3 if axis == "Y" else 0)
            if axis in "XY":
                product = product.times(self._x[qubit])
        return product

    def bit(self, qubit: int) -> int:
        """The value of a qubit in the basis state C|0…0⟩."""
        return self._z[qubit].phase // 2

    def x(self, qubit: int) -> None:
        """Append an X gate."""
        self._z[qubit] = self._z[qubit].times(PauliString(), phase=2)

    def s(self, qubit: int, power: int = 1) -> None:
        """Append a power of the S gate."""
        self.quarter_turns += power * self.bit(qubit)
        for _ in range(power % 4):
            self._x[qubit] = self._z[qubit].times(self._x[qubit], phase=1)

    def cx(self, control: int, target: int) -> None:
        """Append a CNOT."""
        self._x[control] = self._x[control].times(self._x[target])
        self._z[target] = self._z[control].times(self._z[target])

    def cz(self, first: int, second: int) -> None:
        """Append a CZ gate."""
        self.quarter_turns += 2 * self.bit(first) * self.bit(second)
        self._x[first] = self._x[first].times(self._z[second])
        self._x[second] = self._x[second].times(self._z[first])


class Span:
    """A growing subspace of bit masks under XOR."""

    def __init__(self) -> None:
        self.basis: list[int] = []
        self._echelon: dict[int, tuple[int, int]] = {}

    def _reduce(self, mask: int) -> tuple[int, int]:
        coordinates = 0
        while mask.bit_length() in self._echelon:
            row, combination = self._echelon[mask.bit_length()]
            mask ^= row
            coordinates ^= combination
        return mask, coordinates

    def coordinates(self, mask: int) -> int | None:
        """The basis masks that sum to ``mask``, as bits, or None if it lies outside."""
        rest, coordinates = self._reduce(mask)
        return None if rest else coordinates

    def add(self, mask: int) -> bool:
        """Take in ``mask``, and say whether it joined the basis."""
        rest, coordinates = self._reduce(mask)
        if rest:
            self._echelon[rest.bit_length()] = rest, coordinates | 1 << len(self.basis)
            self.basis.append(mask)
        return bool(rest)

    def parities(self, mask: int) -> int:
        """The parity of ``mask`` on each basis mask, as bits."""
        return sum(((mask & row).bit_count() & 1) << bit for bit, row in enumerate(self.basis))
