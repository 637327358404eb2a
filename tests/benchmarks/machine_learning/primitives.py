"""One PUB of 100 bindings: a transverse-field Ising energy, or 1,024 shots."""

import numpy as np
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import EstimatorV2, SamplerV2

from qiskit_qtwin.primitives import CompiledEstimator, CompiledSampler, compiled_circuit
from tests.benchmarks.machine_learning.circuits import chosen
from tests.benchmarks.timing import print_header, print_row, race


def ising(n):
    terms = [("ZZ", [q, q + 1], 1) for q in range(n - 1)] + [("X", [q], 0.5) for q in range(n)]
    return SparsePauliOp.from_sparse_list(terms, n)


def compare(pub, ours, reference, aer):
    def first_call():
        compiled_circuit._compiled.cache_clear()
        return ours.run([pub]).result()

    # Aer may bind all values in one simulation, which is not its default.
    def aer_call(**options):
        primitive = aer(options={"backend_options": {"max_parallel_threads": 1, **options}})
        return lambda: primitive.run([pub]).result()

    contenders = {
        "first": first_call,
        "ours": lambda: ours.run([pub]).result(),
        "reference": lambda: reference.run([pub]).result(),
        "aer": aer_call(),
        "aer, binding": aer_call(runtime_parameter_bind_enable=True),
    }
    first, own, stock, *aers = race(contenders, seconds=0.1, rounds=2, patience=0.5).values()
    return own, first, stock, min(aers), stock / own, min(aers) / own


def main(*specifications):
    columns = "ours", "first call", "Qiskit", "Aer", "Qiskit ÷ ours", "Aer ÷ ours"
    print_header("primitive", "circuit", "qubits", *columns)
    for name, n, (circuit, _, _) in chosen(specifications, (4, 8, 12)):
        values = np.random.default_rng(0).uniform(-1, 1, (100, circuit.num_parameters))
        few = [(circuit, ising(n), values[:2])]
        ours, stock = CompiledEstimator(threads=1), StatevectorEstimator()
        np.testing.assert_allclose(*(e.run(few).result()[0].data.evs for e in (ours, stock)))
        row = compare((circuit, ising(n), values), ours, stock, EstimatorV2)
        print_row("estimator", name, n, *row)
        pub = circuit.measure_all(inplace=False), values
        row = compare(pub, CompiledSampler(threads=1), StatevectorSampler(), SamplerV2)
        print_row("sampler", name, n, *row)
