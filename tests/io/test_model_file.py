import pickle

import numpy as np
import pytest
import safetensors.numpy

from qiskit_qtwin.io import model_file
from qiskit_qtwin.io.outputs import atomic_path
from qiskit_qtwin.twin import QMLPRegressor


@pytest.fixture
def path(tmp_path):
    model_file.save_model(tmp_path / "m.qtwin", "twin", {}, {"a": np.arange(50.0)})
    return tmp_path / "m.qtwin"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-9], "truncated"),
        (lambda data: b"", "truncated"),
        (lambda data: pickle.dumps(print), "not a qtwin model"),
        (lambda data: safetensors.numpy.save({"a": np.ones(1)}), "not a qtwin model"),
        (lambda data: data[:-1] + b"\1", "damaged"),
        (lambda data: data, "not a complete twin model"),
    ],
)
def test_bad_files_are_named(path, change, message):
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        QMLPRegressor.load(path)


@pytest.mark.parametrize(
    ("header", "message"), [({"format": 99}, "Upgrade"), ({"kind": "scan"}, "holds a scan model")]
)
def test_other_versions_and_kinds(path, header, message):
    model_file.save_model(path, "twin", header, {})
    with pytest.raises(ValueError, match=message):
        QMLPRegressor.load(path)


def test_a_failed_write_keeps_the_old_file(path):
    before = path.read_bytes()

    def fail_midway():
        with atomic_path(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
