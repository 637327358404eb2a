"""Timing that is fair on a busy machine: contenders take turns, and each keeps its best median."""

import resource
import statistics
import time


def cpu_seconds():
    """The processor time of this process and its finished children, whatever else is running."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def race(contenders, seconds=0.25, rounds=3, patience=5, clock=time.perf_counter):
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
            times = []
            deadline = clock() + seconds
            while not times or clock() < deadline:
                start = clock()
                function()
                times.append(clock() - start)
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
