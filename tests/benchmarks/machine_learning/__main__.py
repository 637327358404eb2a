"""Probabilities, kernels, primitives and large states, each beside its peers.

taskset -c 0 python -m tests.benchmarks.machine_learning probabilities [CIRCUIT:QUBITS ...]
taskset -c 0 python -m tests.benchmarks.machine_learning kernels | primitives | vqc | arithmetic
python -m tests.benchmarks.machine_learning large_states [CIRCUIT:QUBITS ...]
"""

import sys
from importlib import import_module

import_module(f"tests.benchmarks.machine_learning.{sys.argv[1]}").main(*sys.argv[2:])
