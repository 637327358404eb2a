"""What can be measured on one defect's own voxels. Lengths are in the units of a metric."""

from typing import NamedTuple

import numpy as np

from ...linalg.jit import kernel
from .candidates import BESIDE_HOLLOW, DOUBTFUL, SHELL, VOID
from .labelling import Labelling, is_bright
from .moments import group_maximum, principal_spreads
from .sparse import FORWARD, VoxelIndex, row_of

_MOST_OUTLINE_POINTS = 2000
_DIRECTIONS = 1024
_NOISE_POWER = 1.3  # The variance of the smoothed noise, in units of that of a 3³ mean.
_FEWEST_PLATEAU_VOXELS = 6


class Measured(NamedTuple):
    """Some defects, before the whole scan's are known.

    Attributes:
        table: A row for each defect; see ``measure_defects``.
        outlines: Voxels on their outlines, shape (points, 3), one defect after another.
    """

    table: np.recarray
    outlines: np.ndarray


@kernel
def _count_crossings(
    index: VoxelIndex, core_labels: np.ndarray, flags: np.ndarray, count: int, shifts: np.ndarray
) -> np.ndarray:
    """Return how often a line along each of the steps leaves each defect."""
    crossings = np.zeros((count, len(shifts)))
    for row, label in enumerate(core_labels):
        if label >= 0 and not flags[row] & BESIDE_HOLLOW:
            for step, shift in enumerate(shifts):
                other = row_of(index, index.keys[row] + shift)
                crossings[label, step] += other < 0 or core_labels[other] != label
    return crossings


def _crofton_weights(metric: np.ndarray) -> np.ndarray:
    """Return the area that one crossing along each step stands for, by Crofton's formula."""
    steps = FORWARD @ metric
    lengths = np.linalg.norm(steps, axis=1)
    # Each step speaks for the share of all directions that lie nearest to it.
    height = np.linspace(0, 1, _DIRECTIONS, endpoint=False) + 0.5 / _DIRECTIONS
    turn = np.arange(_DIRECTIONS) * (np.sqrt(5) - 1) / 2  # A Fibonacci spiral spreads them evenly.
    ring = np.sqrt(1 - height**2) * np.exp(2j * np.pi * turn)
    nearest = np.abs(np.c_[height, ring.real, ring.imag] @ steps.T / lengths).argmax(axis=1)
    shares = np.bincount(nearest, minlength=len(steps)) / len(nearest)
    return 4 * shares * abs(np.linalg.det(metric)) / lengths


