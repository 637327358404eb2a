"""The table of defects that an inspection returns."""

import numpy as np
import pandas as pd

from ...io.volumes import Geometry
from ..segmentation import Part
from .distances import neighbour_distances, surface_distances
from .measuring import Measured
from .volumes import defect_volumes

# A finding needs a review if its probability is lower, or its uncertainty higher.
_SURE_PROBABILITY = 0.9
_SURE_UNCERTAINTY = 0.1
_UNDECIDED = 0.5  # The probability given to an opening that may be designed.
_FLAT = 2.0  # A crack's width over its thickness, as blurred.
_FLAT_IF_CUT = 3.5  # The cap that a face of the scan cuts off a round pore is flat too.
# Width over mean thickness, which also tells a bent sheet: 3.1 for a tube and 4.7 for a ball.
_SHEET = 12.0
_SLIT = 0.25  # The share of a long defect that lies at the surface, from which it is a crack.
# The outermost voxels' centres fall short of a defect's two ends by about this much in all.
_ENDS = 0.4
_BOX = [f"{axis}_{end}" for axis in "zyx" for end in ("start", "stop")]


def unit_metric(geometry: Geometry) -> np.ndarray:
    """Return the steps along the array's axes, scaled so that a voxel has volume 1."""
    volume = geometry.voxel_volume
    return np.eye(3) if volume is None else np.array(geometry.steps, float) / np.cbrt(volume)


def _share_at_surface(
    outlines: np.ndarray, starts: np.ndarray, part: Part, distances: np.ndarray
) -> np.ndarray:
    """Return the share of each defect's outline that touches the outside air."""
    if not (distances < part.rim).any():
        return np.zeros(len(distances))
    touching = part.surface.dilated(1).at(outlines)
    return np.add.reduceat(touching, starts[:-1], dtype=int) / np.diff(starts)


def _kinds(
    rows: np.recarray, volume: np.ndarray, is_cut: np.ndarray, share_at_surface: np.ndarray
) -> np.ndarray:
    least = rows.least_spread
    # Blur thickens a ribbon's outline, by as much as that holds more than the ribbon's volume.
    is_ribbon = (rows.middle_spread > 1.3 * least) & (rows.most_spread > 2.5 * least)
    least = np.where(is_ribbon, least * np.minimum(volume / rows.core_voxels, 1), least)
    is_flat = rows.middle_spread > np.where(is_cut, _FLAT_IF_CUT, _FLAT) * least
    thickness = 2 * rows.core_voxels / rows.area
    is_sheet = rows.core_voxels > _SHEET * thickness**2 * (rows.chord + 1)
    # In a thin wall a crack is no deeper than it is wide, but it is open along its length.
    is_slit = (share_at_surface > _SLIT) & (rows.most_spread > _FLAT_IF_CUT * rows.least_spread)
    return np.select([rows.bright, is_flat | is_sheet | is_slit], ["inclusion", "crack"], "pore")


def defect_table(
    measured: Measured, part: Part, geometry: Geometry, threshold: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the defects, flagged ones first and then the longest; and each measured row's number.

    Args:
        measured: Every finding of the scan.
        part: Its segmentation.
        geometry: Its voxel size. Without one, the columns in millimetres are NaN.
        threshold: The probability from which a finding is flagged.
    """
    rows, outlines = measured
    metric = unit_metric(geometry)
    starts = np.r_[0, rows.outline_points.cumsum()].astype(np.int64)
    boxes = np.column_stack([rows[name] for name in _BOX])
    is_cut = (boxes[:, ::2] == 0).any(axis=1) | (boxes[:, 1::2] == part.shape).any(axis=1)
    if part.excluded_share and len(rows):
        beyond_region = (part.whole - part.body).dilated(1).at(outlines)
        is_cut |= np.logical_or.reduceat(beyond_region, starts[:-1])
    to_surface = surface_distances(outlines, starts, part.surface, metric)
    volume = defect_volumes(rows, part.levels.blur, part.levels.shows_air)
    kinds = _kinds(rows, volume, is_cut, _share_at_surface(outlines, starts, part, to_surface))

    diameter = np.cbrt(6 * volume / np.pi)
    core = rows.core_voxels
    is_round = rows.most_spread < 1.6 * rows.least_spread
    # Blur swells the outline of a small pore, by as much as it holds more than the pore's volume.
    swelling = np.where(is_round & (diameter < 5 * part.levels.blur), np.cbrt(core / volume), 1)
    length = np.maximum((rows.chord + _ENDS) / np.maximum(swelling, 1), diameter)
    enclosed = np.where(kinds == "crack", np.minimum(volume, core), core)
    sphericity = np.minimum(np.cbrt(36 * np.pi * enclosed**2) / rows.area, 1)

    # A crack that is seen up to the rim, where nothing thin can be seen, goes on through it.
    reach = np.where(kinds == "crack", part.rim + 0.5, 1.5) * np.linalg.norm(metric, axis=1).max()
    is_open = to_surface <= reach
    length += np.where(is_open & (kinds == "crack"), np.maximum(to_surface - 1.5, 0), 0)
    distances = {
        "surface_distance": np.where(is_open, 0, to_surface - 1),
        "neighbour_distance": np.maximum(neighbour_distances(outlines, starts, metric) - 1, 0),
    }

    # A round cavity that opens only to the scan's edge or to other pores is no bore.
    in_doubt = rows.doubtful_share > rows.void_share
    is_void = np.where(in_doubt, is_round & ~is_open & is_cut, rows.void_share > 0)
    in_doubt = in_doubt & ~is_void
    probability = np.select([is_void, in_doubt], [1, _UNDECIDED], rows.probability)
    uncertainty = np.where(is_void | in_doubt, 0, rows.uncertainty)

    flagged = (probability >= threshold) & ~in_doubt

    voxel_mm3 = geometry.voxel_volume or np.nan
    spacing = geometry.spacing or (np.nan,) * 3
    lengths = {"diameter": diameter, "length": length, **distances}
    table = pd.DataFrame(
        {
            "kind": kinds,
            **{axis: rows[axis] for axis in "zyx"},
            **{f"{axis}_mm": rows[axis] * size for axis, size in zip("zyx", spacing, strict=True)},
            "volume_mm3": volume * voxel_mm3,
            **{f"{name}_mm": value * np.cbrt(voxel_mm3) for name, value in lengths.items()},
            "voxels": volume,
            **{f"{name}_voxels": value for name, value in lengths.items()},
            "sphericity": sphericity,
            "open": is_open,
            "cut": is_cut,
            **{name: rows[name] for name in _BOX},
            "probability": probability,
            "uncertainty": uncertainty,
            "flagged": flagged,
            "review": (probability < max(_SURE_PROBABILITY, threshold))
            | (uncertainty > _SURE_UNCERTAINTY),
        }
    )
    order = np.lexsort((rows.x, rows.y, rows.z, -length.round(3), ~flagged))
    numbers = np.argsort(order) + 1
    return table.iloc[order].set_axis(pd.RangeIndex(1, len(table) + 1, name="defect")), numbers
