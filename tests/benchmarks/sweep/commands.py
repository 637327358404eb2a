"""Whole processes, from start to exit."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks.sweep.cases import case
from tests.benchmarks.sweep.scans import detector, scan
from tests.benchmarks.sweep.twins import EPOCHS, fitted, tables

# Linux starts a child's peak memory at its parent's, so a small process stands in between.
_MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process(*arguments, **environment):
    line = [sys.executable, "-Sc", _MEASURED, *arguments]
    done = subprocess.run(line, env=os.environ | environment, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    done.ru_maxrss = int(done.stdout)
    return done


def qtwin(line, **environment):
    return process(Path(sys.executable).with_name("qtwin"), *line.split(), **environment)


def python(code):
    return lambda: process(sys.executable, "-c", code)


case("`import qiskit_qtwin`", 1)(lambda _: python("import qiskit_qtwin"))
case("`qtwin --help`", 1)(lambda _: lambda: qtwin("--help"))
case("`import qiskit_qtwin.nn`", 1, peer="`TorchConnector`")(
    lambda _: (
        python("import qiskit_qtwin.nn"),
        python("import qiskit_machine_learning.connectors"),
    )
)


@case("Loading our transpiler plugins, which Qiskit does once in a process", 1)
def _(_):
    code = (
        "import time, qiskit.transpiler.preset_passmanagers.builtin_plugins\n"
        "start = time.perf_counter()\n"
        "import qiskit_qtwin.transpiler.plugin\n"
        "print(1e3 * (time.perf_counter() - start))"
    )
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))


def on_tables(line):
    def build(rows):
        sensors, fields = tables(rows)
        sensors.to_csv("x.csv", index=False)
        np.save("y.npy", fields)
        fitted().save("twin.qtwin")

        def call():
            for path in Path().glob("out*"):
                path.unlink()
            return qtwin(f"twin {line}")

        return call

    return build


for line, sizes in {
    f"fit x.csv y.npy -o out --epochs {EPOCHS}": (100, 2000, 20_000),
    "predict twin.qtwin x.csv -o out.csv": (1, 1000, 10_000),
    "watch twin.qtwin x.csv -o out.csv --once": (1, 10_000, 100_000),
    "compare x.csv y.npy --epochs 1": (100, 1000, 10_000),
    "place y.npy": (100, 1000, 10_000),
}.items():
    case(f"`qtwin twin {line.split()[0]}`, rows", *sizes)(on_tables(line))


@case("`qtwin twin predict`, the first after installing", 1)
def _(rows):
    on_tables("")(rows)
    line = "twin predict twin.qtwin x.csv -o out.csv"
    return lambda: qtwin(line, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir="."))


def on_scan(line):
    def build(side):
        np.save("scan.npy", scan(side))
        detector().save("scan.qtwin")
        return lambda: qtwin(f"scan {line}")

    return build


case("`qtwin scan fit`, 30 steps, side", 64, 111, 239)(on_scan("fit scan.npy -o out --steps 30"))
case("`qtwin scan inspect`, side", 17, 111, 239)(on_scan("inspect scan.qtwin scan.npy -o out"))
case("`qtwin scan compare`, one seed, steps", 1, 30)(
    lambda steps: lambda: qtwin(f"scan compare -o out --seeds 1 --scans 3 --steps {steps}")
)
case("`qtwin demo twin`, cases", 100, 1000)(lambda n: lambda: qtwin(f"demo twin --cases {n}"))
case("`qtwin demo scan`, steps", 20, 200)(lambda n: lambda: qtwin(f"demo scan --steps {n}"))
