"""Gathering the named columns of a report, such as UX, UY and UZ, into quantities."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...units import convert
from ..quantity import Quantity, axes_of, kind_of
from ..step import Loader

# An optional owner, as in "U.U1" or "solid.sx"; the quantity; its axes.
_COMPONENT = re.compile(r"(?i)(?:.*[.-])?(.+?)[_ ]?([xyz]{1,2}|[123]{1,2})")
_MAGNITUDE = re.compile(r"(?i)[ur]sum|ur?[.-]magnitude")
# Ansys and Abaqus list engineering shear strains under these names.
_ENGINEERING_STRAIN = re.compile(r"(?i)ep(el|to)[xyz]+|(.*[.-])?l?e[123]+")


@dataclass(frozen=True, eq=False)
class Column:
    """One component's name, its value at each node, and its unit if that is stated."""

    name: str
    values: np.ndarray
    unit: str | None = None
    global_axes: bool = True


def _quantity(stem: str, columns: Sequence[Column], axes: Sequence[str | None]) -> Quantity:
    unit = next((column.unit for column in columns if column.unit), None)
    values = np.column_stack([convert(c.values, c.unit, unit, c.name) for c in columns])
    names = tuple(column.name for column in columns)
    known_axes = [axis for axis in axes if axis]
    if (kind := kind_of(stem)) and len(set(known_axes)) == len(columns):
        doubled = True if _ENGINEERING_STRAIN.fullmatch(names[0]) else None
        quantity = Quantity.along_axes(kind, values, known_axes, unit, engineering_shear=doubled)
        if stem.upper().startswith("EP"):  # Ansys has several strains, so its names are kept.
            kept = tuple(names[known_axes.index(axis)] for axis in quantity.axes or ())
            quantity = replace(quantity, components=kept)
    else:
        quantity = Quantity(values, names, unit=unit)
    return replace(quantity, global_axes=all(column.global_axes for column in columns))


def column_loaders(columns: Sequence[Column]) -> dict[str, Loader]:
    """Return the quantities in some columns, by the part of their names that they share.

    Raises:
        ValueError: If two columns have one name.
    """
    groups: dict[str, list[tuple[Column, str | None]]] = {}
    for column in columns:
        stem = column.name
        axes = None
        if found := _COMPONENT.fullmatch(column.name):
            kind = kind_of(found[1])
            axes = axes_of(found[2], kind or ("stress" if len(found[2]) == 2 else None))
            stem = found[1] if axes else stem
        group = groups.setdefault(stem, [])
        if any(other.name == column.name for other, _ in group):
            raise ValueError(f"two columns are named {column.name}")
        group.append((column, axes))
    loaders: dict[str, Loader] = {}
    for stem, group in groups.items():
        members = [column for column, _ in group]
        name = stem if len(group) > 1 or kind_of(stem) else members[0].name
        loaders[name] = partial(_quantity, stem, members, [axes for _, axes in group])
    return loaders


def listed_results(names: Iterable[str]) -> list[str]:
    """Return what a report was saved for: its quantities, less magnitudes and rotations."""
    names = list(names)
    vectors = [name for name in names if not _MAGNITUDE.fullmatch(name)]
    return [name for name in vectors if kind_of(name) != "rotation"] or vectors or names


def displacement_or_all(names: Iterable[str]) -> list[str]:
    """Return the displacement among a report's quantities, or else all that it lists."""
    names = list(names)
    return [name for name in names if kind_of(name) == "displacement"] or listed_results(names)
