"""What a case of the sweep is, and how it is measured."""

import ctypes
import gc
import re
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.timing import print_header, print_row, race


class Case(NamedTuple):
    """``build(size)`` gives our call, or ours and the peer's, or milliseconds timed by itself."""

    title: str
    sizes: tuple
    peer: str
    build: Callable


GROUPS = sorted({path.stem for path in Path(__file__).parent.glob("[a-z]*.py")} - {"cases"})
"""Every other module of this folder holds cases."""
CASES = {group: [] for group in GROUPS}


def case(title, *sizes, peer=""):
    """Register a case. The public names that it covers stand in its title, in backticks."""

    def register(build):
        CASES[build.__module__.rpartition(".")[2]].append(Case(title, sizes, peer, build))

    return register


def _megabytes(key):
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def peak_memory(call):
    """The most megabytes that a call adds to this process, or that a command's process takes."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, result = _megabytes("VmRSS"), call()
    return getattr(result, "ru_maxrss", 0) / 1024 or _megabytes("VmHWM") - before


def _measure(build, size):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        built = build(size)
        if isinstance(built, float):
            return built, None, None
        ours, peer = built if isinstance(built, tuple) else (built, None)
        times = race({"ours": ours} | ({"peer": peer} if peer else {}), seconds=0.03, patience=1)
        ratio = times["peer"] / times["ours"] if peer else None
        return times["ours"], round(max(peak_memory(ours), 0)), ratio


def _joined(values):
    return " / ".join(
        "–" if v is None else f"{float(f'{v:.2g}'):,g}" if isinstance(v, float) else f"{v:,}"
        for v in values
    )


def print_cases(cases):
    print_header("What, by size", "Sizes", "ms", "Peak MB", "Peer", "Peer ÷ ours")
    for title, sizes, peer, build in cases:
        times, memory, ratios = zip(*(_measure(build, size) for size in sizes), strict=True)
        columns = map(_joined, (sizes, times, memory))
        print_row(title, *columns, peer, _joined(ratios) if peer else "")
