import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qiskit_qtwin.io.cases import read_cases
from qiskit_qtwin.io.tables import read_table, write_table
from qiskit_qtwin.io.tables.joining import stack_rows
from qiskit_qtwin.io.tables.text.parser import TableParser

CLEAN = "a,µb\n1.5,-2e-3\n0.25,4\n-3,0.5\n"
VALUES = [[1.5, -2e-3], [0.25, 4], [-3, 0.5]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def parse(text):
    parser = TableParser("t.csv")
    blocks = parser.feed(text if isinstance(text, bytes) else text.encode()) + parser.finish()
    return stack_rows(block.table for block in blocks)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        GERMAN.replace(";", "\t"),
        GERMAN.replace(";", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,\n"),
        CLEAN.replace("-", "−"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        "Bridge 7, span 2\nRate,100\n\n" + CLEAN,
        "Brücke über µ\r\n\r\n" + CLEAN.replace("\n", "\r\n\r\n"),
        "sep=;\n" + GERMAN,
        CLEAN.replace("b\n", "b\nmm,mm\n"),
        'a,µb\n"1,5","-0,002"\n"0,25","4"\n"-3","0,5"\n',
        ",a,µb\n0,1.5,-2e-3\n1,0.25,4\n2,-3,0.5\n",
        "TIME (s),a,µb\n0,1.5,-2e-3\n1,0.25,4\n2,-3,0.5\nTotal,1,2\n",
        "when,a,µb\n1 Feb 2024,1.5,-2e-3\n02/02/2024 10:00,0.25,4\n03.02.2024,-3,0.5\n",
    ],
)
def test_as_people_save_it(text):
    table = parse(text).complete()
    assert list(table) == ["a", "µb"]
    np.testing.assert_array_equal(table, VALUES)


@given(
    st.integers(1, 4),
    st.integers(1, 5),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", "."), ("|", ".")]),
    st.booleans(),
)
def test_small_tables_in_any_dialect(rows, columns, dialect, header):
    values = np.random.default_rng(rows).normal(size=(rows, columns))
    header = header or (columns == 1 and dialect[1] == ",")
    frame = pd.DataFrame(values, columns=[f"s{c}" for c in range(columns)])
    table = parse(frame.to_csv(sep=dialect[0], decimal=dialect[1], header=header, index=False))
    assert table.names == (list(frame) if header else None)
    np.testing.assert_allclose(table.values, values, rtol=1e-12)


def test_thousands_separators_beside_a_decimal_mark():
    assert parse("a;b\n1.234,5;2 000,5\n").values.tolist() == [[1234.5, 2000.5]]
    assert parse('a,b\n"1,234.5",1.5\n').values.tolist() == [[1234.5, 1.5]]


def test_the_numbered_header_of_pandas_is_no_case():
    np.testing.assert_array_equal(parse(pd.DataFrame(VALUES).to_csv()).values, VALUES)
    counts = [[512, 48, 977], [498, 51, 1002]]
    assert parse(pd.DataFrame(counts).to_csv(index=False)).values.tolist() == counts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        pytest.param("x" * 200_000, "no rows", id="endless cell"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0", "not a text table|no rows"),
        (CLEAN + "7", "line 5, column 'µb': the value is missing"),
        (CLEAN + "NaN,NaN\n1,2", "line 5, column 'a': the value is missing"),
        (CLEAN.replace("1.5", "ERR"), "line 2, column 'a': 'ERR' is not a plain number"),
        (CLEAN.replace("1.5,-2e-3", "NaN,NaN"), "line 2, column 'a'"),
        (CLEAN + "1,2,3\n4,5\n", "line 5: more cells"),
        ("a,b\n1 mm,2\n3 mm,4\n", "'1 mm' is not a plain number"),
        ("a\tb\n1,234\t2\n12,000\t4\n", "decimals or thousands"),
        ("a;b\n1.234;2,5\n1;4\n", "'1.234' is not a plain number"),
        ("a,a\n1,2\n", "more than one column named 'a'"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text).complete()


def test_channels_match_by_name_whatever_the_case():
    table = parse("junk,S2 X,s1_x\n?,1,2\n5,3,4\n")
    np.testing.assert_array_equal(table.channels(["S1_x", "S2_x"], 2).complete(), [[2, 1], [4, 3]])
    with pytest.raises(ValueError, match="lacks the channels S3"):
        table.channels(["S3"], 1)


def test_files_are_stacked_in_natural_order_and_by_name(tmp_path):
    (tmp_path / "9.csv").write_text("Time,a,b,c\n0,1,2,3\n")
    (tmp_path / "10.csv").write_text("Time,c,b,a\n0,6,5,4\n")
    sensors, fields = read_cases(tmp_path / "*.csv", tmp_path / "*.csv", ["b"])
    assert sensors.to_dict("list") == {"b": [2, 5]}
    assert fields.to_dict("list") == {"a": [1, 4], "c": [3, 6]}


def test_a_table_of_20_000_columns(tmp_path):
    values, names = (
        np.random.default_rng(0).normal(size=(12, 20_000)),
        [*map("u{}".format, range(20_000))],
    )
    values[3, 7] = np.nan
    write_table(tmp_path / "wide.tsv", values, names, pd.DataFrame({"note": ["a"] * 12}))
    table = read_table(tmp_path / "wide.tsv")
    assert (table.names, list(table.labels)) == (names, ["note"])
    np.testing.assert_allclose(table.values, values, rtol=1e-11)


def test_parquet_columns_of_every_type(tmp_path):
    columns = {
        "site": pd.Categorical(["x", "y"]),
        "count": pd.array([1, None], "Int64"),
        "on": [True, False],
        "typed": ["1.5", "oops"],
        "single": np.float32([0.5, 2]),
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert (table.names, list(table.labels)) == (["count", "typed", "single"], ["site", "on"])
    np.testing.assert_array_equal(table.values, [[1, 1.5, 0.5], [np.nan, np.nan, 2]])
    with pytest.raises(ValueError, match="row 2, column 'typed': 'oops' is not a plain number"):
        table.complete()


def test_numpy_files(tmp_path):
    np.savez(tmp_path / "a.npz", np.ones((4, 5, 3), np.float32))
    assert read_table(tmp_path / "a.npz").values.shape == (4, 15)
    np.save(tmp_path / "b.npy", np.array([print]))
    (tmp_path / "c.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:99])
    for name, cause in (("b.npy", "cannot be read as a NumPy array"), ("c.npz", "is truncated")):
        with pytest.raises(ValueError, match=f"{name} {cause}"):
            read_table(tmp_path / name)


def test_written_text_is_never_a_formula(tmp_path):
    labels = pd.DataFrame({"note": ["=1+1", "a,b"], "Time": [-1.5, 2]})
    write_table(tmp_path / "out.csv", np.array([[-1.0], [2e-9]]), ["@u"], labels)
    assert pd.read_csv(tmp_path / "out.csv").to_dict("list") == {
        "note": ["'=1+1", "a,b"],
        "Time": [-1.5, 2],
        "'@u": [-1, 2e-9],
    }


@pytest.mark.parametrize("name", ["a.XLSX", "a.parquet", "a.csv.zip"])
def test_packed_tables(name, tmp_path):
    frame = pd.DataFrame(
        VALUES, pd.date_range("2024-03-01", periods=3, name="Time"), ["a", "b [mm]"]
    )
    if name.endswith("XLSX"):
        with pd.ExcelWriter(tmp_path / name, "openpyxl") as book:
            pd.DataFrame(["notes"]).to_excel(book, sheet_name="about")
            frame.to_excel(book, sheet_name="data", startrow=2, startcol=1)
    else:
        (frame.to_parquet if name.endswith("parquet") else frame.to_csv)(tmp_path / name)
    table = read_table(tmp_path / name)
    assert (table.values.tolist(), table.units, list(table.labels)) == (
        VALUES,
        {"b [mm]": "mm"},
        ["Time"],
    )
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:150])
    with pytest.raises(ValueError, match=r"cannot be read|truncated or damaged"):
        read_table(tmp_path / name)


def test_logger_formats():
    toa5 = parse(
        '"TOA5","a","b","c"\n"TIMESTAMP","RECORD","x","y"\n'
        '"TS","RN","deg",""\n"","","Avg","Smp"\n"2024-01-01 00:00:00",7,"NAN",2\n'
    )
    catman = parse(
        "HBM_CATMAN_DATAFILE_40\n\nZeit 1\tx\ty\ns\tdeg\t\n\t\t\n"
        "CH 0\tCH 1\tCH 2\n\n0,5\t-1000000\t2,0\t\n"
    )
    for table in (toa5, catman):
        assert (table.names, table.units) == (["x", "y"], {"x": "deg"})
        np.testing.assert_array_equal(table.values, [[np.nan, 2]])


def test_real_logger_files(real_data):
    def read(pattern):
        table = read_table(next((real_data / "shm").glob(pattern)))
        return table, pd.DataFrame(table.values, columns=table.names)

    table, frame = read("openlab_catman/MD*")
    assert frame.shape == (10_398, 13)
    assert (frame.iloc[0, 0], table.units["Temperatur_Brücke CH=26"]) == (0.3768, "°C")
    assert frame.iloc[:, 11].isna().all()
    table, frame = read("toa5/test*")
    assert (frame.AirPressure_Avg[0], table.units["AirPressure_Avg"]) == (913, "hPa")
    assert {"TIMESTAMP", "RECORD"} <= set(table.labels)
    table, frame = read("munich_bridge/*.zip")
    assert (frame["FRC-01 [kN]"][0], list(table.units.values())) == (
        233.92928125,
        ["g", "um/m", "kN", "deg"],
    )
    assert read("nebraska_bridge/*25MPH_01*")[1].shape == (1222, 36)
