"""An inspection as files: the defect table, the score volume and one HTML page."""

import base64
import io
import shutil
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.image import imsave
from scipy import ndimage

from ..io.outputs import check_writable
from ..io.volumes import open_volume
from .detector import AnomalyDetector
from .inspection import SCORES, Inspection, scores_on_disk

_MOST_PICTURED = 200
_HALF_VIEW = 20
_ZOOM = 4


def _data_uri(image: np.ndarray, **options: Any) -> str:
    imsave(file := io.BytesIO(), image, format="png", **options)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _views(volume: Any, found: Inspection, centre: np.ndarray, level: float) -> list[str]:
    """Three slices through a finding, with a line a little outside it."""
    box = tuple(slice(max(c - _HALF_VIEW, 0), c + _HALF_VIEW) for c in centre.tolist())
    voxels, marked = found.grey.apply(np.asarray(volume[box])), found.voxel_scores[box] >= level
    views = []
    for axis, side in enumerate(box):
        grey, inside = (
            np.kron(part.take(centre[axis] - side.start, axis), np.ones((_ZOOM, _ZOOM)))
            for part in (voxels, marked)
        )
        image = np.repeat(((grey + 6) / 10).clip(0, 1)[..., None], 3, axis=-1)
        if inside.any():
            image[np.abs(ndimage.distance_transform_edt(inside == 0) - 2 * _ZOOM) < 0.7] = (
                1,
                0.35,
                0,
            )
        views.append(_data_uri(image))
    return views


def report_html(volume: Any, found: Inspection, threshold: float) -> str:
    """A page that needs no other file."""
    findings = found.defects.reset_index().to_dict("records")
    # If there are too many to picture, the doubtful ones need the eye most.
    for finding in sorted(findings, key=lambda f: not (f["review"] and f["flagged"]))[
        :_MOST_PICTURED
    ]:
        centre = np.rint([finding[axis] for axis in "zyx"]).astype(int)
        finding["views"] = _views(volume, found, centre, min(threshold, 0.25))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("qiskit_qtwin.anomaly", "."), autoescape=True
    )
    return templates.get_template("report.html").render(
        name=Path(getattr(volume, "source", "scan")).name,
        shape=volume.shape,
        has_size=bool(found.defects.length_mm.notna().any()),
        found=found,
        threshold=threshold,
        findings=findings,
        maps=[
            _data_uri(found.probability.max(axis), cmap="magma", vmin=0, vmax=1)
            for axis in range(3)
        ],
    )


def inspect_to_folder(
    detector: AnomalyDetector, volume: Any, folder: str | PathLike[str], **options: Any
) -> Inspection:
    """Write ``defects.csv``, ``blocks.npz``, ``scores.nrrd`` and ``report.html``.

    The work is done in ``FOLDER.partial``, from which an interrupted run resumes. ``options`` go
    to ``AnomalyDetector.inspect``.
    """
    folder = Path(folder).resolve()
    if folder.is_file():
        raise NotADirectoryError(f"Cannot write into {folder}: it is a file.")
    check_writable(folder.with_name(f"{folder.name}.probe"))
    work = folder.with_name(f"{folder.name}.partial")
    volume = open_volume(volume) if isinstance(volume, str | PathLike) else volume
    try:
        found = detector.inspect(volume, folder=work, **options)
    except ValueError:  # The scan is at fault, so there is nothing to resume.
        shutil.rmtree(work, ignore_errors=True)
        raise
    found.defects.to_csv(work / "defects.csv", float_format="%.5g")
    np.savez(work / "blocks.npz", probability=found.probability, uncertainty=found.uncertainty)
    page = report_html(volume, found, detector.calibration_.threshold)
    (work / "report.html").write_text(page, encoding="utf-8")
    folder.mkdir(exist_ok=True)
    for name in (SCORES, "blocks.npz", "defects.csv", "report.html"):
        shutil.move(work / name, folder / name)
    shutil.rmtree(work)
    scores = found.voxel_scores
    return replace(found, voxel_scores=scores_on_disk(folder, scores.shape, scores.geometry))
