"""A physical quantity at the nodes, and the names that FE programs give to the usual ones."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

VECTOR_AXES = ("x", "y", "z")
TENSOR_AXES = ("xx", "yy", "zz", "xy", "yz", "xz")

_KINDS = {
    "displacement": r"u|disp|displ|displacements?(_?field|_?vector)?|deformation|.*depl",
    "rotation": r"ur|rot|rotations?(_?field|_?vector)?",
    "stress": r"s|sig|sigma|(cauchy_?)?stress(es)?(_?tensor)?",
    "strain": r"e|le|eps|epsilon|epel|epto|(to|total_?)?strains?(_?tensor)?",
}
_SYMBOLS = {"displacement": "U", "rotation": "ROT", "stress": "S", "strain": "E"}


def kind_of(name: str) -> str | None:
    """Return displacement, rotation, stress or strain, if that is what a name stands for."""
    key = name.strip().casefold().replace(" ", "_")
    return next((kind for kind, names in _KINDS.items() if re.fullmatch(names, key)), None)


def component_names(kind: str, axes: Sequence[str]) -> tuple[str, ...]:
    """Return the usual names of a quantity's components, such as SX for xx and SXY for xy."""
    return tuple(_SYMBOLS[kind] + "".join(dict.fromkeys(axis)).upper() for axis in axes)


def axes_of(suffix: str, kind: str | None) -> str | None:
    """Return the axes that the end of a component's name stands for, such as xz for 13 or ZX."""
    axes = "".join(sorted(suffix.casefold().translate(str.maketrans("123", "xyz"))))
    if kind in ("stress", "strain"):
        # SX is a normal stress, but S1 is a principal one.
        axes *= 2 if suffix.isalpha() and len(suffix) == 1 else 1
        return axes if axes in TENSOR_AXES else None
    return axes if axes in VECTOR_AXES else None


@dataclass(frozen=True, eq=False)
class Quantity:
    """The values of one quantity, such as displacement or stress.

    Attributes:
        values: Shape (cases, nodes, components), or (nodes, components) for one step of a file.
            They are NaN at a node that has no result.
        components: The name of each, such as ``UX`` or ``SXY``.
        axes: The direction of each, such as ``x`` or ``xy``; None unless the file tells them.
        unit: That of every component, if the file states it.
        global_axes: False if the file says that it lists them in other axes than the mesh's.
        engineering_shear: Whether the shear components of a strain are twice the tensor's;
            None unless the format tells.
    """

    values: np.ndarray
    components: tuple[str, ...]
    axes: tuple[str, ...] | None = None
    unit: str | None = None
    global_axes: bool = True
    engineering_shear: bool | None = None

    @classmethod
    def along_axes(
        cls,
        kind: str,
        values: np.ndarray,
        axes: Sequence[str],
        unit: str | None = None,
        *,
        engineering_shear: bool | None = None,
    ) -> Self:
        """Build a displacement, rotation, stress or strain, with components in the usual order.

        Args:
            kind: Which of those four it is.
            values: Shape (..., components).
            axes: The direction of each component, such as ``x`` or ``xy``.
            unit: That of the values. Rotations are in radians unless it is given.
            engineering_shear: Whether a strain's shear components are twice the tensor's.

        Returns:
            The quantity, with components named like ``UX`` and ``SXY``.
        """
        usual = [axis for axis in VECTOR_AXES + TENSOR_AXES if axis in axes]
        if usual != list(axes):
            values = values[..., [axes.index(axis) for axis in usual]]
        return cls(
            values,
            components=component_names(kind, usual),
            axes=tuple(usual),
            unit=unit or ("rad" if kind == "rotation" else None),
            engineering_shear=engineering_shear if kind == "strain" else None,
        )

    @classmethod
    def from_array(cls, name: str, values: np.ndarray, labels: Sequence[str] = ()) -> Self:
        """Build a quantity from a named array with a row for each node.

        Args:
            name: The array's name in its file.
            values: Shape (nodes, ...).
            labels: The file's names for the components. Programs order a tensor's in different
                ways, so without these they are only numbered.

        Returns:
            The quantity, with values of shape (nodes, components).
        """
        values = np.asarray(values, float).reshape(len(values), -1)
        kind = kind_of(name)
        width = values.shape[1]
        if kind and labels:
            found = {axes_of(re.sub(r"(?i).*[^xyz123]", "", label), kind): 0 for label in labels}
            if len(axes := [axis for axis in found if axis]) == width:
                return cls.along_axes(kind, values, axes)
        if kind in ("displacement", "rotation") and width in (2, 3):
            return cls.along_axes(kind, values, VECTOR_AXES[:width])
        return cls(values, tuple(f"{name}{index}" for index in range(width)))
