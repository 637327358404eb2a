"""A folder of slices, among the side files that scanners leave with them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import DamagedFile, UnsupportedFile
from ...paths import natural_order
from ..geometry import Geometry
from ..lengths import sized
from ..request import Request
from ..storage.slices import Slices
from ..volume import Volume
from .dicom import is_dicom, open_dicom_files
from .pictures import PICTURE_ENDINGS, open_pictures
from .text_header import Fields, read_lines

# Previews and flat fields come in ones and twos. More files of one name may be a scan.
_MOST_SIDE_FILES_OF_A_NAME = 4


def open_folder(request: Request) -> Volume | Slices:
    """Open the folder's numbered pictures, or its DICOM series."""
    files = sorted(
        (path for path in request.path.iterdir() if path.is_file() and path.name[0] != "."),
        key=natural_order,
    )
    stacks: dict[str, list[Path]] = {}
    dicoms = []
    for path in files:
        if path.suffix.lower() in PICTURE_ENDINGS:
            stacks.setdefault(_pattern(path), []).append(path)
        elif is_dicom(path):
            dicoms.append(path)
    most_pictures = max(map(len, stacks.values()), default=0)
    if dicoms and (len(dicoms) > most_pictures or most_pictures == 1):
        return open_dicom_files(dicoms, request)
    if not stacks:
        raise UnsupportedFile.at(request.path, "it holds no TIFF, PNG, BMP, JPEG or DICOM slices")

    paths = stacks[request.choose(_candidates(stacks, request), "stack of slices")]
    step = _numbering_step(paths, request.path)
    opened = open_pictures(paths, request)
    if opened.geometry.spacing is not None:
        return opened
    geometry = _skyscan_geometry(paths[0], step, opened.shape)
    if isinstance(opened, Slices):
        return opened._replace(geometry=geometry)
    return replace(opened, geometry=geometry)


def _pattern(path: Path) -> str:
    """Return what the names of one stack share, such as ``part_rec#.tif``."""
    return re.sub(r"\d+", "#", path.name.lower()).replace(".tiff", ".tif")


def _candidates(stacks: dict[str, list[Path]], request: Request) -> list[str]:
    """Return the patterns that may be a scan, rather than its side files."""
    longest = max(map(len, stacks.values()))

    def letters(pattern: str) -> str:
        return re.sub(r"[\W_]", "", pattern)

    def is_side_file(pattern: str) -> bool:
        count = len(stacks[pattern])
        few = count <= min(_MOST_SIDE_FILES_OF_A_NAME, max(longest // 4, 1))
        # "slice-1" beside "slice0" is a slice that must not be dropped.
        misspelt = "#" in pattern and any(
            letters(other) == letters(pattern) and len(stacks[other]) > count for other in stacks
        )
        return few and count < longest and not misspelt

    return [pattern for pattern in stacks if request.name or not is_side_file(pattern)]


def _numbering_step(paths: list[Path], folder: Path) -> int:
    """Return the even step of the slice numbers; a name may hold other numbers, such as a time."""
    if len(paths) < 2:
        return 1
    numbers = np.array([re.findall(r"\d+", path.stem) for path in paths], float)
    columns = [steps for steps in np.diff(numbers, axis=0).T if steps.any()]
    for steps in columns:
        if steps[0] > 0 and (steps == steps[0]).all():
            return int(steps[0])
    if not columns or columns[-1].min() <= 0:
        again = paths[1 + (int(columns[-1].argmin()) if columns else 0)]
        raise UnsupportedFile.at(
            folder, f"its slice numbers repeat at {again.name}; give each scan its own folder"
        )
    raise DamagedFile.at(folder, f"it has a missing slice after {paths[columns[-1].argmax()].name}")


def _skyscan_geometry(first: Path, step: int, shape: tuple[int, ...]) -> Geometry:
    """Return the voxel size from the log that Bruker's NRecon writes beside its slices."""
    log = first.with_name(re.sub(r"\d+$", "", first.stem) + ".log")
    lines = read_lines(log)[0] if log.is_file() else []
    if "[Reconstruction]" not in lines:
        return Geometry()
    fields = Fields(log, lines[lines.index("[Reconstruction]") :])
    size = fields.get("Pixel Size (um)") or "nan"
    was_resized = fields.get("Result Image Width (pixels)") not in (None, str(shape[2]))
    step_is_unclear = step > 1 and fields.get("Undersampling factor") not in (None, "1")
    if was_resized or step_is_unclear:
        return Geometry()
    # The log follows the decimal sign of the scanner's computer.
    return sized(float(size.replace(",", ".")) * np.array([step, 1, 1]), ["um"] * 3)
