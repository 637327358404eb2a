"""Scores of block probabilities, and the simple rule that a detector has to beat."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, precision_recall_fscore_support, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .blocks import block_labels, by_block, grid_shape
from .model.grey import measure_grey

# Heavy samples make the penalty slight, whatever name scikit-learn gives its strength.
_SAMPLE_WEIGHT = 100.0


def reliability(labels: ArrayLike, probability: ArrayLike, bins: int = 10) -> np.ndarray:
    """Return the reliability curve: how often blocks of each stated probability hold a defect.

    Args:
        labels: Whether each block holds a defect, as from ``block_labels``.
        probability: What a model states for the same blocks.
        bins: Into how many equal bins the range from 0 to 1 is cut.

    Returns:
        Shape (bins that hold a block, 3): the mean probability, the share of the blocks that
        hold a defect, and the number of blocks.

    Raises:
        ValueError: If the two differ in size, or a probability is not from 0 to 1.
    """
    chance = np.ravel(probability)
    seen, stated = calibration_curve(
        np.ravel(labels) != 0, chance, n_bins=bins, pos_label=True, strategy="uniform"
    )
    # As in scikit-learn, a bin includes its upper edge.
    counts = np.bincount(np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], chance))
    return np.column_stack([stated, seen, counts[counts > 0]])


def block_metrics(labels: ArrayLike, probability: ArrayLike) -> dict[str, float]:
    """Score the probabilities of blocks against the truth.

    Args:
        labels: Whether each block holds a defect, as from ``block_labels``.
        probability: What a model states for the same blocks.

    Returns:
        ``ece``, the expected calibration error, which is the mean gap of ``reliability`` over ten
        bins; ``precision``, ``recall`` and ``f1`` at probability ½; ``auroc``, the area under the
        receiver operating characteristic; and ``brier``, the mean squared error.

    Raises:
        ValueError: If the two differ in size, or a probability is not from 0 to 1.

    Examples:
        >>> scores = block_metrics([0, 0, 1, 1], [0.1, 0.6, 0.7, 0.9])
        >>> float(scores["recall"]), float(scores["auroc"])
        (1.0, 1.0)
    """
    truth = np.ravel(labels) != 0
    chance = np.ravel(probability)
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
        "brier": float(brier_score_loss(truth, chance, pos_label=True)),
    }


class GreyRule:
    """The classical baseline: logistic regression on each block's darkest and brightest 3³ mean.

    Examples:
        >>> from qiskit_qtwin.datasets import make_scans
        >>> volumes, masks = make_scans(3, side=32, defects=1)
        >>> GreyRule().fit(volumes[:2], masks[:2]).probability(volumes[2]).shape
        (2, 2, 2)
    """

    @staticmethod
    def features(volume: np.ndarray) -> np.ndarray:
        """Return what the rule reads of a scan.

        Args:
            volume: The grey values, shape (z, y, x).

        Returns:
            Shape (blocks, 2): the lowest and the highest 3³ mean of each block, counted from the
            material's level in standard deviations of its voxels.
        """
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
        """Fit the rule to scans whose defects are known.

        Args:
            volumes: The scans, each of shape (z, y, x).
            masks: For each scan, an array of its shape that is non-zero on the defects.
            where: Whether to learn from each block of all the scans in turn; by default from all.

        Returns:
            The rule itself.

        Raises:
            ValueError: If a scan is constant or holds NaN, or all blocks or none hold a defect.
        """
        rows = slice(None) if where is None else np.ravel(where)
        labels = np.concatenate([block_labels(mask).ravel() for mask in masks])[rows]
        features = np.concatenate([self.features(volume) for volume in volumes])[rows]
        self.model_ = make_pipeline(StandardScaler(), LogisticRegression()).fit(
            features, labels, logisticregression__sample_weight=np.full(len(labels), _SAMPLE_WEIGHT)
        )
        return self

    def probability(self, volume: np.ndarray) -> np.ndarray:
        """Return the chance that each block of 16³ voxels holds a defect.

        Args:
            volume: The grey values, shape (z, y, x).

        Returns:
            An array in the shape of ``block_labels``.
        """
        return self.model_.predict_proba(self.features(volume))[:, 1].reshape(
            grid_shape(volume.shape)
        )
