"""Calibrating a twin from a site's log file, and telling what was learned."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...io.tables import Table, read_table
from ..regressor import QMLPRegressor
from .channel_reader import ChannelReader

# A healthy period has about one unusual reading in a thousand.
_MOST_FLAGGED = 0.05
_MOST_CHECKED = 1000


def calibrate_from_file(
    twin: QMLPRegressor,
    path: Path,
    *,
    temperatures: Sequence[str] = (),
    inputs: Sequence[str] = (),
    baseline: Table | float = 0.0,
    fault_codes: Sequence[float] = (),
    typical_loads: bool = False,
) -> list[str]:
    """Calibrate the twin in place, as ``QMLPRegressor.calibrate`` does.

    Args:
        twin: The model.
        path: The table of the site's readings.
        temperatures: Names, patterns or numbers of its temperature columns.
        inputs: The same for its channels; by default the twin's names.
        baseline: Readings of the unloaded structure, or 0 for none.
        fault_codes: Numbers that mean a missing value, besides the logger's own.
        typical_loads: See ``QMLPRegressor.calibrate``.

    Returns:
        A warning on each odd line of the file, and on what the calibration leaves in doubt.

    Raises:
        ValueError: If a column is absent or in a wrong unit, or the readings are too few.
    """
    table = read_table(path, fault_codes=fault_codes)
    names = (table.matching(temperatures).names or []) if temperatures else []
    reader = ChannelReader(twin, baseline, inputs, temperatures=names)
    readings = reader.read(table) + reader.baseline
    unloaded = reader.baseline_reading() if isinstance(baseline, Table) else None
    twin.calibrate(readings, names, baseline=unloaded, typical_loads=typical_loads)
    twin.units_ = twin.units_ | {name: reader.units[name] for name in names if reader.units[name]}
    return [*table.notes, *_doubts(twin, readings)]


def _doubts(twin: QMLPRegressor, readings: np.ndarray) -> list[str]:
    assert twin.site_ is not None
    doubts = []
    if twin.site_.unresolved.any():
        names = ", ".join(np.array(twin.channel_labels())[twin.site_.unresolved])
        doubts.append(
            f"These readings cannot tell a drift of {names} from a load. Give readings of the "
            "unloaded structure with --baseline, or a period with more varied loads."
        )
    sample = readings[:: len(readings) // _MOST_CHECKED + 1]
    share = twin.assess(sample, coverage=None).unusual.mean()
    if share > _MOST_FLAGGED:
        doubts.append(
            f"Even so, {share:.0%} of these readings are unlike the training data: offsets and "
            "temperatures do not explain how the site differs from the model."
        )
    return doubts


def calibration_lines(twin: QMLPRegressor) -> list[str]:
    """Return a line for each channel of a calibrated twin: its drifts and their standard errors."""
    site = twin.site_
    assert site is not None
    lines = [
        f"The offsets hold at {name} = {value:.4g} {twin.units_.get(name, '')}".rstrip()
        for name, value in zip(site.temperatures, site.reference, strict=True)
    ]
    for channel, name in enumerate(twin.channel_labels()):
        if np.isinf(site.offset_errors[channel]):
            lines.append(f"{name}: missing in most readings, so not calibrated")
            continue
        offset = f"{site.offsets[channel]:.3g} ± {site.offset_errors[channel]:.1g}"
        parts = [f"{name}: offset {offset} {twin.units_.get(name, '')}".rstrip()]
        parts += [
            f"{values[channel]:.3g} ± {errors[channel]:.1g} for each degree of {temperature}"
            for temperature, values, errors in zip(
                site.temperatures, site.coefficients, site.coefficient_errors, strict=True
            )
        ]
        lines.append(", ".join(parts))
    return lines
