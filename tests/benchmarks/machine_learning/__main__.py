"""Probabilities, kernels, primitives and large states, each beside its peers.

taskset -c 0 python -m tests.benchmarks.machine_learning probabilities [CIRCUIT:QUBITS ...]
taskset -c 0 python -m tests.benchmarks.machine_learning kernels | primitives | arithmetic
taskset -c 0 python -m tests.benchmarks.machine_learning vqc [0 1 2]
python -m tests.benchmarks.machine_learning large_states [CIRCUIT:QUBITS ...]
"""

import sys
from importlib import import_module

SECTIONS = ["probabilities", "kernels", "primitives", "vqc", "large_states", "arithmetic"]

for section in sys.argv[1:2] or SECTIONS:
    import_module(f"tests.benchmarks.machine_learning.{section}").main(*sys.argv[2:])
