"""The paper's table: every architecture under every method, beside the grey rule."""

import time
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .blocks import block_labels
from .detector import AnomalyDetector
from .metrics import GreyRule, block_metrics, reliability
from .model.networks import ARCHITECTURES
from .training.fitting import METHODS

Scans = tuple[Iterable[np.ndarray], Iterable[np.ndarray]]


def _flat(blocks: Any) -> np.ndarray:
    return np.concatenate([part.ravel() for part in blocks])


def compare_detectors(
    train: Scans, test: Scans, *, seeds: int = 3, **options: Any
) -> Iterator[dict[str, Any]]:
    """Yield the scores on ``test`` of the grey rule, and of each detector under each seed.

    ``train`` and ``test`` are scans and their masks; ``options`` go to ``AnomalyDetector``.
    Every model starts from random weights.
    """
    labels = _flat(map(block_labels, test[1]))

    def row(
        architecture: str, method: str, raw: np.ndarray, calibrated: np.ndarray, **more: Any
    ) -> dict[str, Any]:
        before = {f"raw_{name}": value for name, value in block_metrics(labels, raw).items()}
        curves = {"labels": labels, "raw": raw, "calibrated": calibrated}
        return (
            {"architecture": architecture, "method": method}
            | block_metrics(labels, calibrated)
            | before
            | more
            | curves
        )

    start = time.perf_counter()
    rule = GreyRule().fit(*train)
    seconds, chances = time.perf_counter() - start, _flat(map(rule.probability, test[0]))
    yield row("grey rule", "", chances, chances, parameters=3, fit_seconds=seconds)
    for architecture, method, seed in product(ARCHITECTURES, METHODS, range(seeds)):
        start = time.perf_counter()
        detector = AnomalyDetector(
            architecture, method, start="random", random_state=seed, **options
        ).fit(*train)
        seconds, found = (
            time.perf_counter() - start,
            [detector.inspect(volume) for volume in test[0]],
        )
        count = sum(parameter.numel() for parameter in detector.posterior_.parameters())
        raw, calibrated = (
            _flat(f.raw_probability for f in found),
            _flat(f.probability for f in found),
        )
        yield row(architecture, method, raw, calibrated, parameters=count, fit_seconds=seconds)


def summarise(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """A row for each model, with the mean and standard deviation of each score over the seeds."""
    scores = pd.DataFrame(rows).drop(columns=["labels", "raw", "calibrated"])
    return scores.groupby(["architecture", "method"], sort=False).agg(["mean", "std"])


def plot_reliability(rows: list[dict[str, Any]]) -> Figure:
    """Stated against observed frequency for each model, with the seeds pooled."""
    figure = Figure(figsize=(11, 10), layout="constrained")
    grid = figure.subplots(len(ARCHITECTURES), len(METHODS), sharex=True, sharey=True)
    for axes, model in zip(grid.flat, product(ARCHITECTURES, METHODS), strict=True):
        own = [row for row in rows if (row["architecture"], row["method"]) == model]
        axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
        for kind in ("raw", "calibrated"):
            labels, chances = (_flat(row[key] for row in own) for key in ("labels", kind))
            stated, seen, counts = reliability(labels, chances).T
            axes.plot(stated, seen, label=kind)
            axes.scatter(stated, seen, s=3 * np.sqrt(counts))
        axes.set_title(", ".join(model))
    grid[0, 0].legend()
    figure.supxlabel("Stated probability; a dot's size shows its number of blocks")
    figure.supylabel("Share of blocks with a defect")
    return figure
