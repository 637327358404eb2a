"""Runtime's own service, backend, session and job classes, over a server in this process.

It needs no account and opens no connection.
"""

import copy
import json
import math
from dataclasses import dataclass
from importlib.resources import files
from types import SimpleNamespace

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import models
from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.api.exceptions import RequestsApiError
from qiskit_ibm_runtime.quantum_program.converters.converters_2_0 import quantum_program_from_2_0


@dataclass
class Received:
    """A job as the server sees it. Set ``status`` or ``empty`` to inject a fault."""

    program: object
    passthrough: object
    time_limit: int | None
    status: str
    empty: bool = False

    @property
    def executions(self):
        return self.program.shots * sum(math.prod(item.shape) for item in self.program.items)

    @property
    def qubits(self):
        circuit = self.program.items[0].circuit
        steps = (step for step in circuit.data if step.name == "measure")
        return {circuit.find_bit(step.qubits[0]).index for step in steps}


class Server:
    """Answers the calls of Runtime's API client, with a fake backend's calibration.

    Results are arbitrary bits. ``before[name]`` is called at the start of each call of that name.
    """

    _instance = "test"

    def __init__(self, name="manila"):
        folder = files("qiskit_ibm_runtime.fake_provider") / "backends" / name
        self.configuration = json.loads((folder / f"conf_{name}.json").read_text())
        self.calibration = json.loads((folder / f"props_{name}.json").read_text())
        self.jobs, self.before, self.submitted = {}, {}, 0
        self.first_status, self.seconds_billed = "Completed", 0

    def backend(self):
        """An ``IBMBackend``, as a new process would get it."""
        name = self.configuration["backend_name"]
        service = object.__new__(QiskitRuntimeService)
        vars(service).update(
            _channel="ibm_quantum_platform",
            _account=SimpleNamespace(instance=self._instance),
            _active_api_client=self,
            _api_clients={self._instance: self},
            _default_instance=True,
            _instance_auto=False,
            _saved_instances=[],
            _backend_configs={},
            _backends_info_per_instance={},
            _backend_instance_groups=[],
            _discover_backends_from_instance=lambda instance: [(name, False)],
            _get_or_create_cloud_client=lambda instance: None,
            _check_instance_usage=lambda: None,
        )
        return service._create_backend_obj(name, self._instance, False)

    def set_readout_error(self, qubit, error):
        """Recalibrate a qubit; None leaves its error out."""
        entries = self.calibration["qubits"][qubit]
        entry = next(entry for entry in entries if entry["name"] == "readout_error")
        entry["value"] = error
        if error is None:
            entries.remove(entry)

    def _enter(self, call):
        self.before.get(call, lambda: None)()

    def backend_configuration(self, backend_name, **_):
        return copy.deepcopy(self.configuration)

    def backend_properties(self, backend_name, **_):
        return copy.deepcopy(self.calibration)

    def backend_status(self, backend_name):
        names = {"backend_name": backend_name, "backend_version": "1.0.0"}
        return names | {"operational": True, "pending_jobs": 0, "status_msg": "active"}

    def create_session(self, *_, **__):
        return {"id": "session"}

    def close_session(self, session_id):
        pass

    def program_run(self, backend_name, params, max_execution_time=None, **_):
        self._enter("run")
        sent = models.ParamsModel.model_validate_json(json.dumps(params))
        job_id = f"job{self.submitted}"
        self.submitted += 1
        self.jobs[job_id] = Received(
            program=quantum_program_from_2_0(sent)[0],
            passthrough=sent.quantum_program.passthrough_data,
            time_limit=max_execution_time,
            status=self.first_status,
        )
        return {"id": job_id, "backend": backend_name}

    def job_get(self, job_id, exclude_params=True):
        self._enter("get")
        if job_id not in self.jobs:
            raise RequestsApiError("No such job", 404)
        return {
            "id": job_id,
            "backend": self.configuration["backend_name"],
            "program": {"id": "executor"},
            "state": {"status": self.jobs[job_id].status},
        }

    def job_cancel(self, job_id):
        self.jobs[job_id].status = "Cancelled"

    def job_metadata(self, job_id):
        return {"usage": {"status": "completed", "qpu_charge_time_seconds": self.seconds_billed}}

    def job_results(self, job_id):
        self._enter("results")
        job = self.jobs[job_id]
        if job.empty or job.status == "Failed":
            return ""
        (item,) = job.program.items
        bits = np.zeros((*item.shape, job.program.shots, item.circuit.num_clbits), bool)
        bits[..., -1] = True
        data = models.QuantumProgramResultItemModel(
            results={"meas": CompressedTensorModel.from_numpy(bits)},
            metadata=models.ItemMetadataModel(),
        )
        return models.QuantumProgramResultModel(
            data=[data],
            metadata=models.MetadataModel(chunk_timing=[]),
            passthrough_data=job.passthrough,
            semantic_role="sampler_v2",
        ).model_dump_json()
