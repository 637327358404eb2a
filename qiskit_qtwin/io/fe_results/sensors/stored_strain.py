"""A strain gauge's reading from the strains that the solver wrote.

These are smoother than the gradient of the displacements, and also hold under large rotations.
"""

import numpy as np

from ...units import conversion
from ..quantity import TENSOR_AXES, VECTOR_AXES
from .locating import fullest
from .nodal_field import NodalField, weighted_sum
from .scattered import scattered_weights
from .sensor import Sensor

# Some programs write strains at corners alone, and a curved cell then shrinks by up to this share.
_SHRINKAGE = 0.1
_SHEARS = slice(3, 6)


def stored_strain(field: NodalField, gauge: Sensor, gap: float) -> np.ndarray | None:
    """Return the strain dᵀεd along a gauge's direction d, in each case.

    Args:
        field: The strains.
        gauge: The sensor.
        gap: Its distance from the structure. A gauge on a link must not take the strain of a solid
            that is farther away.

    Returns:
        Shape (cases,); or None if the files lack the strain there, lack one of the components that
        it takes, or do not say whether their shear strains are engineering ones.
    """
    sites = fullest(field.locator.sites(gauge.place))
    if field.is_among_loose_nodes(gauge.place, sites[0].distance if sites else np.inf):
        nodes, offsets = field.neighbours(gauge.place)
        shares = scattered_weights(offsets)
    elif sites and sites[0].distance <= gap + _SHRINKAGE * sites[0].size:
        nodes = sites[0].nodes
        shares = sites[0].weights
    else:
        return None
    along = dict(zip(VECTOR_AXES, gauge.direction, strict=True))
    components = np.array([along[pair[0]] * along[pair[1]] for pair in TENSOR_AXES])
    if field.quantity.engineering_shear is None and components[_SHEARS].any():
        return None
    components[_SHEARS] *= 1 if field.quantity.engineering_shear else 2
    weights = np.outer(shares, components)
    strain, absent = weighted_sum(field.quantity, field.nodes[nodes], weights, TENSOR_AXES)
    if absent:
        return None
    return strain * conversion(field.quantity.unit, "strain", "the strains").scale
