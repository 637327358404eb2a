"""The path to a real device, against a server in this process."""

import math
import time

import pytest
import torch
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit_ibm_runtime import Batch, Estimator, Sampler, Session
from qiskit_ibm_runtime.api.exceptions import RequestsApiError

from qiskit_qtwin import BudgetError, JobError, nn, run_on
from qiskit_qtwin.transpiler import job_limits
from tests.runtime_service import Server


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr("qiskit_qtwin.nn.run.user_data_path", lambda name: tmp_path)
    return Server()


@pytest.fixture
def small_jobs(monkeypatch):
    """Each row of ``predict`` is then a job."""
    monkeypatch.setattr(job_limits, "MAX_EXECUTIONS", 100)


def circuit_layer():
    x, w = ParameterVector("x", 1), ParameterVector("w", 1)
    circuit = QuantumCircuit(2)
    circuit.ry(x[0], 0)
    circuit.cx(0, 1)
    circuit.ry(w[0], 1)
    return nn.QuantumLayer(circuit, x, w, "ZZ", initial_weights=[0.3])


def predict(server, rows=3, first=0.0, shots=100, **options):
    layer = circuit_layer()
    with run_on(layer, server.backend(), shots, mitigate=False, **options) as run:
        layer(first + torch.arange(rows)[:, None] / 10)
    return run


def raising(error, unless=lambda: False):
    def fault():
        if not unless():
            raise error

    return fault


def interrupted(server, **options):
    """A run that dies once all its jobs are submitted."""
    server.before["results"] = raising(SystemExit())
    with pytest.raises(SystemExit):
        predict(server, **options)
    server.before.clear()


@pytest.mark.parametrize(
    "twirling",
    [
        {},
        {"num_randomizations": 7},
        {"shots_per_randomization": 30},
        {"num_randomizations": 4, "shots_per_randomization": 300},
    ],
)
def test_the_cost_is_what_twirling_sends(server, twirling):
    options = {"twirling": {"enable_measure": True, **twirling}}
    planned = predict(server, options=options, dry_run=True)
    with pytest.raises(BudgetError):
        predict(server, options=options, budget=2 + 310 * 250e-6 * 0.9)
    assert not server.jobs
    run = predict(server, options=options)
    assert planned.shots == run.shots == server.jobs["job0"].executions > 300


def test_rounded_up_shots_keep_within_a_job(server, monkeypatch):
    monkeypatch.setattr(job_limits, "MAX_EXECUTIONS", 500)
    predict(server, rows=5, options={"twirling": {"enable_measure": True}})
    assert [job.executions for job in server.jobs.values()] == [3 * 128, 2 * 128]


def test_a_job_fits_the_control_systems_memory():
    circuit = QuantumCircuit(1, 1)
    for _ in range(5000):
        circuit.sx(0)
    circuit.measure(0, 0)
    assert job_limits.split_jobs(circuit, 10).runs_per_job == 26_800_000 // (5000 * 2 + 10 + 50)


def test_the_repetition_delay_counts(server):
    usual, slow = (
        predict(server, dry_run=True, options={"execution": {"rep_delay": delay}}).cost.qpu_seconds
        for delay in (None, 500e-6)
    )
    assert slow - usual == pytest.approx(300 * 250e-6)


@pytest.mark.usefixtures("small_jobs")
def test_the_service_is_told_the_budget(server):
    predict(server, budget=100)
    assert [job.time_limit for job in server.jobs.values()] == [33, 33, 33]
    layer, sampler = circuit_layer(), Sampler(server.backend(), {"max_execution_time": 50})
    for budget, limit in ((20, 20), (500, 50), (math.inf, 50)):
        with run_on(layer, sampler, 100, mitigate=False, budget=budget) as run:
            layer(torch.ones(1))
        assert server.jobs[run.job_ids[0]].time_limit == limit
        assert sampler.options.max_execution_time == 50


def test_a_job_that_ran_long_is_charged_in_full(server):
    layer, server.seconds_billed = circuit_layer(), 99
    with run_on(layer, server.backend(), 100, mitigate=False, budget=100) as run:
        layer(torch.ones(1))
        with pytest.raises(BudgetError):
            layer(torch.ones(1))
    assert run.cost.qpu_seconds == pytest.approx(99)


@pytest.mark.parametrize("kind", [Session, Batch])
def test_a_closed_session_takes_no_job(server, kind):
    layer, mode = circuit_layer(), kind(server.backend())
    mode.close()
    with run_on(layer, mode, 100), pytest.raises(JobError, match="session is closed"):
        layer(torch.ones(1))
    assert not server.jobs


@pytest.mark.parametrize(("kind", "jobs"), [(Session, 1), (Batch, 2)])
def test_a_session_is_billed_while_it_waits(server, monkeypatch, kind, jobs):
    layer, clock = circuit_layer(), time.monotonic
    with kind(server.backend()) as mode, run_on(layer, mode, 100, mitigate=False) as run:
        layer(torch.ones(1))
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 599)
        if kind is Session:
            with pytest.raises(BudgetError, match="idle time"):
                layer(torch.ones(1))
        else:
            layer(torch.ones(1))
    assert len(server.jobs) == jobs
    assert (run.cost.qpu_seconds > 599) == (kind is Session)


