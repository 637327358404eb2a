"""The package works from an install that cannot be written, for a user with no home."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import qiskit_qtwin

MODELS = Path(__file__).parent / "models"
PROGRAM = """
import os
import qiskit_qtwin
assert qiskit_qtwin.__file__.startswith(os.environ["PYTHONPATH"])
assert not os.access(os.path.dirname(qiskit_qtwin.__file__), os.W_OK)
from qiskit_qtwin.cli import main
main("twin predict twin.qtwin readings.npy -o out/field.npy".split())
"""


@pytest.mark.skipif(os.name != "posix", reason="It needs POSIX permissions.")
def test_predict():
    # Root may write anywhere, until it gives up its capabilities.
    unprivileged = ["setpriv", "--bounding-set=-all"] if os.getuid() == 0 else []
    if unprivileged and not shutil.which("setpriv"):
        pytest.skip("Root needs setpriv to give up its capabilities.")
    saved = np.load(MODELS / "twin-default-1.npz")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        package = Path(qiskit_qtwin.__file__).parent
        shutil.copytree(package, folder / package.name, ignore=lambda *_: ["__pycache__"])
        shutil.copy(MODELS / "twin-default-1.qtwin", folder / "twin.qtwin")
        np.save(folder / "readings.npy", saved["readings"])
        (folder / "out").mkdir()
        for path in [*folder.rglob("*"), folder]:
            path.chmod(0o777 if path.name == "out" else 0o555)
        done = subprocess.run(
            [*unprivileged, sys.executable, "-c", PROGRAM],
            cwd=folder,
            env={
                "PATH": os.environ["PATH"],
                "PYTHONPATH": str(folder),
                "HOME": str(folder / "absent"),
                "OMP_NUM_THREADS": "1",
            },
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        field = np.load(folder / "out" / "field.npy")
    np.testing.assert_allclose(field, saved["field"], rtol=1e-6, atol=1e-12)
