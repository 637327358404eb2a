import numpy as np
import pytest
import torch
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeBrisbane, FakeFez, FakeManilaV2, FakeMiami

from qiskit_qtwin.nn import OrthoConv3D
from qiskit_qtwin.primitives import SimulatorSampler
from qiskit_qtwin.transpiler import job_limits, transpile_ortho_conv3d
from tests.oracles import assert_isa


def executions(pubs):
    return sum(pub.size * pub.shots for pub in pubs)


@pytest.mark.parametrize("device", [FakeBrisbane, FakeFez, FakeMiami])
def test_packed_copies_are_isa_apart_and_right(device):
    backend, layer, volume = device(), OrthoConv3D(1, 8, 2), torch.randn(1, 2, 3, 3)
    torch.nn.init.normal_(layer.bias)
    pubs, decode = transpile_ortho_conv3d(layer, volume, backend, shots=3000, copies=4)
    circuit = pubs[0].circuit
    assert_isa(circuit, backend.target)
    copy_of = {
        circuit.find_bit(step.qubits[0]).index: circuit.find_bit(step.clbits[0]).index // 8
        for step in circuit.data
        if step.clbits
    }
    assert len(copy_of) == 32
    assert all(copy_of[a] == copy_of[b] for a, b in backend.coupling_map if {a, b} <= set(copy_of))
    output = decode(SimulatorSampler(backend, seed=0).run(pubs).result())
    assert (output - layer(volume)).norm() < 0.15 * (
        layer(volume) - layer.bias.view(8, 1, 1, 1)
    ).norm()


def test_the_papers_slice_takes_an_eighth_of_the_executions():
    pubs, _ = transpile_ortho_conv3d(OrthoConv3D(1, 8, 2), torch.rand(1, 2, 17, 17), FakeBrisbane())
    assert executions(pubs) <= 256 * 5000 / 8


def test_zero_and_repeated_patches_cost_nothing():
    layer, backend = OrthoConv3D(1, 3, 2, stride=2).double(), AerSimulator()
    patch = np.random.default_rng(0).normal(size=(1, 2, 2, 2))
    volume = np.concatenate([patch, 0 * patch, -3 * patch, patch], axis=1)
    pubs, decode = transpile_ortho_conv3d(layer, volume, backend, shots=200_000)
    assert executions(pubs) == executions(
        transpile_ortho_conv3d(layer, patch, backend, shots=200_000)[0]
    )
    output = decode(SimulatorSampler(backend, seed=0).run(pubs).result())
    torch.testing.assert_close(output, layer(torch.tensor(volume)), atol=0.05, rtol=0)
    pubs, decode = transpile_ortho_conv3d(layer, 0 * volume, backend)
    assert not pubs
    assert not decode([]).any()


def test_a_device_that_is_too_small():
    with pytest.raises(ValueError, match="needs 8 qubits; the backend has 5"):
        transpile_ortho_conv3d(OrthoConv3D(1, 8, 2), torch.ones(1, 2, 2, 2), FakeManilaV2())


def test_pubs_keep_to_the_services_limits(monkeypatch):
    monkeypatch.setattr(job_limits, "MAX_SHOTS", 400)
    monkeypatch.setattr(job_limits, "MAX_EXECUTIONS", 2000)
    layer, volume, backend = OrthoConv3D(2, 2, 1), torch.randn(2, 1, 1, 2), AerSimulator()
    pubs, decode = transpile_ortho_conv3d(layer, volume, backend, shots=8000)
    assert all(pub.shots <= 400 and pub.size * pub.shots <= 2000 for pub in pubs)
    output = decode(SimulatorSampler(backend, seed=0).run(pubs).result())
    torch.testing.assert_close(output, layer(volume), atol=0.08, rtol=0)
