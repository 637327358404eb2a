import numpy as np
import pytest
from sklearn.datasets import make_blobs

from qiskit_qtwin.twin import analyse_clusters, compare_models, error_metrics
from qiskit_qtwin.twin.plots import plot_clusters


def test_metrics_by_hand():
    true = np.array([[0.0, 10, 5], [2, 14, 5]])
    metrics = error_metrics(true, true + np.array([1, 0, 0]))
    assert metrics["mse"] == pytest.approx(1 / 3)
    assert metrics["nrmse"] == pytest.approx((1 / 5) ** 0.5)
    assert metrics["nrmse_range"] == pytest.approx(3**-0.5 / 14)
    assert metrics["nrmse_std"] == pytest.approx(3**-0.5 / true.std())
    assert metrics["r2"] == pytest.approx(0.5)
    with pytest.raises(ValueError, match="shape"):
        error_metrics(true, true[:, 0])


def test_clustering_finds_four_blobs():
    sensors, _ = make_blobs(300, centers=10 * np.eye(4), random_state=0)
    analysis = analyse_clusters(sensors, sensors, [2, 3, 4, 5, 8], random_state=0, max_epochs=60)
    assert [analysis.choices[c] for c in ("elbow", "silhouette", "davies_bouldin")] == [4, 4, 4]
    assert analysis.best > 3  # A narrower layer cannot carry four independent outputs.
    drawn = plot_clusters(analysis).axes[1].lines[0].get_ydata()
    np.testing.assert_array_equal(drawn, analysis.silhouette)


def test_a_model_that_is_too_large_does_not_end_the_comparison():
    sensors = np.random.default_rng(0).normal(size=(60, 25))
    cases = sensors, sensors[:, :2]
    refused, ridge = compare_models(cases, cases, ["quantum_classical", "ridge_pod"])
    assert "Too many qubits" in refused.refusal
    assert ridge.metrics["nrmse"] < 1e-6
