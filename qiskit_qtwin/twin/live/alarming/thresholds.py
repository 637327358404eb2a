"""Thresholds as users write them, and how near each reading comes to one."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....io.fe_results.nodal_scalars import NodalScalar
from ....io.fe_results.output_layout import VON_MISES
from ....io.tables import Table
from ....io.tables.cells import PLAIN_NUMBER
from ....io.tables.columns import name_key
from ....io.tables.picking import listing
from ....io.units import UnitError, conversion, is_stated
from ...regressor import QMLPRegressor
from ...uncertainty.assessment import Assessment

Thresholds = float | str | Sequence[float | str] | None
"""A size in the model's units, text such as ``"displacement=5 mm"``, or several of them."""

_THRESHOLD = re.compile(
    rf"((?P<what>.+)=)?\s*(?P<size>{PLAIN_NUMBER})\s*(?P<unit>[^\d\s.,=+-][^=]*)?"
)
# Stands in for a threshold of zero, which values are divided by.
_TINY = 1e-100


@dataclass(frozen=True, eq=False)
class Peaks:
    """For each reading, the watched value that matters most; every array has shape (rows,).

    That is the one farthest past its limit; or else the one whose interval is; or else the one
    nearest to it.

    Attributes:
        index: Its place among the values that the limit watches.
        value: The value.
        lower: The lower end of its interval.
        upper: The upper end.
        share: The largest size of a value, as a share of its limit.
        reach: The same for the far ends of the intervals.
    """

    index: np.ndarray
    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    share: np.ndarray
    reach: np.ndarray

    @property
    def severity(self) -> np.ndarray:
        """Above 1 if a value is past its limit, and above 0 if an interval is; it ranks rows."""
        return np.where(self.share > 1, self.share, 1 - 1 / np.maximum(self.reach, _TINY))


@dataclass(frozen=True, eq=False, kw_only=True)
class Limit:
    """A threshold on some of a twin's outputs, or on a value that is derived from them.

    Attributes:
        label: The threshold as the user wrote it.
        names: The name of each watched value.
        sizes: The limit of each, in the model's units.
        units: Those units; "" where none is stated.
        nodes: The index of each one's node among the mesh's points, or −1.
        outputs: Their indices among the outputs; None if they are derived.
        scalar: The name of what is derived, such as ``von_mises``; or "".
        derived: How it is derived.
    """

    label: str
    names: list[str]
    sizes: np.ndarray
    units: list[str]
    nodes: np.ndarray
    outputs: np.ndarray | None = None
    scalar: str = ""
    derived: NodalScalar | None = None

    def peaks(self, assessed: Assessment) -> Peaks:
        """Return how near each reading comes to the limit; NaN for one with no prediction."""
        values = assessed.field.reshape(len(assessed.field), -1)
        widths = assessed.half_width.reshape(values.shape)
        if self.derived:
            values = self.derived.values(values)
            widths = self.derived.half_widths(widths)
        elif self.outputs is not None and len(self.outputs) < values.shape[1]:
            values = values.take(self.outputs, axis=1)
            widths = widths.take(self.outputs, axis=1)
        sizes = np.maximum(self.sizes, _TINY)
        rows = np.arange(len(values))
        shares = np.abs(values)
        if is_even := (sizes == sizes[0]).all():  # It saves two passes over the values.
            scale = sizes[0]
        else:
            scale = 1.0
            shares /= sizes
        largest = shares.argmax(axis=1)
        share = shares[rows, largest] / scale
        shares += widths if is_even else widths / sizes
        farthest = shares.argmax(axis=1)
        reach = shares[rows, farthest] / scale
        index = np.where((share <= 1) & (reach > 1), farthest, largest)
        value = values[rows, index]
        width = widths[rows, index]
        lower = np.maximum(value - width, 0 if self.derived else -np.inf)  # It is a magnitude.
        return Peaks(
            index=index, value=value, lower=lower, upper=value + width, share=share, reach=reach
        )


def _nodes_of_outputs(twin: QMLPRegressor) -> np.ndarray:
    count = len(twin.output_labels())
    nodes = np.full(count, -1)
    points = 0 if twin.mesh_ is None else len(twin.mesh_.points)
    if points and count % points == 0 and not twin.layout_.quantities:
        return np.arange(count) // (count // points)
    for quantity in twin.layout_.quantities.values():
        if len(quantity.columns) == points:
            nodes[quantity.columns] = np.arange(points)[:, None]
    return nodes


def _sizes(label: str, size: float, unit: str, wanted: list[str]) -> np.ndarray:
    """Return a size in each of the wanted units."""
    sizes = {}
    for target in set(wanted):
        if unit and not is_stated(target):
            raise UnitError(
                f"The model states no unit for the outputs of the threshold {label!r}. Give a "
                "plain number, in the units that it was fitted in."
            )
        change = conversion(unit, target, f"the threshold {label!r}")
        sizes[target] = size * change.scale + change.offset
    return np.array([sizes[target] for target in wanted])


