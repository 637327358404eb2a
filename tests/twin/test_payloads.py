"""Messages as devices and cloud platforms send them."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qiskit_qtwin.twin.live.mqtt.address import Address
from qiskit_qtwin.twin.live.mqtt.assembly import Assembler, Reading
from qiskit_qtwin.twin.live.mqtt.inbox import Message
from qiskit_qtwin.twin.live.mqtt.payloads import Part, PayloadReader

NAMES = ["S1_x", "S1_y", "S2_x"]
ISO = "2027-01-02T10:00:00Z"
UNIX = "1798884000000"


def read(payload, topic="bridge", names=NAMES):
    payload = payload if isinstance(payload, bytes) else payload.encode()
    parts = PayloadReader(names).read(topic, payload)
    return [(part.time, [part.values.get(index) for index in range(3)]) for part in parts]


@pytest.mark.parametrize(
    ("time", "payload"),
    [
        ("", '{"S2_x": 3, "S1_x": 1.5, "S1_y": -2, "battery": 3.3, "gps": [1, 2, 3]}'),
        ("", '\ufeff{"s1.X": "1.5", "S1-y": "-2", "S2 x": "3,0"}'),
        ("", b'{"S1_x": 1.5, "S1_y": -2, "S2_x": 3}\0'),
        (UNIX, '{"ts": 1798884000000, "values": {"S1_x": 1.5, "S1_y": -2, "S2_x": 3}}'),
        (UNIX, '{"timestamp": 1798884000000, "values": [1.5, -2, 3]}'),
        (UNIX, '{"meta": {"ts": 1798884000000}, "S1": {"x": 1.5, "y": -2}, "S2": {"x": 3}}'),
        (
            ISO,
            '{"received_at": "2027-01-02T10:00:00Z", "uplink_message": {"rx_metadata": [{"rssi": '
            '-9}], "decoded_payload": {"S1_x": 1.5, "S1_y": -2, "S2_x": 3}}}',
        ),
        (
            "2027-01-02 10:00:00",
            '{"time": "10:00:00", "date": "2027-01-02", "S1_x": 1.5, "S1_y": -2, "S2_x": 3}',
        ),
        (
            UNIX,
            '[{"bt": 1798884000000, "n": "S1_x", "v": 1.5}, {"n": "S1_y", "v": -2}, '
            '{"n": "S2_x", "v": 3}]',
        ),
        ("", '{"data": [{"sensor": "S1", "x": 1.5, "y": -2}, {"sensor": "S2", "x": 3}]}'),
        ("", '{"S1_x": {"value": 1.5}, "S1_y": {"value": -2}, "S2_x": {"value": 3}}'),
        ("", "[1.5, -2, 3]"),
        ("", "1.5,-2,3\r\n"),
        ("", "1,5;-2;3;"),
        ("", "S1_x,S1_y,S2_x,\n1.5,-2,3,\n,,,"),
        ("", "1.5 -2 3"),
        (ISO, f"{ISO},1.5,-2,3"),
        (ISO, f"S2_x,Time,S1_x,S1_y\n3,{ISO},1.5,-2"),
        ("", "S1_x=1.5&S1_y=-2&S2_x=3"),
        ("", "S1_x=1,5; S1_y=-2; S2_x=3"),
        (UNIX, f"tilt,site=pier S1_x=1.5,S1_y=-2,S2_x=3i {UNIX}"),
    ],
)
def test_one_reading(time, payload):
    assert read(payload) == [(time, [1.5, -2, 3])]


@pytest.mark.parametrize(
    "payload",
    [
        '[{"t": 7, "S1_x": 1, "S1_y": 2, "S2_x": 3}, {"t": 8, "S1_x": 4, "S1_y": 5, "S2_x": 6}]',
        '{"t": 7, "S1_x": 1, "S1_y": 2, "S2_x": 3}\n{"t": 8, "S1_x": 4, "S1_y": 5, "S2_x": 6}',
        '{"time": [7, 8], "S1_x": [1, 4], "S1_y": [2, 5], "S2_x": [3, 6]}',
        '{"S1_x": [{"ts": 7, "value": 1}, {"ts": 8, "value": 4}], "S1_y": [{"ts": 7, "value": 2}, '
        '{"ts": 8, "value": 5}], "S2_x": [{"ts": 7, "value": 3}, {"ts": 8, "value": 6}]}',
        "time;S1_x;S1_y;S2_x\n7;1;2;3\n8;4;5;6\n",
    ],
)
def test_several_readings(payload):
    assert read(payload) == [("7", [1, 2, 3]), ("8", [4, 5, 6])]


@pytest.mark.parametrize(
    ("topic", "payload"),
    [
        ("bridge/S1/y", "-2"),
        ("bridge/S1_y/value", "-2"),
        ("bridge/S1", '{"y": -2}'),
        ("bridge/S1/data", '{"y": -2}'),
        ("bridge/S1_y/state", "-2"),
        ("bridge", '{"device_id": "S1", "payload": {"y": -2}}'),
    ],
)
def test_one_channel(topic, payload):
    assert read(payload, topic) == [("", [None, -2, None])]


def test_missing_values_units_and_other_names():
    (part,) = PayloadReader(NAMES).read(
        "b", b'{"S1_x [mrad]": NaN, "S1_y": {"value": null, "unit": "deg"}, "S2_x": "OVER"}'
    )
    assert np.isnan(list(part.values.values())).all()
    assert part.units == {0: "mrad", 1: "deg"}
    (part,) = PayloadReader(NAMES).read("b", b"S1_x,S1_y,S2_x\nmrad,(deg),\n1,2,3")
    assert (part.values, part.units) == ({0: 1, 1: 2, 2: 3}, {0: "mrad", 1: "deg"})
    assert read("0.1,7,3,2,1", names=["5", "4", "3"]) == [("", [1, 2, 3])]
    both = '{"raw": {"S1_x": 900}, "scaled": {"S1_x": 1}}'
    assert read(both, names=["scaled.S1_x", "b", "c"]) == [("", [1, None, None])]
    with pytest.raises(ValueError, match="two fields for 'S1_x'"):
        read(both)
    with pytest.raises(ValueError, match="decimal comma"):
        read("1,5", "bridge/S1_x")
    assert read("0.1,1,2,3") == read("online") == read('{"rssi": -70}') == []


KEYS = st.sampled_from([*NAMES, "S1", "x", "time", "seq", "name", "value", "unit", ""])
DOCUMENTS = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=4) | KEYS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(st.lists(DOCUMENTS, min_size=3, max_size=3), st.sampled_from(["b", "b/S1", "b/S1_x"]))
def test_any_document_is_read_or_refused(documents, topic):
    for document in documents:
        try:
            parts = PayloadReader(NAMES).read(topic, json.dumps(document).encode())
        except ValueError:
            continue
        assert all(part.values and set(part.values) <= {0, 1, 2} for part in parts)


def test_a_total_below_a_table_is_no_reading():
    table = f"time,S1_x,S1_y,S2_x\n{ISO},1,2,3\nTotal,1,2,3\nMean:,1,2"
    assert read(table) == [(ISO, [1, 2, 3])]


def test_sensors_without_times_fall_into_step_again():
    """We join between two sensors' messages; each sends its value once a second."""
    assembler, readings = Assembler(3), []
    for second in range(5):
        for channel in range(second == 0, 3):
            message = Message(f"b/{channel}", b"", second + channel / 100)
            readings += assembler.add(Reading(Part({channel: second}), 0, message, {}))
    assert [list(each.part.values.values()) for each in readings[-3:]] == [
        [second] * 3 for second in (2, 3, 4)
    ]


def test_a_dead_sensor_does_not_hold_up_the_others():
    assembler = Assembler(3)
    assert assembler.add(Reading(Part({0: 1.0}), 1, Message("b/0", b"", 100.0), {})) == []
    assert assembler.overdue(100.5) == []
    assert [each.part.values for each in assembler.overdue(103.0)] == [{0: 1.0}]


def test_addresses():
    assert str(Address.parse("mqtts://Pier.example/a b/+/#")) == "mqtts://pier.example:8883/a b/+/#"
    assert Address.parse("mqtt://[::1]:99//a%40b") == Address("mqtt", "::1", 99, "/a@b")
    for text in (
        "mqtt://h",
        "mqtt://h/a#",
        "http://h/a",
        "mqtt://h:secret/a",
        "mqtt://h/a?p=secret",
    ):
        with pytest.raises(ValueError, match="address") as refusal:
            Address.parse(text)
        assert "secret" not in str(refusal.value)
