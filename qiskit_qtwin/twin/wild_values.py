"""Finding the few training values that cannot be real, such as a logger's glitch or a typo.

Size alone proves nothing: a truck takes every gauge of a quiet bridge hundreds of deviations out.
But a real load moves several columns, and in the proportions that the other cases show. So a value
is wild only if it stands far beyond every other in its column, and the rest of its row is ordinary.
"""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ..io.cases import CaseSet
from .model.reduction import centre_and_gain

# A wild value is this many times as far out as the farthest of the others. Of 20 Gaussian values,
# the largest is that far from the next about once in a million.
_GAP = 5.0
# A value is ordinary up to this many times the farthest of the others.
_ORDINARY = 2.0
# Past this gap, a row whose other table is ordinary is wild however many of its cells are out.
_GAP_OF_A_ROW = 100.0
# An error under this share of its column's standard deviation does no harm.
_HARMLESS = 0.25
# An output that varies by this share of the typical one holds little but rounding errors.
_NEGLIGIBLE = 1e-3
_FEWEST_CASES = 20
_MOST_IN_A_COLUMN = 10
_CASES_PER_PREDICTOR = 4
_FIELD_MODES = 12
_SUSPECT_ROWS = 3
_RIDGE = 1e-8
_CELLS_AT_ONCE = 2**22


class WildValueWarning(UserWarning):
    """A training case was left out for a value that cannot be real."""


@dataclass(frozen=True)
class WildValue:
    """A cell of the training data that the rest contradicts.

    Attributes:
        in_sensors: Whether it is a sensor's reading; otherwise it is one of the fields.
        row: Its case, from 0.
        column: Its channel or output, from 0.
        value: What the cell holds.
        expected: What the other values suggest.
    """

    in_sensors: bool
    row: int
    column: int
    value: float
    expected: float

    def describe(self, place: str, name: object) -> str:
        """Return a sentence on it, given where its row is and the name of its column."""
        return (
            f"{place}, column {name!r}: {self.value:.6g} is wild, where the other values suggest "
            f"about {self.expected:.3g}. That case is left out."
        )


