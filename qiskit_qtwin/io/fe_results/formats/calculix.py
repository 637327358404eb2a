"""CalculiX ``.frd`` files, in text or binary, read by pyvista-frd-reader.

That library merges steps that share a time, gives zeros for nodes that a block leaves out, and
accepts a file that is cut short. So we first go over the headers of the result blocks, whose
columns are fixed by the chapter "Result Format" of the cgx manual.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ....extras import need
from ...errors import UnreadableFile
from ..mesh import Mesh, vtk_blocks
from ..quantity import TENSOR_AXES, Quantity, kind_of
from ..step import Loader, Step, array_loaders

if TYPE_CHECKING:
    from pyvista_frd import NativeFile

_BLOCK = re.compile(rb"100C([^\n]*)\n -4  (.{8})[^\n]*\n((?: -5[^\n]*\n)*)")
# In the rest of the line that starts with 100C.
_TIME = slice(6, 18)
_NODE_COUNT = slice(18, 30)
_STEP_NUMBER = slice(52, 57)
_FORMAT = slice(67, 69)
_ID_WIDTHS = {0: 5, 1: 10}
_BINARY_VALUES = {2: "<f4", 3: "<f8"}


@dataclass(frozen=True)
class _Block:
    """Where the records of one quantity in one step lie in the file."""

    header: bytes
    start: int
    stop: int

    def listed_nodes(self, data: bytearray, width: int, total: int) -> np.ndarray | None:
        """The ids that have a record, or None if all ``total`` nodes have."""
        count = int(self.header[_NODE_COUNT])
        encoding = int(self.header[_FORMAT].strip() or 0)
        if encoding in _BINARY_VALUES:
            record = np.dtype([("id", "<i4"), ("values", _BINARY_VALUES[encoding], (width,))])
            return None if count == total else np.frombuffer(data, record, count, self.start)["id"]
        if data.count(b"\n -1", self.start - 1, self.stop) != count:
            raise ValueError(f"a block of results lacks some of its {count} lines")
        if count == total:
            return None
        node_id = re.compile(rb"\n -1(.{%d})" % _ID_WIDTHS[encoding])
        return np.array(node_id.findall(data, self.start - 1, self.stop), int)


def _number_steps(data: bytearray) -> list[tuple[float, dict[str, _Block]]]:
    """Return each step's time and blocks, and overwrite the time with the step's index."""
    steps: list[tuple[float, dict[str, _Block]]] = []
    found = list(_BLOCK.finditer(data))
    previous = None
    for block, following in zip(found, [*found[1:], None], strict=False):
        header = bytes(block[1])
        name = block[2].decode("ascii").strip()
        stamp = (header[_TIME], header[_STEP_NUMBER])
        if stamp != previous or name in steps[-1][1]:
            steps.append((float(header[_TIME]), {}))
        previous = stamp
        stop = following.start() if following else len(data)
        steps[-1][1][name] = _Block(header, block.end(), stop)
        time = slice(block.start(1) + _TIME.start, block.start(1) + _TIME.stop)
        data[time] = b"%12.1f" % len(steps)
    return steps


def _values(
    file: "NativeFile", data: bytearray, step: int, index: int, block: _Block
) -> np.ndarray:
    values = np.array(file.array(step, index)).reshape(file.n_points, -1)
    if (listed := block.listed_nodes(data, values.shape[1], file.n_points)) is not None:
        values[~np.isin(file.node_ids, listed)] = np.nan
    return values


def _tensor(kind: str, load: Callable[[], np.ndarray]) -> Quantity:
    return Quantity.along_axes(
        kind, np.asarray(load(), float), TENSOR_AXES, engineering_shear=False
    )


def read_steps(path: Path) -> Iterator[Step]:
    """Yield each step, increment or mode. Shells and beams come as the solids that ccx made."""
    library = need("pyvista_frd", "fe")
    data = bytearray(path.read_bytes())
    if not data[-80:].rstrip().endswith(b"9999"):
        raise UnreadableFile(f"{path} is truncated: it lacks the last line of an .frd, 9999.")
    steps = _number_steps(data)
    with library.NativeFile.from_bytes(bytes(data)) as file:
        if file.n_steps != len(steps):
            raise ValueError("the header of a block of results is damaged")
        node_ids = np.array(file.node_ids)
        cells = vtk_blocks(file.cell_types, file.cell_offsets, file.cell_connectivity)
        mesh = Mesh.from_blocks(file.points, cells)
        if not steps:
            yield Step({}, node_ids, mesh)
        for step, (time, blocks) in enumerate(steps):
            quantities: dict[str, Loader] = {}
            for index, (name, width, _) in enumerate(file.array_infos(step)):
                # The library adds arrays such as STRESS_Mises.
                block = blocks.get(name) or blocks[name.rpartition("_")[0]]
                load = partial(_values, file, data, step, index, block)
                if width == 6 and (kind := kind_of(name)) in ("stress", "strain"):
                    quantities[name] = partial(_tensor, str(kind), load)
                else:
                    quantities |= array_loaders(name, width, load)
            yield Step(quantities, node_ids, mesh, time)
