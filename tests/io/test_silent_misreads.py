"""Files that could be read wrongly with no more than a warning."""

import numpy as np
import pytest

from qiskit_qtwin.io.cases.pairing import Rows, pair_rows
from qiskit_qtwin.io.tables import read_table
from qiskit_qtwin.io.volumes import open_volume


def table(path, text):
    path.write_text(text)
    return read_table(path)


def pairs(folder, sensors, fields):
    tables = table(folder / "a.csv", sensors), table(folder / "b.csv", fields)
    return pair_rows(*(Rows.of([one]) for one in tables))


@pytest.mark.parametrize("fields", ["u,v\n1,1\n2,2\n,\n4,4\n", "u,v\n1,1\n2,2\n3,3\n,\n"])
def test_empty_rows_at_different_places_cannot_be_paired_in_order(tmp_path, fields):
    with pytest.raises(ValueError, match=r"different places, as at .*a\.csv, line 3"):
        pairs(tmp_path, "a,b\n1,1\n,\n3,3\n4,4\n", fields)


@pytest.mark.parametrize(
    ("sensors", "fields"),
    [
        ("a,b\n1,1\n,\n3,3\n", "u,v\n1,1\n,\n3,3\n,\n,\n"),
        ("a,b\n1,1\n,\n3,3\n", "u,v\n1,1\n3,3\n"),
        ("case,a\n1,1\n,\n3,3\n", "case,v\n1,1\n3,3\n,\n"),
    ],
)
def test_empty_rows_that_shift_nothing_do_no_harm(tmp_path, sensors, fields):
    assert pairs(tmp_path, sensors, fields).field_rows.tolist() == [0, 1]


@pytest.mark.parametrize("header", ["left,right", "T_in [K],T_out [K]", "P1 P2"])
def test_rows_under_wholly_new_names_are_not_read_as_the_old_columns(tmp_path, header):
    text = f"S1,S2\n1,2\n3,4\n{header}\n50,60\nS2,S1\n8,7\n"
    read = table(tmp_path / "a.txt", text if "," in header else text.replace(",", " "))
    np.testing.assert_array_equal(read.values, [[1, 2], [3, 4], [np.nan, np.nan], [7, 8]])
    assert "line 4 is a header with none of" in read.notes[0]
    with pytest.raises(ValueError, match="line 5: the header above it has none"):
        read.complete()


@pytest.mark.parametrize("note", ["battery changed, all well", "OPEN,OVER", "# left,right"])
def test_a_note_as_wide_as_the_table_is_no_header(tmp_path, note):
    assert table(tmp_path / "a.csv", f"S1,S2\n1,2\n3,4\n{note}\n5,6\n").values[-1].tolist() == [
        5,
        6,
    ]


@pytest.mark.parametrize("noise", [1, 40])
def test_a_wrong_axis_order_shows_in_a_sparse_raw_volume(tmp_path, noise):
    voxels = np.random.default_rng(0).integers(noise, size=(60, 90, 120), dtype=np.uint8)
    voxels[20:25, 40:44, 70:76] += 200
    voxels.tofile(path := tmp_path / "mask.raw")
    assert open_volume(path, shape=voxels.shape, dtype="u1").shape == voxels.shape
    for shape in [(120, 90, 60), (90, 60, 120)]:
        with pytest.raises(ValueError, match="--shape 60 90 120"):
            open_volume(path, shape=shape, dtype="u1")
