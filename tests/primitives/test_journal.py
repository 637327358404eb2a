"""Injected faults, against a stand-in for a paid service that keeps its jobs in a folder."""

import multiprocessing
import os
import pickle
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from qiskit.primitives import BaseSamplerV2
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

from qiskit_qtwin import JobError, run_on
from qiskit_qtwin.nn import OrthoLinear
from qiskit_qtwin.primitives import SimulatorSampler
from qiskit_qtwin.transpiler import job_limits


class PaidSampler(BaseSamplerV2):
    def __init__(self, folder, fault=None, target=None):
        self.folder, self.fault = Path(folder), fault
        target = target or FakeManilaV2().target
        self.backend = SimpleNamespace(name="paid", service=self, target=target, num_qubits=5)

    def bought(self):
        return len(list(self.folder.glob("job-*")))

    def run(self, pubs, *, shots=None):
        failed = self.fault == "error" and self.bought() == 1
        sampler = SimulatorSampler(AerSimulator(), seed=self.bought())
        result = None if failed else sampler.run(pubs, shots=shots).result()
        (self.folder / (name := f"job-{self.bought()}")).write_bytes(pickle.dumps(result))
        return self.job(name)

    def job(self, name):
        saved = pickle.loads((self.folder / name).read_bytes())

        def result():
            if name == "job-1" and self.fault == "killed":
                os._exit(9)
            if saved is None or (name == "job-1" and self.fault == "offline"):
                raise OSError("injected")
            return saved

        return SimpleNamespace(
            job_id=lambda: name, result=result, status=lambda: "DONE" if saved else "ERROR"
        )


def predict(folder, fault=None, target=None, **options):
    torch.manual_seed(0)
    layer, inputs, sampler = (
        OrthoLinear(3, 3),
        torch.randn(4, 3),
        PaidSampler(folder, fault, target),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(job_limits, "MAX_EXECUTIONS", 3000)
        patch.setattr("qiskit_qtwin.nn.run.user_data_path", lambda name: Path(folder, name))
        with run_on(layer, sampler, 2000, **options) as run:
            outputs = layer(inputs)
    torch.testing.assert_close(outputs, layer(inputs), atol=0.2, rtol=0)
    return outputs, run.job_ids, sampler.bought()


@pytest.mark.parametrize(("fault", "bought"), [("error", 4), ("offline", 3)])
def test_a_rerun_buys_only_what_failed(tmp_path, fault, bought):
    with pytest.raises(JobError, match=r"1 of 3 jobs .* job-1: injected"):
        predict(tmp_path, fault)
    assert predict(tmp_path)[2] == bought


def test_a_killed_process_is_resumed_even_after_a_new_calibration(tmp_path):
    child = multiprocessing.get_context("spawn").Process(target=predict, args=(tmp_path, "killed"))
    child.start()
    child.join(300)
    assert child.exitcode == 9
    target = FakeManilaV2().target
    for qubit in (0, 1):
        target["measure"][qubit,].error = 0.4
    assert predict(tmp_path, target=target)[1:] == (["job-0", "job-1", "job-2"], 3)


def test_a_finished_run_is_measured_anew_unless_its_journal_is_named(tmp_path):
    assert [predict(tmp_path)[2] for _ in range(2)] == [3, 6]
    assert len(list(tmp_path.glob("qiskit-qtwin/jobs/finished/*/*.npz"))) == 6
    first, second = (predict(tmp_path, journal=tmp_path / "mine") for _ in range(2))
    assert torch.equal(first[0], second[0])
    assert second[2] == 9
