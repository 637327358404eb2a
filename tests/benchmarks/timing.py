"""Timing that is fair on a busy machine: contenders take turns, and each keeps its best median."""

import statistics
import time


def race(contenders, seconds=0.25, rounds=3, patience=5):
    """Milliseconds per call for each named function, after one call to warm it up.

    One that takes over ``patience`` seconds gets a single round.
    """
    best = {}
    for name, function in contenders.items():
        function()
        best[name] = float("inf")
    for round_ in range(rounds):
        for name, function in contenders.items():
            if round_ and best[name] > 1e3 * patience:
                continue
            times, deadline = [], time.perf_counter() + seconds
            while not times or time.perf_counter() < deadline:
                start = time.perf_counter()
                function()
                times.append(time.perf_counter() - start)
            best[name] = min(best[name], 1e3 * statistics.median(times))
    return best


def print_row(*cells):
    print(
        "|",
        " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
