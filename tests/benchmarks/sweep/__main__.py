"""Every public function, layer, primitive and command at a small, a usual and a tenfold size.

python -m tests.benchmarks.sweep [GROUP[:WORD] ...]

A word picks the cases that have it in their title. Memory is read from Linux's /proc.
"""

import importlib
import sys

import torch

from tests.benchmarks.sweep.cases import CASES, GROUPS, measure_case, print_results, print_summary

torch.set_num_threads(1)
results = {}
for group, _, word in (name.partition(":") for name in sys.argv[1:] or GROUPS):
    module = importlib.import_module(f"{__package__}.{group}")
    title = module.__doc__.splitlines()[0].rstrip(".")
    print(f"\n## {title}")
    cases = [case for case in CASES[group] if word in case.title]
    results.setdefault(title, []).extend(print_results(map(measure_case, cases)))
print_summary(results)
