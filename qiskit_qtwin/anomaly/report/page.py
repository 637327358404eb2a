"""The report: one HTML page that needs no other file."""

import math
from collections.abc import Mapping

import jinja2
import numpy as np

from ..acceptance import Verdict
from ..inspection import Inspection
from ..segmentation.slabs import Scan
from .drawing import Ruler
from .overview import KINDS, MOST_NUMBERED, part_views, size_histogram
from .slices import slices_through

MOST_PICTURED = 2000
MOST_LISTED = 10_000

_IN_MILLIMETRES = {"volume_mm3": "volume"} | {
    f"{name}_mm": name
    for name in ("length", "diameter", "surface_distance", "neighbour_distance", "z", "y", "x")
}
_IN_VOXELS = {"voxels": "volume", "z": "z", "y": "y", "x": "x"} | {
    f"{name}_voxels": name
    for name in ("length", "diameter", "surface_distance", "neighbour_distance")
}


def _figure(value: float, digits: int = 3) -> str:
    """A number to a few significant digits, never with an exponent."""
    if not math.isfinite(value):
        return "–"
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}"
    return np.format_float_positional(value, digits, unique=False, fractional=False, trim="-")


def report_html(
    scan: Scan, found: Inspection, verdict: Verdict, record: Mapping[str, object]
) -> str:
    """Return the page.

    Args:
        scan: The grey values.
        found: Their inspection.
        verdict: The decision on it.
        record: What ``verdict.json`` holds: the scan's name, the model, the date and so on.
    """
    spacing = found.geometry.spacing
    ruler = Ruler(np.array(spacing), "mm") if spacing else Ruler(np.ones(3), "voxels")
    # ``defects`` is in order of size, but a small finding that rejects the part is worse.
    rank = verdict.findings.map({"reject": 0, "review": 1, "accept": 1, "ignore": 2})
    table = found.defects.assign(verdict=verdict.findings).loc[
        rank.sort_values(kind="stable").index
    ]
    columns = _IN_MILLIMETRES if spacing else _IN_VOXELS
    shown = table[list(columns)].rename(columns=columns)

    findings = [
        row | sizes | {"number": number}
        for (number, row), sizes in zip(
            table[:MOST_LISTED].to_dict("index").items(),
            shown[:MOST_LISTED].to_dict("records"),
            strict=True,
        )
    ]
    pictures = {
        number: slices_through(scan, found, number, row, ruler)
        for number, row in table[:MOST_PICTURED].to_dict("index").items()
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters["figure"] = _figure
    return templates.get_template("report.html").render(
        record=record,
        found=found,
        verdict=verdict,
        unit=ruler.unit,
        # Enough decimals to tell one voxel from the next.
        position_format=f"%.{max(math.ceil(-math.log10(ruler.spacing.min())), 0)}f",
        volume_unit="mm³" if spacing else "voxels",
        part_volume=found.part_volume_mm3 if spacing else found.part_voxels,
        longest=shown.length[table.flagged].max(),
        findings=findings,
        pictures=pictures,
        views=part_views(found, table[table.flagged | table.review], ruler),
        most_numbered=MOST_NUMBERED,
        kinds=KINDS,
        histogram=size_histogram(shown.length[table.flagged], table.kind[table.flagged]),
    )
