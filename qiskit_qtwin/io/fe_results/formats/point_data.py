"""The named arrays on the nodes of a mesh file, as a step."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from ..mesh import Mesh
from ..step import Loader, Step, array_loaders
from .columns import Column, column_loaders

_NODE_IDS = re.compile(r"(?i)node[_ ]?(id|num|label|tag)|^global_?(point_?)?ids?$")


def step_of_arrays(
    mesh: Mesh,
    arrays: Mapping[str, np.ndarray],
    time: float | None = None,
    labels: Mapping[str, Sequence[str]] | None = None,
) -> Step:
    """Return a step of arrays with a row for each node, one of which may hold the node ids.

    Args:
        mesh: The mesh that they lie on.
        arrays: By name. Scalars such as ``disp_x`` and ``disp_y`` also make up one quantity.
        time: That of the step.
        labels: For an array whose components have names, those names.
    """
    count = len(mesh.points)
    rows = {name: a.reshape(count, -1) for name, a in arrays.items() if a.dtype.kind in "fiub"}
    scalars = {name: values[:, 0] for name, values in rows.items() if values.shape[1] == 1}
    id_name = next((name for name in scalars if _NODE_IDS.search(name)), None)
    node_ids = None if id_name is None else scalars.pop(id_name).astype(np.int64)
    quantities: dict[str, Loader] = {}
    if len(scalars) > 1:
        quantities |= column_loaders([Column(n, v.astype(float)) for n, v in scalars.items()])
    for name, values in rows.items():
        if name != id_name:
            load = partial(np.asarray, values)
            quantities |= array_loaders(name, values.shape[1], load, (labels or {}).get(name, ()))
    return Step(quantities, node_ids, mesh, time)
