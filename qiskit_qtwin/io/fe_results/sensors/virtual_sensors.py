"""What sensors at given places would read in each FE case."""

import numpy as np

from ...tables.table import Table
from ...units import conversion
from ..cell_kinds import SOLIDS, shape_of
from ..mesh import Mesh
from ..quantity import VECTOR_AXES, Quantity
from ..results import FEResults
from .sensor import Sensor
from .sensor_list import sensors_of

QUANTITIES = ("displacement", "rotation")
"""What sensors are derived from."""

_NEIGHBOURS = 8


def _vectors(quantity: Quantity, nodes: np.ndarray) -> np.ndarray:
    """Shape (cases, nodes, 3), with zero along an axis that the results lack."""
    axes = [VECTOR_AXES.index(axis) for axis in quantity.axes or ()]
    return quantity.values[:, nodes] @ np.eye(3)[axes]


def _has_direction(quantity: Quantity, direction: np.ndarray) -> bool:
    needed = {axis for axis, share in zip(VECTOR_AXES, direction, strict=True) if share}
    return needed <= set(quantity.axes or ())


def _is_clamped(mesh: Mesh, node: int, displacements: np.ndarray) -> bool:
    """Whether a node that never turns is the fixed end of a beam or shell, and no solid's node."""
    shapes = {shape_of(kind) for kind, cells in mesh.cells.items() if (cells == node).any()}
    return bool(shapes) and not shapes & SOLIDS and not displacements.any()


def _rigid_rotation(points: np.ndarray, displacements: np.ndarray, sensor: Sensor) -> np.ndarray:
    """The rotation about the sensor's axis that best fits the displacements of some nodes."""
    offsets = points - points.mean(axis=0)
    # Maps a small rotation to the displacement of each node.
    motion = np.cross(np.eye(3), offsets[:, None]).swapaxes(1, 2).reshape(-1, 3)
    solver = np.linalg.pinv(motion, rcond=1e-6)
    if not np.allclose(solver @ motion @ sensor.direction, sensor.direction, atol=1e-3):
        raise ValueError(
            f"The nodes near {sensor.name} lie on its axis, so their displacements do not show "
            "its tilt."
        )
    return displacements.reshape(len(displacements), -1) @ (sensor.direction @ solver)


def _reading(sensor: Sensor, results: FEResults, mesh: Mesh, solved: np.ndarray) -> np.ndarray:
    distances = np.linalg.norm(mesh.points[solved] - sensor.place, axis=1)
    near = solved[distances.argsort(kind="stable")[:_NEIGHBOURS]]
    points = mesh.points[near]
    if distances.min() > np.linalg.norm(points - points[0], axis=1).max():
        raise ValueError(
            f"Sensor {sensor.name} is {distances.min():.3g} from the nearest node; check its units."
        )
    displacement = results.quantities["displacement"]
    moved = _vectors(displacement, near)
    if sensor.kind == "displacement":
        if not _has_direction(displacement, sensor.direction):
            raise ValueError(
                f"Sensor {sensor.name} measures along an axis that the results lack; they have "
                f"only {', '.join(displacement.components)}."
            )
        return moved[:, 0] @ sensor.direction
    rotation = results.quantities.get("rotation")
    if rotation and rotation.global_axes and _has_direction(rotation, sensor.direction):
        turned = _vectors(rotation, near[:1])[:, 0]
        # Programs write zeros for a solid's node, which has no rotation of its own.
        if np.isfinite(turned).all() and (turned.any() or _is_clamped(mesh, near[0], moved[:, 0])):
            return turned @ sensor.direction * conversion(rotation.unit, "rad", sensor.name).scale
    for axis, name in enumerate(VECTOR_AXES):
        # A rotation moves nodes across its axis; an absent component matters where they would move.
        would_move = np.cross(sensor.direction, points - points[0])[:, axis].any()
        if would_move and name not in (displacement.axes or ()):
            raise ValueError(f"The tilt of {sensor.name} needs displacements along {name}.")
    in_mesh_units = conversion(displacement.unit, mesh.unit, "the displacements").scale
    return _rigid_rotation(points, moved, sensor) * in_mesh_units


def derive_readings(sensor_list: Table, results: FEResults) -> tuple[Table, list[Sensor]]:
    """Return what each sensor would read in each case.

    A ``displacement`` is that of the nearest node along the direction. A ``tilt`` is the rotation
    about it in radians: the node's own if it has one, or else that of its neighbourhood.

    Args:
        sensor_list: From ``read_sensor_table``.
        results: With those of ``QUANTITIES`` that the files have.

    Raises:
        ValueError: If the results have no mesh or displacements, or a sensor is off the structure.
    """
    displacement = results.quantities.get("displacement")
    if results.mesh is None or displacement is None or displacement.axes is None:
        raise ValueError("Sensors can be derived only from displacements with node coordinates.")
    if not displacement.global_axes:
        raise ValueError(
            f"{results.files[0]} lists displacements in local axes, but sensors need global ones; "
            "list them after RSYS,0."
        )
    sensors = sensors_of(sensor_list, results.mesh.unit)
    solved = np.flatnonzero(~np.isnan(displacement.values).all(axis=(0, 2)))
    readings = [_reading(sensor, results, results.mesh, solved) for sensor in sensors]
    units = {s.name: "rad" if s.kind == "tilt" else displacement.unit for s in sensors}
    table = Table(
        sensor_list.source,
        np.column_stack(readings),
        [sensor.name for sensor in sensors],
        units={name: unit for name, unit in units.items() if unit},
        notes=sensor_list.notes,
    )
    return table, sensors
