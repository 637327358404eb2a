import doctest

import numpy as np
import pandas as pd
import pytest

from qiskit_qtwin.io.cases import CaseSet, Side
from qiskit_qtwin.twin import RidgePOD, nrmse, rank_sensors, superpose_cases, superposition
from qiskit_qtwin.twin.analysis.comparison import split_cases
from qiskit_qtwin.twin.analysis.placement import place_sensors
from qiskit_qtwin.twin.sensors.written_errors import read_sensor_errors


def test_cases_are_sums_of_the_unit_loads_within_their_ranges():
    unit_fields = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 5)), columns=list("abcde"))
    unit_fields.attrs["units"] = {"a": "mm"}
    ranges = [(1, 1), (0, 40), (-5, 5)]
    factors, fields = superpose_cases(np.eye(3), unit_fields, ranges, random_state=0)
    np.testing.assert_allclose(fields, factors.to_numpy() @ unit_fields.to_numpy())
    np.testing.assert_allclose(np.c_[factors.min(), factors.max()], ranges, atol=0.05)
    assert (list(fields), fields.attrs) == (list("abcde"), {"units": {"a": "mm"}})


def test_many_loads_are_also_seen_at_rest_and_one_at_a_time():
    factors = superpose_cases(np.eye(8), np.eye(8), (0, 1), random_state=0)[0].to_numpy()
    second, first = np.sort(factors)[:, -2:].T
    assert (first < 0.2).sum() > 10
    assert ((first > 0.6) & (second < 0.2)).sum() > 10


def test_loads_that_the_sensors_confuse_are_counted():
    with pytest.warns(UserWarning, match="only 2 of 3 independent loads"):
        superpose_cases([[1, 0], [0, 1], [1, 1]], np.eye(3), (0, 1))


@pytest.mark.parametrize(
    ("fields", "ranges", "message"),
    [
        (np.eye(2), [1, 2, 3], "lowest and highest factor"),
        (np.eye(2), (1, 1), "No load varies"),
        ([[1], [np.nan]], (0, 1), r"Row 1 .* misses a value"),
        (pd.DataFrame({"SEQV0_7": [1, 2]}), (0, 1), "does not add up"),
    ],
)
def test_what_cannot_be_superposed(fields, ranges, message):
    with pytest.raises(ValueError, match=message):
        superpose_cases(np.eye(2), fields, ranges)


def test_too_many_cases_are_refused_at_once():
    with pytest.raises(ValueError, match="would take 16 GB"):
        superpose_cases(np.eye(2), np.eye(2), (0, 1), count=10**9)


def test_the_docstrings_example():
    assert tuple(doctest.testmod(superposition)) == (0, 2)


def test_an_error_with_a_unit_goes_to_the_channels_that_can_have_it():
    table = pd.DataFrame([[0, 0, 0], [2, 4, 6.0]], columns=["SG1", "T1", "T2"])
    sensors = Side(table, {"SG1": "strain", "T1": "rad", "T2": "mrad"})
    errors = read_sensor_errors(["noise=2 µrad", "gain=1%", "t2:Gain = 0.02"], sensors, 0.1)
    assert errors["noise"] == pytest.approx({"SG1": 0.1, "T1": 2e-6, "T2": 2e-3})
    assert errors["gain"] == {"SG1": 0.01, "T1": 0.01, "T2": 0.02}
    assert read_sensor_errors(["none"], sensors) == {}
    assert read_sensor_errors([], sensors) is None


def test_a_noisy_sensor_loses_its_place_to_a_quiet_one():
    load = np.random.default_rng(0).normal(size=(500, 1))
    load = (load - load.mean()) / load.std()
    candidates = pd.DataFrame(load * [10, 1], columns=["large", "small"])
    assert rank_sensors(candidates, load, 1)[0] == [0]
    errors = {"noise": {"large": 3, "small": 0.03}, "offset": {"small": 0.04}}
    chosen, (error,) = rank_sensors(candidates, load, 1, sensor_errors=errors)
    assert chosen == [1]
    assert error == pytest.approx(0.05 / np.hypot(1, 0.05))


def test_gauges_beside_millimetres_and_metres_beside_pascals_all_count():
    loads = np.random.default_rng(0).normal(size=(200, 2))
    candidates = pd.DataFrame(loads[:, [0, 0, 0, 1]] * [3, 2, 1, 1e-6], columns=list("abcd"))
    candidates.attrs["units"] = {"a": "mm", "b": "mm", "c": "mm", "d": "strain"}
    fields = pd.DataFrame(loads * [1e8, 1e-3], columns=["SX_1", "UX_1"])
    chosen, errors = rank_sensors(candidates, fields, 2)
    assert set(chosen) == {0, 3}
    assert errors[0] > 0.4
    assert errors[1] < 0.02


def test_a_placement_is_scored_as_ridge_regression_on_the_whole_field_is():
    rng = np.random.default_rng(0)
    loads = rng.normal(size=(50, 3))
    candidates = pd.DataFrame(loads[:, :2], columns=["a", "b"])
    fields = pd.DataFrame(loads @ rng.normal(size=(3, 80)))
    cases = CaseSet(Side(candidates), Side(fields))
    placement = place_sensors(cases, 2, noise=1e-5, sensor_errors=None, seed=0)
    train, test = split_cases(candidates, fields, seed=0)
    expected = nrmse(test[1], RidgePOD().fit(*train).predict(test[0]))
    assert placement.held_out == pytest.approx(expected, rel=0.01)
