import meshio
import numpy as np
import pandas as pd
import pytest

from qiskit_qtwin.io.cases import read_cases
from qiskit_qtwin.io.fe_results import read_fe_results

LISTING = """
 PRINT U    NODAL SOLUTION PER NODE
 ***** POST1 NODAL DEGREE OF FREEDOM LISTING *****
  LOAD STEP=     1  SUBSTEP=     1
   TIME=    1.0000      LOAD CASE=   0
    NODE       UX           UY           UZ           USUM
{}
 ***** POST1 NODAL DEGREE OF FREEDOM LISTING *****
    NODE       UX           UY           UZ           USUM
{}
 MAXIMUM ABSOLUTE VALUES
 NODE         7           3           3           3
 VALUE   0.1E-002 0.2E-002 0.3E-002 0.4E-002
"""
ROWS = (
    "       7  0.10000E-002-0.20000E+001-0.30000      0.4000",
    "       3 -1.5000       0.0000     -0.25E-01 1.0",
)


def test_listings_with_joined_numbers_are_matched_by_id(tmp_path):
    (tmp_path / "case9.lis").write_text(LISTING.format(*ROWS))
    (tmp_path / "case10.lis").write_text(LISTING.format(*ROWS[::-1]).replace("-1.5", "-2.5"))
    table = read_fe_results(tmp_path).table()
    assert list(table) == ["UX_7", "UY_7", "UZ_7", "UX_3", "UY_3", "UZ_3"]
    assert table.values.tolist() == [[0.001, -2, -0.3, ux, 0, -0.025] for ux in (-1.5, -2.5)]
    (tmp_path / "case11.lis").write_text(LISTING.format(ROWS[0], ""))
    with pytest.raises(ValueError, match=r"case11.lis .* different nodes, such as 3"):
        read_fe_results(tmp_path)


def test_an_export_without_results(tmp_path):
    (tmp_path / "a.txt").write_text("Node Number\tX Location\tY Location\n1\t0.5\t1.5\n")
    with pytest.raises(ValueError, match="no column of results"):
        read_fe_results(tmp_path)


@pytest.fixture
def plate(tmp_path):
    """Rigid motions of a flat plate, with the nodes of each file in another order."""
    rng, points = np.random.default_rng(0), np.c_[np.indices((5, 4)).reshape(2, -1).T, np.zeros(20)]
    motions = rng.normal(size=(6, 2, 3))
    (tmp_path / "cases").mkdir()
    for case, (shift, turn) in enumerate(motions):
        order = rng.permutation(20)
        data = {"Displacement": (shift + np.cross(turn, points))[order], "NodeID": 100 + order}
        meshio.write(
            tmp_path / f"cases/{case}.vtu", meshio.Mesh(points[order], {"line": [[0, 1]]}, data)
        )
    return motions


def test_sensors_from_a_list(plate, tmp_path):
    (sensors := tmp_path / "sensors.csv").write_text(
        "Name;X;Y;Z;Direction;Kind\nlvdt;2,1;1;0;-z;displacement\n"
        "tilt;1;1;0;Y;Tilt\nskew;3;2;0;1 0 1;tilt\n"
    )
    x, y = read_cases(sensors, tmp_path / "cases")
    shift, turn = plate.swapaxes(0, 1)
    expected = [
        -(shift + np.cross(turn, [2.1, 1, 0]))[:, 2],
        turn[:, 1],
        (turn[:, 0] + turn[:, 2]) / 2**0.5,
    ]
    np.testing.assert_allclose(x.T, expected)
    np.testing.assert_allclose(y.UY_100, shift[:, 1])
    assert (list(x), len(y.attrs["mesh"].points)) == (["lvdt", "tilt", "skew"], 20)
    sensors.write_text("name,x,y,z,direction,kind\nfar,2000,1000,0,z,tilt\n")
    with pytest.raises(ValueError, match=r"far is .* check its units"):
        read_cases(sensors, tmp_path / "cases")


def test_a_truncated_mesh_file(plate, tmp_path):
    path = tmp_path / "cases/3.vtu"
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match=r"3.vtu is truncated"):
        read_fe_results(tmp_path / "cases")


def test_real_results(real_data):
    folder = real_data / "fe"
    sets = read_fe_results(folder / "ansys/msup_transient_plate1.rst")
    assert sets.values.shape == (20, 393, 3)
    assert np.isfinite(sets.values).all()
    assert sets.mesh.edges().max() < 393
    listing = read_fe_results(folder / "ansys/solid186/prnsol_u.txt")
    assert listing.values.shape == (1, 321, 3)
    assert listing.table().UY_1[0] == -28.24804886
    assert read_fe_results(folder / "ansys/solid186/prnsol_s.txt").table().SXZ_4[0] == -1880352.938
    export = read_fe_results(folder / "ansys/mechanical_export_stress.txt")
    assert (export.node_ids[0], export.values[0, 0, 0], *export.mesh.points[0]) == (
        2,
        1.0145,
        15,
        5,
        5,
    )
    assert read_fe_results(folder / "vtu/mechanics_2D.vtu").values.shape == (1, 1235, 2)
    assert read_fe_results(folder / "vtu/mechanics_3D_cylinder.vtu", "sigma").values.shape == (
        1,
        3448,
        6,
    )


