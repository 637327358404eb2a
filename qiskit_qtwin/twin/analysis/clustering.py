"""The paper's k-means analysis, which sizes the last hidden layer."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.cluster import KMeans
from sklearn.metrics import davies_bouldin_score, silhouette_score
from sklearn.model_selection import train_test_split

from ..model.reduction import centre_and_gain
from ..regressor import QMLPRegressor
from ..validation import training_data
from .metrics import nrmse, nrmse_by_quantity

_HELD_OUT = 0.2
# k-means keeps the best of this many starts.
_STARTS = 4
# The silhouette takes every pair of points, so it is taken on a sample.
_MOST_PAIRED = 5000


@dataclass(frozen=True, eq=False)
class ClusterAnalysis:
    """Each criterion for each number of clusters.

    Attributes:
        counts: The numbers of clusters, in rising order.
        inertia: The sum of squared distances within the clusters.
        silhouette: Higher where the clusters stand further apart.
        davies_bouldin: Lower where they do.
        nrmse: The validation error of the clustered MLP with a last hidden layer of that width.
        r2: Its R², weighted by the outputs' variances.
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

    Args:
        sensors: Training cases only, shape (cases, channels). A fifth is held out for the sweep.
        fields: Theirs, shape (cases, outputs).
        counts: The numbers of clusters to try.
        random_state: Seeds k-means, the split and the training.
        **options: Given to each ``QMLPRegressor``.

    Returns:
        Each criterion for each count, and the count that each prefers.
    """
    model = QMLPRegressor("clustered_mlp", random_state=random_state, **options)
    inputs, outputs = training_data(model, sensors, fields)
    mean, gain = centre_and_gain(inputs)
    points = (inputs - mean) * gain
    # A table keeps its names and units, which tell its quantities.
    fit_x, held_x, fit_y, held_y = train_test_split(
        inputs,
        fields if isinstance(fields, pd.DataFrame) else outputs,
        test_size=_HELD_OUT,
        random_state=random_state,
    )
    counts = sorted(counts)
    criteria = defaultdict(list)
    for count in counts:
        clusters = KMeans(count, n_init=_STARTS, random_state=random_state).fit(points)
        labels = clusters.labels_
        predicted = model.set_params(n_clusters=count).fit(fit_x, fit_y).predict(held_x)
        criteria["inertia"].append(clusters.inertia_)
        criteria["silhouette"].append(
            silhouette_score(points, labels, sample_size=_MOST_PAIRED, random_state=random_state)
        )
        criteria["davies_bouldin"].append(davies_bouldin_score(points, labels))
        criteria["nrmse"].append(nrmse(held_y, predicted))
        # Weighted by the outputs' variances, R² is 1 − NRMSE².
        errors = list(nrmse_by_quantity(held_y, predicted).values())
        criteria["r2"].append(1 - np.square(errors).mean())
    return ClusterAnalysis(
        counts=np.array(counts), **{name: np.array(values) for name, values in criteria.items()}
    )
