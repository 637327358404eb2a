"""Where the reconfigurable beam splitter (RBS) gates of an orthogonal layer sit."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

MAX_GATES = 1 << 26
"""A pyramid of width 11,585."""
MAX_WIDTH = 1 << 20


def _neighbours(lower: np.ndarray) -> np.ndarray:
    return np.stack([lower, lower + 1], axis=1)


def _pyramid(width: int, sweeps: int) -> np.ndarray:
    """Sweep k runs from the last pair down to (k, k + 1), and settles output k."""
    sweep, lower = np.triu_indices(min(sweeps, width - 1), m=width - 1)
    return _neighbours(lower[np.argsort(2 * sweep - lower, kind="stable")])


def _brick(width: int) -> np.ndarray:
    """Gates on the even pairs of neighbours, then on the odd ones, in turn."""
    two_layers = np.r_[0 : width - 1 : 2, 1 : width - 1 : 2]
    return _neighbours(np.resize(two_layers, width * (width - 1) // 2))


def _x(width: int) -> np.ndarray:
    """Two diagonals of gates on neighbours, which cross in the middle."""
    lower = np.stack([np.arange(width - 1), np.arange(width - 1)[::-1]], axis=1).ravel()
    return _neighbours(lower[np.diff(lower, prepend=-1) != 0])


def _butterfly(width: int) -> np.ndarray:
    """Qubits past the largest power of two are folded in before it, and out again after it."""
    core = 1 << (width.bit_length() - 1)
    qubits = np.arange(core)
    extra = np.arange(width - core)
    fold = np.stack([extra, core + extra], axis=1)
    strides = [core >> shift for shift in range(1, width.bit_length())]
    stages = [qubits[qubits & stride == 0, None] + [0, stride] for stride in strides]
    return np.concatenate([fold, *stages, fold])


def _round_robin(width: int) -> np.ndarray:
    """Every pair once, in rounds of disjoint pairs, by the circle method of tournaments."""
    circle = width - 1 + width % 2
    rounds, seat = np.divmod(np.arange(circle * (circle + 1) // 2), (circle + 1) // 2)
    pairs = np.stack(
        [(rounds + seat) % circle, np.where(seat, (rounds - seat) % circle, circle)], 1
    )
    return np.sort(pairs[(pairs < width).all(axis=1)])


_SQUARE: dict[str, Callable[[int], np.ndarray]] = {
    "butterfly": _butterfly,
    "brick": _brick,
    "x": _x,
    "round_robin": _round_robin,
}
LAYOUTS = ("pyramid", *_SQUARE)
"""The names of the layouts that ``Layout.of`` builds."""


def light_cone(pairs: np.ndarray, start: Sequence[int]) -> np.ndarray:
    """Return, for each gate in turn, whether the qubits ``start`` can have influenced it."""
    reached = set(start)
    inside = np.zeros(len(pairs), dtype=bool)
    for index, (a, b) in enumerate(zip(*pairs.T.tolist(), strict=True)):
        if a in reached or b in reached:
            reached.update((a, b))
            inside[index] = True
    return inside


@dataclass(frozen=True, eq=False)
class Layout:
    """An ordered list of reconfigurable beam splitter (RBS) gates, each on a pair of qubits.

    One layout describes a circuit, its torch layer and its simulation alike. The gate on the
    pair (a, b) maps amplitudes as xₐ ← cos θ·xₐ − sin θ·x_b and
    x_b ← sin θ·xₐ + cos θ·x_b. Inputs and outputs are the lowest qubits.

    Attributes:
        in_features: The qubits that the input is loaded on.
        out_features: The qubits that are read out.
        pairs: Read-only, shape (gates, 2).
        name: The layout's name, or "custom".
        reflect: Whether a Z on qubit 0 comes first, which makes the determinant −1.

    Raises:
        ValueError: If a width is out of range, or a pair is not two different qubits.

    Examples:
        >>> Layout.of("butterfly", 4).pairs.tolist()
        [[0, 2], [1, 3], [0, 1], [2, 3]]
        >>> Layout.of("pyramid", in_features=8, out_features=2).num_gates
        13
    """

    in_features: int
    out_features: int
    pairs: np.ndarray
    name: str = "custom"
    reflect: bool = False

    def __post_init__(self) -> None:
        _check_widths(self.in_features, self.out_features)
        pairs = np.asarray(self.pairs) if len(self.pairs) else np.empty((0, 2), int)
        if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
            raise ValueError(f"Expected pairs of qubit numbers, got {pairs.dtype} {pairs.shape}.")
        outside = (pairs < 0) | (pairs >= self.num_qubits)
        if (wrong := outside[:, 0] | outside[:, 1] | (pairs[:, 0] == pairs[:, 1])).any():
            raise ValueError(
                f"The pair {pairs[wrong][0].tolist()} is not two different qubits "
                f"below {self.num_qubits}."
            )
        # The kernels trust these indices, so they live in memory that cannot be written.
        frozen = np.frombuffer(pairs.astype(np.int32).tobytes(), np.int32).reshape(-1, 2)
        object.__setattr__(self, "pairs", frozen)

    @classmethod
    def of(cls, layout: "LayoutLike", in_features: int, out_features: int | None = None) -> Self:
        """Return the layout that a name or a list of pairs stands for.

        A named layout loses the gates that no input reaches or that reach no output.

        Args:
            layout: A name in ``LAYOUTS``, pairs of qubits, or a ``Layout`` of these widths.
            in_features: The number of inputs.
            out_features: The number of outputs; by default as many as inputs.

        Returns:
            The layout, on max(in_features, out_features) qubits.

        Raises:
            ValueError: If the name is unknown, a pair is wrong, or there are too many gates.
        """
        if out_features is None:
            out_features = in_features
        _check_widths(in_features, out_features)
        if isinstance(layout, cls):
            if (layout.in_features, layout.out_features) != (in_features, out_features):
                raise ValueError(
                    f"The layout maps {layout.in_features} to {layout.out_features} features, "
                    f"not {in_features} to {out_features}."
                )
            return layout
        if not isinstance(layout, str):
            return cls(in_features, out_features, np.asarray(layout))
        name = layout.lower().replace("-", "_")
        pairs = _named(name, int(in_features), int(out_features))
        return cls(in_features, out_features, pairs, name)

    @property
    def num_qubits(self) -> int:
        """The larger of the two widths."""
        return max(self.in_features, self.out_features)

    @property
    def num_gates(self) -> int:
        """The number of gates, and of angles."""
        return len(self.pairs)

    def _key(self) -> tuple[int, int, bytes, bool]:
        return self.in_features, self.out_features, self.pairs.tobytes(), self.reflect

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[type["Layout"], tuple[int, int, np.ndarray, str, bool]]:
        return Layout, (self.in_features, self.out_features, self.pairs, self.name, self.reflect)


LayoutLike = Layout | str | Sequence[Sequence[int]] | np.ndarray


def _check_widths(*widths: int) -> None:
    for width in widths:
        if not 1 <= operator.index(width) <= MAX_WIDTH:
            raise ValueError(f"Expected a width from 1 to {MAX_WIDTH:,}, got {width:,}.")


@lru_cache(maxsize=8)
def _named(name: str, in_features: int, out_features: int) -> np.ndarray:
    if name not in LAYOUTS:
        raise ValueError(
            f"Unknown layout {name!r}; choose from {', '.join(LAYOUTS)}, or give pairs."
        )
    narrow, width = sorted((in_features, out_features))
    sweeps = {"pyramid": narrow, "brick": width, "round_robin": width}.get(name, 0)
    if (gates := sweeps * (2 * width - sweeps - 1) // 2) > MAX_GATES:
        raise ValueError(
            f"A {name} of this size has {gates:,} gates; the limit is {MAX_GATES:,}. "
            "A butterfly needs far fewer."
        )
    if name == "pyramid":
        pairs = _pyramid(width, narrow)
        return pairs[::-1] if in_features < out_features else pairs
    pairs = _SQUARE[name](width)
    if in_features < out_features:
        return pairs[light_cone(pairs, range(narrow))]
    return pairs[light_cone(pairs[::-1], range(narrow))[::-1]] if narrow < width else pairs
