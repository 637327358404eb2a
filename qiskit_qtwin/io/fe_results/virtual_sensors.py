"""What sensors at given places would read in each FE case."""

from os import PathLike

import numpy as np
import pandas as pd

from ..tables import read_table
from ..tables.table import name_key
from .reading import FEResults

_NEIGHBOURS = 8


def is_sensor_list(path: str | PathLike[str]) -> bool:
    """Whether a table describes sensors, and holds no readings."""
    return {"direction", "kind"} <= set(map(name_key, read_table(path).labels))


def _direction(text: str) -> np.ndarray:
    text = str(text).strip().lower().replace("−", "-")
    if text.lstrip("+-") in ("x", "y", "z"):
        return np.eye(3)["xyz".index(text[-1])] * (-1 if text[0] == "-" else 1)
    try:
        vector = np.array(text.split(), float).reshape(3)
    except ValueError:
        vector = np.zeros(3)
    if not vector.any():
        raise ValueError(f"Expected a direction such as x, -z or '1 1 0', got {text!r}.")
    return vector / np.linalg.norm(vector)


def _tilt(offsets: np.ndarray, shifts: np.ndarray, axis: np.ndarray, name: str) -> np.ndarray:
    """The rigid rotation about ``axis`` that best fits the shifts of some neighbouring nodes."""
    crossing = (
        np.cross(np.eye(3), (offsets - offsets.mean(axis=0))[:, None]).swapaxes(1, 2).reshape(-1, 3)
    )
    solver = np.linalg.pinv(crossing, rcond=1e-6)
    if not np.allclose(solver @ crossing @ axis, axis, atol=1e-3):
        raise ValueError(
            f"The nodes near {name} lie on its axis, so their shifts do not show its tilt."
        )
    return shifts.reshape(len(shifts), -1) @ (axis @ solver)


def derive_sensors(path: str | PathLike[str], results: FEResults) -> pd.DataFrame:
    """The readings of a sensor list, with the columns name, x, y, z, direction and kind.

    A ``displacement`` is that of the nearest node along the direction. A ``tilt`` is the rotation
    about it in radians: the node's own if the results have it, or else that of its neighbourhood.

    Raises:
        ValueError: If the results have no mesh or displacements, or a sensor is off the structure.
    """
    if results.mesh is None or not set(results.components) <= {"UX", "UY", "UZ"}:
        raise ValueError("Sensors can be derived only from displacements with node coordinates.")
    table, points = read_table(path), results.mesh.points
    labels = table.labels.rename(columns=name_key)
    names = labels["name"] if "name" in labels else [f"sensor_{n + 1}" for n in range(len(labels))]
    shifts = results.values @ np.eye(3)[["XYZ".index(name[1]) for name in results.components]]
    readings, units = {}, {}
    places = table.channels(list("xyz"), 3).complete().to_numpy()
    for name, place, direction, kind in zip(
        names, places, labels["direction"], labels["kind"], strict=True
    ):
        distances = np.linalg.norm(points - place, axis=1)
        near, axis, kind = (
            distances.argsort()[:_NEIGHBOURS],
            _direction(direction),
            name_key(str(kind)),
        )
        if distances.min() > np.linalg.norm(points[near] - points[near[0]], axis=1).max():
            raise ValueError(
                f"Sensor {name} is {distances.min():.3g} from the nearest node; check its units."
            )
        if name in readings or kind not in ("displacement", "tilt"):
            raise ValueError(
                f"Sensor {name} needs a name of its own, and the kind displacement or tilt."
            )
        if kind == "displacement":
            readings[name] = shifts[:, near[0]] @ axis
            continue
        units[name] = "rad"
        if results.rotations is None:
            readings[name] = _tilt(points[near], shifts[:, near], axis, name)
        else:
            readings[name] = results.rotations[:, near[0]] @ axis
    frame = pd.DataFrame(readings)
    frame.attrs["units"] = units
    return frame
