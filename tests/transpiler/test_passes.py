import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.quantum_info import Operator, Statevector
from qiskit.transpiler import PassManager
from qiskit_ibm_runtime.fake_provider import FakeFez

from qiskit_qtwin.circuit import RBSGate, orthogonal_layer, unary_state
from qiskit_qtwin.transpiler import DropUnusedRBS, MergeRBS, ResynthesizeAsBrick
from qiskit_qtwin.transpiler.placement import Lines

ALL = PassManager([DropUnusedRBS(), MergeRBS(), ResynthesizeAsBrick()])


def loaded_pyramid(vector):
    layer = orthogonal_layer(n := len(vector)).assign_parameters(np.cos(range(n * (n - 1) // 2)))
    return unary_state(vector, "semi_diagonal").compose(layer)


@given(st.integers(2, 5), st.integers(0, 10**6))
def test_the_passes_keep_the_measured_distribution(width, seed):
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(width, 2)
    for step in range(40):
        lower = int(rng.integers(width - 1))
        if step == 2 or rng.random() < 0.06:
            circuit.u(*rng.normal(size=3), lower)
        circuit.append(RBSGate(rng.normal()), [lower, lower + 1][:: rng.choice([1, -1])])
    expected = Statevector(circuit).probabilities([0, 1])
    assert Statevector(ALL.run(circuit)) == Statevector(circuit)
    circuit.measure([0, 1], [0, 1])
    simplified = ALL.run(circuit)
    simplified.data = [step for step in simplified.data if step.name != "measure"]
    np.testing.assert_allclose(Statevector(simplified).probabilities([0, 1]), expected, atol=1e-10)


def test_merging():
    circuit, t = QuantumCircuit(2), Parameter("t")
    circuit.h([0, 1])
    for angle, pair in [(t, [0, 1]), (0.25, [1, 0]), (t, [0, 1])]:
        circuit.append(RBSGate(angle), pair)
    merged = MergeRBS()(circuit)
    assert merged.count_ops()["rbs"] == 1
    assert Operator(merged.assign_parameters([0.4])) == Operator(circuit.assign_parameters([0.4]))


def test_dropping_leaves_the_rectangular_pyramid():
    circuit = QuantumCircuit(8, 2)
    circuit.h(range(8))
    circuit.compose(orthogonal_layer(8), inplace=True)
    circuit.measure([0, 1], [0, 1])
    narrow_input = QuantumCircuit(8)
    narrow_input.h([0, 1])
    for pruned in (circuit, narrow_input.compose(orthogonal_layer(8))):
        assert DropUnusedRBS()(pruned).count_ops()["rbs"] == 2 * (16 - 2 - 1) // 2


def test_a_pyramid_becomes_a_brick_that_owes_nothing_to_the_input():
    given = [loaded_pyramid(np.sin(np.arange(8) + shift)) for shift in (1, 2)]
    first, second = (ALL.run(circuit) for circuit in given)
    assert Operator(first) == Operator(given[0])
    assert first.depth() <= 1 + 4 + 8 < given[0].depth()
    angles = [{round(step.params[0], 9) for step in c.data if step.params} for c in (first, second)]
    assert len(angles[0] & angles[1]) == 28


def test_the_plugin():
    backend, circuit = FakeFez(), loaded_pyramid(np.arange(1.0, 9)).measure_all(False)
    options = {"backend": backend, "seed_transpiler": 0, "optimization_level": 1}
    ours = transpile(circuit, init_method="qtwin", layout_method="qtwin", **options)
    stock = transpile(circuit, **options)
    assert ours.depth() < 0.85 * stock.depth()

    def errors(isa):
        places = [(s.name, tuple(isa.find_bit(q).index for q in s.qubits)) for s in isa.data]
        return sum(backend.target[name][on].error for name, on in places if name != "barrier")

    assert errors(ours) < errors(stock)
    butterfly = orthogonal_layer(4, "butterfly")
    assert transpile(butterfly, layout_method="qtwin", **options).layout is not None


def test_the_best_line_is_that_of_an_exhaustive_search():
    target = FakeFez().target
    lines, graph = Lines(target, [2, 6, 4]), target.build_coupling_map()
    paths = [[q] for q in range(target.num_qubits)]
    for _ in range(3):
        paths = [[*p, q] for p in paths for q in graph.neighbors(p[-1]) if q not in p]
    working = [p for p in paths if all(target["cz"][pair].error < 0.5 for pair in pairwise(p))]
    assert lines.errors(lines.best()) == pytest.approx(min(map(lines.errors, working)))


def test_another_users_transpile_loads_nothing_heavy():
    code = (
        "import sys, qiskit; qiskit.transpile(qiskit.QuantumCircuit(1), basis_gates=['u'])\n"
        "assert 'qiskit_qtwin.transpiler.plugin' in sys.modules\n"
        "assert not {'torch', 'numba', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_plugin_loads_no_library_that_qiskit_has_not():
    code = (
        "import sys, qiskit.transpiler.preset_passmanagers.builtin_plugins\n"
        "before = set(sys.modules)\n"
        "import qiskit_qtwin.transpiler.plugin\n"
        "added = {name.partition('.')[0] for name in set(sys.modules) - before}\n"
        "assert added - sys.stdlib_module_names == {'qiskit_qtwin'}, added"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
