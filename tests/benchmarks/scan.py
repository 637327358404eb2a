"""The detector beside its peers, on one thread.

python -m tests.benchmarks.scan [peers] [targets] [fibres] [lesions] [generated] [cement]
"""

import os
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from qiskit_qtwin.anomaly import AnomalyDetector, GreyRule, block_labels, block_metrics
from qiskit_qtwin.anomaly.blocks import by_block
from qiskit_qtwin.anomaly.pretraining import pretrain, pretraining_examples
from qiskit_qtwin.anomaly.segmentation import segment_part
from qiskit_qtwin.datasets import make_scans
from qiskit_qtwin.datasets.parts import simulate_part
from qiskit_qtwin.io.volumes import open_volume
from tests.anomaly.rods import found_share, rod_scan
from tests.benchmarks.timing import print_header, print_row

SIZES = [(cnr, diameter) for cnr in (4, 10) for diameter in (2, 2.5, 3, 3.5, 4, 5)]
FALSE_CALLS = (0.1, 1)  # In a million voxels of scan.
TEST_SEED = 1000  # Training and calibration use none from here on.


def read(pattern):
    paths = sorted(Path(os.environ["QTWIN_DATA"], "ct").glob(pattern))
    return [np.asarray(open_volume(path)) for path in paths]


def sound_rods(count):
    return (rod_scan(0, (4, 10, 20)[n % 3], TEST_SEED + n)[0] for n in range(count))


def varied_parts(count, defects):
    streams = np.random.default_rng(TEST_SEED + defects).spawn(count)
    return (simulate_part(80, defects, rng) for rng in streams)


def voxel_scores(models, scan):
    deviation, inspected = segment_part(scan).deviation(scan, (slice(None),) * 3)
    for name, model in models.items():
        yield name, np.where(inspected, model(deviation), -np.inf) if inspected.any() else deviation


def thresholds(models, scans):
    """For each model, the scores that sound ``scans`` pass at each rate of ``FALSE_CALLS``."""
    peaks = defaultdict(list)
    voxels = 0
    for scan in scans:
        voxels += scan.size
        for name, scores in voxel_scores(models, scan):
            cells = by_block(scores, np.max, -np.inf, 8)
            peaks[name].extend(cells[cells == ndimage.maximum_filter(cells, 3)])
    allowed = [int(rate * voxels / 1e6) for rate in FALSE_CALLS]
    return {name: np.sort(found)[::-1][allowed] for name, found in peaks.items()}


def compare(models):
    """Print the defects that each model finds, with thresholds set for equal false calls."""
    levels = thresholds(models, sound_rods(24))
    shares = defaultdict(list)
    for index, (cnr, diameter) in enumerate(SIZES):
        scan, centres = rod_scan(diameter, cnr, 2 * TEST_SEED + index, pitch=13)
        at = tuple(np.rint(centres).astype(int).T)
        for name, scores in voxel_scores(models, scan):
            shares[name].append(np.mean(ndimage.maximum_filter(scores, 3)[at] > levels[name][0]))
    print_header("rods: found", *(f"CNR {cnr}, {size} wide" for cnr, size in SIZES), "missed")
    for name, found in shares.items():
        print_row(name, *found, 1 - np.mean(found))

    levels = thresholds(models, (scan for scan, _ in varied_parts(60, 0)))
    scans, masks = make_scans(6, seed=TEST_SEED)
    families = {"varied parts": varied_parts(40, 8), "faint": zip(scans, masks, strict=True)}
    for family, pairs in families.items():
        peaks = defaultdict(list)
        for scan, mask in pairs:
            labels, count = ndimage.label(mask, np.ones((3, 3, 3)))
            defects = np.flatnonzero(np.bincount(labels[mask], minlength=count + 1) >= 8)
            for name, scores in voxel_scores(models, scan):
                peaks[name].extend(ndimage.maximum(scores[mask], labels[mask], defects))
        print_header(family, "defects", *(f"missed at {rate}" for rate in FALSE_CALLS))
        for name, found in peaks.items():
            found = np.array(found)
            found = found[np.isfinite(found)]  # The others are in no model's view.
            print_row(name, len(found), *(np.mean(found <= level) for level in levels[name]))


