from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qiskit_qtwin.twin import QMLPRegressor, WildValueWarning, nrmse
from qiskit_qtwin.twin.wild_values import find_wild_values


def structure(loads, seed=0):
    rng = np.random.default_rng(seed)
    sensors = loads @ rng.normal(size=(3, 5)) + 0.01 * rng.normal(size=(len(loads), 5))
    return sensors, (loads + 0.1 * loads * np.tanh(loads)) @ rng.normal(size=(3, 20))


def cells(*tables):
    return [(value.in_sensors, value.row, value.column) for value in find_wild_values(*tables)]


@pytest.mark.parametrize("in_sensors", [True, False])
@pytest.mark.parametrize("size", [4, -50, 1e30])
def test_the_cell_is_found_even_inside_the_columns_range(in_sensors, size):
    tables = structure(np.random.default_rng(1).normal(size=(300, 3)))
    column = tables[not in_sensors][:, 2]
    column[17] += size * column.std()
    assert cells(*tables) == [(in_sensors, 17, 2)]


def test_repeated_codes_fixed_nodes_and_diverged_cases():
    sensors, fields = structure(np.random.default_rng(1).normal(size=(300, 3)))
    sensors[[5, 6, 90], 1] = 9999
    fields[:, 0] = 0
    fields[100, 0] = 500
    fields[200, 3:] = np.r_[np.full(16, 1e9), 1e12]
    assert cells(sensors, fields) == [
        *((True, row, 1) for row in (5, 6, 90)),
        (False, 100, 0),
        (False, 200, 19),
    ]


@pytest.mark.parametrize("count", [20, 300])
def test_heavy_tailed_loads_are_not_wild(count):
    for seed in range(20):
        loads = np.random.default_rng(seed).standard_cauchy((count, 3))
        assert not cells(*structure(loads, seed))


def test_trucks_are_not_wild(real_data):
    passes = [pd.read_csv(path) for path in real_data.glob("shm/nebraska_bridge/*.csv")]
    assert len(passes) == 9
    for table in (*passes, pd.concat(passes), pd.concat(passes)[::50]):
        gauges = table.filter(regex="^B")
        sensors = gauges.filter(regex="B4531|B7042|B7039|B6182")
        assert not cells(sensors.to_numpy(), gauges.drop(columns=sensors.columns).to_numpy())


@pytest.mark.parametrize(("side", "column"), [(0, "S2_y"), (1, "uz_170")])
def test_neither_the_fit_nor_the_fault_check_suffers(bridge, unseen, side, column):
    tables = [table[:300].copy() for table in bridge.tables()]
    tables[side].loc[40, column] = 9999.0
    twin = QMLPRegressor(max_epochs=10, learn_dead_channels=False, random_state=0)
    with pytest.warns(WildValueWarning, match=rf"row 40 \(from 0\), column '{column}': 9999 is"):
        twin.fit(*tables)
    sensors, fields = unseen.tables()
    assert nrmse(fields, twin.predict(sensors)) < 0.06
    drifted = sensors.assign(S2_y=sensors.S2_y + 3 * sensors.S2_y.std())
    assert twin.assess(sensors, None).unusual.mean() < 0.05
    assert twin.assess(drifted, None).unusual.mean() > 0.9


def test_a_twin_of_format_1_keeps_its_limits_when_saved_again(tmp_path):
    old = QMLPRegressor.load(Path(__file__).parents[1] / "models" / "twin-default-1.qtwin")
    # In format 1, such a calibration case raised the limits.
    old.trust_.check.source.readings[0, 0] = 1000
    old.save(tmp_path / "again.qtwin")
    twin = QMLPRegressor.load(tmp_path / "again.qtwin")
    reading = twin.surrogate_.mean[None].copy()
    reading[0, 0] += 50 / twin.surrogate_.gain[0]
    assert not twin.assess(reading).unusual[0]
    untouched = QMLPRegressor.load(Path(__file__).parents[1] / "models" / "twin-default-1.qtwin")
    assert untouched.assess(reading).unusual[0]
