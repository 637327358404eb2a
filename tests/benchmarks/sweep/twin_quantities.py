"""Scores of a field that holds several quantities."""

import numpy as np
from sklearn.metrics import r2_score

from qiskit_qtwin import twin

from .cases import case


@case("`nrmse_by_quantity`, rows", 2, 1000, 10_000, peer="scikit-learn's R² of each")
def _(rows):
    true = np.random.default_rng(0).normal(size=(rows, 1000)) * np.repeat([1e-4, 1e7], 500)
    predicted = 1.1 * true
    halves = list(zip(np.hsplit(true, 2), np.hsplit(predicted, 2), strict=True))
    return (
        lambda: twin.nrmse_by_quantity(true, predicted),
        lambda: [r2_score(own, guess, multioutput="variance_weighted") for own, guess in halves],
    )
