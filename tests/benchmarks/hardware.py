"""Accuracy and cost on fake backends; nothing here touches a real device.

python -m tests.benchmarks.hardware [fidelity] [packing] [sampler] [routing] [paper] [twin]
    [large_twin]
"""

import sys

import numpy as np
import torch
from matplotlib.figure import Figure
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import StatePreparation
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime.fake_provider import FakeBrisbane, FakeFez, FakeMiami

from qiskit_qtwin import circuit as circuits
from qiskit_qtwin import linalg, nn, run_on
from qiskit_qtwin.datasets import load_bridge, make_scans
from qiskit_qtwin.primitives import SimulatorSampler, UnarySampler, unary_probabilities
from qiskit_qtwin.transpiler import transpile_ortho_conv3d
from qiskit_qtwin.transpiler.isa import lower, to_isa
from qiskit_qtwin.twin import QMLPRegressor, RidgePOD, nrmse
from tests.benchmarks.timing import print_header, print_row, race

FAST_AER = {"runtime_parameter_bind_enable": True, "max_parallel_threads": 1}


def overlap(a, b, axis=-1):
    return torch.cosine_similarity(torch.as_tensor(a), torch.as_tensor(b), axis).square()


def stock_magnitudes(layer, inputs, backend, shots):
    qnn = layer.neural_network
    isa = transpile(
        qnn.circuit.measure_all(False), backend, optimization_level=3, seed_transpiler=0
    )
    values = {
        tuple(qnn.input_params): qnn.input_angles(inputs.numpy()),
        tuple(qnn.weight_params): layer.weight.detach().repeat(len(inputs), 1).numpy(),
    }
    result = SimulatorSampler(backend, seed=0).run([(isa, values)], shots=shots).result()[0]
    return unary_probabilities(result, subtract_floor=False) ** 0.5


def ours(layer, inputs, backend, shots):
    """The reference circuits come out of the same shots."""
    share = len(inputs) / (len(inputs) + (0.25 if shots > 5000 else 0.5))
    with run_on(layer, backend, int(shots * share), seed=0) as run:
        outputs = layer(inputs)
    assert run.shots <= shots * len(inputs)
    return outputs


def fidelity():
    print_header("backend", "stock infidelity", "ours", "stock ÷ ours", "signed overlap²")
    for backend in (FakeBrisbane(), FakeFez(), FakeMiami()):
        rows = []
        for _ in range(3):
            layer, inputs = nn.OrthoLinear(8, 8), torch.randn(8, 8)
            exact, signed = layer(inputs), ours(layer, inputs, backend, 10_000)
            stock = stock_magnitudes(layer, inputs, backend, 10_000)
            rows.append(
                [1 - overlap(y, exact.abs()).mean() for y in (stock, signed.abs())]
                + [overlap(signed, exact).mean()]
            )
        stock, mine, signed = np.mean(rows, axis=0).tolist()
        print_row(backend.name, stock, mine, stock / mine, f"{signed:.4f}")


def defect_slice():
    """Two layers of 17 × 17 voxels through a simulated defect, which make 256 patches."""
    (volume,), (mask,) = make_scans(1, defects=1)
    z, y, x = next(p for p in np.argwhere(mask) if (abs(p - 48) < 12).all())
    cut = volume[z : z + 2, y - 8 : y + 9, x - 8 : x + 9]
    return torch.tensor((cut - cut.mean()) / cut.std(), dtype=torch.float32)[None]