def _column_chunks(table: np.ndarray) -> list[slice]:
    width = max(_CELLS_AT_ONCE // len(table), 1)
    return [slice(start, start + width) for start in range(0, table.shape[1], width)]


def _deviations(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and its few largest deviations from that, in rising order."""
    count = 1 + int(np.clip(len(table) // 50, 1, _MOST_IN_A_COLUMN))
    centres = np.empty(table.shape[1])
    largest = np.empty((table.shape[1], count))
    for chunk in _column_chunks(table):
        columns = np.array(table[:, chunk].T, order="C")
        columns.partition(len(table) // 2)
        centres[chunk] = columns[:, len(table) // 2]
        deviations = np.abs(columns - centres[chunk, None])
        deviations.partition(-count)
        largest[chunk] = np.sort(deviations[:, -count:])
    return centres, largest


@dataclass(frozen=True)
class _Excess:
    """How far the rows of a table lie outside its columns' ranges.

    Attributes:
        centres: Each column's median.
        worst: For each row, the largest ratio of a deviation to the farthest credible one.
        worst_column: The column of that ratio.
        unusual_cells: How many of each row's values are among the extremes of their columns.
    """

    centres: np.ndarray
    worst: np.ndarray
    worst_column: np.ndarray
    unusual_cells: np.ndarray


def _excess(table: np.ndarray, *, share_a_scale: bool) -> _Excess:
    centres, largest = _deviations(table)
    varying = largest[:, 0] > 0
    if share_a_scale and varying.any():  # So that a fixed node has a yardstick too.
        typical = np.median(largest[varying, 0])
        largest = largest.clip(min=np.where(varying, _NEGLIGIBLE * typical, typical)[:, None])
    else:
        largest[~varying] = np.inf
    gaps = np.c_[largest[:, 1:] > _GAP * largest[:, :-1], np.ones(len(largest), bool)]
    credible = largest[np.arange(len(largest)), gaps.argmax(axis=1)]
    worst = np.zeros(len(table))
    worst_column, unusual_cells = np.zeros((2, len(table)), int)
    for chunk in _column_chunks(table):
        deviations = np.abs(table[:, chunk] - centres[chunk])
        unusual_cells += (deviations > _ORDINARY * largest[chunk, 0]).sum(axis=1)
        ratios = deviations / credible[chunk]
        worse = ratios.max(axis=1) > worst
        worst[worse] = ratios[worse].max(axis=1)
        worst_column[worse] = chunk.start + ratios[worse].argmax(axis=1)
    return _Excess(centres, worst, worst_column, unusual_cells)


def _out_of_range(sensors: np.ndarray, fields: np.ndarray) -> list[WildValue]:
    """The values that are wild by their size, in a row that is otherwise ordinary."""
    of_sensors = _excess(sensors, share_a_scale=False)
    of_fields = _excess(fields, share_a_scale=True)
    found = []
    for table, own, other in ((sensors, of_sensors, of_fields), (fields, of_fields, of_sensors)):
        alone = (own.worst > _GAP) & (own.unusual_cells == 1)
        wild = (alone | (own.worst > _GAP_OF_A_ROW)) & (other.unusual_cells == 0)
        for row in np.flatnonzero(wild).tolist():
            column = int(own.worst_column[row])
            found.append(
                WildValue(
                    in_sensors=own is of_sensors,
                    row=row,
                    column=column,
                    value=float(table[row, column]),
                    expected=float(own.centres[column]),
                )
            )
    return found


def _standardised(table: np.ndarray) -> np.ndarray:
    mean, gain = centre_and_gain(table)
    return (table - mean) * gain


def _inverse(gram: np.ndarray, count: int) -> np.ndarray:
    return np.linalg.inv(gram + _RIDGE * count * np.eye(len(gram)))


def _suspect_rows(joint: np.ndarray, gram: np.ndarray, channels: int) -> list[int]:
    """The row that pulls hardest on a linear fit, and those that stand out most in a channel."""
    weighted = joint @ _inverse(gram, len(joint))
    leverage = np.einsum("ij,ij->i", weighted, joint)
    residuals = np.abs(weighted[:, :channels])
    second, first = np.partition(residuals, -2, axis=0)[-2:]
    standing_out = np.argsort(second / (first + 1e-300))[:_SUSPECT_ROWS]
    return list({int(leverage.argmax()), *residuals.argmax(axis=0)[standing_out].tolist()})


def _contradicted_readings(sensors: np.ndarray, fields: np.ndarray) -> list[WildValue]:
    """The readings that are far from what the other channels and the field's modes predict."""
    count, channels = sensors.shape
    modes = min(_FIELD_MODES, fields.shape[1], count // _CASES_PER_PREDICTOR - channels)
    if modes < 1:
        return []
    left, singular, _ = randomized_svd(
        fields - fields.mean(axis=0), modes, n_iter=1, random_state=0
    )
    scores = left[:, singular > 1e-6 * singular[0]] * count**0.5
    joint = np.c_[_standardised(sensors), scores, np.ones(count)]
    gram = joint.T @ joint
    found = []
    for row in _suspect_rows(joint, gram, channels):
        precision = _inverse(gram - np.outer(joint[row], joint[row]), count)
        weighted = joint @ precision
        # Column j of this is what a regression of j on all the others leaves.
        residuals = weighted / np.diag(precision)
        column = int((residuals[row] * weighted[row])[:-1].argmax())
        error = residuals[row, column]
        leverage = np.einsum("ij,ij->i", weighted, joint)
        mended_leverage = leverage[row] - error * weighted[row, column]
        # Each as it would be if its row were left out of the fit, like the suspect's.
        slack = (1 - np.delete(leverage, row)).clip(min=1e-3)
        reach = (np.abs(np.delete(residuals[:, column], row)) / slack).max()
        if (
            column < channels
            and abs(error) > max(_GAP * reach, _HARMLESS)
            and mended_leverage < _ORDINARY * ((1 - slack) / slack).max()
        ):
            value = float(sensors[row, column])
            expected = value - float(error * sensors[:, column].std())
            found.append(WildValue(True, row=row, column=column, value=value, expected=expected))
    return found


def _contradicted_outputs(sensors: np.ndarray, fields: np.ndarray) -> list[WildValue]:
    """The outputs that are far from what the sensors predict, while the rest of the field fits."""
    count = len(sensors)
    if count < _CASES_PER_PREDICTOR * (sensors.shape[1] + 1):
        return []
    inputs = np.c_[_standardised(sensors), np.ones(count)]
    weighted = inputs @ _inverse(inputs.T @ inputs, count)
    slack = (1 - np.einsum("ij,ij->i", weighted, inputs)).clip(min=1e-3)
    rows = np.empty(fields.shape[1], int)
    errors, reaches, spreads = np.empty((3, fields.shape[1]))
    for chunk in _column_chunks(fields):
        centred = fields[:, chunk] - fields[:, chunk].mean(axis=0)
        residuals = centred - weighted @ (inputs.T @ centred)
        worst = rows[chunk] = np.abs(residuals / slack[:, None] ** 0.5).argmax(axis=0)
        columns = np.arange(len(worst))
        errors[chunk] = residuals[worst, columns] / slack[worst]
        # The residuals of a fit without each column's worst row.
        residuals += weighted @ (inputs[worst].T * errors[chunk])
        residuals[worst, columns] = 0
        reaches[chunk] = np.abs(residuals / slack[:, None]).max(axis=0)
        spreads[chunk] = centred.std(axis=0)
    harmful = np.abs(errors) > _HARMLESS * np.maximum(spreads, np.median(spreads))
    unusual_cells = np.bincount(rows[np.abs(errors) > _ORDINARY * reaches], minlength=count)
    # The linear fit cannot speak for a row whose readings are unlike all the others.
    judged = (unusual_cells == 1) & (slack > 0.5)
    return [
        WildValue(
            in_sensors=False,
            row=int(rows[column]),
            column=int(column),
            value=float(fields[rows[column], column]),
            expected=float(fields[rows[column], column] - errors[column]),
        )
        for column in np.flatnonzero(harmful & (np.abs(errors) > _GAP * reaches) & judged[rows])
    ]


def find_wild_values(sensors: np.ndarray, fields: np.ndarray) -> list[WildValue]:
    """Return the cells of the training data that cannot be real, at most one for each case.

    Args:
        sensors: Finite readings, shape (cases, channels).
        fields: Finite outputs, shape (cases, outputs) or (cases,).

    Returns:
        In the order of their rows. With under 20 cases nothing can be told, and there are none.
    """
    if len(sensors) < _FEWEST_CASES:
        return []
    fields = fields.reshape(len(fields), -1)
    rows = np.arange(len(sensors))
    found = []
    for search in (_out_of_range, _contradicted_readings, _contradicted_outputs):
        if wild := search(sensors, fields):
            found += [replace(value, row=int(rows[value.row])) for value in wild]
            kept = np.delete(np.arange(len(rows)), [value.row for value in wild])
            rows, sensors, fields = rows[kept], sensors[kept], fields[kept]
    return sorted(found, key=lambda value: value.row)


def without_wild_values(cases: CaseSet) -> CaseSet:
    """Return the cases that hold no wild value, with a note that names each such cell."""
    wild = find_wild_values(cases.sensors.values.to_numpy(), cases.fields.values.to_numpy())
    notes = []
    for value in wild:
        side = cases.sensors if value.in_sensors else cases.fields
        notes.append(value.describe(side.place_of(value.row), side.name_of(value.column)))
    return (
        cases.take(np.delete(np.arange(len(cases)), [v.row for v in wild]), notes)
        if wild
        else cases
    )
