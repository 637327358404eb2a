"""Inspecting several scans, each into its own folder, with a table that sums them up."""

from collections import Counter
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ...io.output_folder import output_folder
from ...io.tables.writing import text_cell
from ...io.volumes import Volume, open_volume
from ..acceptance import AcceptanceRules
from ..detector import AnomalyDetector
from ..sources import Source
from .folder import REPORT, inspect_to_folder, read_verdict

if TYPE_CHECKING:
    from distributed import Client

SUMMARY = "summary.csv"
_COLUMNS = [
    "scan",
    "verdict",
    "flagged",
    "doubtful",
    "longest_mm",
    "porosity_percent",
    "uninspected_percent",
    "reasons",
    "report",
]


def _folder_names(scans: Sequence[str]) -> list[str]:
    """Each scan's file name, after as many of its folders as it takes to tell them apart.

    A name does not depend on the scans' order, so a rerun finds each one's earlier work.
    """
    paths = [Path(scan.replace("::", "-")).absolute().parts[1:] for scan in scans]
    for depth in range(1, max(map(len, paths)) + 1):
        names = ["-".join(parts[-depth:]).replace(".", "_") for parts in paths]
        (repeated, count), *_ = Counter(name.casefold() for name in names).most_common()
        if count == 1:
            return names
    twice = scans[[name.casefold() for name in names].index(repeated)]
    raise ValueError(f"The scan {twice} is listed twice, or another's name is too like it.")


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return text_cell(value)
    return "" if pd.isna(value) else f"{value:.6g}"


def inspect_scans(
    detector: AnomalyDetector,
    scans: Sequence[str | PathLike[str]],
    folder: str | PathLike[str],
    *,
    rules: AcceptanceRules | None = None,
    model_name: str | None = None,
    region: Source | None = None,
    client: "Client | None" = None,
    open_scan: Callable[[str], Volume] = open_volume,
) -> pd.DataFrame:
    """Inspect each scan into a subfolder named after it, and write ``summary.csv``.

    A scan that cannot be inspected does not stop the others: its verdict is ``"error"``.

    Args:
        detector: A fitted detector.
        scans: Their paths.
        folder: Where to write.
        rules: What each part is judged by.
        model_name: What the reports call the detector.
        region: A mask for all the scans, non-zero where a part is to be inspected.
        client: A Dask client to work on.
        open_scan: Opens a path; such as ``open_volume`` with a raw shape or a voxel size.

    Returns:
        The summary: for each scan, its verdict, main figures, reasons and the path of its report.

    Raises:
        ValueError: If there is no scan, or one is listed twice.
    """
    if not (paths := [str(scan) for scan in scans]):
        raise ValueError("Expected at least one scan.")
    subfolders = _folder_names(paths)
    rows = []
    with output_folder(folder, [SUMMARY], paths) as work:
        for path, subfolder in zip(paths, subfolders, strict=True):
            results = Path(folder, subfolder)
            try:
                inspect_to_folder(
                    detector,
                    open_scan(path),
                    results,
                    rules=rules,
                    model_name=model_name,
                    region=region,
                    client=client,
                )
            except ConnectionError:  # The cluster is gone, for the other scans too.
                raise
            except (ValueError, OSError) as error:
                rows.append({"scan": path, "verdict": "error", "reasons": str(error)})
            else:
                record = read_verdict(results)
                extra = {"reasons": " ".join(record["reasons"]), "report": f"{subfolder}/{REPORT}"}
                rows.append(record | {"scan": path} | extra)
        summary = pd.DataFrame(rows, columns=_COLUMNS)
        lines = [",".join(map(_cell, row)) + "\r\n" for row in (_COLUMNS, *summary.to_numpy())]
        (work / SUMMARY).write_bytes("".join(lines).encode(errors="replace"))
    return summary
