"""Training cases for a linear structure, as weighted sums of a few unit load cases."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..io.cases import CaseSet, Side
from .validation import check_same_rows

# By default as many cases as fit in 512 MB, between these two numbers.
_USUAL_CASES = 1000
_FEWEST_CASES = 200
_USUAL_VALUES = 2**26
_MOST_VALUES = 2**30
# The highest power of a uniform number that draws a light load towards rest. At 4, half of such
# loads are under a sixteenth of their range.
_LIGHTEST = 4
# Solvers print five or six digits, so a smaller share of a signal is rounding.
_ROUNDING = 1e-4
_NOT_PROPORTIONAL = re.compile(
    r"(?i)mises|tresca|equivalent|principal|magnitude|total.?deformation"
    r"|^(?:[ur]sum|seqv|sint)0?(?:_|$)"
)


def superpose_cases(
    sensors: ArrayLike,
    fields: ArrayLike,
    ranges: ArrayLike,
    *,
    count: int | None = None,
    random_state: int | np.random.Generator | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return many load combinations of a linear structure, from a few unit load cases.

    Each new case is the sum of the unit cases, each times a factor from its range. Factors are
    independent, and favour the ends of their ranges. In half of the cases most loads are light, so
    that the structure at rest and under a single load are covered too.

    A warning says so if the sensors cannot tell all the loads apart.

    Args:
        sensors: What the sensors read under each unit load, shape (loads, channels).
        fields: The field under each, shape (loads, outputs). Every output must be proportional to
            the load, as displacements and stress components are, and von Mises stress is not.
        ranges: The lowest and highest factor of each load, shape (loads, 2); or one pair for all.
            ``(1, 1)`` is a load that is always there.
        count: The number of cases. By default 1,000, or down to 200 for a large mesh.
        random_state: Seeds the factors.

    Returns:
        The sensors and the fields, to give to ``fit``, with the names and ``attrs`` of those given.

    Raises:
        ValueError: If the ranges do not match the loads, or the cases would take over 8 GB.

    Example:
        >>> readings, fields = superpose_cases([[1.0], [3.0]], [[2.0], [6.0]], [(1, 1), (0, 10)])
        >>> readings.shape, bool(readings[0].between(1, 31).all())
        ((1000, 1), True)
    """
    readings = pd.DataFrame(sensors)
    outputs = pd.DataFrame(fields)
    check_same_rows(readings, outputs)
    cases = superposed(CaseSet(Side(readings), Side(outputs)), ranges, count, random_state)
    for note in cases.notes:
        warnings.warn(note, stacklevel=2)
    combined = cases.tables()
    for table, given in zip(combined, (sensors, fields), strict=True):
        table.attrs = getattr(given, "attrs", {})
    return combined


def superposed(
    unit_cases: CaseSet,
    ranges: ArrayLike,
    count: int | None,
    random_state: int | np.random.Generator | None,
) -> CaseSet:
    """Return ``superpose_cases`` of cases as the readers give them."""
    bounds = _checked_ranges(ranges, len(unit_cases))
    readings, outputs = (table.to_numpy(float) for table in unit_cases.tables())
    for side, values in ((unit_cases.sensors, readings), (unit_cases.fields, outputs)):
        if not (is_whole := np.isfinite(values).all(axis=1)).all():
            raise ValueError(
                f"{side.place_of(int(is_whole.argmin()))} misses a value; a unit load case must "
                "be whole."
            )
    _check_proportional(unit_cases.fields)
    count = _case_count(count, outputs.shape[1])
    factors = _load_factors(bounds, count, np.random.default_rng(random_state))

    def combined(side: Side, values: np.ndarray) -> Side:
        table = pd.DataFrame(factors @ values, columns=side.values.columns, copy=False)
        return Side(table, side.units)

    widths = np.diff(bounds)
    return replace(
        unit_cases,
        sensors=combined(unit_cases.sensors, readings),
        fields=combined(unit_cases.fields, outputs),
        notes=(*unit_cases.notes, *_notes_on_blind_spots(widths * readings, widths * outputs)),
    )


def _checked_ranges(ranges: ArrayLike, loads: int) -> np.ndarray:
    bounds = np.atleast_2d(np.asarray(ranges, float))
    if bounds.ndim != 2 or bounds.shape[1] != 2 or not np.isfinite(bounds).all():
        raise ValueError(
            f"Expected each load's range as its lowest and highest factor, got {ranges!r}."
        )
    if len(bounds) not in (1, loads):
        raise ValueError(
            f"Got {len(bounds)} load ranges for {loads:,} unit load cases; give one for each, or "
            "one for all."
        )
    if not np.diff(bounds).any():
        raise ValueError("No load varies; give at least one range whose ends differ.")
    return np.sort(np.broadcast_to(bounds, (loads, 2)))


def _check_proportional(fields: Side) -> None:
    """Refuse outputs whose names say that they are magnitudes or principal values."""
    names = pd.Index(fields.names or [], dtype=object)
    found = names[names.str.contains(_NOT_PROPORTIONAL)] if len(names) else names
    if len(found):
        raise ValueError(
            f"The output {found[0]!r} does not add up over loads. Use the components; the twin "
            "derives von Mises stress from them."
        )


def _case_count(count: int | None, outputs: int) -> int:
    if count is None:
        count = int(np.clip(_USUAL_VALUES // outputs, _FEWEST_CASES, _USUAL_CASES))
    if count < 2:
        raise ValueError(f"Expected a count of 2 cases or more, got {count}.")
    if count * outputs > _MOST_VALUES:
        raise ValueError(
            f"{count:,} cases of {outputs:,} outputs would take {8e-9 * count * outputs:.0f} GB; "
            "ask for fewer cases, or fewer outputs."
        )
    return count


def _load_factors(bounds: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return a factor for each case and load."""
    lowest, highest = bounds.T
    shape = (count, len(bounds))
    drawn = lowest + (highest - lowest) * rng.beta(0.5, 0.5, shape)
    at_rest = np.clip(0, lowest, highest)
    powers = rng.uniform(-_LIGHTEST, _LIGHTEST, (count, 1)).clip(min=0)
    return at_rest + (drawn - at_rest) * rng.random(shape) ** powers


def _rank(changes: np.ndarray) -> int:
    """Return how many independent patterns the loads make, whatever the columns' units."""
    sizes = np.abs(changes).max(axis=0)
    scaled = changes[:, sizes > 0] / sizes[sizes > 0]
    energies = np.linalg.eigvalsh(scaled @ scaled.T)
    return int(np.count_nonzero(energies > _ROUNDING**2 * energies.max()))


def _notes_on_blind_spots(readings: np.ndarray, outputs: np.ndarray) -> list[str]:
    seen = _rank(readings)
    varying = _rank(outputs)
    if seen >= varying:
        return []
    return [
        f"The sensors can tell only {seen} of {varying} independent loads apart, so the intervals "
        "will be wide where the others act. `qtwin twin place` finds positions that help."
    ]
