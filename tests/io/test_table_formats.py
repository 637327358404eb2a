"""Loggers' formats, fault codes, picking columns, and reading in blocks."""

import gzip

import nptdms
import numpy as np
import pandas as pd
import pytest

from qiskit_qtwin.io.tables import read_blocks, read_table, table_writer

NAN = np.nan
HOBO = (
    '"Plot Title: Deck"\n"#","Date Time, GMT+01:00","Temp, °C (LGR S/N: 1, SEN S/N: 2)",'
    '"RH, % (LGR S/N: 1)","End Of File (LGR S/N: 1)"\n1,03/01/26 01:00:00 AM,5.0,70.0,\n'
    "2,03/01/26 02:00:00 AM,-888.88,70.5,\n3,03/01/26 02:10:00 AM,,,Logged\n"
)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.txt").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "t.txt", **options)

    return read


def test_hobo(read):
    table = read(HOBO)
    np.testing.assert_array_equal(table.values, [[5, 70], [NAN, 70.5]])
    assert list(table.units.values()) == ["°C", "%"]
    assert "line 5: it marks an event" in table.notes[-1]
    pieces = ["RH", "% (LGR S/N: 1)", "Temp", "°C (LGR S/N: 1", "SEN S/N: 2)"]
    assert table.matching(pieces).values[0].tolist() == [70, 5]
    assert table.matching(["Temp*", "RH*"]).values[0].tolist() == [5, 70]


def test_labview_segments_keep_their_units(read):
    segment = (
        "\nChannels\t2\t\t\nSamples\t1\t1\t\nY_Unit_Label\t{}\tV\t\nX0\t0,0E+0\t0,0E+0\t\n"
        "Delta_X\t0,1\t0,1\t\n***End_of_Header***\t\t\t\nX_Value\tg1\tg2\tComment\n{}\n"
    )
    table = read(
        "LabVIEW Measurement\t\nSeparator\tTab\n***End_of_Header***\t\n"
        + segment.format("mm", "0,0\t1,5\t2,5\tstart")
        + segment.format("m", "0,1\t0,003\t4,5")
    )
    assert table.values.tolist() == [[1.5, 2.5], [3, 4.5]]
    assert table.labels.to_dict("list") == {"X_Value": ["0.0", "0.1"], "Comment": ["start", ""]}


def test_fault_codes(read):
    rows = "1,-7999\n-2147483648,-9.9E+37\nINF,999\n"
    toa5 = read('"TOA5","x"\n"a","b"\n"",""\n"Smp","Smp"\n' + rows)
    np.testing.assert_array_equal(toa5.values, [[1, NAN], [NAN, NAN], [NAN, 999]])
    own = read("a,b\n" + rows, fault_codes=[999])
    np.testing.assert_array_equal(own.values, [[1, -7999], [NAN, NAN], [NAN, NAN]])
    assert "line 3, column 'a': -2147483648 is a fault code" in own.notes[0]


def test_columns_by_number_are_found_again(read):
    table = read("0.1 1.5 2.5 3.5\n0.2 4 5 6\n")
    assert table.matching(["2-"]).values[0].tolist() == [1.5, 2.5, 3.5]
    picked = table.matching(["4", "2"])
    assert table.channels(picked.names, 2).values[0].tolist() == [3.5, 1.5]
    assert read("Time,a,b\n0,1.5,2\n").matching(["3"]).names == ["b"]
    with pytest.raises(ValueError, match="no column '5'"):
        table.matching(["5"])


def test_channels_are_converted_and_may_be_labels(read):
    table = read("LC,S1 [rad],T (deg C)\n7,0.002,20\n")
    picked = table.channels(["S1 [mrad]", "T", "LC"], 3, {"S1 [mrad]": "mrad", "T": "K"})
    np.testing.assert_allclose(picked.values, [[2, 293.15, 7]])


def test_a_workbook_names_its_other_sheets(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"a": [1.5, 2, 3]}).to_excel(book, sheet_name="May")
        pd.DataFrame({"a": [4.5]}).to_excel(book, sheet_name="June")
    assert "'May' was read, and not 'June'" in read_table(path).notes[0]
    assert read_table(f"{path}::June").values.tolist() == [[4.5]]


def test_tdms(tmp_path):
    fast = {"wf_increment": 0.5, "unit_string": "mm"}
    with nptdms.TdmsWriter(path := tmp_path / "a.tdms") as writer:
        writer.write_segment(
            [
                nptdms.ChannelObject("deck", "a", np.array([1.0, 2, 3]), fast),
                nptdms.ChannelObject("deck", "b", np.float32([4, 9.9e37, 6]), fast),
                nptdms.ChannelObject("air", "T", np.array([20.0]), {"wf_increment": 60.0}),
            ]
        )
    table = read_table(path)
    np.testing.assert_array_equal(table.values, [[1, 4], [2, NAN], [3, 6]])
    assert (table.units["a"], table.ids()["Time"].tolist()) == ("mm", [0, 0.5, 1])
    assert "'T' differ in length or rate" in table.notes[0]
    assert read_table(f"{path}::air").values.tolist() == [[20]]


@pytest.mark.parametrize("name", ["a.csv", "a.npy", "by_column.npy", "a.npz", "a.parquet", "a.gz"])
def test_blocks_add_up_to_the_file(name, tmp_path, monkeypatch):
    monkeypatch.setattr("qiskit_qtwin.io.tables.files._VALUES_AT_ONCE", 1000)
    monkeypatch.setattr("qiskit_qtwin.io.tables.files._BYTES_AT_ONCE", 10_000)
    values, path = np.random.default_rng(0).normal(size=(1500, 2)), tmp_path / name
    frame = pd.DataFrame(values, columns=["a", "b"])
    if name in ("a.csv", "a.npy"):
        with table_writer(path, ["a", "b"]) as writer:
            for part in np.split(values, 3):
                writer.append(part, pd.DataFrame())
    else:
        {
            "by_column.npy": lambda: np.save(path, np.asfortranarray(values)),
            "a.npz": lambda: np.savez_compressed(path, values),
            "a.parquet": lambda: frame.set_axis(np.arange(1500) ** 2).to_parquet(path),
            "a.gz": lambda: path.write_bytes(gzip.compress(frame.to_csv().encode())),
        }[name]()
    blocks = [table.values for table in read_blocks(path)]
    assert len(blocks) > 2
    np.testing.assert_array_equal(np.concatenate(blocks), values)


def test_real_labview_and_hobo_files(real_data):
    for name, shape, first, units in [
        ("labview/short.lvm", (10, 2), 0.914018, ["Newtons", "m/s^2"]),
        ("labview/no_decimal_separator.lvm", (4, 3), -0.008807, ["g"] * 3),
        ("labview/with_comments.lvm", (9, 3), 1.833787, ["MPa", "°C", "ml"]),
        ("labview/with_empty_fields.lvm", (7, 3), -0.011923, []),
        ("hobo/U23-001_HOBOware.csv", (1000, 4), 31.44, ["°F", "%", "V", "°F"]),
        ("hobo/MX2301_HOBOmobile.csv", (986, 3), 54.23, ["*F", "%", "*F"]),
    ]:
        table = read_table(real_data / "shm" / name)
        assert (table.complete().shape, table.values[0, 0]) == (shape, first)
        assert list(table.units.values()) == units
    path = real_data / "shm/labview/nptdms_test_data_raw1.tdms"
    expected = nptdms.TdmsFile.read(path).as_dataframe()
    np.testing.assert_array_equal(read_table(path).values, expected)