CUBE = np.array([[x, y, z] for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))], float)
SENSORS = "name,x,y,z,direction,kind\n"


def export(path, points, columns, first_id=1):
    table = pd.DataFrame(points, columns=list("XYZ")).assign(**columns)
    table.set_axis(np.arange(len(table)) + first_id).to_csv(path, index_label="Node Number")


def test_a_solids_node_has_no_rotation_of_its_own(tmp_path):
    (tmp_path / "cases").mkdir()
    points = np.r_[CUBE, [[5, 0, 0]]]
    for case in (1, 2):
        moved = np.cross([0, case / 1000, 0], points)
        columns = dict(zip(("UX", "UY", "UZ"), moved.T, strict=True))
        columns |= {"ROTX": 0.0, "ROTY": np.r_[np.zeros(8), 7 * case], "ROTZ": 0.0}
        export(tmp_path / f"cases/{case}.csv", points, columns)
    (tmp_path / "list.csv").write_text(f"{SENSORS}solid,1,0,1,y,tilt\nbeam,5,0,0,y,tilt\n")
    sensors, fields = read_cases(tmp_path / "list.csv", tmp_path / "cases")
    np.testing.assert_allclose(sensors, [[0.001, 7], [0.002, 14]])
    assert list(fields)[:4] == ["UX_1", "UY_1", "UZ_1", "UX_2"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,0,0,0,z,displacement", "along an axis that the results lack"),
        ("a,0,0,0,y,tilt", "needs displacements along z"),
        ("a,0,0,0,up,tilt", "line 2: expected a direction"),
        ("a,0,0,0,x,force", "line 2: the kind 'force' is none of"),
        ("a,0,0,0,x,tilt\na,1,0,0,x,tilt", "line 3: each sensor needs a name of its own"),
    ],
)
def test_sensors_that_cannot_be_derived(tmp_path, row, message):
    export(tmp_path / "case.csv", CUBE, {"UX": 0.5, "UY": 0.25})
    (tmp_path / "list.csv").write_text(f"{SENSORS}{row}\n")
    with pytest.raises(ValueError, match=message):
        read_cases(tmp_path / "list.csv", tmp_path / "case.csv")


def test_units_of_coordinates_and_results_are_converted(tmp_path):
    for case, (unit, factor) in enumerate((("mm", 1), ("m", 1e-3))):
        moved = np.cross([0, 0.002, 0], CUBE) * 1000 * factor
        header = "Node Number\tX Location (m)\tY Location (m)\tZ Location (m)"
        header += "".join(f"\tU{axis} ({unit})" for axis in "XYZ")
        rows = np.c_[1:9, CUBE, moved]
        np.savetxt(tmp_path / f"{case}.xls", rows, "%g", "\t", header=header, comments="")
    (tmp_path / "list.csv").write_text(
        "name,x [mm],y [mm],z [mm],direction,kind\n01,1000,0,0,0 0 -1,displacement\n"
        "02,1000,0,0,0 1 0,tilt\n"
    )
    sensors, fields = read_cases(tmp_path / "list.csv", tmp_path / "*.xls")
    np.testing.assert_allclose(sensors, [[2, 0.002]] * 2)
    assert sensors.attrs["units"] == {"01": "mm", "02": "rad"}
    assert (fields.UZ_2.tolist(), fields.attrs["units"]["UZ_2"]) == ([-2, -2], "mm")


def test_steps_in_one_export_are_not_averaged(tmp_path):
    (path := tmp_path / "a.csv").write_text("Time,Node,UX\n0.5,7,1\n0.5,8,2\n1.5,8,4\n1.5,7,3\n")
    results = read_fe_results(path)
    assert (results.values[..., 0].tolist(), results.times.tolist()) == (
        [[1, 2], [3, 4]],
        [0.5, 1.5],
    )


def test_nodes_without_results_are_left_out_of_the_mesh_too(tmp_path):
    points = np.c_[[9, 0, 2, 1], np.zeros((4, 2))]
    for case in (1, 2):
        moved = np.full((4, 3), np.nan)
        moved[1:3] = case * points[1:3]
        cells = {"line3": [[1, 2, 3]], "line": [[0, 1]]}
        meshio.write(tmp_path / f"{case}.vtu", meshio.Mesh(points, cells, {"U": moved}))
    results = read_fe_results(tmp_path)
    assert results.node_ids.tolist() == [1, 2]
    assert results.values[:, :, 0].tolist() == [[0, 2], [0, 4]]
    assert {kind: c.tolist() for kind, c in results.mesh.cells.items()} == {"line": [[0, 1]]}
    assert "2 of 4 nodes" in results.notes[0]


def test_nodes_without_ids_are_matched_by_place(tmp_path):
    for case, points in enumerate((CUBE, CUBE[[3, 1, 7, 0, 2, 6, 4, 5]])):
        meshio.write(
            tmp_path / f"{case}.vtu", meshio.Mesh(points, {"line": [[0, 1]]}, {"U": points})
        )
    np.testing.assert_array_equal(read_fe_results(tmp_path).values, [CUBE, CUBE])
