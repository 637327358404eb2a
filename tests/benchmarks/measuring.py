"""How well defects are measured: ``python -m tests.benchmarks.measuring [speed|large SIDE]``."""

import os
import resource
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from qiskit_qtwin.anomaly import AnomalyDetector
from qiskit_qtwin.io.volumes import Volume, open_volume
from tests.anomaly.phantoms import POINTS, ball, cylinder, image, inside, rod
from tests.benchmarks.timing import print_header, print_row, race


def errors_text(errors):
    return f"{np.mean(errors):+.0%} ± {np.std(errors):.0%}" if len(errors) else "none found"


def volume_errors(inspect, diameter, cnr, contrast):
    """Relative errors of 24 balls at random offsets, and of a threshold at half the contrast."""
    rng = np.random.default_rng(int(10 * diameter))
    ours, threshold = [], []
    for seed in range(2):
        grid = np.array([*product((-19, 0, 19), (-10, 10), (-10, 10))])
        centres = grid + rng.uniform(-0.5, 0.5, grid.shape)
        balls = [ball(centre, diameter) for centre in centres]
        scan = image(rod() * (1 + contrast * sum(balls)), cnr, seed)
        found = inspect(scan)
        beyond = ndimage.label((scan - 30000) / (25000 * contrast) > 0.5)[0]
        for share, centre in zip(balls, np.rint(centres + 31.5).astype(int), strict=True):
            if number := found.labels[*centre]:
                ours.append(found.defects.voxels[number] / share.sum() - 1)
            counted = np.sum(beyond == beyond[*centre]) if beyond[*centre] else 0
            threshold.append(counted / share.sum() - 1)
    return ours, threshold


def sizes(inspect):
    print("| Width, voxels | Pore, CNR 30 | CNR 20 | CNR 10 | Inclusion, CNR 20 | Threshold |")
    for diameter in (2, 3, 4, 6, 10):
        runs = [
            volume_errors(inspect, diameter, cnr, contrast)
            for cnr, contrast in ((30, -1), (20, -1), (10, -1), (20, 1))
        ]
        cells = [errors_text(ours) + f" ({len(ours)})" * (len(ours) < 24) for ours, _ in runs]
        print(f"| {diameter} | {' | '.join(cells)} | {errors_text(runs[1][1])} |")
    shapes = {
        "wormhole 4 by 36": (lambda a, u, v: cylinder(u, v, 2) * inside(abs(a) - 18), 36.2),
        "wormhole 3 by 12": (lambda a, u, v: cylinder(u, v, 1.5) * inside(abs(a) - 6), 12.4),
        "crack 1 by 28": (lambda a, u, v: cylinder(u, v, 14) * inside(abs(a) - 0.5), 28.0),
        "crack 4 by 28": (lambda a, u, v: cylinder(u, v, 14) * inside(abs(a) - 2), 28.3),
    }
    for name, (shape, length) in shapes.items():
        errors = []
        for seed in range(16):
            defect = shape(*np.tensordot(Rotation.random(rng=seed).as_matrix(), POINTS, 1))
            errors.append(inspect(image(rod() * (1 - defect), 20, seed)).defects.length_voxels[1])
        print(f"{name}: length off by {min(errors) - length:+.1f} to {max(errors) - length:+.1f}")


def porous_rod(side):
    """A rod with a bore, a crack and a pore in each 64³, which repeats along z."""
    material = image(1 - ball((0, 0, 0), 5))
    y, x = np.indices((side, side)) - side / 2
    section = inside(np.hypot(y, x) - 0.45 * side) * inside(0.05 * side - np.hypot(y, x))
    section *= 1 - inside(abs(y - 0.3 * x) - 1) * (x > 0.4 * side)
    missing = 25000 * (1 - ndimage.gaussian_filter(section, 0.7)).astype(np.float32)
    sound = image(np.ones_like(material))
    repeats = np.arange(side) % 64
    period = np.empty((64, side, side), np.uint16)
    for z, plane in enumerate(period):
        porous, plain = (block[z][repeats][:, repeats] for block in (material, sound))
        plane[:] = np.where(missing < 1, porous, plain - missing).clip(0)

    def read(box):
        return period[:, *box[1:]][repeats[box[0]]]

    return Volume("rod", (side,) * 3, np.dtype(np.uint16), read)


def speed(inspect):
    scans = {f"rod, {side}³": np.asarray(porous_rod(side)) for side in (96, 256)}
    if "QTWIN_DATA" in os.environ:
        (cement,) = Path(os.environ["QTWIN_DATA"]).glob("ct/cement/*.tif")
        scans["real cement"] = np.asarray(open_volume(cement))
    print_header("scan", "ours (ms)", "SciPy", "ours ÷ SciPy")
    for name, scan in scans.items():
        level = scan.mean()

        def scipy(scan=scan, level=level):
            return ndimage.label(ndimage.gaussian_filter(scan, 1, output=np.float32) < level)

        times = race({"ours": lambda scan=scan: inspect(scan), "scipy": scipy}, rounds=2)
        print_row(name, times["ours"], times["scipy"], times["ours"] / times["scipy"])


def large(inspect, side):
    scan = porous_rod(side)
    start = time.process_time()
    found = inspect(scan)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{side}³: {time.process_time() - start:.0f} CPU-s, {peak:.2f} GB")
    print(found.defects.kind.value_counts().to_dict())


if __name__ == "__main__":
    detector = AnomalyDetector.pretrained()
    if sys.argv[1:2] == ["large"]:
        large(detector.inspect, int(sys.argv[2]))
    elif sys.argv[1:] == ["speed"]:
        speed(detector.inspect)
    else:
        sizes(detector.inspect)
