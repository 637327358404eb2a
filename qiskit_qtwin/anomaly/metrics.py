"""Scores of block probabilities, and the simple rule that a detector has to beat."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .blocks import block_labels, by_block, grid_shape
from .model.grey import measure_grey


def reliability(labels: ArrayLike, probability: ArrayLike, bins: int = 10) -> np.ndarray:
    """Rows of (mean probability, share of defects, blocks) for each equal bin that has any."""
    truth, chance = np.ravel(labels), np.ravel(probability)
    index = np.minimum(chance * bins, bins - 1).astype(int)
    return np.array(
        [
            (chance[index == i].mean(), truth[index == i].mean(), (index == i).sum())
            for i in np.unique(index)
        ]
    )


def block_metrics(labels: ArrayLike, probability: ArrayLike) -> dict[str, float]:
    """ECE over ten bins; precision, recall and F1 at probability ½; AUROC; and the Brier score."""
    truth, chance = np.ravel(labels), np.ravel(probability)
    stated, seen, counts = reliability(truth, chance).T
    precision, recall, f1, _ = precision_recall_fscore_support(
        truth, chance >= 0.5, average="binary", zero_division=0
    )
    return {
        "ece": float(np.abs(stated - seen) @ counts / counts.sum()),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "auroc": roc_auc_score(truth, chance),
        "brier": float(np.mean(np.square(chance - truth))),
    }


class GreyRule:
    """Logistic regression on each block's darkest and brightest 3³ mean, in grey-scale units."""

    @staticmethod
    def features(volume: np.ndarray) -> np.ndarray:
        """Shape (blocks, 2)."""
        means = ndimage.uniform_filter(measure_grey(volume).apply(volume), 3)
        return np.c_[
            by_block(means, np.min, np.inf).ravel(), by_block(means, np.max, -np.inf).ravel()
        ]

    def fit(
        self,
        volumes: Iterable[np.ndarray],
        masks: Iterable[np.ndarray],
        where: ArrayLike | None = None,
    ) -> Self:
        """Fit to scans and their masks; ``where`` picks among all their blocks, flattened."""
        rows = slice(None) if where is None else np.ravel(where)
        labels = np.concatenate([block_labels(mask).ravel() for mask in masks])[rows]
        features = np.concatenate([self.features(volume) for volume in volumes])[rows]
        # Heavy samples make the penalty slight, whatever name scikit-learn gives its strength.
        self.model_ = make_pipeline(StandardScaler(), LogisticRegression()).fit(
            features, labels, logisticregression__sample_weight=np.full(len(labels), 100.0)
        )
        return self

    def probability(self, volume: np.ndarray) -> np.ndarray:
        """One value for each block."""
        return self.model_.predict_proba(self.features(volume))[:, 1].reshape(
            grid_shape(volume.shape)
        )
