"""The structure as the page draws it: centred, with its longest side 1, and in 32-bit numbers."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import TypedDict

import numpy as np
from scipy.spatial import KDTree

from ....io.fe_results import Mesh, Sensor
from ....io.units import UnitError, conversion
from .displays import Display
from .skin import Skin


class Spot(TypedDict):
    """Where a marker goes: a position in the scene, and the vertex that it moves with."""

    position: list[float]
    vertex: int


class SensorSite(TypedDict):
    """The channels that are read at one place."""

    name: str
    channels: list[str]
    spot: Spot


def packed(*arrays: np.ndarray) -> bytes:
    """Return arrays as little-endian 32-bit numbers, each array after its length."""
    parts = []
    for array in arrays:
        with np.errstate(over="ignore"):
            numbers = array.astype("<f4" if array.dtype.kind == "f" else "<u4")
        parts += [array.size.to_bytes(4, "little"), numbers.tobytes()]
    return b"".join(parts)


def _shared_name(names: Sequence[str]) -> str:
    """Return S1 for S1_x and S1_y; or all the names, if they differ in more than an ending."""
    stems = {name.rpartition("_")[0] for name in names}
    return (len(names) > 1 and len(stems) == 1 and stems.pop()) or ", ".join(names)


class Scene:
    """A mesh's skin, and the fields on it.

    Args:
        mesh: The twin's.
        displacement: The size of the displacement at its points, if the twin gives that.

    Attributes:
        skin: What can be seen of the mesh.
        size: The structure's extent along x, y and z.
    """

    def __init__(self, mesh: Mesh, displacement: Display | None) -> None:
        self.skin = Skin.of(mesh)
        self._points = mesh.points
        extent = np.ptp(mesh.points, axis=0)
        self._length = float(extent.max()) or 1.0
        # In survey coordinates, 32 bits could not tell neighbouring nodes apart.
        self._middle = mesh.points.min(axis=0) + extent / 2
        self.size: list[float] = (extent / self._length).tolist()
        self._nearest = KDTree(mesh.points[self.skin.nodes], balanced_tree=False)
        self._spots: dict[int, Spot] = {}
        self._moves = np.empty((0, 0), int)
        self._move_scale = 1 / self._length
        if displacement and displacement.is_on_mesh:
            self._moves = displacement.scalar.columns[self.skin.nodes]
            with suppress(UnitError):
                self._move_scale *= conversion(displacement.units[0], mesh.unit).scale

    def _placed(self, points: np.ndarray) -> np.ndarray:
        return (points - self._middle) / self._length

    def mesh_bytes(self) -> bytes:
        """Return the vertices' positions and the cells of the skin; see ``packed``."""
        skin = self.skin
        points = self._placed(self._points[skin.nodes])
        return packed(
            points, skin.triangles, skin.coarse_triangles, skin.edges, skin.beams, skin.dots
        )

    def field_bytes(self, display: Display, field: np.ndarray | None, is_doubtful: bool) -> bytes:
        """Return the flag, and the value and displacement of each vertex; see ``packed``.

        Args:
            display: What the vertices are coloured by.
            field: One reading's outputs, shape (outputs,); None before the first reading.
            is_doubtful: Whether that reading is unusual.
        """
        flag = np.array([is_doubtful])
        if field is None:
            return packed(flag, np.empty(0), np.empty(0))
        moves = np.zeros((len(self._moves), 3))
        moves[:, : self._moves.shape[1]] = field[self._moves] * self._move_scale
        return packed(flag, display.scalar.values(field)[self.skin.nodes], moves)

    def _spot_at(self, place: np.ndarray) -> Spot:
        vertex = int(self._nearest.query(place)[1])
        return Spot(position=self._placed(place).tolist(), vertex=vertex)

    def spot_of(self, node: int | None) -> Spot | None:
        """Return the spot of a point of the mesh, which may be inside a solid."""
        if node is None or not 0 <= node < len(self._points):  # It may be an earlier model's.
            return None
        if node not in self._spots:
            self._spots[node] = self._spot_at(self._points[node])
        return self._spots[node]

    def sites_of(self, sensors: Sequence[Sensor]) -> list[SensorSite]:
        """Group sensors by their place, under the start that their names share."""
        by_place = defaultdict(list)
        for sensor in sensors:
            by_place[tuple(sensor.place)].append(sensor.name)
        return [
            SensorSite(
                name=_shared_name(names),
                channels=names,
                spot=self._spot_at(np.array(place)),
            )
            for place, names in by_place.items()
        ]
