"""The paper's k-means analysis, which sizes the last hidden layer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.cluster import KMeans
from sklearn.metrics import davies_bouldin_score, r2_score, silhouette_score
from sklearn.model_selection import train_test_split

from ..model.reduction import centre_and_gain
from ..regressor import QMLPRegressor
from ..validation import training_data
from .metrics import nrmse


@dataclass(frozen=True, eq=False)
class ClusterAnalysis:
    """Each criterion for each number of clusters in ``counts``.

    ``nrmse`` and ``r2`` are the validation scores of the clustered MLP with that last layer.
    """

    counts: np.ndarray
    inertia: np.ndarray
    silhouette: np.ndarray
    davies_bouldin: np.ndarray
    nrmse: np.ndarray
    r2: np.ndarray

    @property
    def choices(self) -> dict[str, int]:
        """The count that each criterion prefers. The elbow is farthest below the curve's chord."""
        chord = np.interp(self.counts, self.counts[[0, -1]], self.inertia[[0, -1]])
        costs = {
            "elbow": self.inertia - chord,
            "silhouette": -self.silhouette,
            "davies_bouldin": self.davies_bouldin,
            "validation": self.nrmse,
        }
        return {name: int(self.counts[cost.argmin()]) for name, cost in costs.items()}

    @property
    def best(self) -> int:
        """The ``n_clusters`` to use: as in the paper, the validation sweep decides."""
        return self.choices["validation"]


def analyse_clusters(
    sensors: ArrayLike,
    fields: ArrayLike,
    counts: Iterable[int] = range(2, 11),
    *,
    random_state: int | None = None,
    **options: Any,
) -> ClusterAnalysis:
    """Cluster the standardised sensors, and train the clustered MLP, for each count.

    Give training cases only: a fifth of them is held out for the sweep. ``options`` go to
    ``QMLPRegressor``.
    """
    model = QMLPRegressor("clustered_mlp", random_state=random_state, **options)
    inputs, outputs = training_data(model, sensors, fields)
    mean, gain = centre_and_gain(inputs)
    points = (inputs - mean) * gain
    fit_x, held_x, fit_y, held_y = train_test_split(
        inputs, outputs, test_size=0.2, random_state=random_state
    )
    rows = []
    for count in sorted(counts):
        clusters = KMeans(count, n_init=4, random_state=random_state).fit(points)
        predicted = model.set_params(n_clusters=count).fit(fit_x, fit_y).predict(held_x)
        labels = clusters.labels_
        rows.append(
            (
                count,
                clusters.inertia_,
                silhouette_score(points, labels, sample_size=5000, random_state=random_state),
                davies_bouldin_score(points, labels),
                nrmse(held_y, predicted),
                r2_score(held_y, predicted, multioutput="variance_weighted"),
            )
        )
    return ClusterAnalysis(*map(np.array, zip(*rows, strict=True)))
