"""A sensor's reading as a weighted sum of the displacements and rotations of a cell's nodes.

Weights have the shape (nodes, 6): three for a node's displacement, and three for its rotation.
A sensor beside a beam or a shell is fixed to it rigidly, so at an offset r it moves by u + θ × r.
"""

import numpy as np
from numpy.polynomial import Polynomial

from .locating import Site
from .sensor import Sensor

# The cubic Hermite polynomials on [0, 1]: of the deflection at each end, and of the slope there.
_OF_DEFLECTION = (Polynomial([1, 0, -3, 2]), Polynomial([0, 0, 3, -2]))
_OF_SLOPE = (Polynomial([0, 1, -2, 1]), Polynomial([0, 0, -1, 1]))
_LINEAR = (Polynomial([1, -1]), Polynomial([0, 1]))
_RANK_TOLERANCE = 1e-6
_AXIS_TOLERANCE = 1e-3


def rotation_fit(offsets: np.ndarray, axis: np.ndarray) -> np.ndarray | None:
    """Return the weights that give the rigid rotation which best fits some points' displacements.

    Args:
        offsets: The points, relative to one that does not move; shape (points, 3).
        axis: The unit vector about which the rotation is wanted.

    Returns:
        Shape (points, 3); or None if the points lie on one line, which turns about that axis.
    """
    # Maps a small rotation to the displacement of each point.
    motion = np.cross(np.eye(3), offsets[:, None]).swapaxes(1, 2).reshape(-1, 3)
    solver = np.linalg.pinv(motion, rcond=_RANK_TOLERANCE)
    if not np.allclose(solver @ motion @ axis, axis, atol=_AXIS_TOLERANCE):
        return None
    return (axis @ solver).reshape(-1, 3)


def along_cell(site: Site, direction: np.ndarray) -> np.ndarray:
    """Return the unit vector in a cell that is nearest to a direction."""
    projected = site.projector @ direction
    return projected / np.linalg.norm(projected)


def weights_without_rotations(site: Site, sensor: Sensor) -> np.ndarray | None:
    """Return the weights in a cell whose nodes only move; None if these do not show the tilt."""
    if sensor.kind == "displacement":
        weights = np.outer(site.weights, sensor.direction)
    elif sensor.kind == "strain":
        direction = along_cell(site, sensor.direction)
        weights = np.outer(direction @ site.gradients, direction)
    elif (fit := rotation_fit(site.projector, sensor.direction)) is not None:
        weights = site.gradients.T @ fit
    else:
        return None
    return np.hstack([weights, np.zeros_like(weights)])


def weights_with_rotations(site: Site, sensor: Sensor) -> np.ndarray:
    """Return the weights in a beam or shell whose nodes have rotations of their own."""
    is_strain = sensor.kind == "strain"
    direction = along_cell(site, sensor.direction) if is_strain else sensor.direction
    if sensor.kind == "tilt":
        measured = np.r_[np.zeros(3), direction]
    else:
        measured = np.r_[direction, np.cross(site.offset, direction)]
    if len(site.nodes) > 2:
        return np.outer(direction @ site.gradients if is_strain else site.weights, measured)
    weights = measured @ _beam_motion(site, order=int(is_strain))
    points_back = is_strain and direction @ (site.points[1] - site.points[0]) < 0
    return -weights if points_back else weights


def _beam_motion(site: Site, order: int) -> np.ndarray:
    """Return the motion of a point of an Euler–Bernoulli beam, or its derivative along the axis.

    The result has the shape (2, 6, 6): for each end, the map from its motion to the point's.
    """
    chord = site.points[1] - site.points[0]
    length = np.linalg.norm(chord)
    tangent = chord / length
    along = np.outer(tangent, tangent)
    across = np.eye(3) - along
    tangent_cross = np.cross(tangent, np.eye(3)).T

    def at_site(polynomial: Polynomial, times: int) -> float:
        return float(polynomial.deriv(times)(site.coordinates[0]) / length**times)

    ends = []
    for linear, deflection, slope in zip(_LINEAR, _OF_DEFLECTION, _OF_SLOPE, strict=True):
        stretch = at_site(linear, order) * along
        displacement = [
            stretch + at_site(deflection, order) * across,
            -length * at_site(slope, order) * tangent_cross,
        ]
        rotation = [
            at_site(deflection, order + 1) * tangent_cross,
            stretch + length * at_site(slope, order + 1) * across,
        ]
        ends.append(np.block([displacement, rotation]))
    return np.array(ends)
