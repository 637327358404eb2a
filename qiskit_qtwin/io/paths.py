"""Finding the files that a user names."""

import glob
import re
from os import PathLike
from pathlib import Path


def natural_order(path: Path) -> list[str | int]:
    """Return a sort key by which ``10.csv`` follows ``9.csv``."""
    parts = re.split(r"(\d+)", str(path).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def matching_files(pattern: str | PathLike[str]) -> list[Path]:
    """Return the file of that name, or else those that match it as a wildcard pattern."""
    if Path(pattern).exists():
        return [Path(pattern)]
    return sorted(map(Path, glob.glob(str(pattern))), key=natural_order)


def find_files(pattern: str | PathLike[str]) -> list[Path]:
    """Return ``matching_files``, of which there must be at least one.

    Raises:
        FileNotFoundError: If there is none.
    """
    if not (paths := matching_files(pattern)):
        raise FileNotFoundError(f"There is no file {pattern}.")
    return paths
