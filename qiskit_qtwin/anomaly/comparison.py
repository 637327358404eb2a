"""The paper's table: every architecture under every method, beside the grey rule."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..datasets import make_scans
from ..io.output_folder import output_folder
from ..nn.progress import progress_bars
from .blocks import block_labels
from .detector import AnomalyDetector
from .metrics import GreyRule, block_metrics, reliability
from .model.networks import ARCHITECTURES
from .training.fitting import METHODS

_TABLE = "table.csv"
_DIAGRAMS = "reliability.png"
_SHOWN = ("raw_ece", "ece", "precision", "recall", "f1", "auroc", "brier")
_GREY_RULE_PARAMETERS = 3  # Two slopes and an intercept.


class Scans(NamedTuple):
    """Scans, and the mask of the defects in each."""

    volumes: Sequence[np.ndarray]
    masks: Sequence[np.ndarray]


class Trial(NamedTuple):
    """One fit of one model, and its probabilities for all the test blocks.

    Attributes:
        architecture: As in ``AnomalyDetector``, or "grey rule".
        method: Likewise; empty for the grey rule.
        labels: Whether each block holds a defect.
        raw: The model's own probabilities.
        calibrated: Those after calibration.
        parameters: How many numbers were trained.
        fit_seconds: How long that took.
    """

    architecture: str
    method: str
    labels: np.ndarray
    raw: np.ndarray
    calibrated: np.ndarray
    parameters: int
    fit_seconds: float

    def scores(self) -> dict[str, str | float]:
        """Return the model's name, its scores with and without calibration, and its costs."""
        before = block_metrics(self.labels, self.raw)
        return {
            "architecture": self.architecture,
            "method": self.method,
            **block_metrics(self.labels, self.calibrated),
            **{f"raw_{name}": value for name, value in before.items()},
            "parameters": self.parameters,
            "fit_seconds": self.fit_seconds,
        }


def _flat(blocks: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([part.ravel() for part in blocks])


def compare_detectors(train: Scans, test: Scans, *, seeds: int, steps: int) -> Iterator[Trial]:
    """Yield the trial of the grey rule, and of each detector, from random weights, by seed."""
    labels = _flat(map(block_labels, test.masks))
    start = time.perf_counter()
    rule = GreyRule().fit(train.volumes, train.masks)
    seconds = time.perf_counter() - start
    chances = _flat(map(rule.probability, test.volumes))
    yield Trial(
        architecture="grey rule",
        method="",
        labels=labels,
        raw=chances,
        calibrated=chances,
        parameters=_GREY_RULE_PARAMETERS,
        fit_seconds=seconds,
    )
    for architecture, method, seed in product(ARCHITECTURES, METHODS, range(seeds)):
        detector = AnomalyDetector(
            architecture, method, start="random", steps=steps, random_state=seed
        )
        start = time.perf_counter()
        detector.fit(train.volumes, train.masks)
        seconds = time.perf_counter() - start
        inspections = [detector.inspect(volume) for volume in test.volumes]
        yield Trial(
            architecture=architecture,
            method=method,
            labels=labels,
            raw=_flat(found.raw_probability for found in inspections),
            calibrated=_flat(found.probability for found in inspections),
            parameters=sum(parameter.numel() for parameter in detector.posterior_.parameters()),
            fit_seconds=seconds,
        )


def compare_to_folder(
    folder: Path, *, scans: int, seeds: int, steps: int, verbose: bool = False
) -> pd.DataFrame:
    """Compare the models on simulated scans, and write their scores and reliability diagrams.

    Args:
        folder: Where to write ``table.csv`` and ``reliability.png``.
        scans: How many to simulate. A third are for the test.
        seeds: Fits of each model.
        steps: Training steps of each fit.
        verbose: Whether to show a progress bar.

    Returns:
        A row for each model, with the mean and standard deviation of each score over the seeds.
    """
    volumes, masks = (list(stack) for stack in make_scans(scans))
    cut = 2 * scans // 3
    train = Scans(volumes=volumes[:cut], masks=masks[:cut])
    test = Scans(volumes=volumes[cut:], masks=masks[cut:])
    trials = []
    with output_folder(folder, [_TABLE, _DIAGRAMS]) as work, progress_bars(verbose) as stages:
        progress = stages("Fitting")
        for trial in compare_detectors(train, test, seeds=seeds, steps=steps):
            trials.append(trial)
            if progress:
                progress(len(trials), 1 + len(ARCHITECTURES) * len(METHODS) * seeds)
        scores = pd.DataFrame([trial.scores() for trial in trials])
        table = scores.groupby(["architecture", "method"], sort=False).agg(["mean", "std"])
        flat = table.set_axis(["_".join(column) for column in table], axis=1)
        flat.to_csv(work / _TABLE, float_format="%.6g")
        plot_reliability(trials).savefig(work / _DIAGRAMS, dpi=80)
    return table


def as_markdown(table: pd.DataFrame) -> str:
    """Return the main columns of what ``compare_to_folder`` returns, as a Markdown table."""
    names = ["model", *_SHOWN, "parameters", "fit (s)"]
    rows = [names, ["---"] * len(names)]
    for model, row in table.fillna(0).iterrows():
        scores = [f"{row[name, 'mean']:.3f} ± {row[name, 'std']:.3f}" for name in _SHOWN]
        costs = [f"{row['parameters', 'mean']:,.0f}", f"{row['fit_seconds', 'mean']:.0f}"]
        rows.append([" ".join(model).strip(), *scores, *costs])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def plot_reliability(trials: list[Trial]) -> Figure:
    """Draw stated against observed frequency for each model, with the seeds pooled."""
    figure = Figure(figsize=(11, 10), layout="constrained")
    grid = figure.subplots(len(ARCHITECTURES), len(METHODS), sharex=True, sharey=True)
    for axes, model in zip(grid.flat, product(ARCHITECTURES, METHODS), strict=True):
        own = [trial for trial in trials if (trial.architecture, trial.method) == model]
        axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
        for kind in ("raw", "calibrated"):
            labels = _flat(trial.labels for trial in own)
            chances = _flat(getattr(trial, kind) for trial in own)
            stated, seen, counts = reliability(labels, chances).T
            axes.plot(stated, seen, label=kind)
            axes.scatter(stated, seen, s=3 * np.sqrt(counts))
        axes.set_title(", ".join(model))
    grid[0, 0].legend()
    figure.supxlabel("Stated probability; a dot's size shows its number of blocks")
    figure.supylabel("Share of blocks with a defect")
    return figure