def _on_outputs(
    twin: QMLPRegressor, label: str, outputs: np.ndarray, size: float, unit: str
) -> Limit:
    outputs = np.unique(outputs)
    labels = twin.output_labels()
    names = [labels[index] for index in outputs.tolist()]
    units = [twin.units_.get(name, "") for name in names]
    return Limit(
        label=label,
        names=names,
        sizes=_sizes(label, size, unit, units),
        units=units,
        nodes=_nodes_of_outputs(twin)[outputs],
        outputs=outputs,
    )


def _on_scalar(twin: QMLPRegressor, label: str, name: str, size: float, unit: str) -> Limit:
    scalar = twin.layout_.scalars[name]
    if not scalar.is_magnitude:
        return _on_outputs(twin, label, scalar.columns, size, unit)
    units = [scalar.unit or ""] * len(scalar.columns)
    return Limit(
        label=label,
        names=scalar.labels,
        sizes=_sizes(label, size, unit, units),
        units=units,
        nodes=_nodes_of_outputs(twin)[scalar.columns[:, 0]],
        scalar=name,
        derived=scalar,
    )


def _on_von_mises(twin: QMLPRegressor, text: str, size: float, unit: str) -> list[Limit]:
    """Return a limit on the von Mises stress, if there is one; it may pass every component."""
    if VON_MISES not in twin.layout_.scalars:
        return []
    return [_on_scalar(twin, f"{VON_MISES}={text.rpartition('=')[2]}", VON_MISES, size, unit)]


def _on_names(
    twin: QMLPRegressor, label: str, patterns: list[str], size: float, unit: str
) -> list[Limit]:
    """Return the limit on the outputs that match; if none does, on derived values that do."""
    layout = twin.layout_
    try:
        outputs = _matching(twin.output_labels(), patterns)
    except ValueError as error:
        for name, scalar in layout.scalars.items():
            try:
                nodes = _matching(scalar.labels if scalar.is_magnitude else [], patterns)
            except ValueError:
                continue
            limit = _on_scalar(twin, label, name, size, unit)
            sizes = np.full(len(limit.sizes), np.inf)
            sizes[nodes] = limit.sizes[nodes]
            return [replace(limit, sizes=sizes)]
        quantities = listing(dict.fromkeys([*layout.groups, *layout.scalars]))
        raise ValueError(f"{error} Its quantities are {quantities}.") from error
    return [_on_outputs(twin, label, outputs, size, unit)]


def _matching(names: list[str], patterns: list[str]) -> np.ndarray:
    table = Table("The model", np.empty((0, len(names))), names)
    return np.array(table.matching(patterns).positions)


def _measured_in(twin: QMLPRegressor, unit: str) -> np.ndarray:
    """Return the outputs that a unit fits; all of them if there is none, or it fits none."""
    units = [twin.units_.get(name, "") for name in twin.output_labels()]
    fitting = []
    for stated in filter(is_stated, set(units)):
        try:
            conversion(unit, stated)
        except UnitError:
            continue
        fitting.append(stated)
    return np.flatnonzero(np.isin(units, fitting)) if unit and fitting else np.arange(len(units))


def _limits(twin: QMLPRegressor, text: str) -> list[Limit]:
    found = _THRESHOLD.fullmatch(text)
    if not found or not 0 <= (size := float(found["size"])) < math.inf:
        raise ValueError(
            "Expected a threshold such as 0.005, '5 mm', 'displacement=5 mm' or 'uz_1*=3 mm', "
            f"got {text!r}."
        )
    what = (found["what"] or "").strip()
    unit = found["unit"] or ""
    layout = twin.layout_
    scalars = {name_key(name): name for name in layout.scalars}
    groups = {name_key(name): name for name in layout.groups}
    if not what:
        outputs = _measured_in(twin, unit)
        limits = [_on_outputs(twin, text, outputs, size, unit)]
        if unit and np.isin(layout.groups.get("stress", []), outputs).any():
            limits += _on_von_mises(twin, text, size, unit)
        return limits
    if name := scalars.get(name_key(what).replace("-", "_")):
        return [_on_scalar(twin, text, name, size, unit)]
    if name := groups.get(name_key(what)):
        limits = [_on_outputs(twin, text, layout.groups[name], size, unit)]
        return limits + (_on_von_mises(twin, text, size, unit) if name == "stress" else [])
    return _on_names(twin, text, what.split(","), size, unit)


def limits_of(twin: QMLPRegressor, thresholds: Thresholds) -> list[Limit]:
    """Return the limits that some thresholds set on a twin.

    Raises:
        ValueError: If one is malformed, names no output, or is in a unit that does not fit.
    """
    if thresholds is None:
        return []
    several = [thresholds] if np.ndim(thresholds) == 0 else thresholds
    assert not isinstance(several, float | int)
    limits = [limit for threshold in several for limit in _limits(twin, str(threshold).strip())]
    return list({limit.label: limit for limit in limits}.values())


def main_quantity(twin: QMLPRegressor) -> Limit:
    """Return a limit that is never reached, on the outputs whose largest is reported by default."""
    groups = twin.layout_.groups
    outputs = groups.get("displacement", next(iter(groups.values())))
    return _on_outputs(twin, "", outputs, 1 / _TINY, "")
