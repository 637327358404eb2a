"""Writing fields on a mesh as a time series for ParaView.

A series is a ``.pvd`` index, and beside it a folder with a ``.vtu`` for each step. Each run makes a
new folder, so the old series stays whole until its index is replaced. The folder lists the checksum
of each file that we wrote, and only those files are ever deleted.
"""

import re
import secrets
import shutil
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ...extras import need
from ..outputs import atomic_path, check_writable, file_checksum
from .mesh import Mesh
from .output_layout import VON_MISES, OutputLayout
from .vtk_grid import vtk_grid

_CHECKSUMS = ".qtwin-checksums"
_FIRST_STEP = re.compile(rb'file="(steps-\w+)/0\.vtu"')
_INDEX_HEAD_BYTES = 4096


def _steps_folder(index: Path) -> Path | None:
    """The folder that an index of ours points to."""
    with suppress(OSError), index.open("rb") as file:
        if found := _FIRST_STEP.search(file.read(_INDEX_HEAD_BYTES)):
            return index.parent / found[1].decode()
    return None


def _delete_our_steps(folder: Path) -> None:
    """Delete the steps that nobody has changed, unless a copy of their index still needs them."""
    indexes = (path for path in folder.parent.glob("*.pvd") if path.is_file())
    if folder.is_symlink() or folder in map(_steps_folder, indexes):
        return
    with suppress(OSError):  # The folder is not ours, or holds something of the user's.
        with (folder / _CHECKSUMS).open("rb") as checksums:
            for step, checksum in enumerate(checksums):
                file = folder / f"{step}.vtu"
                if file.is_file() and file_checksum(file).encode() == checksum.strip():
                    file.unlink()
        (folder / _CHECKSUMS).unlink()
        folder.rmdir()


def _lies_on(layout: OutputLayout, mesh: Mesh) -> bool:
    """Return whether every output belongs to a quantity that has all the nodes of a mesh."""
    return layout.groups.keys() == layout.quantities.keys() and all(
        len(quantity.node_ids) == len(mesh.points) for quantity in layout.quantities.values()
    )


class SeriesWriter:
    """Takes the steps of a series, some at a time; see ``series_writer``."""

    def __init__(
        self, folder: Path, mesh: Mesh, layout: OutputLayout | None, half_widths: bool
    ) -> None:
        self._layout = layout if layout and _lies_on(layout, mesh) else None
        self._half_widths = half_widths
        self._folder = folder
        self._grid = vtk_grid(mesh)
        self._times = array("d")

    def append(self, fields: np.ndarray, times: ArrayLike | None = None) -> None:
        """Write a step for each row.

        Args:
            fields: Shape (rows, outputs), with the same components of each node in turn.
            times: One for each row. Unless the times of the whole series are given and keep
                rising, its steps are numbered from 0 instead.

        Raises:
            ValueError: If the outputs do not fit the mesh.
            OSError: If a step cannot be written.
        """
        nodes = self._grid.n_points
        if fields.shape[1] % nodes:
            raise ValueError(f"{fields.shape[1]:,} outputs do not fit a mesh of {nodes:,} nodes.")
        writer = need("vtkmodules.vtkIOXML", "fe").vtkXMLUnstructuredGridWriter()
        writer.SetInputData(self._grid)
        writer.SetCompressionLevel(1)
        stamps = np.full(len(fields), np.nan) if times is None else np.asarray(times, float)
        with (self._folder / _CHECKSUMS).open("a", encoding="ascii") as checksums:
            for row, time in zip(fields, stamps, strict=True):
                self._set_point_data(row)
                file = self._folder / f"{len(self._times)}.vtu"
                writer.SetFileName(str(file))
                if not writer.Write() or writer.GetErrorCode():
                    raise OSError(f"Cannot write {file}; the disk may be full.")
                checksums.write(f"{file_checksum(file)}\n")
                self._times.append(time)

    def _set_point_data(self, row: np.ndarray) -> None:
        if self._layout is None:
            self._set_array("field", row.reshape(self._grid.n_points, -1))
            return
        for name, quantity in self._layout.quantities.items():
            self._set_array(name, row[quantity.columns], quantity.components)
        if von_mises := self._layout.scalars.get(VON_MISES):
            derive = von_mises.half_widths if self._half_widths else von_mises.values
            self._grid.point_data[VON_MISES] = derive(row)
            self._grid.point_data.active_scalars_name = VON_MISES

    def _set_array(self, name: str, values: np.ndarray, components: Sequence[str] = ()) -> None:
        is_plane_vector = not components or tuple(map(str.upper, components)) == ("UX", "UY")
        if values.shape[1] == 2 and is_plane_vector:  # ParaView warps only by three components.
            values = np.c_[values, np.zeros(len(values))]
        self._grid.point_data[name] = values
        if name == "displacement" and values.shape[1] == 3:
            self._grid.point_data.active_vectors_name = name
        stored = self._grid.GetPointData().GetArray(name)
        for index, component in enumerate(components):
            stored.SetComponentName(index, component)

    def write_index(self, path: Path) -> None:
        """Write the ``.pvd`` that lists the steps so far."""
        times = np.array(self._times)
        if not (np.isfinite(times).all() and (np.diff(times) > 0).all()):
            times = np.arange(len(times))
        with atomic_path(path) as draft, draft.open("w", encoding="ascii") as index:
            index.write('<VTKFile type="Collection"><Collection>\n')
            for step, time in enumerate(times):
                file = f"{self._folder.name}/{step}.vtu"
                index.write(f'<DataSet timestep="{float(time)!r}" file="{file}"/>\n')
            index.write("</Collection></VTKFile>\n")


@contextmanager
def series_writer(
    path: Path, mesh: Mesh, layout: OutputLayout | None = None, *, half_widths: bool = False
) -> Iterator[SeriesWriter]:
    """Give a writer of steps; if the block succeeds, they replace the series at ``path``.

    Args:
        path: The ``.pvd`` file.
        mesh: The mesh of every step.
        layout: That of the outputs. Each quantity becomes an array of its name, and a stress adds
            ``von_mises``. Outputs of no known quantity are the one array ``field``.
        half_widths: Whether the rows are the half-widths of intervals.
    """
    check_writable(path)
    path = path.resolve()
    folder = path.parent / f"steps-{secrets.token_hex(4)}"
    writer = SeriesWriter(folder, mesh, layout, half_widths)
    folder.mkdir()
    try:
        yield writer
        old_folder = _steps_folder(path)
        writer.write_index(path)
    except BaseException:
        shutil.rmtree(folder)
        raise
    if old_folder:
        _delete_our_steps(old_folder)
    with suppress(OSError):
        folder.rmdir()  # Succeeds only for a series with no steps.
