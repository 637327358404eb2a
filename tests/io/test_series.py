import shutil

import numpy as np
import pytest
import pyvista

from qiskit_qtwin.io.fe_results.mesh import Mesh
from qiskit_qtwin.io.fe_results.series import series_writer

LINE = Mesh(np.eye(3), {"line3": np.array([[0, 1, 2]])})
ROWS = np.arange(36.0).reshape(4, 9)


def write(path, rows=ROWS, mesh=LINE):
    with series_writer(path, mesh) as series:
        series.append(rows)


@pytest.mark.parametrize(("later", "expected"), [([7, 9], [1, 5, 7, 9]), ([5, 9], [0, 1, 2, 3])])
def test_rows_arrive_in_chunks(tmp_path, later, expected):
    with series_writer(tmp_path / "a.pvd", LINE) as series:
        series.append(ROWS[:2], [1, 5])
        series.append(ROWS[2:], later)
    reader = pyvista.get_reader(tmp_path / "a.pvd")
    assert reader.time_values == expected
    for step, row in enumerate(ROWS):
        reader.set_active_time_point(step)
        grid = reader.read()[0]
        np.testing.assert_array_equal(grid["field"].ravel(), row)
    assert grid.celltypes.tolist() == [pyvista.CellType.QUADRATIC_EDGE]


def test_overwriting_deletes_our_old_steps_and_nothing_else(tmp_path):
    write(path := tmp_path / "a.pvd")
    write(path)
    (folder,) = tmp_path.glob("steps-*")
    (folder / "notes.txt").write_text("mine")
    (folder / "1.vtu").write_text("edited")
    write(path)
    assert {file.name for file in folder.iterdir()} == {"notes.txt", "1.vtu"}


def test_a_copied_index_keeps_its_steps(tmp_path):
    write(path := tmp_path / "a.pvd")
    shutil.copy(path, tmp_path / "kept.pvd")
    write(path, -ROWS)
    np.testing.assert_array_equal(pyvista.read(tmp_path / "kept.pvd")[0]["field"].ravel(), ROWS[0])


def test_a_failed_run_leaves_the_old_series(tmp_path):
    write(path := tmp_path / "a.pvd")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(ValueError, match="8 outputs do not fit a mesh of 3 nodes"):
        write(path, ROWS[:, :8])
    assert set(tmp_path.rglob("*")) == before
