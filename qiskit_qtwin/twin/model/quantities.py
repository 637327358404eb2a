"""Which outputs share a scale: metres beside pascals must each be measured by their own size."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...io.cases.annotated import stated_layout

Groups = Mapping[str, np.ndarray]
"""The indices of the outputs of each quantity; every output is in one group."""

# The outputs of one quantity fill their range of sizes. An empty stretch this wide parts two, and
# would hide all errors of the smaller in a twin that is right to 1%.
_GAP = 100
# Outputs this far below the largest are the rounding errors of double precision, as at a support.
_ROUNDING = 1e-15
# Nothing that is measured on a structure is this small in its unit; a solver's residue is.
_RESIDUE = 1e-12
_UNNAMED = "field"


def output_sizes(centred: np.ndarray) -> np.ndarray:
    """Return each column's RMS, with no copy of a table that may take gigabytes."""
    return np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))


def selections(groups: Groups) -> list[np.ndarray | slice]:
    """Return what picks each quantity's columns; for a lone quantity, without a copy."""
    return list(groups.values()) if len(groups) > 1 else [slice(None)]


def quantity_groups(fields: ArrayLike, sizes: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """Return the outputs of each quantity in a user's table or array.

    Names and stated units say what they can. The other outputs are parted where their ``sizes``,
    or standard deviations, leave a wide gap: as ``field 1``, ``field 2``, … from the largest down.
    """
    if sizes is None:
        sizes = np.asarray(fields, dtype=float).std(axis=0).reshape(-1)
    return parted_by_size(stated_layout(fields).groups, sizes)


def parted_by_size(groups: Groups | None, sizes: np.ndarray) -> dict[str, np.ndarray]:
    """Return ``quantity_groups``, given the groups that a table states, if any."""
    groups = dict(groups or {_UNNAMED: np.arange(len(sizes))})
    if _UNNAMED not in groups:
        return groups
    unnamed = groups[_UNNAMED]
    parts = _runs_of_sizes(sizes[unnamed])
    if len(parts) > 1:
        del groups[_UNNAMED]
        groups |= {f"{_UNNAMED} {number}": unnamed[part] for number, part in enumerate(parts, 1)}
    return groups


def _runs_of_sizes(sizes: np.ndarray) -> Sequence[np.ndarray]:
    """Return the indices of each run of sizes between two gaps. Still outputs join the largest."""
    moving = np.flatnonzero(sizes > max(_ROUNDING * sizes.max(), _RESIDUE))
    order = moving[np.argsort(-sizes[moving])]
    starts_part = sizes[order[:-1]] > _GAP * sizes[order[1:]]
    labels = np.zeros(len(sizes), int)
    labels[order[1:]] = np.cumsum(starts_part)
    return [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
