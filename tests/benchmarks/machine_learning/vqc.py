"""The three fits and six scores of Qiskit Machine Learning's tutorial on the iris data."""

import time

import numpy as np
from qiskit.circuit.library import efficient_su2, real_amplitudes, zz_feature_map
from qiskit.primitives import StatevectorSampler
from qiskit_machine_learning.algorithms import VQC
from qiskit_machine_learning.optimizers import COBYLA
from qiskit_machine_learning.utils import algorithm_globals
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale

from qiskit_qtwin.primitives import CompiledSampler
from tests.benchmarks.timing import print_header, print_row


def scores(sampler, chosen):
    algorithm_globals.random_seed = 123
    features, labels = load_iris(return_X_y=True)
    features = minmax_scale(features)
    reduced = PCA(2).fit_transform(features)
    fits = [
        (features, real_amplitudes, 100),
        (reduced, real_amplitudes, 40),
        (reduced, efficient_su2, 40),
    ]
    for data, ansatz, steps in (fits[int(index)] for index in chosen):
        x, x_test, y, y_test = train_test_split(data, labels, train_size=0.8, random_state=123)
        n = data.shape[1]
        model = VQC(
            feature_map=zz_feature_map(n, reps=1),
            ansatz=ansatz(n, reps=3),
            optimizer=COBYLA(maxiter=steps),
            sampler=sampler,
        ).fit(x, y)
        yield f"{model.score(x, y):.3f} / {model.score(x_test, y_test):.3f}"


def main(*chosen):
    chosen = chosen or range(3)
    list(scores(CompiledSampler(), [1]))  # Loads the kernels from their cache.
    print_header("sampler", "seconds", *["train / test accuracy"] * len(chosen))
    for kind in (CompiledSampler, StatevectorSampler):
        start = time.process_time()
        accuracies = list(scores(kind(seed=np.random.default_rng(0)), chosen))
        print_row(kind.__name__, time.process_time() - start, *accuracies)
