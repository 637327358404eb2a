"""Inspecting one scan into a folder of results."""

import json
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import __version__
from ...io.output_folder import output_folder
from ...io.volumes import Geometry
from ..acceptance import AcceptanceRules, Verdict
from ..detector import AnomalyDetector
from ..inspection import LABELS, SCORES, Inspection
from ..sources import Source, open_scan
from .page import report_html

if TYPE_CHECKING:
    from distributed import Client

REPORT = "report.html"
VERDICT = "verdict.json"
DEFECTS = "defects.csv"
BLOCKS = "blocks.npz"
# The verdict comes last: whoever waits for it then finds the rest in place.
_RESULTS = (SCORES, LABELS, BLOCKS, DEFECTS, REPORT, VERDICT)


def _source(scan: Source | None) -> str | None:
    return str(scan) if isinstance(scan, str | PathLike) else getattr(scan, "source", None)


def _figures(found: Inspection, verdict: Verdict) -> dict[str, object]:
    """Return the verdict and the figures behind it, as JSON's types."""
    table = found.defects
    sized = found.geometry.spacing is not None
    lengths = table.length_mm[table.flagged].dropna()
    return {
        "verdict": verdict.outcome,
        "reasons": verdict.reasons,
        "flagged": int(table.flagged.sum()),
        "doubtful": int(table.review.sum()),
        "longest_mm": float(lengths.max()) if len(lengths) else None,
        "porosity_percent": 100 * found.porosity,
        "uninspected_percent": 100 * found.uninspected_share,
        "excluded_percent": 100 * found.excluded_share,
        "part_volume_mm3": found.part_volume_mm3 if sized else None,
        "shape": [int(size) for size in found.shape],
        "voxel_size_mm": [float(size) for size in found.geometry.spacing or ()] or None,
    }


def inspect_to_folder(
    detector: AnomalyDetector,
    volume: Source,
    folder: str | PathLike[str],
    *,
    rules: AcceptanceRules | None = None,
    model_name: str | None = None,
    spacing: float | tuple[float, float, float] | None = None,
    region: Source | None = None,
    client: "Client | None" = None,
) -> Inspection:
    """Inspect a scan, and write its verdict, report, table of defects, labels and scores.

    They replace those of an earlier inspection all together. An interrupted run resumes.

    Args:
        detector: A fitted detector.
        volume: An array in the order z, y, x, a Dask array, a ``Volume`` or a path.
        folder: Where to write. It is made if need be.
        rules: What the part is judged by; ``rules.judge`` gives the same verdict again.
        model_name: What the report calls the detector, beside its kind and checksum.
        spacing: The voxel size in millimetres, in place of the file's. Give one number for
            cubes, or three in the order z, y, x.
        region: A mask that is non-zero where the part is to be inspected.
        client: A Dask client to work on.

    Returns:
        The inspection. Its labels and scores are read from ``folder`` when sliced.

    Raises:
        FileExistsError: If a result would replace a file that no inspection wrote.
        ValueError: If the scan cannot be inspected or judged, or the folder is in use.
    """
    rules = rules or AcceptanceRules()
    scan_name = _source(volume)
    region_name = _source(region)
    kind = f"{detector.architecture}, {detector.method}"
    if detector.samples == 1:
        kind += ", with no spread since its weights were not drawn"
    with output_folder(folder, _RESULTS, [scan_name, region_name]) as work:
        scan = open_scan(volume, "scan")
        if spacing is None:
            rules.check_applicable(getattr(scan, "geometry", Geometry()))
        found = detector.inspect(scan, spacing=spacing, region=region, folder=work, client=client)
        verdict = rules.judge(found)
        record = {
            "scan": scan_name or "an array",
            **_figures(found, verdict),
            "region": None if region is None else region_name or "an array",
            "rules": {
                name: rule if rule is True else float(rule) for name, rule in rules.given().items()
            },
            "model": f"{model_name} ({kind})" if model_name else kind,
            "model_checksum": detector.checksum(),
            "version": __version__,
            "date": datetime.now().astimezone().isoformat(timespec="seconds"),
        }
        found.defects.assign(verdict=verdict.findings).to_csv(work / DEFECTS, float_format="%.5g")
        np.savez(work / BLOCKS, probability=found.probability, uncertainty=found.uncertainty)
        page = report_html(scan, found, verdict, record | {"rules_in_words": str(rules)})
        # A file's name may hold bytes that are no text.
        (work / REPORT).write_text(page, encoding="utf-8", errors="replace")
        (work / VERDICT).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    return found.moved_to(Path(folder))


def read_verdict(folder: Path) -> dict[str, Any]:
    """Return what ``verdict.json`` in a folder of results holds."""
    return json.loads((folder / VERDICT).read_text(encoding="utf-8"))
