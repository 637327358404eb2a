"""What a case of the sweep is, and how it is measured."""

import ctypes
import gc
import re
import statistics
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.timing import cpu_seconds, print_header, print_row, race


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
        contenders = {"ours": ours} | ({"peer": peer} if peer else {})
        times = race(contenders, seconds=0.03, patience=1, clock=cpu_seconds)
        ratio = times["peer"] / times["ours"] if peer else None
        return times["ours"], round(max(peak_memory(ours), 0)), ratio


def _joined(values):
    return " / ".join(
        "–" if v is None else f"{float(f'{v:.2g}'):,g}" if isinstance(v, float) else f"{v:,}"
        for v in values
    )


class Result(NamedTuple):
    """A case's figures, one for each size. A ratio is the peer's time over ours, or None."""

    case: Case
    milliseconds: tuple
    megabytes: tuple
    ratios: tuple

    @property
    def compared(self):
        return [ratio for ratio in self.ratios if ratio]


def measure_case(case):
    milliseconds, megabytes, ratios = zip(
        *(_measure(case.build, size) for size in case.sizes), strict=True
    )
    return Result(case, milliseconds, megabytes, ratios)


def print_results(results):
    """Print each result as it comes, and return them all."""
    print_header("What, by size", "Sizes", "ms", "Peak MB", "Peer", "Peer ÷ ours")
    printed = []
    for result in results:
        case = result.case
        columns = map(_joined, (case.sizes, result.milliseconds, result.megabytes))
        print_row(case.title, *columns, case.peer, _joined(result.ratios) if case.peer else "")
        printed.append(result)
    return printed


def print_summary(results_by_group):
    """Print what the manual publishes: counts for each group, and the cases where we are behind."""
    print("\n## Summary")
    print_header("Group", "Cases", "With a peer", "Ahead at every size", "Median peer ÷ ours")
    behind = []
    for group, results in results_by_group.items():
        raced = [result for result in results if result.compared]
        lost = [result for result in raced if min(result.compared) < 1]
        ratios = [ratio for result in raced for ratio in result.compared]
        median = _joined([statistics.median(ratios) if ratios else None])
        print_row(group, len(results), len(raced), len(raced) - len(lost), median)
        behind += lost
    print("\n## Where we are behind")
    print_results(behind)
