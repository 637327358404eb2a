"""The default detector beside the grey rule, on one thread.

python -m tests.benchmarks.scan [generated] [fibres] [lesions] [unlabelled] [speed] [large]
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from qiskit_qtwin.anomaly import (
    AnomalyDetector,
    GreyRule,
    block_labels,
    block_metrics,
    inspect_to_folder,
)
from qiskit_qtwin.anomaly.blocks import by_block
from qiskit_qtwin.anomaly.fitting import build_posterior
from qiskit_qtwin.datasets import make_scans
from qiskit_qtwin.io.volumes import open_volume
from tests.benchmarks.timing import print_header, print_row, race

SEEDS = (0, 1, 2)


def read(pattern):
    return [
        np.asarray(open_volume(path))
        for path in sorted(Path(os.environ["QTWIN_DATA"], "ct").glob(pattern))
    ]


def score(name, train, test, where=lambda volume: by_block(volume, np.max, 0) >= 0):
    labels = np.concatenate(
        [block_labels(mask)[where(volume)] for volume, mask in zip(*test, strict=True)]
    )

    def metrics(predict):
        chances = np.concatenate([predict(volume)[where(volume)] for volume in test[0]])
        return list(block_metrics(labels, chances).values())

    def default(seed):
        start = time.perf_counter()
        detector = AnomalyDetector(random_state=seed).fit(*train)
        seconds = time.perf_counter() - start
        return [*metrics(lambda volume: detector.inspect(volume).probability), seconds]

    rule = GreyRule().fit(*train, where=np.concatenate([where(v).ravel() for v in train[0]]))
    print_header(name, "ECE", "precision", "recall", "F1", "AUROC", "Brier", "fit (s)")
    print_row("grey rule", *metrics(rule.probability), "")
    runs = []
    for seed in SEEDS:
        runs.append(default(seed))
        print_row(f"default, seed {seed}", *runs[-1])
    print_row("default", *(f"{c.mean():.3f} ± {c.std(ddof=1):.3f}" for c in np.transpose(runs)))


def generated():
    volumes, masks = make_scans(16)
    score("generated", (volumes[:8], masks[:8]), (volumes[8:], masks[8:]))


def fibres():
    parts = [
        [read(f"fibres_defects/{part}_?{end}.tif") for end in ("", "_mask")]
        for part in ("train", "test")
    ]
    score("fibres_defects", *parts)


def lesions():
    parts = [[read(f"ms_lesions/*{n}_{kind}*") for kind in ("flair", "mask")] for n in ("07", "19")]
    score("ms_lesions", *parts, where=lambda volume: by_block(volume != 0, np.mean, 0) > 0.5)


def unlabelled():
    detector = AnomalyDetector(steps=3000, random_state=0).fit(
        make_scans(8, defects=0.02, seed=1)[0]
    )
    good, (faulty, masks) = make_scans(8, defects=0, seed=2)[0], make_scans(4, seed=3)
    flagged = [
        np.array([detector.inspect(volume).flagged for volume in part]) for part in (good, faulty)
    ]
    print_header("rate asked for", "false alarms on good parts", "recall")
    print_row(
        0.01, flagged[0].mean(), flagged[1][np.array([block_labels(mask) for mask in masks])].mean()
    )


def speed():
    (volume,), (mask,) = make_scans(1)
    detector = AnomalyDetector(steps=300).fit(volume, mask)
    plain, scans = build_posterior("cnn", "bayesian").train(), torch.randn(1, 1, 96, 96, 96)
    network = plain.model

    def plain_loop():
        def unit(layer, values):
            norm = layer.norm.eval()
            return norm(layer.convolution(values))

        for _ in range(detector.samples):
            with torch.no_grad(), plain.drawn():
                skip = unit(network.encode, unit(network.stem, scans)).relu()
                values = unit(network.fall, skip).relu()
                for layer in network.inner:
                    values = values + unit(layer, values).relu()
                network.head(
                    unit(network.decode, (unit(network.rise, values) + skip).relu()).relu()
                )

    t = race({"plain": plain_loop, "ours": lambda: detector.inspect(volume)})
    print_header("nn.Conv3d in a plain loop (ms)", "whole inspection of 96³", "ratio")
    print_row(*t.values(), t["plain"] / t["ours"])


def large():
    (volume,), (mask,) = make_scans(1)
    detector = AnomalyDetector(steps=600, random_state=0).fit(volume, mask)
    print_header("side", "seconds", "ns a voxel", "peak memory (GB)")
    for side in (400, 1000):
        with tempfile.TemporaryDirectory() as folder:
            with (path := Path(folder, "scan.raw")).open("wb") as file:
                for z in np.pad(np.arange(96), (0, side - 96), "symmetric"):
                    file.write(np.pad(volume[z], (0, side - 96), "symmetric").tobytes())
            start = time.perf_counter()
            inspect_to_folder(
                detector, open_volume(path, shape=[side] * 3, dtype="uint16"), Path(folder, "out")
            )
            seconds = time.perf_counter() - start
        print_row(
            side,
            seconds,
            1e9 * seconds / side**3,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        )


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[1:] or ["generated", "fibres", "lesions", "unlabelled", "speed", "large"]:
        globals()[name]()
