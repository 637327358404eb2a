import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from qiskit_qtwin.twin.uncertainty.checks.faults import usual_limits
from qiskit_qtwin.twin.uncertainty.checks.mixture import Mixture


def log_densities(mixture, reading, known):
    return np.log(mixture.weights) + [
        multivariate_normal(mean[known], covariance[np.ix_(known, known)]).logpdf(reading[known])
        if known.any()
        else 0
        for mean, covariance in zip(mixture.means, mixture.covariances, strict=True)
    ]


@given(st.integers(1, 4), st.lists(st.booleans(), min_size=1, max_size=6), st.integers(0, 99))
def test_conditionals_are_the_textbook_ones(components, dead, seed):
    rng, dead, channels = np.random.default_rng(seed), np.array(dead), len(dead)
    roots = rng.normal(size=(components, channels, channels))
    mixture = Mixture(
        rng.dirichlet(np.full(components, 3)),
        rng.normal(size=(components, channels)),
        roots @ roots.transpose(0, 2, 1) + 0.1 * np.eye(channels),
    )
    reading = rng.normal(size=channels)
    found = mixture.conditionals(np.where(dead, np.nan, reading)[None])
    expected = logsumexp(log_densities(mixture, reading, ~dead))
    assert found.log_density[0] == pytest.approx(expected, abs=1e-5)
    for channel in range(channels):
        known = ~dead & (np.arange(channels) != channel)
        logs, moments = log_densities(mixture, reading, known), []
        for mean, covariance in zip(mixture.means, mixture.covariances, strict=True):
            slopes = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known, channel])
            centre = mean[channel] + slopes @ (reading - mean)[known]
            variance = covariance[channel, channel] - slopes @ covariance[known, channel]
            moments.append([centre, variance + centre**2])
        first, second = softmax(logs) @ moments
        assert found.estimates[0, channel] == pytest.approx(first, abs=1e-4)
        assert found.spreads[0, channel] ** 2 == pytest.approx(second - first**2, abs=1e-3)
        assert found.log_without[0, channel] == pytest.approx(logsumexp(logs), abs=1e-5)


def test_one_odd_case_does_not_raise_the_limits():
    measures = np.abs(np.random.default_rng(0).normal(size=(100, 3)))
    measures[0, 0] = 1000
    assert usual_limits(measures).max() < 15 < 50 < usual_limits(measures, caps_lone_case=False)[0]