@kernel
def _longest_chords(points: np.ndarray, starts: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return the greatest distance between two points of each group.

    From the furthest point in each direction it hops to the point furthest from that, twice.
    """
    longest = np.zeros(len(starts) - 1)
    for group in range(len(longest)):
        own = points[starts[group] : starts[group + 1]]
        for direction in directions:
            end = 0
            best = -np.inf
            for row in range(len(own)):
                along = own[row, 0] * direction[0] + own[row, 1] * direction[1]
                along += own[row, 2] * direction[2]
                if along > best:
                    end = row
                    best = along
            for _ in range(2):
                z, y, x = own[end, 0], own[end, 1], own[end, 2]
                best = 0.0
                for row in range(len(own)):
                    squared = (own[row, 0] - z) ** 2 + (own[row, 1] - y) ** 2
                    squared += (own[row, 2] - x) ** 2
                    if squared > best:
                        end = row
                        best = squared
                longest[group] = max(longest[group], best)
    return np.sqrt(longest)


def measure_defects(
    voxels: np.ndarray, index: VoxelIndex, labelling: Labelling, metric: np.ndarray, blur: float
) -> Measured:
    """Measure labelled ``VOXEL`` records.

    Args:
        voxels: In scan order.
        index: Their index.
        labelling: Their defects.
        metric: Row i is the vector of one step along array axis i.
        blur: The point spread's standard deviation, in voxels.

    Returns:
        The table's ``deficit`` is the grey missing from a defect and its skirt, or the excess of a
        ``bright`` one; ``plateau`` is that of one voxel beyond the reach of the blur, or NaN.
        ``blurred_voxels`` is (Σs²)²/Σs⁴ of the signal s, a size that needs no contrast.
        ``core_voxels``, ``area``, ``chord`` and the spreads describe the outline.
    """
    labels, is_core, depth, spans, clusters = labelling
    count = len(clusters)
    cores = voxels[is_core]
    core_labels = labels[is_core]
    core_depth = depth[is_core]
    positions = cores["position"]

    core_spans = spans[is_core]
    sizes = np.bincount(core_labels, core_spans, count)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(core_labels, values * core_spans, count) / sizes

    def highest(values: np.ndarray) -> np.ndarray:
        return group_maximum(values, labels + 1, count + 1)[1:]

    bright = mean(is_bright(cores)) > 0.5
    sign = np.where(bright, 1, -1)
    deep = core_depth >= min(0.6 + 2.2 * blur, SHELL - 1)
    plateau = np.where(
        mean(deep) * sizes >= _FEWEST_PLATEAU_VOXELS,
        sign * mean(cores["residual"] * deep) / np.maximum(mean(deep), 1e-30),
        np.nan,
    )
    centres, spreads = principal_spreads(positions, core_spans, core_labels, count, metric)
    crossings = _count_crossings(
        index, np.where(is_core, labels, -1), voxels["flags"].copy(), count, FORWARD @ index.strides
    )

    # A pore that was split off inside a cluster may have no voxel at the cluster's edge.
    shallowest = -group_maximum(-core_depth, core_labels, count)
    on_outline = np.flatnonzero(core_depth < shallowest[core_labels] + 0.2)
    on_outline = on_outline[np.argsort(core_labels[on_outline], kind="stable")]
    owners = core_labels[on_outline]
    starts = np.searchsorted(owners, np.arange(count + 1))
    chords = _longest_chords(positions[on_outline] @ metric, starts, FORWARD.astype(float))
    stride = np.diff(starts) // _MOST_OUTLINE_POINTS + 1
    kept = (np.arange(len(owners)) - starts[owners]) % stride[owners] == 0

    power = np.square(voxels["signal"], dtype=float)
    energy = np.bincount(labels + 1, (power - _NOISE_POWER) * spans, count + 1)[1:]
    fourth_power = np.bincount(labels + 1, power**2 * spans, count + 1)[1:]
    probability = highest(voxels["probability"])
    # Doubt about a crack's faint tip is no doubt that the crack is there.
    is_surest = voxels["probability"] == probability[labels]
    columns = {
        **dict(zip("zyx", centres.T, strict=True)),
        "bright": bright,
        "deficit": sign * np.bincount(labels + 1, voxels["residual"] * spans, count + 1)[1:],
        "plateau": plateau,
        "contrast": mean(cores["contrast"]),
        "core_voxels": sizes,
        "blurred_voxels": energy**2 / np.maximum(fourth_power, 1e-30),
        "peak": np.sqrt(highest(power)),
        "area": crossings @ _crofton_weights(metric),
        "chord": chords,
        **dict(zip(("least_spread", "middle_spread", "most_spread"), spreads.T, strict=True)),
        "probability": probability,
        "uncertainty": highest(voxels["uncertainty"] * is_surest),
        "void_share": mean(cores["flags"] & VOID != 0),
        "doubtful_share": mean(cores["flags"] & DOUBTFUL != 0),
        "outline_points": np.bincount(owners[kept], minlength=count),
    }
    for axis, along in zip("zyx", positions.T, strict=True):
        columns[f"{axis}_start"] = -group_maximum(-along, core_labels, count).astype(int)
        columns[f"{axis}_stop"] = group_maximum(along, core_labels, count).astype(int) + 1
    fields = [(name, column.dtype) for name, column in columns.items()]
    table = np.rec.fromarrays(list(columns.values()), dtype=fields)
    return Measured(table=table, outlines=positions[on_outline[kept]])
