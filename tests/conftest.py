import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def real_data():
    if "QTWIN_DATA" not in os.environ:
        pytest.skip("QTWIN_DATA does not name the folder of real data")
    return Path(os.environ["QTWIN_DATA"])


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def bridge():
    from qiskit_qtwin.datasets import load_bridge

    return load_bridge(900, seed=5)


@pytest.fixture(scope="session")
def scans():
    from qiskit_qtwin.datasets import make_scans

    return make_scans(8, side=64, seed=3)


@pytest.fixture(scope="session")
def detector(scans):
    from qiskit_qtwin.anomaly import AnomalyDetector

    return AnomalyDetector(steps=30, samples=3, random_state=0).fit(scans[0][:5], scans[1][:5])


@pytest.fixture(scope="session")
def twin():
    from qiskit_qtwin.datasets import load_bridge
    from qiskit_qtwin.twin import QMLPRegressor

    return QMLPRegressor(max_epochs=250, random_state=0).fit(
        *load_bridge(1500, noise=0.01, seed=6).tables()
    )


@pytest.fixture(scope="session")
def unseen():
    from qiskit_qtwin.datasets import load_bridge

    return load_bridge(2000, noise=0.01, seed=7)
