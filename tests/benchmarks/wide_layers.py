"""Layers too wide for one circuit, on Aer and on fake backends.

python -m tests.benchmarks.wide_layers [convolution pieces widths cost detector simulation]
"""

import sys
import time
from contextlib import nullcontext

import numpy as np
import torch
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeKingston, FakeMarrakesh, FakeMiami

from qiskit_qtwin import nn, run_on
from qiskit_qtwin.anomaly import AnomalyDetector, block_labels, block_metrics
from qiskit_qtwin.datasets import make_scans
from qiskit_qtwin.linalg import Layout
from qiskit_qtwin.primitives import SimulatorSampler
from qiskit_qtwin.transpiler.unary import UnaryTemplate
from tests.benchmarks.scan import read
from tests.benchmarks.timing import print_header, print_row, race


@torch.no_grad()
def overlaps(backend, side, seeds, **options):
    """The squared overlap of a 3×3×3 convolution's output for each seed, and the last run."""
    found = []
    for seed in range(seeds):
        torch.manual_seed(seed)
        layer, volume = nn.OrthoConv3D(1, 8, 3, bias=False), torch.randn(1, side, side, side)
        with run_on(layer, backend, seed=seed, **options) as run:
            measured = layer(volume)
        found.append(torch.cosine_similarity(measured.ravel(), layer(volume).ravel(), 0).item())
    return np.square(found), run


def print_overlaps(names, found, run):
    costs = f"{run.shots:,}", run.cost.jobs, f"{run.cost.qpu_seconds:.0f}"
    print_row(*names, f"{found.mean():.4f}", f"{found.min():.4f}", *costs)


def convolution():
    print_header("Backend", "Mean", "Worst", "Shots", "Jobs", "QPU s")
    for device in (FakeFez, FakeMarrakesh, FakeKingston, FakeMiami):
        print_overlaps([device.__name__], *overlaps(device(), 32, 5, measure="matrix"))


def pieces():
    print_header("Measure", "Piece qubits", "Mean", "Worst", "Shots", "Jobs", "QPU s")
    for measure, side in (("matrix", 32), ("rows", 4)):
        for qubits in (4, 6, 8):
            found = overlaps(FakeFez(), side, 3, measure=measure, piece_qubits=qubits)
            print_overlaps([measure, qubits], *found)


@torch.no_grad()
def widths():
    backend = FakeFez()
    print_header("Inputs", "Angles", "Overlap", "QPU s", "At 8,192 shots", "QPU s")
    for width in (108, 216, 432):
        torch.manual_seed(0)
        layer, cells = nn.OrthoLinear(width, 16), []
        for shots in (None, 8192):
            with run_on(layer, backend, shots, measure="matrix", seed=0) as run:
                measured = layer.matrix()
            overlap = torch.cosine_similarity(measured.ravel(), layer.matrix().ravel(), 0) ** 2
            cells += [f"{overlap:.3f}", f"{run.cost.qpu_seconds:.0f}"]
        print_row(width, f"{layer.weight.numel():,}", *cells)


def cost():
    (volume,), _ = make_scans(1)
    print_header("Backend", "Sets of weights", "Angles", "Cost")
    for device in (FakeFez, FakeMiami):
        default = AnomalyDetector.pretrained()
        for model in (AnomalyDetector.pretrained().set_params(samples=1), default):
            with run_on(model, device(), measure="matrix", dry_run=True) as plan:
                model.inspect(volume)
            angles = sum(layer.weight.numel() for layer in model.circuit_layers())
            print_row(device.__name__, 1 + model.samples * (model.samples > 1), angles, plan)


def detector(seeds=(0,)):
    """Block probabilities come from the central weights, so the draws are left out."""
    model = AnomalyDetector.pretrained().set_params(samples=1)
    tests = {
        "generated": make_scans(4, seed=1),
        "fibres": [read(f"fibres_defects/test_?{end}.tif") for end in ("", "_mask")],
    }
    print_header("Backend", *(f"{name} {what}" for name in tests for what in ("AUROC", "F1")), "s")
    modes = [(name, seed) for seed in seeds for name in ("fake_fez", "aer")]
    for name, seed in [("exact", ""), *modes]:
        start, cells = time.process_time(), []
        options = {"measure": "matrix", "seed": seed, "budget": np.inf}
        with nullcontext() if name == "exact" else run_on(model, name, **options):
            for volumes, masks in tests.values():
                labels = np.concatenate([block_labels(mask).ravel() for mask in masks])
                chances = np.concatenate([model.inspect(v).probability.ravel() for v in volumes])
                metrics = block_metrics(labels, chances)
                cells += [f"{metrics['auroc']:.4f}", f"{metrics['f1']:.3f}"]
        print_row(f"{name} {seed}", *cells, time.process_time() - start)


def simulation():
    backend = FakeFez()
    print_header("Qubits", "Bindings", "Ours (ms)", "Aer (ms)")
    for qubits, bindings in ((4, 256), (8, 16)):
        circuit = UnaryTemplate(Layout.of("brick", qubits), backend).circuit
        pub = circuit, np.random.default_rng(0).normal(size=(bindings, circuit.num_parameters))
        samplers = {"ours": SimulatorSampler(backend), "aer": AerSampler.from_backend(backend)}
        calls = {name: lambda s=s, p=pub: s.run([p]).result() for name, s in samplers.items()}
        print_row(qubits, bindings, *(f"{ms:,.0f}" for ms in race(calls, rounds=2).values()))


if __name__ == "__main__":
    for part in (convolution, pieces, widths, cost, detector, simulation):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
