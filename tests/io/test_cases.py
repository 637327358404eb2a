import meshio
import numpy as np
import pandas as pd
import pytest

from qiskit_qtwin.io.cases import load_cases, read_cases


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, **columns):
    pd.DataFrame(columns).to_csv(name, index=False)


def pairs(cases):
    return np.c_[cases.tables()].tolist()


@pytest.mark.parametrize(
    ("ours", "theirs", "ids"),
    [
        ("LC", "LC", [1, 2, 3, 4]),
        ("Load case", "case", list("abcd")),
        ("Time", "TIME", [f"2027-01-01 10:0{minute}:00" for minute in range(4)]),
    ],
)
def test_rows_pair_by_id_and_the_rest_are_named(ours, theirs, ids):
    ids = np.array(ids)
    write("x.csv", **{ours: ids[[0, 1, 3]]}, a=[10, 11, 13])
    write("y.csv", **{theirs: ids[[3, 2, 0]]}, u=[23, 22, 20])
    cases = load_cases("x.csv", "y.csv")
    assert pairs(cases) == [[10, 20], [13, 23]]
    assert str(ids[1]) in cases.notes[0]
    assert str(ids[2]) in cases.notes[1]
    assert cases.fields.place_of(0) == "y.csv, line 4"
    with pytest.warns(UserWarning, match="Left out"):
        read_cases("x.csv", "y.csv")


def test_rows_pair_by_pandas_index_and_by_two_labels():
    table = pd.DataFrame({"case": [1, 1, 2, 2], "time": [0, 5, 0, 5], "a": [1, 2, 3, 4]})
    table["u"] = -table.a
    for labels in ([], ["case", "time"]):
        table[[*labels, "a"]].to_csv("x.csv", index=not labels)
        table[[*labels, "u"]].iloc[[1, 0, 3, 2]].to_csv("y.csv", index=not labels)
        assert pairs(load_cases("x.csv", "y.csv")) == [[a, -a] for a in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("theirs", "message"), [([1, 2, 3], "number their cases differently"), ([2, 2, 0], "repeats")]
)
def test_ambiguous_ids_are_refused(theirs, message):
    write("x.csv", case=[0, 1, 2], a=[1, 2, 3])
    write("y.csv", case=theirs, u=[1, 2, 3])
    with pytest.raises(ValueError, match=message):
        load_cases("x.csv", "y.csv")


def test_a_torn_line_costs_only_its_own_case():
    with open("x.csv", "w") as file:
        file.write("a,b,c\n1,1,1\n2,2\n3,3,3\n4,4,4\n")
    write("y.csv", u=[10, 20, 30, 40])
    cases = load_cases("x.csv", "y.csv")
    assert [row[2:] for row in pairs(cases)] == [[1, 10], [3, 30], [4, 40]]
    assert "line 3" in cases.notes[0]


def test_result_files_pair_by_the_numbers_in_their_names():
    for case in (1, 2, 10):
        mesh = meshio.Mesh(np.eye(3)[:1], {"vertex": [[0]]}, {"U": np.full((1, 3), float(case))})
        meshio.write(f"run7_lc{case}.vtu", mesh)
    write("x.csv", LC=[10, 3, 1], a=[100, 30, 10])
    cases = load_cases("x.csv", "*.vtu", outputs=["UX*"])
    assert pairs(cases) == [[100, 10], [10, 1]]
    assert len(cases.notes) == 2


def test_a_column_is_never_both_input_and_output():
    write("x.csv", **{"gap [mm]": [1.0, 2, 4], "a": [5, 6, 8]})
    write("y.csv", **{"Gap [m]": [0.001, 0.002, 0.004], "a": [0, 3, 1], "u": [7, 8, 9]})
    cases = load_cases("x.csv", "y.csv")
    assert cases.fields.names == ["a", "u"]  # The other "a" holds other values.
    assert "Gap [m]" in cases.notes[0]
    assert load_cases("y.csv", "y.csv", ["a"], ["a", "u"]).fields.names == ["u"]


def test_stacked_files_are_converted_to_the_units_of_the_first():
    write("1.csv", **{"a [mrad]": [1.0, 2], "u (mm)": [3.0, 4]})
    write("2.csv", **{"u (m)": [0.005], "a [rad]": [0.006]})
    sensors, fields = read_cases("?.csv", "?.csv", ["a*"])
    np.testing.assert_allclose(np.c_[sensors, fields], [[1, 3], [2, 4], [6, 5]])
    assert list(sensors.attrs["units"].values()) == ["mrad"]
    tested = load_cases("2.csv", "2.csv", ["a*"]).like(load_cases("1.csv", "1.csv", ["a*"]))
    np.testing.assert_allclose(pairs(tested), [[6, 5]])
    write("3.csv", **{"u (kN)": [1.0], "a [rad]": [1.0]})
    with pytest.raises(ValueError, match=r"3\.csv.*'kN' to 'mm'"):
        read_cases("?.csv", "?.csv", ["a*"])


