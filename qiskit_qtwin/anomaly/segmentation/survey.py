"""A first look at a scan: the grey levels of its phases, its noise and its padding."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal, special

from ...linalg.jit import kernel
from .lost_slices import are_constant
from .slabs import Scan, as_grey, read_slabs

_VOXELS_TO_A_CUBE = 40
_FEWEST_SAMPLED = 2000
_MOST_CUBES = 200_000
_DARKEST_KEPT = 32
_SPOT_REACH = 7
_BINS = 1024
_MOST_PHASES = 5
_FEWEST_CUBES = 4
_DEEPEST_STREAK = 0.12  # Streaks darken the air by up to this share of the part's contrast.
USUAL_BLUR = 0.8
"""In voxels, for a scan with no surface to measure it on."""

_Z, _Y, _X, _MEAN, _MIDDLE, _SLOPE, _SPREAD, _LOWEST_BESIDE_FILL, _COLUMNS = range(9)


class Survey(NamedTuple):
    """What cubes of 3³ voxels from all over a scan show. Grey values are relative to ``offset``.

    Attributes:
        offset: A grey value of the scan.
        levels: The level of each phase, darkest first. A phase is air or a material.
        has_darker: Whether anything is far darker than the first phase.
        has_pore: Whether one of those spots is small and ends all round, as no streak does.
        darkest: The lowest mean of a cube.
        noise: The standard deviation of a cube's mean within a phase.
        voxel_noise: That of one voxel.
        padding: The value that stands for voxels which were not reconstructed, or NaN.
        constant_slices: Whether each slice holds one value.
        centres: The sampled cubes' centres, shape (cubes, 3).
        means: Their means.
        slopes: The size of their grey gradients, per voxel.
    """

    offset: float
    levels: np.ndarray
    has_darker: bool
    has_pore: bool
    darkest: float
    noise: float
    voxel_noise: float
    padding: float
    constant_slices: np.ndarray
    centres: np.ndarray
    means: np.ndarray
    slopes: np.ndarray


@kernel
def cube_means(grey: np.ndarray, fill: float) -> np.ndarray:
    """Return the mean of every cube, or infinity for one that holds the value ``fill``."""
    depth, height, width = grey.shape
    means = np.empty((depth // 3, height // 3, width // 3), np.float32)
    sums = np.empty(width, np.float32)
    for z in range(depth // 3):
        for y in range(height // 3):
            sums[:] = 0
            for row in range(9):
                values = grey[3 * z + row // 3, 3 * y + row % 3]
                for x in range(width):
                    sums[x] += np.float32(np.inf) if values[x] == fill else values[x]
            for x in range(width // 3):
                means[z, y, x] = (sums[3 * x] + sums[3 * x + 1] + sums[3 * x + 2]) / 27
    return means


@kernel
def _describe_cubes(grey: np.ndarray, centres: np.ndarray, fill: float) -> np.ndarray:
    cubes = np.empty((len(centres), _COLUMNS))
    for index in range(len(centres)):
        z, y, x = centres[index, 0], centres[index, 1], centres[index, 2]
        middle = np.float64(grey[z, y, x])
        total = squares = along_z = along_y = along_x = 0.0
        lowest = np.inf
        has_fill = False
        for dz in range(-1, 2):
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    value = grey[z + dz, y + dy, x + dx]
                    has_fill |= value == fill
                    lowest = lowest if value == fill else min(lowest, value)
                    total += value - middle
                    squares += (value - middle) ** 2
                    along_z += dz * (value - middle)
                    along_y += dy * (value - middle)
                    along_x += dx * (value - middle)
        cubes[index, _Z], cubes[index, _Y], cubes[index, _X] = z, y, x
        cubes[index, _MEAN] = middle + total / 27
        cubes[index, _MIDDLE] = middle
        cubes[index, _SLOPE] = np.sqrt(along_z**2 + along_y**2 + along_x**2) / 18
        cubes[index, _SPREAD] = np.sqrt(max(squares / 27 - (total / 27) ** 2, 0))
        cubes[index, _LOWEST_BESIDE_FILL] = lowest if has_fill else np.nan
    return cubes


def _offset_and_fill(scan: Scan) -> tuple[float, float]:
    """Return a grey value of the scan, and the commonest value on the edges of three slices.

    The first and last are among them, since a cone beam may leave padding only there.
    """
    depth = scan.shape[0]
    planes = np.concatenate([np.asarray(scan[z : z + 1, :, :]) for z in (0, depth // 2, depth - 1)])
    finite = planes[1][np.isfinite(planes[1])].astype(float)
    offset = float(np.float32(np.median(finite[:: len(finite) // 999 + 1]))) if len(finite) else 0.0
    edges = np.hstack([planes[:, 0], planes[:, -1], planes[..., 0], planes[..., -1]]).astype(float)
    values, counts = np.unique(edges, return_counts=True)
    return offset, float(as_grey(values[[counts.argmax()]], offset)[0])


def _sample(scan: Scan, offset: float, fill: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return random cubes, the darkest as rows of z, y, x, mean, and which slices are constant."""
    inner = np.subtract(scan.shape, 2)
    count = np.clip(inner.prod() // _VOXELS_TO_A_CUBE, _FEWEST_SAMPLED, _MOST_CUBES)
    places = np.sort(np.random.default_rng(0).integers(inner.prod(), size=count))
    centres = np.c_[np.unravel_index(places, inner)] + 1
    cubes = []
    darkest = np.empty((0, 4))
    constant = np.zeros(scan.shape[0], bool)
    for (slices, _, _), voxels in read_slabs(scan, margin=1):
        grey = as_grey(voxels, offset)
        first = max(slices.start - 1, 0)
        constant[first : first + len(grey)] = are_constant(grey)
        own = slice(*np.searchsorted(centres[:, 0], (slices.start, slices.stop)))
        described = _describe_cubes(grey, centres[own] - (first, 0, 0), fill)
        described[:, _Z] += first
        cubes.append(described[np.isfinite(described[:, _MEAN])])
        means = cube_means(grey[slices.start - first : slices.stop - first], fill)
        if not means.size:
            continue
        means[~np.isfinite(means)] = np.inf
        lowest = np.argpartition(means, min(_DARKEST_KEPT, means.size - 1), axis=None)
        where = np.unravel_index(lowest[:_DARKEST_KEPT], means.shape)
        darkest = np.r_[darkest, np.c_[3 * np.c_[where] + (slices.start + 1, 1, 1), means[where]]]
        darkest = darkest[np.argsort(darkest[:, _MEAN])[:_DARKEST_KEPT]]
    return np.concatenate(cubes), darkest[np.isfinite(darkest[:, _MEAN])], constant


def _is_lone_spot(scan: Scan, centre: np.ndarray, level: float, noise: float) -> bool:
    """Tell a pore, with the grey ``level`` all round it, from a streak, which goes on."""
    box = tuple(slice(max(at - _SPOT_REACH, 0), at + _SPOT_REACH + 1) for at in centre.astype(int))
    depth = -ndimage.uniform_filter(as_grey(np.asarray(scan[box]), level), 3)
    steps = np.indices(depth.shape).T + [side.start for side in box] - centre
    distance = np.abs(steps).max(axis=-1).T
    around = depth[distance == _SPOT_REACH - 1]
    deepest = depth[distance <= 2].max()
    return bool(len(around) and deepest > 8 * noise and around.max() < 0.4 * deepest)


def _noise(cubes: np.ndarray) -> tuple[float, float]:
    """Return the slope below which a cube is flat, and the noise of a cube's mean."""
    slopes = cubes[cubes[:, _SPREAD] > 0, _SLOPE]
    if len(slopes) < 0.5 * np.count_nonzero(cubes[:, _SPREAD] == 0) or not len(slopes):
        slopes = cubes[:, _SLOPE] if len(slopes) < 50 else slopes
    # Under noise alone a slope is Maxwell-distributed, with its lower quartile at 1.1 σ.
    sigma = float(np.quantile(slopes, 0.25)) / 1.1
    return 3 * sigma, 1.1 * sigma


def _phase_levels(cubes: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the peaks of the flat cubes' histogram that deep valleys part, and their noise."""
    flat_slope, noise = _noise(cubes)
    low, high = np.quantile(cubes[:, _MEAN], [0.001, 0.999])
    # Without noise, the slopes measured above are those of surfaces.
    flat_slope = min(flat_slope, 0.2 * (high - low))
    noise = min(noise, 0.12 * (high - low))
    # The material may be noisier than the air.
    flat = cubes[cubes[:, _SLOPE] <= max(flat_slope, 0.04 * (high - low))]
    means = flat[:, _MEAN]
    if len(means) < _FEWEST_CUBES or means.min() == means.max():
        return np.array([np.median(cubes[:, _MEAN])]), noise
    counts, edges = np.histogram(means, _BINS)
    step = edges[1] - edges[0]
    width = float(np.clip(0.7 * noise / step, _BINS / 200, _BINS / 30))
    margin = int(4 * width)
    density = ndimage.gaussian_filter1d(np.pad(counts.astype(float), margin), width)
    one_cube = 1 / (np.sqrt(2 * np.pi) * width)
    peaks, found = signal.find_peaks(density, prominence=0.6 * _FEWEST_CUBES * one_cube)
    peaks = peaks[found["prominences"] > 0.5 * density[peaks]]
    levels: list[float] = []
    for peak in peaks[np.argsort(-density[peaks])]:
        level = edges[0] + (peak - margin + 0.5) * step
        near = flat[np.abs(means - level) <= 2.5 * width * step]
        if not len(near):
            continue
        # The middle of a thin wall is flat too, and its middle voxel is nearest the true level.
        level = float(np.median(near[:, _MIDDLE]))
        lowest = min([level, *levels])
        # Beam hardening sets thick and thin sections of one material apart by less than this.
        gaps = [max(6 * noise, 0.2 * (max(level, other) - lowest)) for other in levels]
        if (np.abs(np.subtract(levels, level)) > gaps).all():
            levels.append(level)
    return np.sort(levels[:_MOST_PHASES] or [np.median(means)]), noise


def _is_padding(cubes: np.ndarray, fill: float) -> bool:
    """Tell padding, whose edge is sharp, from air that was clipped to one value."""
    beside = cubes[:, _LOWEST_BESIDE_FILL]
    others = cubes[np.isnan(beside)]
    if not np.isposinf(beside).any() or np.count_nonzero(others[:, _SPREAD]) <= len(others) / 2:
        return False
    levels, noise = _phase_levels(others)
    if fill > levels[0] - 6 * noise:
        return bool(fill < levels[0] + 6 * noise or fill > levels[-1] + 6 * noise)
    beside = beside[np.isfinite(beside)]
    return not len(beside) or bool(np.median(beside) - fill > 0.35 * (levels[0] - fill))


def measure_blur(survey: Survey, levels: list[float]) -> float:
    """Return the point spread's standard deviation σ in voxels, given the phases' levels.

    Halfway up a step of height h, the slope over ±1 voxel is h·(Φ(1/σ) − ½).
    """
    blurs = []
    for low, high in pairwise(levels):
        halfway = np.abs(survey.means - (low + high) / 2) < 0.1 * (high - low)
        slopes = survey.slopes[halfway] / (high - low)
        slopes = slopes[slopes < 0.48]  # Steeper ones belong to higher steps through this level.
        if len(slopes) >= 20:
            # A slanted surface is smoothed by the cube's width too.
            variance = special.ndtri(0.5 + np.median(slopes)) ** -2 - 0.15
            blurs.append((len(slopes), np.sqrt(np.clip(variance, 0.25, 9))))
    return float(max(blurs, default=(0, USUAL_BLUR))[1])


def survey_scan(scan: Scan) -> Survey:
    """Read a scan once, and return its phases, noise and padding.

    Raises:
        ValueError: If the scan is constant, under 3 voxels thick, or has no finite voxels.
    """
    if min(scan.shape) < 3:
        raise ValueError(f"A scan must be 3 voxels or more along each axis, got {scan.shape}.")
    offset, fill = _offset_and_fill(scan)
    cubes, darkest, constant_slices = _sample(scan, offset, fill)
    if not len(cubes):
        raise ValueError("The scan holds NaN or infinite voxels throughout.")
    if not cubes[:, _SPREAD].any() and np.ptp(np.r_[cubes[:, _MEAN], darkest[:, _MEAN]]) == 0:
        raise ValueError(f"The scan is constant: every voxel is {cubes[0, _MEAN] + offset:g}.")
    padded = _is_padding(cubes, fill)
    if padded:
        cubes = cubes[np.isnan(cubes[:, _LOWEST_BESIDE_FILL])]
    levels, noise = _phase_levels(cubes)
    # Slopes understate noise that is correlated; the dark side of the first peak does not.
    below = levels[0] - cubes[cubes[:, _MEAN] < levels[0], _MEAN]
    scatter = max(noise, float(np.median(below)) / 0.6745 if len(below) else 0)
    lowest = float(min(darkest[:, _MEAN].min(initial=np.inf), cubes[:, _MEAN].min()))
    step = levels[1] - levels[0] if len(levels) > 1 else 0
    has_darker = levels[0] - lowest > 7 * scatter + _DEEPEST_STREAK * step
    # A pore in a light material beside a dense one may be no deeper than a streak.
    spots = darkest[levels[0] - darkest[:, _MEAN] > 5 * scatter, :_MEAN] if step else ()
    floor = max(scatter, 0.002 * step)
    has_pore = any(_is_lone_spot(scan, spot, offset + levels[0], floor) for spot in spots)
    return Survey(
        offset=offset,
        levels=levels,
        has_darker=bool(has_darker or has_pore),
        has_pore=has_pore,
        darkest=lowest,
        noise=min(scatter, 2.5 * noise),
        voxel_noise=float(np.median(cubes[:, _SPREAD])),
        padding=fill if padded else np.nan,
        constant_slices=constant_slices,
        centres=cubes[:, :_MEAN].astype(np.int64),
        means=cubes[:, _MEAN].copy(),
        slopes=cubes[:, _SLOPE].copy(),
    )
