import numpy as np
import pytest
from scipy.stats import spearmanr

from qiskit_qtwin.datasets import load_bridge
from qiskit_qtwin.twin import DeadChannelWarning, QMLPRegressor, nrmse, rank_sensors


def covered(model, sensors, fields, coverage=0.95):
    lower, upper = model.predict_interval(sensors, coverage)
    inside = (lower <= fields) & (fields <= upper)
    moves = fields.std(axis=0) > 1e-12
    assert inside[:, fields.std(axis=0) == 0].all()
    return inside[:, moves].mean()


def without(sensors, *channels):
    return np.where(np.isin(range(7), channels), np.nan, sensors)


@pytest.mark.parametrize(("coverage", "slack"), [(0.95, 0.02), (0.8, 0.05)])
def test_intervals_cover(twin, unseen, coverage, slack):
    assert covered(twin, unseen.sensors, unseen.fields, coverage) == pytest.approx(
        coverage, abs=slack
    )


def test_intervals_widen_where_errors_are_large_and_far_from_the_data(twin, unseen):
    assessed = twin.assess(unseen.sensors)
    errors = np.linalg.norm(assessed.field - unseen.fields, axis=1)
    assert spearmanr(errors, assessed.half_width.sum(axis=1)).statistic > 0.4
    assert twin.assess(5 * unseen.sensors).half_width.mean() > 2 * assessed.half_width.mean()


def test_the_bayesian_spread_covers_and_is_saved(unseen, tmp_path):
    bridge = load_bridge(1500, noise=0.01, seed=6)
    model = QMLPRegressor(
        spread="bayesian", learn_dead_channels=False, max_epochs=60, random_state=0
    )
    model.fit(bridge.sensors, bridge.fields).save(tmp_path / "m.qtwin")
    assert covered(model, unseen.sensors, unseen.fields) == pytest.approx(0.95, abs=0.025)
    widths = model.assess(unseen.sensors[:50]).half_width
    assert widths.sum(axis=1).max() > 1.5 * widths.sum(axis=1).min()
    np.testing.assert_allclose(
        QMLPRegressor.load(tmp_path / "m.qtwin").assess(unseen.sensors[:9]).half_width, widths[:9]
    )


@pytest.mark.parametrize("dead", [(1,), (3,), (0, 6)])
def test_dead_channels_are_named_and_still_covered(twin, unseen, dead):
    with pytest.warns(DeadChannelWarning, match=", ".join(unseen.sensor_names[c] for c in dead)):
        assert 0.92 < covered(twin, without(unseen.sensors, *dead), unseen.fields) < 0.975


def test_a_dead_channel_costs_little_more_than_never_having_it(twin, unseen):
    bridge, others = load_bridge(1500, noise=0.01, seed=6), [0, 1, 2, 3, 5, 6]
    own = QMLPRegressor(max_epochs=250, learn_dead_channels=False, random_state=0)
    expected = nrmse(
        unseen.fields,
        own.fit(bridge.sensors[:, others], bridge.fields).predict(unseen.sensors[:, others]),
    )
    assert nrmse(unseen.fields, twin.assess(without(unseen.sensors, 4)).field) < 1.5 * expected


def test_an_empty_row(twin):
    assert np.isnan(twin.assess(np.full((1, 7), np.nan)).field).all()
    with pytest.raises(ValueError, match="Every channel is NaN in row 0"):
        twin.predict(np.full((1, 7), np.nan))


def test_normal_readings_are_seldom_flagged(twin, unseen):
    assert twin.assess(unseen.sensors).unusual.mean() < 0.01
    assert twin.assess(without(unseen.sensors, 2)).unusual.mean() < 0.01


@pytest.mark.parametrize(
    ("channel", "fault", "least"),
    [
        (1, lambda values: values + 6 * values.std(), 0.99),
        (3, lambda values: np.full_like(values, values.std()), 0.7),
        (5, lambda values: values + values.std() * np.linspace(1, 2, len(values)), 0.9),
        (0, np.degrees, 0.95),
    ],
    ids=["spike", "stuck", "drift", "degrees"],
)
def test_faults_are_flagged_with_their_channel(twin, unseen, channel, fault, least):
    sensors = unseen.sensors[:400].copy()
    sensors[:, channel] = fault(sensors[:, channel])
    assessed = twin.assess(sensors)
    assert assessed.unusual.mean() > least
    named = assessed.suspect[assessed.suspect >= 0]
    assert len(named) > 0.5 * assessed.unusual.sum()
    assert (named == channel).mean() > 0.95


def test_the_file_carries_everything(twin, unseen, tmp_path):
    twin.save(tmp_path / "m.qtwin")
    loaded = QMLPRegressor.load(tmp_path / "m.qtwin")
    assert (loaded.units_["S1_x"], loaded.units_["uz_7"]) == ("rad", "m")
    np.testing.assert_array_equal(loaded.mesh_.cells["line"], unseen.elements)
    sensors = np.r_[without(unseen.sensors[:5], 3), 9 * unseen.sensors[:5]]
    for name, value in vars(twin.assess(sensors)).items():
        np.testing.assert_array_equal(getattr(loaded.assess(sensors), name), value)


def test_too_few_cases_for_the_coverage(twin, unseen):
    with pytest.raises(ValueError, match="needs 9999 held-out cases"):
        twin.predict_interval(unseen.sensors, 0.9999)


def test_placement_is_the_greedy_ridge_choice():
    rng = np.random.default_rng(0)
    fields = rng.normal(size=(200, 5)) @ rng.normal(size=(5, 30)) * rng.uniform(0, 2, 30)
    centred = fields - fields.mean(axis=0)
    floor = 0.3**2 * np.median(np.square(centred).sum(axis=0))

    def left(columns):
        seen = centred[:, columns]
        explained = (
            centred.T
            @ seen
            @ np.linalg.solve(seen.T @ seen + floor * np.eye(len(columns)), seen.T @ centred)
        )
        return (1 - explained.trace() / np.square(centred).sum()) ** 0.5

    chosen, errors = rank_sensors(fields, fields, 4, noise=0.3)
    for step in range(4):
        best = min(left([*chosen[:step], c]) for c in range(30) if c not in chosen[:step])
        assert errors[step] == pytest.approx(best) == pytest.approx(left(chosen[: step + 1]))