MINUTES = [f"2027-01-20 10:0{minute}:00" for minute in range(3)]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"case": ["LC1", "LC2", "LC3"]}, {"case": ["lc 3", "lc 2", "lc 1"]}),
        ({"LC No": ["LC01", "LC02", "LC03"]}, {"Case-ID": [3, 2, 1]}),
        ({"case": ["1.1", "1.10", "1.2"]}, {"case": ["1.2", "1.10", "1.1"]}),
        ({"step": [1, 2, 3]}, {"case": [3, 2, 1]}),
        ({"t": [1, 2, 3]}, {"Time": [3, 2, 1]}),
        ({"Time [ms]": [0, 500, 1000]}, {"Time [s]": [1, 0.5, 0]}),
        ({"Time": [0.1, 0.2, 0.1 * 3]}, {"Time": [0.3, 0.2, 0.1]}),
        ({"Time": MINUTES}, {"Time": [f"20.01.2027 10:0{minute}" for minute in (2, 1, 0)]}),
        ({"Time": MINUTES}, {"Time": [f"1/20/27 10:0{minute}:01 AM" for minute in (2, 1, 0)]}),
        ({"Date": "2027-01-20", "Time": [m[11:] for m in MINUTES]}, {"Timestamp": MINUTES[::-1]}),
    ],
)
def test_ids_pair_in_any_spelling(ours, theirs):
    write("x.csv", **ours, a=[10, 20, 30])
    write("y.csv", **theirs, u=[3, 2, 1])
    cases = load_cases("x.csv", "y.csv")
    assert (pairs(cases), cases.notes) == ([[10, 1], [20, 2], [30, 3]], ())


@pytest.mark.parametrize(("name", "theirs"), [("case", list("xyz")), ("step", [3, 4, 5])])
def test_pairing_in_order_against_the_ids_is_said(name, theirs):
    write("x.csv", **{name: [1, 2, 3]}, a=[10, 20, 30])
    write("y.csv", **{name: theirs}, u=[1, 2, 3])
    assert f"differ in '{name}'" in load_cases("x.csv", "y.csv").notes[0]


def test_ids_pair_across_stacked_files():
    for file, ours, theirs in ((1, [1, 2], [4, 3, 2]), (2, [3, 4], [1])):
        write(f"x{file}.csv", case=ours, a=ours)
        write(f"y{file}.csv", case=theirs, u=theirs)
    assert pairs(load_cases("x?.csv", "y?.csv")) == [[n, n] for n in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("ids", "kept"), [([3, 4, 5], [3]), (["LC3", "LC1", "LC2"], [3, 1, 2]), ([2, 3, 1], [2, 3, 1])]
)
def test_result_files_keep_their_own_numbers(ids, kept):
    for case in (1, 2, 3):
        write(f"case{case}.txt", **{"Node Number": [7], "UX": [case]})
    write("x.csv", case=ids, a=[int(str(case)[-1]) for case in ids])
    assert pairs(load_cases("x.csv", "case?.txt")) == [[n, n] for n in kept]


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [("Case", [1, 2, 3], [3, 1, 2]), ("Time", [0, 0.5, 1], [0.5, 1, 1.5])],
)
def test_the_steps_of_a_table_of_nodes_pair_by_their_ids(name, ours, theirs):
    write("x.csv", **{name: ours}, a=ours)
    write("y.csv", **{name: theirs, "Node Number": 7, "UX": theirs})
    assert pairs(load_cases("x.csv", "y.csv")) == [[n, n] for n in ours if n in theirs]


def test_cases_without_a_column_of_steps_are_not_averaged():
    write("x.csv", a=[1, 2])
    write("y.csv", NodeID=[7, 8, 7, 8], UX=[1, 1, 2, 2])
    with pytest.raises(ValueError, match="every node more than once"):
        load_cases("x.csv", "y.csv")


def test_a_sensor_that_starts_with_words_is_named():
    write("x.csv", a=["NoData"] * 450 + [1.5] * 50, b=range(500))
    write("y.csv", u=range(500))
    assert "'a' holds text in its first lines" in load_cases("x.csv", "y.csv").notes[0]


def test_result_files_named_by_decimals():
    for load in (0.25, 0.5):
        write(f"load_{load}.txt", **{"Node Number": [7], "UX": [load]})
    write("x.csv", File=["load_0.25.txt", "load_0.5.txt"], a=[0.25, 0.5])
    cases = load_cases("x.csv", "load_*.txt")
    assert pairs(cases) == [[0.25, 0.25], [0.5, 0.5]]
    assert "load_0.5.txt is taken before load_0.25.txt" in cases.notes[0]
