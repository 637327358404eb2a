"""No GPU is needed: the meta device refuses to mix with the CPU, as a GPU does."""

import numpy as np
import pytest
import torch

from qiskit_qtwin.anomaly import AnomalyDetector, detector
from qiskit_qtwin.anomaly.training import fitting as scan_fitting
from qiskit_qtwin.io.model_file import saved_options
from qiskit_qtwin.nn.posteriors import base as posterior
from qiskit_qtwin.twin import QMLPRegressor, defaults
from qiskit_qtwin.twin.model import fitting as twin_fitting

SCAN = np.random.default_rng(0).normal(100, 1, (48, 48, 48)).astype(np.float32)
SENSORS = np.random.default_rng(0).normal(size=(60, 3))


class Stepped(Exception):
    """Carries the devices of a step's loss and gradients."""


def one_step(model, optimizer, loss, *_, **__):
    value = loss()
    value.backward()
    gradients = [p.grad for p in model.parameters() if p.grad is not None]
    raise Stepped({tensor.device.type for tensor in (value, *gradients)})


@pytest.fixture
def meta(monkeypatch):
    for module in (detector, defaults):
        monkeypatch.setattr(module, "usable_device", torch.device)
    for module in (twin_fitting, scan_fitting, posterior):
        monkeypatch.setattr(module, "train", one_step)
    return "meta"


@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (QMLPRegressor(), (SENSORS, SENSORS**2)),
        (QMLPRegressor("classical_quantum"), (SENSORS, SENSORS**2)),
        (AnomalyDetector(), (SCAN,)),
        (AnomalyDetector("qfnn", "point"), (SCAN,)),
    ],
)
@pytest.mark.filterwarnings("ignore:.*to a meta parameter")
def test_a_training_step_runs_on_the_device(estimator, data, meta):
    with pytest.raises(Stepped) as step:
        estimator.set_params(device=meta).fit(*data)
    assert step.value.args == ({"meta"},)


def test_a_detector_scores_on_the_device_and_rests_on_the_cpu(meta):
    model = AnomalyDetector.pretrained().set_params(device=meta)
    with pytest.raises(NotImplementedError, match="copy out of meta") as error:
        model.scorer(SCAN).logits(SCAN)
    assert error.traceback[-1].path.name == "scoring.py"  # Only the finished logits come back.
    assert all(parameter.is_cpu for parameter in model.posterior_.parameters())
    assert "device" not in saved_options(model)


@pytest.mark.parametrize("device", ["cuda:99", "gpu", "meta"])
def test_a_device_that_cannot_compute_is_refused(device):
    with pytest.raises(ValueError, match=f"Cannot use the device '{device}'"):
        QMLPRegressor(device=device).fit(SENSORS, SENSORS)
    with pytest.raises(ValueError, match=f"Cannot use the device '{device}'"):
        AnomalyDetector(device=device).fit(SCAN)
