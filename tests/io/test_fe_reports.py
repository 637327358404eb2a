"""Printed results: Ansys listings, Abaqus reports and COMSOL exports."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from qiskit_qtwin.io.cases import read_cases
from qiskit_qtwin.io.fe_results import is_fe_results, read_fe_results

STRESSES = """ PRINT S    NODAL SOLUTION PER NODE
    NODE     SX           SY           SZ
       1   1234.5       250.00      -31.000
       2   23456.       260.00      -32.000
       3  0.34567E+006  270.00     -0.33000E-002"""


@pytest.fixture
def read(tmp_path):
    def read(text, field=None, encoding="utf-8"):
        (path := tmp_path / "results.txt").write_bytes(text.encode(encoding))
        assert is_fe_results(path)
        return read_fe_results(path, field)

    return read


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_a_trailing_point_and_a_last_line_with_no_newline(read, newline, encoding):
    results = read(STRESSES.replace("\n", newline), "stress", encoding)
    assert results.node_ids.tolist() == [1, 2, 3]
    assert results.values[0].tolist() == [
        [1234.5, 250, -31],
        [23456, 260, -32],
        [345670, 270, -0.0033],
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("260.00", "******", "line 4: this row of results is damaged"),
        ("260.00", "NaN", "line 4: this row of results is damaged"),
        ("       2 ", "******** ", "line 4: this row of results is damaged"),
        ("260.00", "", "line 4: expected 3 values, got 2"),
        ("       2 ", "       1 ", "line 4: node 1 is listed twice"),
        ("E-002", "E-00", "line 5: the file is cut short"),
        ("3000E-002", "", "line 5: the file is cut short"),
    ],
)
def test_a_damaged_row_is_named(read, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(STRESSES.replace(old, new).replace("-32.000", "-0.32000E+002"))


def fortran(value):
    """As the format E13.5E3 prints it, with no space before a minus sign."""
    digits, exponent = f"{abs(value):.4e}".split("e")
    return f"{'-' if value < 0 else ' '}0.{digits.replace('.', '')}E{int(exponent) + 1:+04d}"


@settings(max_examples=25, derandomize=True, suppress_health_check=list(HealthCheck), deadline=None)
@given(
    st.lists(
        st.tuples(*[st.floats(-1e200, 1e200, allow_subnormal=False)] * 3), min_size=1, max_size=5
    )
)
def test_any_numbers_survive_a_listing(read, rows):
    lines = [f"{node:8d}{''.join(map(fortran, row))}\n" for node, row in enumerate(rows, 1)]
    results = read(" PRINT U NODAL SOLUTION\n NODE UX UY UZ\n" + "".join(lines))
    np.testing.assert_allclose(results.values[0], rows, rtol=1e-4)


def test_load_steps_and_tables_of_one_listing(read):
    page = (
        " PRINT {0} NODAL SOLUTION\n LOAD STEP= {1} SUBSTEP= 1\n TIME= {1}.5000\n NODE {0}X {0}Y\n"
    )
    text = "".join(
        page.format(item, step) + f" 5 {size * step}.0 0.1-100\n"
        for step in (1, 2)
        for item, size in (("U", 1), ("S", 100))
    )
    results = read(text, ["stress", "displacement"])
    assert results.components == ["SX", "SY", "UX", "UY"]
    assert results.values[:, 0].tolist() == [[100, 1e-101, 1, 1e-101], [200, 1e-101, 2, 1e-101]]
    assert results.times.tolist() == [1.5, 2.5]
    with pytest.raises(ValueError, match=r"no field 'strain'.* it has: U, S"):
        read(text, "strain")


def test_sensors_are_not_derived_from_local_axes(tmp_path):
    (tmp_path / "a.lis").write_text(
        " PRINT U NODAL SOLUTION\n THE FOLLOWING DEGREE OF FREEDOM RESULTS ARE IN COORDINATE "
        "SYSTEM 1\n NODE UX UY UZ\n 1 1.0 2.0 3.0\n"
    )
    (tmp_path / "mesh.csv").write_text("Node,X,Y,Z,T\n1,0,0,0,5\n2,1,0,0,5\n")
    (tmp_path / "list.csv").write_text("name,x,y,z,direction,kind\na,0,0,0,x,displacement\n")
    with pytest.raises(ValueError, match="local axes"):
        read_cases(tmp_path / "list.csv", tmp_path / "a.lis", mesh=tmp_path / "mesh.csv")


def report(frame, names, *regions):
    text = (
        f"Field Output Report, written today\n ODB: a.odb\n Step: Load\n Frame: Increment {frame}"
    )
    text += f": Step Time = {frame}.500\n\nLoc 1 : Nodal values from source 1\n"
    for region, rows in regions:
        text += (
            f"Field Output reported at nodes for region: {region}\n Node {names}\n Label @Loc 1\n"
        )
        text += f"------\n{rows}\n\n Minimum 1.E+00\n At Node 2\n Total 3.\n"
    return text


def test_abaqus_reports_appended_to_one_file(read):
    text = "".join(
        report(frame, "U.Magnitude U.U1 U.U2", ("P.A", f" 4 9. {frame}. -0.\n 2 9. 1.E-03 5."))
        + report(frame, "S.S13 S.S11", ("P.A", " 2 1. 10."), ("P.B", " 2 3. 30.\n 4 5. 50."))
        for frame in (1, 2)
    )
    results = read(text)
    assert (results.components, results.times.tolist()) == (["UX", "UY"], [1.5, 2.5])
    assert results.values.tolist() == [[[frame, 0], [0.001, 5]] for frame in (1, 2)]
    assert read(text, "stress").table().iloc[0].to_dict() == {
        "SX_4": 50, "SXZ_4": 5, "SX_2": 20, "SXZ_2": 2,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (report(1, "U.U1", ("P.A", " 1 1."), ("Q.A", " 1 2.")), "P and Q both have a node 1"),
        (report(1, "U.U1", ("P.A", " 1 1.\n 2 2.E")), "line 12: this row of results is damaged"),
        (report(1, "U.U1 U.U2", ("P.A", " 1 1.")), "expected 2 values, got 1"),
        (report(1, "S.S11", ("P", " 1 1.")).replace("at nodes", "at centroid"), "Unique Nodal"),
    ],
)
def test_abaqus_reports_that_are_refused(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("gap", [",", " "])
def test_comsol_steps(read, gap):
    titles = [
        f"{name} @ t={time}, load=2"
        for time in (0, 1)
        for name in ("u (mm)", "v (mm)", "solid.sxy (N/m^2)")
    ]
    rows = [[0, 0, 1, 2, 3, 4, 5, 6], [1, 0.5, 7, 8, 9, 10, 11, 12]]
    text = f"% Dimension: 2\n% Nodes: 2\n% Length unit: m\n% {gap.join(['X', 'Y', *titles])}\n"
    text += "\n".join(gap.join(map(str, row)) for row in rows)
    results = read(text)
    assert results.values.tolist() == [[[1, 2], [7, 8]], [[4, 5], [10, 11]]]
    assert results.mesh.points.tolist() == [[0, 0, 0], [1, 0.5, 0]]
    stress = read(text, "stress").quantities["stress"]
    assert (stress.axes, stress.unit, stress.values.ravel().tolist()) == (
        ("xy",),
        "N/m^2",
        [3, 9, 6, 12],
    )
    with pytest.raises(ValueError, match="states 2 nodes, but lists 1"):
        read(text.rpartition("\n")[0])
    with pytest.raises(ValueError, match="line 6: expected 8 real numbers"):
        read(text + "+3i")


def test_real_reports(real_data):
    abaqus = read_fe_results(real_data / "fe/abaqus/indentation_core_step0_frame1_U1_nodal.rpt")
    assert (abaqus.values.shape, abaqus.table().UX_18[0]) == ((1, 19, 1), -2.90907e-06)
    for ending in ("csv", "txt"):
        comsol = read_fe_results(real_data / f"fe/comsol/test_io_data_level_only.{ending}")
        assert comsol.times.tolist() == [100, 500]
        assert comsol.values[:, 0, 0].tolist() == [42.754551872360125, 42.75478553021174]
