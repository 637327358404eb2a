"""What sensors at given places would read in each FE case."""

from functools import cached_property, partial

import numpy as np

from ...units import conversion
from ..mesh import Mesh
from ..quantity import VECTOR_AXES, Quantity
from ..results import FEResults
from .kinematics import rotation_fit, weights_with_rotations, weights_without_rotations
from .locating import Site, fullest
from .nodal_field import NodalField, weighted_sum
from .scattered import scattered_weights
from .sensor import Sensor
from .stored_strain import stored_strain

# A gauge may point this far out of a beam or shell, since flat cells stand for curved surfaces.
_MOST_MISALIGNMENT = np.radians(20)
# An offset of more than this share of the model's size may be a typing error, so it is named.
_NOTABLE_OFFSET = 0.01
_NODES_OF_A_TILT = 8


def _lies_along(direction: np.ndarray, site: Site) -> bool:
    return bool(np.linalg.norm(site.projector @ direction) > np.cos(_MOST_MISALIGNMENT))


def _usable(quantity: Quantity | None) -> Quantity | None:
    is_usable = quantity and quantity.axes and quantity.global_axes
    return quantity if quantity and is_usable and not np.isnan(quantity.values).all() else None


class VirtualSensors:
    """Reads sensors off FE results, with the shape functions of the cells that they are in.

    Attributes:
        notes: A sentence on each sensor so far that lies well off its beam or shell.

    Raises:
        ValueError: If the results have no coordinates, or neither displacements nor strains.
    """

    def __init__(self, results: FEResults) -> None:
        displacement = results.quantities.get("displacement")
        if displacement and not displacement.global_axes:
            raise ValueError(
                f"{results.files[0]} lists displacements in local axes, but sensors need global "
                "ones; list them after RSYS,0."
            )
        self._displacement = _usable(displacement)
        self._rotation = _usable(results.quantities.get("rotation"))
        self._strain = _usable(results.quantities.get("strain"))
        if results.mesh is None or not (self._displacement or self._strain):
            raise ValueError(
                "Sensors can be derived only from displacements or strains with node coordinates."
            )
        self._mesh: Mesh = results.mesh
        self.notes: list[str] = []

    @cached_property
    def _motion(self) -> NodalField | None:
        return NodalField(self._displacement, self._mesh) if self._displacement else None

    @cached_property
    def _strains(self) -> NodalField | None:
        return NodalField(self._strain, self._mesh) if self._strain else None

    def read(self, sensor: Sensor) -> np.ndarray:
        """Return what a sensor reads in each case, in radians, strain or the displacements' unit.

        Raises:
            ValueError: If it is off the structure, or the results cannot give what it measures.
        """
        field = self._motion or self._strains
        assert field is not None
        sites = self._sites(field, sensor)
        rotating = [site for site in sites if self._has_rotations(site)]
        if sensor.kind == "strain" and not rotating:
            if sites:
                self._check_needs_no_bending(sensor, fullest(sites)[0])
            gap = sites[0].distance if sites else np.inf
            if self._strains and (stored := stored_strain(self._strains, sensor, gap)) is not None:
                return stored
            if not sites:
                raise ValueError(
                    f"Gauge {sensor.name} needs strains along its direction in the results, or "
                    "else their cells; give those with --mesh."
                )
        if self._motion is None:
            raise ValueError(f"Sensor {sensor.name} needs displacements, which the results lack.")
        if rotating:
            self._note_offset(sensor, rotating[0], field)
            parts = [(site.nodes, weights_with_rotations(site, sensor)) for site in rotating]
        else:
            found = (
                (site.nodes, weights_without_rotations(site, sensor)) for site in fullest(sites)
            )
            parts = [(nodes, weights) for nodes, weights in found if weights is not None]
        parts = parts or [self._from_loose_nodes(field, sensor)]
        return np.mean([self._sum(sensor, field.nodes[n], weights) for n, weights in parts], axis=0)

    def _sites(self, field: NodalField, sensor: Sensor) -> list[Site]:
        """Return the cells that a sensor is on; none if it lies among nodes without cells."""
        sites = field.locator.sites(sensor.place)
        if field.is_among_loose_nodes(sensor.place, sites[0].distance if sites else np.inf):
            return []
        if not sites:
            distance = np.linalg.norm(field.neighbours(sensor.place)[1][0])
            points = field.locator.mesh.points
            spans = zip(VECTOR_AXES, points.min(axis=0), points.max(axis=0), strict=True)
            raise ValueError(
                f"Sensor {sensor.name} is {distance:.3g} from the nearest node, and off the "
                "structure; check its units. The nodes span "
                + ", ".join(f"{axis} = {low:.4g} to {high:.4g}" for axis, low, high in spans)
                + "."
            )
        suits = partial(_lies_along, sensor.direction)
        if sensor.kind != "strain" or all(map(suits, sites)):
            return sites
        if sites := field.locator.sites(sensor.place, suits):
            return sites
        raise ValueError(
            f"Gauge {sensor.name} does not lie along its beam or in the plane of its shell; check "
            "its direction."
        )

    def _turns(self, nodes: np.ndarray) -> np.ndarray:
        """Return whether each node has a rotation other than zero in some case."""
        if self._rotation is None or self._motion is None:
            return np.zeros(len(nodes), bool)
        values = self._rotation.values[:, self._motion.nodes[nodes]]
        return np.isfinite(values).all(axis=(0, 2)) & values.any(axis=(0, 2))

    def _has_rotations(self, site: Site) -> bool:
        """Return whether a cell is a beam or shell. Programs write zeros for a solid's nodes."""
        if site.shape.dimension == 3 or self._rotation is None or self._motion is None:
            return False
        turns = self._turns(site.nodes)
        is_known = np.isfinite(self._rotation.values[:, self._motion.nodes[site.nodes]]).all()
        is_held = ~self._motion.locator.in_a_solid[site.nodes]
        return bool(is_known and turns.any() and (turns | is_held).all())

    def _check_needs_no_bending(self, gauge: Sensor, site: Site) -> None:
        """Refuse a gauge on the face of a beam or shell that has no rotations."""
        is_plane = self._displacement is not None and "z" not in (self._displacement.axes or ())
        if self._rotation or site.shape.dimension >= (2 if is_plane else 3):
            return
        height = np.linalg.norm(site.offset - site.projector @ site.offset)
        if height > site.tolerance:
            raise ValueError(
                f"Gauge {gauge.name} is {height:.3g} off its beam or shell, where bending adds "
                "strain; that needs rotations, which the results lack. Placed on the cell itself, "
                "it reads the strain there."
            )

    def _note_offset(self, sensor: Sensor, site: Site, field: NodalField) -> None:
        if site.distance > _NOTABLE_OFFSET * field.locator.size:
            self.notes.append(
                f"Sensor {sensor.name} is {site.distance:.3g} from the nearest beam or shell; it "
                "is taken to be fixed to it."
            )

    def _from_loose_nodes(self, field: NodalField, sensor: Sensor) -> tuple[np.ndarray, np.ndarray]:
        """Return nodes and weights for a displacement or tilt that no cell gives."""
        nodes, offsets = field.neighbours(sensor.place)
        if sensor.kind == "displacement":
            measured = np.r_[sensor.direction, np.zeros(3)]
            return nodes, np.outer(scattered_weights(offsets), measured)
        if (turns := self._turns(nodes))[0]:
            measured = np.r_[np.zeros(3), sensor.direction]
            return nodes[turns], np.outer(scattered_weights(offsets[turns]), measured)
        offsets = offsets[:_NODES_OF_A_TILT]
        fit = rotation_fit(offsets - offsets.mean(axis=0), sensor.direction)
        if fit is None:
            raise ValueError(
                f"The nodes near {sensor.name} lie on its axis, so their displacements do not show "
                "its tilt."
            )
        return nodes[:_NODES_OF_A_TILT], np.hstack([fit, np.zeros_like(fit)])

    def _sum(self, sensor: Sensor, nodes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the reading that weights on some nodes' displacements and rotations give."""
        assert self._displacement is not None
        to_mesh = conversion(self._displacement.unit, self._mesh.unit, "the displacements").scale
        total, absent = weighted_sum(self._displacement, nodes, weights[:, :3], VECTOR_AXES)
        if absent and sensor.kind == "displacement":
            raise ValueError(
                f"Sensor {sensor.name} measures along an axis that the results lack; they have "
                f"only {', '.join(self._displacement.components)}."
            )
        if absent:
            raise ValueError(
                f"The {sensor.kind} of {sensor.name} needs displacements along {absent[0]}."
            )
        total *= to_mesh
        if self._rotation and weights[:, 3:].any():
            turned, absent = weighted_sum(self._rotation, nodes, weights[:, 3:], VECTOR_AXES)
            if absent and sensor.kind == "tilt":
                raise ValueError(f"The tilt of {sensor.name} needs rotations about {absent[0]}.")
            total += turned * conversion(self._rotation.unit, "rad", sensor.name).scale
        return total / to_mesh if sensor.kind == "displacement" else total
