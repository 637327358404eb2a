"""Tables as a notebook leaves them, and fits that go wrong."""

import numpy as np
import pandas as pd
import pytest

from qiskit_qtwin.twin import QMLPRegressor

LOADS = np.random.default_rng(0).normal(size=(200, 2))
SENSORS = pd.DataFrame(LOADS @ [[1, 0, 1], [0, 1, 1]], columns=list("abc"))


def quick_twin():
    return QMLPRegressor(circuit="removed", max_epochs=1, random_state=0)


def test_a_failed_fit_leaves_the_twin_as_it_was():
    twin = quick_twin().fit(SENSORS, LOADS)
    with pytest.raises(ValueError, match="each case needs one row"):
        twin.fit(SENSORS.iloc[:, ::-1], LOADS[1:])
    np.testing.assert_allclose(twin.predict(SENSORS), LOADS, atol=0.1)


def test_masked_readings_are_dead_channels():
    twin = quick_twin().fit(SENSORS.to_numpy(), LOADS)
    hidden = np.eye(200, 3, dtype=bool)
    masked = np.ma.masked_array(np.where(hidden, 1e36, SENSORS), hidden)
    assessed = twin.assess(masked)
    np.testing.assert_array_equal(assessed.dead, hidden)
    np.testing.assert_allclose(assessed.field, LOADS, atol=0.1)
    with pytest.raises(ValueError, match="NaN in row 0"):
        twin.fit(masked, LOADS)


def test_a_column_of_times_is_named():
    timed = SENSORS.assign(when=pd.date_range("2026-01-01", periods=200))
    with pytest.raises(ValueError, match="times in column 'when'"):
        quick_twin().fit(timed, LOADS)


def test_a_twin_of_few_cases_says_why_it_takes_no_gaps():
    twin = quick_twin().fit(SENSORS[:3], LOADS[:3])
    with pytest.raises(ValueError, match=r"column 'b'\. This twin had too few cases"):
        twin.predict(SENSORS.assign(b=np.nan))