@pytest.mark.parametrize("level", [0, 1, 2])
@pytest.mark.parametrize("shots", [None, 1000])
def test_the_cost_is_what_an_estimator_sends(server, level, shots):
    layer = circuit_layer()
    estimator = Estimator(server.backend(), {"resilience_level": level, "default_shots": 500})
    server.first_status = "Failed"
    with pytest.raises(JobError), run_on(layer, estimator, shots) as run:
        layer(torch.randn(3, 1))
    assert run.shots == server.jobs["job0"].executions
    assert server.jobs["job0"].time_limit == 600


def test_a_refused_run_leaves_no_placement_behind(server):
    used = server.jobs[predict(server).job_ids[0]].qubits
    with pytest.raises(BudgetError):
        predict(server, budget=1)
    server.set_readout_error(min(used), 0.3)
    assert min(used) not in server.jobs[predict(server).job_ids[0]].qubits


@pytest.mark.usefixtures("small_jobs")
@pytest.mark.parametrize(("error", "bought"), [(0.3, 3), (1.0, 5)])
def test_a_half_done_run_moves_only_off_a_dead_qubit(server, error, bought):
    server.before["run"] = raising(RequestsApiError("Quota", 403), lambda: server.submitted < 2)
    with pytest.raises(JobError, match=r"Job 3 of 3 was refused.*Quota.*job0, job1"):
        predict(server)
    server.before.clear()
    qubit = min(server.jobs["job0"].qubits)
    server.set_readout_error(qubit, error)
    run = predict(server)
    assert server.submitted == bought
    assert {qubit in server.jobs[name].qubits for name in run.job_ids} == {error < 1}


def test_a_finished_block_leaves_another_its_placement(server):
    predict(server)
    interrupted(server, first=1.0)
    worse = min(server.jobs["job1"].qubits)
    server.set_readout_error(worse, 0.3)
    assert worse not in server.jobs[predict(server).job_ids[0]].qubits
    assert predict(server, first=1.0).job_ids == ["job1"]


@pytest.mark.usefixtures("small_jobs")
@pytest.mark.parametrize("fault", ["gone", "empty", "Failed", "Cancelled"])
def test_a_rerun_buys_only_the_job_that_was_lost(server, fault):
    interrupted(server)
    if fault == "gone":
        del server.jobs["job1"]
    elif fault == "empty":
        server.jobs["job1"].empty = True
    else:
        server.jobs["job1"].status = fault
    assert predict(server).job_ids == ["job0", "job3", "job2"]


def test_an_empty_result_is_named_and_then_bought_again(server):
    server.before["results"] = lambda: setattr(server.jobs["job0"], "empty", True)
    with pytest.raises(JobError, match=r"job0: .* empty"):
        predict(server)
    assert predict(server).job_ids == ["job1"]


def test_a_job_that_cannot_be_reached_is_not_bought_again(server):
    interrupted(server)
    server.before["get"] = raising(RequestsApiError("Bad gateway", 502))
    with pytest.raises(JobError, match="Cannot reach job job0"):
        predict(server)
    assert server.submitted == 1


@pytest.mark.parametrize("retries", [True, False])
def test_an_error_caught_inside_the_block_buys_nothing_twice(server, retries):
    layer, inputs = circuit_layer(), torch.zeros(1, 1)
    server.before["results"] = raising(RequestsApiError("Bad gateway", 502))
    with run_on(layer, server.backend(), 100, mitigate=False) as run:
        with pytest.raises(JobError):
            layer(inputs)
        server.before.clear()
        if retries:
            layer(inputs)
    assert run.job_ids == ["job0"]
    assert run.shots == 100
    assert predict(server, rows=1).job_ids == ["job1" if retries else "job0"]


def test_a_damaged_result_is_fetched_again(server, tmp_path):
    predict(server, journal=tmp_path / "mine")
    (saved,) = tmp_path.glob("mine/*.npz")
    saved.write_bytes(saved.read_bytes()[:40])
    assert predict(server, journal=tmp_path / "mine").job_ids == ["job0"]


@pytest.mark.usefixtures("small_jobs")
def test_ctrl_c_cancels_what_is_queued_and_says_so(server, caplog):
    def press():
        server.before.clear()
        server.jobs["job0"].status = "Running"
        raise KeyboardInterrupt

    server.first_status, server.before["get"] = "Queued", press
    with pytest.raises(KeyboardInterrupt):
        predict(server)
    assert [job.status for job in server.jobs.values()] == ["Running", "Cancelled", "Cancelled"]
    assert "cancelled: job1, job2" in caplog.text
    assert "billed: job0" in caplog.text
    server.first_status = server.jobs["job0"].status = "Completed"
    assert predict(server).job_ids == ["job0", "job3", "job4"]


@pytest.mark.parametrize("build", [circuit_layer, lambda: nn.OrthoLinear(1, 2)])
def test_a_qubit_without_calibration_is_not_preferred(server, build):
    for qubit, error in enumerate([0.02, 0.02, 0.1, None, None]):
        server.set_readout_error(qubit, error)
    layer = build()
    with run_on(layer, server.backend(), 100, mitigate=False):
        layer(torch.ones(1))
    assert server.jobs["job0"].qubits == {0, 1}