def peers():
    from tests.benchmarks.scan_peers import local_threshold, train_unet

    start = time.process_time()
    examples = pretraining_examples()
    simulating = time.process_time() - start
    start = time.process_time()
    classical = pretrain("cnn")
    # The recipe simulates its parts twice: to train on, and to calibrate on.
    seconds = time.process_time() - start - 2 * simulating
    print(f"Each network trains for about {seconds:.0f} s.")
    compare(
        {
            "pretrained qcnn": AnomalyDetector.pretrained().scorer(None).logits,
            "classical cnn": classical.scorer(None).logits,
            "MONAI U-Net": train_unet(examples, seconds),
            **{f"local threshold, σ {width}": local_threshold(width) for width in (0.8, 1.2)},
        }
    )


def targets():
    """The pretrained model as shipped, through the whole inspection."""
    detector = AnomalyDetector.pretrained()
    print_header("CNR", "width", "pores", "found")
    for cnr, diameter in ((10, 3), (4, 4)):
        rods = [rod_scan(diameter, cnr, 3 * TEST_SEED + n) for n in range(3)]
        shares = [found_share(detector.inspect(scan), centres) for scan, centres in rods]
        print_row(cnr, diameter, sum(len(centres) for _, centres in rods), np.mean(shares))
    families = {
        "rods": sound_rods(36),
        "make_scans": make_scans(12, defects=0, seed=TEST_SEED)[0],
        "varied parts": (scan for scan, _ in varied_parts(60, 0)),
    }
    print_header("sound parts", "million voxels", "false calls", "in a million")
    for family, scans in families.items():
        counts = [(scan.size / 1e6, detector.inspect(scan).defects.flagged.sum()) for scan in scans]
        millions, calls = np.sum(counts, axis=0)
        print_row(family, millions, int(calls), calls / millions)


def score_blocks(name, train, test, where=lambda volume: by_block(volume, np.max, 0) >= 0):
    labels = np.concatenate([block_labels(m)[where(v)] for v, m in zip(*test, strict=True)])

    def metrics(predict):
        chances = np.concatenate([predict(volume)[where(volume)] for volume in test[0]])
        return block_metrics(labels, chances).values()

    rule = GreyRule().fit(*train, where=np.concatenate([where(v).ravel() for v in train[0]]))
    print_header(name, "ECE", "precision", "recall", "F1", "AUROC", "Brier", "fit (s)")
    print_row("grey rule", *metrics(rule.probability), "")
    start = time.process_time()
    detector = AnomalyDetector(random_state=0).fit(*train)
    seconds = time.process_time() - start
    print_row("default", *metrics(lambda volume: detector.inspect(volume).probability), seconds)


def generated():
    volumes, masks = make_scans(16)
    score_blocks("generated", (volumes[:8], masks[:8]), (volumes[8:], masks[8:]))


def fibres():
    train, test = (
        [read(f"fibres_defects/{part}_?{end}.tif") for end in ("", "_mask")]
        for part in ("train", "test")
    )
    score_blocks("fibres_defects", train, test)


def lesions():
    train, test = (
        [read(f"ms_lesions/*{n}_{kind}*") for kind in ("flair", "mask")] for n in ("07", "19")
    )
    score_blocks("ms_lesions", train, test, lambda volume: by_block(volume != 0, np.mean, 0) > 0.5)


def cement():
    (scan,) = read("cement/*.tif")
    print_header("real cement", "flagged", "porosity")
    models = {
        "pretrained": AnomalyDetector.pretrained(),
        "fitted without masks": AnomalyDetector(random_state=0).fit(scan),
    }
    for name, detector in models.items():
        found = detector.inspect(scan)
        print_row(name, found.defects.flagged.sum(), found.porosity)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[1:] or ["peers", "targets", "fibres", "lesions", "generated", "cement"]:
        globals()[name]()