def packing():
    layer, volume, backend = nn.OrthoConv3D(1, 8, 2), defect_slice(), FakeFez()
    print_header("copies", "executions", "share of 1.28 million", "signed overlap²")
    for copies in (1, None):
        pubs, decode = transpile_ortho_conv3d(layer, volume, backend, copies=copies)
        output = decode(SimulatorSampler(backend, seed=0).run(pubs).result())
        total, mean = (
            sum(pub.size * pub.shots for pub in pubs),
            overlap(output, layer(volume), 0).mean(),
        )
        print_row(pubs[0].circuit.num_clbits // 8, f"{total:,}", total / 1.28e6, f"{mean:.4f}")


def sampler():
    circuit = circuits.unary_loader(8).compose(circuits.orthogonal_layer(8)).measure_all(False)
    values, lowered = np.random.default_rng(0).normal(size=(256, 35)), lower(circuit)
    columns = dict(zip(lowered.parameters, values.T.tolist(), strict=True))
    counting = AerSimulator(**FAST_AER)
    default, tuned = AerSampler(), AerSampler(options={"backend_options": FAST_AER})
    unary = UnarySampler()
    times = race(
        {
            "Aer's sampler": lambda: default.run([(lowered, values)], shots=5000).result(),
            "tuned": lambda: tuned.run([(lowered, values)], shots=5000).result(),
            "counts alone": lambda: counting.run(lowered, [columns], shots=5000).result(),
            "UnarySampler": lambda: unary.run([(circuit, values)], shots=5000).result(),
        },
        rounds=1,
    )
    print_header(*(f"{name} (ms)" for name in times))
    print_row(*times.values())


def routing():
    z, stock = np.random.default_rng(0).normal(size=28), QuantumCircuit(10)
    stock.append(
        StatePreparation(linalg.hilbert_schmidt_vector(linalg.density_matrix(z))), range(10)
    )
    print_header("backend", "StatePreparation + ansatz", "ours", "ratio")
    for backend in (FakeFez(), FakeMiami()):
        counts = [
            to_isa(
                features.compose(circuits.ring_ansatz(10)).measure_all(False), backend
            ).num_nonlocal_gates()
            for features in (stock, circuits.hilbert_schmidt_feature_map(28))
        ]
        print_row(backend.name, *counts, counts[0] / counts[1])


def paper():
    figure, backend = Figure(figsize=(13, 3.6), layout="constrained"), FakeBrisbane()
    *left, right = figure.subplots(1, 3)
    layer, volume = nn.OrthoLinear(8, 8), defect_slice()
    for axes, name, inputs in zip(
        left,
        ("Random vectors", "Rows of a simulated slice"),
        (torch.randn(8, 8), volume[0, 0, 4:12, 4:12]),
        strict=True,
    ):
        exact = layer(inputs).abs()
        for shots, style in ((1000, "--"), (10_000, "-")):
            stock, mine = (
                stock_magnitudes(layer, inputs, backend, shots),
                ours(layer, inputs, backend, shots),
            )
            axes.plot(overlap(stock, exact), "C1s" + style, label=f"stock, {shots:,} shots")
            axes.plot(overlap(mine.abs(), exact), "C0o" + style, label=f"run_on, {shots:,} shots")
        axes.set(title=f"{name}, FakeBrisbane", xlabel="vector", ylabel="fidelity")
    left[0].legend(fontsize="small")

    first = nn.OrthoConv3D(1, 8, 2)
    block = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.AvgPool3d((1, 2, 2)))
    rest = torch.nn.Sequential(
        torch.nn.Conv3d(8, 4, 1),
        torch.nn.Tanh(),
        torch.nn.ConvTranspose3d(4, 1, (2, 3, 3), (1, 2, 2)),
    )
    model = torch.nn.Sequential(first, block, rest)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    with torch.enable_grad():
        for _ in range(300):
            optimizer.zero_grad()
            (model(volume) - volume).square().mean().backward()
            optimizer.step()
    fractions, errors = [0.125, 0.25, 0.5, 1.0], []
    for fraction in fractions:
        with run_on(first, backend, 3999, fraction=fraction, seed=0):
            noisy = first(volume)
        errors.append(
            [
                (part(noisy) - part(first(volume))).square().mean().item()
                for part in (model[:0], model[1:2], model[1:])
            ]
        )
    right.loglog(fractions, errors, "o-", label=["layer", "block", "autoencoder"])
    right.set(
        title="Error against hardware fraction",
        xlabel="share of the 256 circuits on FakeBrisbane",
        ylabel="mean squared error",
    )
    right.set_xticks(fractions, map(str, fractions))
    right.minorticks_off()
    right.legend()
    figure.savefig("docs/images/hardware.png", dpi=90)
    print_header("fraction", "layer MSE", "block", "autoencoder")
    for fraction, row in zip(fractions, errors, strict=True):
        print_row(fraction, *row)


def twin(cases=2000, noises=("fake_fez", 0.3, 0)):
    bridge = load_bridge(cases + cases // 4)
    fitted = bridge.sensors[:cases], bridge.fields[:cases]
    sensors = bridge.sensors[cases:]
    fields = bridge.fields[cases:]
    moves = fields.std(axis=0) > 1e-12
    print_header("circuit_noise", "exact", "aer", "fake_fez", "95% intervals cover there")
    print_row("ridge on POD", nrmse(fields, RidgePOD().fit(*fitted).predict(sensors)))
    for noise in noises:
        model = QMLPRegressor(circuit_noise=noise, sensor_errors={}, random_state=0).fit(*fitted)
        errors = [nrmse(fields, model.predict(sensors))]
        for backend in ("aer", "fake_fez"):
            with run_on(model, backend, 4000, seed=0, budget=float("inf")):
                assessed = model.assess(sensors)
            errors.append(nrmse(fields, assessed.field))
        inside = abs(assessed.field - fields) <= assessed.half_width
        print_row(str(noise), *errors, inside[:, moves].mean())


def large_twin():
    twin(8000, ["fake_fez"])


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for name in sys.argv[1:] or [
        "fidelity",
        "packing",
        "sampler",
        "routing",
        "paper",
        "twin",
        "large_twin",
    ]:
        torch.manual_seed(0)
        globals()[name]()
