"""Gmsh ``.msh`` files of versions 2 and 4.1, in text or binary.

meshio reads the mesh. It keeps only the last step of a field and forgets the nodes' tags, so those
are read here, as the section "MSH file format" of the Gmsh manual lays them out.
"""

import io
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ....extras import need
from ...errors import UnreadableFile
from ..step import Loader, Step, array_loaders, positions
from .meshio_files import mesh_of

_SECTION = re.compile(rb"\$(\w+)[ \r]*\n")
_MESH_SECTIONS = (b"MeshFormat", b"Nodes", b"Elements")


def _sections(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The name and the body of each section."""
    position = 0
    while start := _SECTION.search(data, position):
        end = data.find(b"$End" + start[1], start.end())
        if end < 0:
            raise ValueError(f"the section ${start[1].decode()} has no end")
        yield start[1], data[start.end() : end]
        position = end + len(b"$End")


def _node_tags(body: bytes, version: bytes, is_binary: bool) -> np.ndarray:
    if version.startswith(b"2"):
        count, _, records = body.partition(b"\n")
        if is_binary:
            return np.frombuffer(records, [("tag", "<i4"), ("point", "<f8", 3)], int(count))["tag"]
        return np.array(records.split()[::4], np.int64)
    tags = []
    if is_binary:
        position = 4 * 8  # Counts of blocks and nodes, and the least and greatest tag.
        for _ in range(int.from_bytes(body[:8], "little")):
            position += 3 * 4  # The entity's dimension and tag, and whether it is parametric.
            size = int.from_bytes(body[position : position + 8], "little")
            tags.append(np.frombuffer(body, "<i8", size, position + 8))
            position += 8 + 4 * 8 * size
    else:
        words = body.split()
        position = 4
        for _ in range(int(words[0])):
            size = int(words[position + 3])
            tags.append(np.array(words[position + 4 : position + 4 + size], np.int64))
            position += 4 + 4 * size
    return np.concatenate(tags)


class _NodeData:
    """One section of values: a field at one step, on some or all of the nodes."""

    def __init__(self, body: bytes, is_binary: bool) -> None:
        stream = io.BytesIO(body)
        strings, reals, integers = (
            [stream.readline().decode().strip() for _ in range(int(stream.readline()))]
            for _ in range(3)
        )
        self.name = strings[0].strip('"')
        self.time = float(reals[0]) if reals else 0.0
        self.step, self.width, count = map(int, integers[:3])
        if is_binary:
            layout = np.dtype([("tag", "<i4"), ("values", "<f8", (self.width,))])
            records = np.frombuffer(body, layout, count, stream.tell())
            self.tags = records["tag"]
            self.values = records["values"]
        else:
            rows = np.array(stream.read().split(), float).reshape(count, 1 + self.width)
            self.tags = rows[:, 0].astype(np.int64)
            self.values = rows[:, 1:]


def _values(node_ids: np.ndarray, pieces: list[_NodeData]) -> np.ndarray:
    values = np.full((len(node_ids), pieces[0].width), np.nan)
    for piece in pieces:
        values[positions(node_ids, piece.tags)] = piece.values
    return values


def _by_step(fields: list[_NodeData]) -> list[tuple[float, dict[str, list[_NodeData]]]]:
    """Each step's time, and the sections of each field: one, or one for each partition."""
    steps: dict[tuple[int, float, int], dict[str, list[_NodeData]]] = {}
    repeats: dict[tuple[int, float, str], int] = {}
    for field in fields:
        key = (field.step, field.time, field.name)
        repeat = repeats.setdefault(key, 0)
        earlier = steps.get((field.step, field.time, repeat), {}).get(field.name, [])
        if any(np.isin(field.tags, other.tags).all() for other in earlier):
            repeat = repeats[key] = repeat + 1  # Some programs give every step the same number.
        step = steps.setdefault((field.step, field.time, repeat), {})
        step.setdefault(field.name, []).append(field)
    return [(time, step) for (_, time, _), step in sorted(steps.items())]


def read_steps(path: Path) -> Iterator[Step]:
    """Yield each time step."""
    sections = list(_sections(path.read_bytes()))
    bodies = dict(sections)
    version, file_type, *_ = bodies.get(b"MeshFormat", b"? ?").split()
    if not version.startswith((b"2", b"4.1")):
        raise UnreadableFile(f"{path} is unsupported; save it in Gmsh's format 2.2 or 4.1.")
    is_binary = file_type == b"1"
    with tempfile.TemporaryDirectory() as folder:
        (mesh_only := Path(folder, "mesh.msh")).write_bytes(
            b"".join(b"$%s\n%s$End%s\n" % (name, bodies[name], name) for name in _MESH_SECTIONS)
        )
        read = need("meshio", "fe").gmsh.read(mesh_only)
    mesh = mesh_of(read.points, read.cells)
    node_ids = _node_tags(bodies[b"Nodes"], version, is_binary).astype(np.int64)
    fields = [_NodeData(body, is_binary) for name, body in sections if name == b"NodeData"]
    if not fields:
        yield Step({}, node_ids, mesh)
    for time, step in _by_step(fields):
        quantities: dict[str, Loader] = {}
        for name, pieces in step.items():
            quantities |= array_loaders(name, pieces[0].width, partial(_values, node_ids, pieces))
        yield Step(quantities, node_ids, mesh, time)
