"""Gate-error mitigation against Runtime's Estimator on fake backends, at equal shots.

python -m tests.benchmarks.mitigation [stock] [ablation]

Runtime's local mode is given ``SimulatorSampler`` in place of Aer's sampler. It applies the same
noise model, and is many times faster.
"""

import math
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from qiskit import transpile
from qiskit.circuit.library import efficient_su2, real_amplitudes, z_feature_map, zz_feature_map
from qiskit.quantum_info import PauliLindbladMap, Statevector, pauli_basis
from qiskit_ibm_runtime import Estimator
from qiskit_ibm_runtime.executor_estimator.prepare import prepare
from qiskit_ibm_runtime.fake_provider import FakeFez
from qiskit_ibm_runtime.fake_provider.executor import run_quantum_program

from qiskit_qtwin import nn, run_on
from qiskit_qtwin.circuit import hilbert_schmidt_feature_map, ring_ansatz
from qiskit_qtwin.execution.jobs.modes import backend_named
from qiskit_qtwin.primitives import SimulatorSampler
from qiskit_qtwin.qnn import z_observables
from tests.benchmarks.timing import print_header, print_row

ROWS = 12
BACKENDS = ["fake_fez"]
CIRCUITS = {
    "Hilbert–Schmidt, ring": (hilbert_schmidt_feature_map(4), ring_ansatz(4, 7)),
    "ZZ, SU(2)": (zz_feature_map(3, reps=3), efficient_su2(3, reps=16)),
    "Z, real": (z_feature_map(5, reps=1), real_amplitudes(5, reps=18)),
}


class Case:
    def __init__(self, name, backend):
        features, ansatz = CIRCUITS[name]
        circuit, rng = features.compose(ansatz), np.random.default_rng(1)
        self.backend, observables = backend, z_observables(circuit.num_qubits)
        self.inputs = rng.uniform(-2, 2, (ROWS, features.num_parameters))
        weights = rng.uniform(-1, 1, ansatz.num_parameters)
        parameters = [*features.parameters, *ansatz.parameters]
        values = np.c_[self.inputs, np.tile(weights, (ROWS, 1))]
        values = values[:, [parameters.index(parameter) for parameter in circuit.parameters]]
        states = [Statevector(circuit.assign_parameters(row)) for row in values]
        self.truth = np.real([[s.expectation_value(o) for o in observables] for s in states])
        self.layer = nn.QuantumLayer(
            circuit, features.parameters, ansatz.parameters, observables, initial_weights=weights
        )
        self.isa = transpile(circuit, backend, optimization_level=3, seed_transpiler=0)
        self.pub = self.isa, [o.apply_layout(self.isa.layout) for o in observables], values[:, None]
        self.shots = self.executions({"resilience_level": 2})

    def error(self, outputs):
        return float(np.sqrt(np.mean((outputs - self.truth) ** 2)))

    def executions(self, options):
        program, _ = prepare([self.pub], Estimator(self.backend, options).options)
        return program.shots * sum(item.size() for item in program.items)

    def stock(self, options):
        assert self.executions(options) >= 0.98 * self.shots
        seeded = {"simulator": {"seed_simulator": 0, "layer_noise_model": []}}
        sampler = SimulatorSampler(self.backend, seed=0, max_seconds=math.inf)
        stand_in = SimpleNamespace(from_backend=lambda backend, seed: sampler)
        with mock.patch.object(run_quantum_program, "AerSamplerV2", stand_in):
            result = Estimator(self.backend, options | seeded).run([self.pub]).result()
        return self.error(result[0].data.evs)

    def ours(self, mitigate=True):
        shots = self.shots // (ROWS + 2 * bool(mitigate))
        with run_on(self.layer, self.backend, shots, seed=0, mitigate=mitigate) as run:
            outputs = self.layer(torch.from_numpy(self.inputs))
        assert run.shots <= self.shots
        return self.error(outputs.numpy())

    def pec_options(self):
        """Each layer's noise comes from the calibration, so PEC spends no shots to learn it."""
        options = {
            "resilience": {"pec_mitigation": True},
            "twirling": {"shots_per_randomization": 32},
        }
        layers = Estimator(self.backend, options).find_unique_layers([self.pub])
        options["resilience"]["layer_noise_model"] = [(one, self._noise(one)) for one in layers]
        options["default_shots"] = math.ceil(4096 * self.shots / self.executions(options))
        return options

    def _noise(self, layer):
        target, body = self.backend.target, layer.operation.body
        physical = [self.isa.find_bit(qubit).index for qubit in layer.qubits]
        # Twirling gives each qubit two SX gates a layer.
        gates = [((qubit,), 2 * target["sx"][qubit,].error) for qubit in physical]
        for step in body.data:
            if len(step.qubits) == 2:
                on = tuple(physical[body.find_bit(qubit).index] for qubit in step.qubits)
                gates.append((on, target[step.name][on].error))
        terms = []
        for on, error in gates:
            paulis, size = pauli_basis(len(on))[1:].to_labels(), 2 ** len(on)
            rate = error * (size + 1) / size / len(paulis)
            terms += [(pauli, [sorted(physical).index(q) for q in on], rate) for pauli in paulis]
        return PauliLindbladMap.from_sparse_list(terms, len(physical))


def stock():
    print_header("backend", "circuit", "CZ", "level 2", "untwirled", "ours", "ours ÷ better")
    for backend in map(backend_named, BACKENDS):
        for name in CIRCUITS:
            case = Case(name, backend)
            level2 = case.stock({"resilience_level": 2})
            untwirled = case.stock({"resilience_level": 2, "twirling": {"enable_gates": False}})
            ours, gates = case.ours(), case.isa.num_nonlocal_gates()
            ratio = ours / min(level2, untwirled)
            print_row(backend.name, name, gates, level2, untwirled, ours, ratio)


def ablation():
    print_header("circuit", "none", "readout", "ZNE", "PEC")
    for name in CIRCUITS:
        case = Case(name, FakeFez())
        errors = [case.ours(mitigate) for mitigate in (False, "readout", True)]
        print_row(name, *errors, case.stock(case.pec_options()))


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for part in sys.argv[1:] or ["stock", "ablation"]:
        globals()[part]()
