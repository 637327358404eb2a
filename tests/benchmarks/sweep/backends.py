"""The primitives, the transpiler and ``run_on``, on Aer and a fake backend."""

from functools import cache

import numpy as np
import torch
from qiskit import transpile
from qiskit.primitives import BitArray
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime.fake_provider import FakeFez

from qiskit_qtwin import circuit, nn, primitives, run_on
from qiskit_qtwin.qnn import z_observables
from qiskit_qtwin.transpiler import transpile_ortho_conv3d
from qiskit_qtwin.transpiler.isa import lower, to_isa
from tests.benchmarks.sweep.cases import case
from tests.benchmarks.sweep.layers import circuit_parts
from tests.benchmarks.sweep.maths import normal

fez = cache(FakeFez)


def pyramid(width):
    loaded = circuit.unary_loader(width, "semi_diagonal").compose(circuit.orthogonal_layer(width))
    return loaded.measure_all(inplace=False)


def sampling(sampler, built, bindings, shots=1000):
    pub = built, normal(bindings, built.num_parameters)
    return lambda: sampler.run([pub], shots=shots).result()[0]


@case("`UnarySampler`, 7 qubits, bindings", 1, 100, 1000, peer="Aer")
def _(bindings):
    built = pyramid(7)
    return (
        sampling(primitives.UnarySampler(), built, bindings),
        sampling(AerSampler(), lower(built), bindings),
    )


@case("`UnarySampler`, one binding, qubits", 3, 20, 63, peer="Aer")
def _(width):
    built = pyramid(width)
    peer = sampling(AerSampler(), lower(built), 1) if width <= 20 else None
    return sampling(primitives.UnarySampler(), built, 1), peer


@case("`SimulatorSampler`, 5 qubits of FakeFez, bindings", 1, 30, 300, peer="Aer")
def _(bindings):
    isa = to_isa(pyramid(5), fez())
    return (
        sampling(primitives.SimulatorSampler(fez()), isa, bindings),
        sampling(AerSampler.from_backend(fez()), isa, bindings),
    )


@case("`measure_readout` on FakeFez, qubits", 2, 10, 100)
def _(width):
    isa = to_isa(circuit.spd_feature_map(width).measure_all(inplace=False), fez())
    sampler = primitives.SimulatorSampler(fez())
    return lambda: primitives.measure_readout(sampler, isa)


def noisy_result(bindings):
    result = sampling(primitives.UnarySampler(), pyramid(8), bindings, 5000)()
    bits = result.data.meas.array
    bits ^= np.packbits(np.random.default_rng(0).random((*bits.shape[:2], 8)) < 0.02, axis=-1)
    return result


def selected_counts(bits):
    counts = (bits.get_int_counts(row) for row in range(bits.size))
    return [{key: n for key, n in row.items() if key.bit_count() == 1} for row in counts]


@case("`post_select` of 5,000 shots, bindings", 1, 100, 1000, peer="Qiskit's counts")
def _(bindings):
    result = noisy_result(bindings)
    return lambda: primitives.post_select(result), lambda: selected_counts(result.data.meas)


@case("`unary_probabilities` with readout, bindings", 1, 100, 1000, peer="Qiskit's counts")
def _(bindings):
    result, flips = noisy_result(bindings), np.full((8, 2), 0.02)
    return (
        lambda: primitives.unary_probabilities(result, readout=flips),
        lambda: selected_counts(result.data.meas),
    )


@case("`UnaryPostSelectionSampler`, bindings", 1, 100, 1000)
def _(bindings):
    sampler = primitives.UnaryPostSelectionSampler(primitives.UnarySampler())
    return sampling(sampler, pyramid(7), bindings)


@case(
    "`DropUnusedRBS`, `MergeRBS`, `ResynthesizeAsBrick`, `LineLayout` in `transpile`, qubits",
    *(4, 13, 41),
    peer="`transpile` without them",
)
def _(width):
    built = pyramid(width)
    bound, options = built.assign_parameters(normal(built.num_parameters)), {"seed_transpiler": 0}
    return (
        lambda: transpile(bound, fez(), init_method="qtwin", layout_method="qtwin", **options),
        lambda: transpile(bound, fez(), **options),
    )


@case("`transpile_ortho_conv3d` for FakeFez, side", 2, 16, 34)
def _(side):
    layer, volume = nn.OrthoConv3D(1, 8, 2, 2), torch.randn(1, side, side, side)
    return lambda: transpile_ortho_conv3d(layer, volume, fez())


@case("Its decoder, side", 2, 8, 18)
def _(side):
    layer, volume = nn.OrthoConv3D(1, 8, 2, 2), torch.randn(1, side, side, side)
    pubs, decode = transpile_ortho_conv3d(layer, volume, fez())
    results = [sampling(primitives.UnarySampler(), pyramid(2), 1)() for _ in pubs]
    for pub, result in zip(pubs, results, strict=True):
        bits = np.random.default_rng(0).random((pub.size, pub.shots, pub.circuit.num_clbits)) < 0.12
        result.data.__dict__["meas"] = BitArray.from_bool_array(bits)
    return lambda: decode(results)


def routed(layer, inputs):
    def call():
        with torch.no_grad(), run_on(layer, "aer"):
            layer(inputs)

    return call


@case("`run_on` Aer, a 6-qubit `QuantumLayer`, rows", 1, 100, 1000, peer="Aer's sampler alone")
def _(rows):
    parts = circuit_parts(circuit.spd_feature_map(6), circuit.ring_ansatz(6, 2))
    layer, measured = nn.QuantumLayer(*parts, z_observables(6)), parts[0].measure_all(False)
    return routed(layer, torch.randn(rows, 6)), sampling(AerSampler(), measured, rows, 4096)


@case("`run_on` Aer, a 7-qubit `OrthoLinear`, rows", 1, 30, 300)
def _(rows):
    return routed(nn.OrthoLinear(7, 7), torch.randn(rows, 7))
