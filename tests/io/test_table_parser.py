"""The one parser: every line accounted for, however the bytes arrive."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qiskit_qtwin.io.tables import read_table
from qiskit_qtwin.io.tables.joining import stack_rows
from qiskit_qtwin.io.tables.log_follower import LogFollower, Position
from qiskit_qtwin.io.tables.text.parser import TableParser

NAN = np.nan


def parse(text, cuts=()):
    data = text if isinstance(text, bytes) else text.encode()
    parser, ends = TableParser("t.csv"), [*cuts, len(data)]
    blocks = [b for s, e in zip([0, *cuts], ends, strict=True) for b in parser.feed(data[s:e])]
    return stack_rows(block.table for block in blocks + parser.finish())


@st.composite
def logs(draw):
    """The bytes of a log; and its names, rows, their lines and its odd lines, known by making."""
    separator, decimal = draw(st.sampled_from([",.", ";,", ";.", "\t.", "\t,", " .", "|."]))
    names = ["a", "µb", "c", "d"][: draw(st.integers(2, 4))]
    has_time, quote = draw(st.booleans()), draw(st.sampled_from(["", '"']))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    order = list(range(len(names)))

    def header():
        cells = ["Time"] * has_time + [names[column] for column in order]
        return separator.join(f"{quote}{cell}{quote}" for cell in cells)

    lines = [*draw(st.sampled_from([[], ["Bridge log"], ["# by hand", ""]])), header()]
    kinds = ["row", "row", "blank", "note", "comment", "header", "swap", "torn", "long", "gap"]
    plan = draw(st.lists(st.sampled_from([*kinds, "code", "error", "nul"]), max_size=12))
    plan = ["row"] * draw(st.sampled_from([3, 3, 3, 395])) + plan + ["row"] * (len(plan) + 1)
    rows, row_lines, odd = [], [], []
    for kind in plan:
        row = rng.normal(size=len(names)) * 10.0 ** rng.integers(-20, 5)
        cells = [repr(float(row[column])).replace(".", decimal) for column in order]
        if mark := {"gap": "NAN", "code": "9.9E+37", "error": "OVER"}.get(kind):
            cells[-1], row[order[-1]] = mark, NAN
        cells = [f"{quote}2026-03-01T10:00:{len(rows) % 60:02}{quote}"] * has_time + cells
        if kind == "swap":
            order.reverse()
        text = {
            "blank": "",
            "note": "restarted",
            "comment": "# battery 12 V",
            "header": header(),
            "swap": header(),
            "torn": separator.join(cells[:-1]),
            "long": separator.join(cells + cells[-2:]),
            "nul": "\0\0" + separator.join(cells),
        }.get(kind, separator.join(cells))
        lines.append(text)
        if kind not in ("blank", "note", "comment", "header", "swap"):
            rows.append(row * NAN if kind in ("torn", "long", "nul") else row)
            row_lines.append(len(lines))
        if kind not in ("row", "blank", "gap", "code"):
            odd.append(len(lines))
    end = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    text = end.join(lines) + draw(st.sampled_from([end, ""]))
    data = text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"])))
    near_an_end = st.integers(0, min(400, len(data)))
    cuts = draw(st.lists(near_an_end | near_an_end.map(lambda n: len(data) - n), max_size=8))
    return data, sorted(cuts), names, np.array(rows), row_lines, odd


@settings(max_examples=60, derandomize=True, deadline=None)
@given(logs(), st.booleans())
def test_a_file_and_a_live_log_agree_however_the_bytes_arrive(log, restarts):
    data, cuts, names, rows, row_lines, odd = log
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "t.csv")
        follower, position, live = LogFollower(path), Position(), []
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            with path.open("ab") as file:
                file.write(data[start:end])
            follower = LogFollower(path) if restarts else follower
            while news := follower.read(position, 150, to_the_end=end is None):
                live.append(news.block.table)
                position = news.position
        whole = read_table(path)
    for table in (whole, parse(data, cuts), stack_rows(live)):
        assert (table.names, table.lines.tolist()) == (names, row_lines)
        np.testing.assert_array_equal(table.values, rows)
        assert table.labels.equals(whole.labels)
        assert all(any(f"line {line}" in note for note in table.notes) for line in odd)


@pytest.mark.parametrize(
    "odd", ["a,b,c", "# restarted", "battery low", "Total,1,2", "x,y,z", "---"]
)
@pytest.mark.parametrize("place", [0, 1, 120, 299, 300])
def test_an_odd_line_costs_no_row(odd, place):
    rows = np.random.default_rng(0).normal(size=(300, 3))
    lines = [",".join(map(repr, row)) for row in rows.tolist()]
    table = parse("\n".join(["a,b,c", *lines[:place], odd, *lines[place:]]))
    np.testing.assert_array_equal(table.values, rows)
    assert f"line {place + 2}" in "".join(table.notes) or place == 0


@pytest.mark.parametrize(
    ("text", "names", "units", "values"),
    [
        ("# a b\n1.5 2\n", ["a", "b"], {}, [[1.5, 2]]),
        ("# a b\n1.5,2\n", ["a", "b"], {}, [[1.5, 2]]),
        ("#a,b\n#mm,kN\n1.5,2\n", ["a", "b"], {"a": "mm", "b": "kN"}, [[1.5, 2]]),
        ("% Nodes: 1\n% X    u (m)\n0  2.5\n", ["X", "u (m)"], {"u (m)": "m"}, [[0, 2.5]]),
        ("% x u (m) @ t=1\n0 2.5\n", ["x", "u (m) @ t=1"], {"u (m) @ t=1": "m"}, [[0, 2.5]]),
        ("# made by hand\na,b\n1.5,2\n", ["a", "b"], {}, [[1.5, 2]]),
        ("Plot Title: x,,,\n#,a,b,EOF\n7,1.5,2,\n", ["a", "b"], {}, [[1.5, 2]]),
        ("a,b\nabout 1.125,2000\n3,4\n", ["a", "b"], {}, [[NAN, 2000], [3, 4]]),
        ("#,a,b\n7,1.5,2\n", ["a", "b"], {}, [[1.5, 2]]),
        ('"a" "b"\n"1" 1.5 2\n"2" 3 4\n', ["a", "b"], {}, [[1.5, 2], [3, 4]]),
        ("time a b\n2026-03-01 10:00:00 1.5 2\n", ["a", "b"], {}, [[1.5, 2]]),
        ("Site,Pier\nRate,100\nGain,2\n\na,b\n1.5,2\n", ["a", "b"], {}, [[1.5, 2]]),
        ("Tilt,Tilt\na,b\nmrad,mrad\n1.5,2\n", ["a", "b"], {"a": "mrad", "b": "mrad"}, [[1.5, 2]]),
        ("Time,a,b\n,mm,\n0,1.5,2\n", ["a", "b"], {"a": "mm"}, [[1.5, 2]]),
        ("Time,a,b\nGain,9,9\n0,1.5,2\n1,3,4\n", ["a", "b"], {}, [[1.5, 2], [3, 4]]),
        ("Time,101,205\n0,1.5,2\n", ["101", "205"], {}, [[1.5, 2]]),
        ("Time,1,2\n0,1.5,2\nTime,2,1\n1,4,3\n", ["1", "2"], {}, [[1.5, 2], [3, 4]]),
        ('"a\n[mm]",b\n1.5,2\n', ["a [mm]", "b"], {"a [mm]": "mm"}, [[1.5, 2]]),
        ('note,a\n"two\nlines",1.5\nx,2\n', ["a"], {}, [[1.5], [2]]),
        ("a (top),b(1)\n1.5,2\n", ["a (top)", "b(1)"], {}, [[1.5, 2]]),
        (",LC,a\n5,1,1.5\n2,2,3\n", ["a"], {}, [[1.5], [3]]),
        ("Unnamed: 0,Load Case,a\n0,1,1.5\n", ["a"], {}, [[1.5]]),
        ('a,b\n"1,234",0.5\n"-1,234,567",1\n', ["a", "b"], {}, [[1234, 0.5], [-1234567, 1]]),
        ("a\tb\n1,234\t7\n0,5\t1\n", ["a", "b"], {}, [[1.234, 7], [0.5, 1]]),
        ("a\tb\n1.5\t1,0145\n15.\t1,217\n", ["a", "b"], {}, [[1.5, 1.0145], [15, 1.217]]),
        ("a;b\n1'234.5;1.0D+02\n+1;.5\n", ["a", "b"], {}, [[1234.5, 100], [1, 0.5]]),
        ("a,b\n0.000000000000000000012345,1\n", ["a", "b"], {}, [[1.2345e-20, 1]]),
        ("a,b\nm,m\n1,2\na,b\nmm,m\n3,4\n", ["a", "b"], {"a": "m", "b": "m"}, [[1, 2], [0.003, 4]]),
        ("a,b,c\n1,2,3\nc,x,a\n4,5,6\n", ["a", "b", "c"], {}, [[1, 2, 3], [6, NAN, 4]]),
        ("a,b\n1,2\na,c,b\n3,9,4\n5,9,6\n", ["a", "b"], {}, [[1, 2], [3, 4], [5, 6]]),
        ("Time,a\n0,1\n1,2\nTime,c\n0,9\n", ["a"], {}, [[1], [2], [NAN]]),
        ("Time,a,b\n0,OFF,OFF\n1,3,4\n", ["a", "b"], {}, [[NAN, NAN], [3, 4]]),
        ("Time,a,b\n10:00,OFF,OFF\n10:01,3,4\n", ["a", "b"], {}, [[NAN, NAN], [3, 4]]),
        ("a,b\n# mm,kN\n1,2\n", ["a", "b"], {"a": "mm", "b": "kN"}, [[1, 2]]),
        ("T,a\n°C,mm\n10,1\n11,2\n", ["T", "a"], {"T": "°C", "a": "mm"}, [[10, 1], [11, 2]]),
        ("T,N\n10,100\n11,200\n13,300\n", ["T", "N"], {}, [[10, 100], [11, 200], [13, 300]]),
        ("T,n,a\n0,1,7\n0.5,3,7\n", ["a"], {}, [[7], [7]]),
        (",,a\n,0.3,1\n,0.1,2\n", ["a"], {}, [[1], [2]]),
        ("LC,a\n1,1\n2,3\nMax,3\nStd Dev,1.4\n", ["a"], {}, [[1], [3]]),
        ("Line#,Seconds,Sample Time,t/s,LC_ID,a\n1,2,3,4,5,6\n", ["a"], {}, [[6]]),
    ],
)
def test_headers_labels_and_numbers(text, names, units, values):
    table = parse(text)
    assert (table.names, table.units) == (names, units)
    np.testing.assert_array_equal(table.values, values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b\n"1,234",2\n', "decimals or thousands"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "has 2 names, but the rows have 4"),
        ("a,b\n1,234.5,2\n7,100.5,3\n", "has 2 names, but the rows have 3"),
        ("a,b\nmm,mm\n1,2\na,b\nkN,mm\n3,4\n", "from 'kN' to 'mm'"),
    ],
)
def test_what_is_ambiguous_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)


def test_a_torn_row_keeps_its_place_and_has_no_values():
    table = parse('Time,a,b\n"10:00",1,2\n"10:0\n"10:02",3.2\n"10:03",5,6\n')
    assert table.damaged.tolist() == [False, True, True, False]
    np.testing.assert_array_equal(table.values, [[1, 2], [NAN, NAN], [NAN, NAN], [5, 6]])
    assert table.take_rows(~table.damaged).complete().shape == (2, 2)
