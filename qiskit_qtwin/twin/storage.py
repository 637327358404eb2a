"""A fitted twin as a model file."""

from dataclasses import asdict
from os import PathLike
from typing import Any

import numpy as np

from ..io.fe_results import Mesh, OutputLayout, Sensor
from ..io.model_file import open_model, save_model, saved_options
from .assumed_errors import as_plain_errors
from .model.device_noise import as_plain_noise
from .surrogate_arrays import surrogate_from_arrays, surrogate_to_arrays, under_prefix, with_prefix
from .uncertainty.sensor_check import SensorCheck
from .uncertainty.trust import Trust

_FORMAT_1_NOTE = "Fitted on the training readings as they were, with no sensor errors added."
_TRUST = ("readings", "truths", "members", "beyond", "log_std")


def save_twin(twin: Any, path: str | PathLike[str]) -> None:
    """Write a fitted ``QMLPRegressor``."""
    trust = twin.trust_
    check_header, arrays = trust.check.to_parts()
    arrays |= with_prefix("0", surrogate_to_arrays(trust.surrogate))
    arrays |= with_prefix("calibration", {name: getattr(trust, name) for name in _TRUST})
    arrays |= with_prefix("mesh", twin.mesh_.to_arrays()) if twin.mesh_ else {}
    options = saved_options(twin)
    options["circuit_noise"] = as_plain_noise(twin.circuit_noise)
    if twin.sensor_errors is not None:
        options["sensor_errors"] = as_plain_errors(twin.sensor_errors)
    header = {
        "options": options,
        "architectures": [asdict(trust.surrogate.network.architecture)],
        "units": twin.units_,
        "channels": getattr(twin, "feature_names_in_", None),
        "outputs": twin.output_names_,
        "steps": twin.n_iter_,
        "validation_nrmse": twin.validation_nrmse_by_quantity_,
        "quantities": twin.layout_.to_json(),
        "sensors": [sensor.to_json() for sensor in twin.sensors_],
        "sensor_errors_note": twin.sensor_errors_note_,
        **check_header,
    }
    save_model(path, "twin", header, arrays | {"validation_curve": twin.validation_curve_})


def load_twin(kind: Any, path: str | PathLike[str]) -> Any:
    """Read one, as an instance of the class ``kind``."""
    with open_model(path, "twin") as (header, arrays):
        options = header["options"].items()
        twin = kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in options})
        main = surrogate_from_arrays(header["architectures"][0], under_prefix("0", arrays))
        check = SensorCheck.from_parts(header, arrays)
        twin.trust_ = Trust(main, check, **under_prefix("calibration", arrays))
        twin.mesh_ = Mesh.from_arrays(mesh) if (mesh := under_prefix("mesh", arrays)) else None
        twin.n_features_in_, twin.units_ = len(main.mean), header["units"]
        if header["channels"] is not None:
            twin.feature_names_in_ = np.array(header["channels"], dtype=object)
        twin.output_names_, twin.n_iter_ = header["outputs"], header["steps"]
        outputs = header["outputs"] or main.offset.size
        twin.layout_ = OutputLayout.of(outputs, header["units"], header.get("quantities", ()))
        twin.sensors_ = tuple(map(Sensor.from_json, header.get("sensors", ())))
        twin.sensor_errors_note_ = header.get("sensor_errors_note", _FORMAT_1_NOTE)
        twin.validation_curve_ = arrays["validation_curve"]
        twin.validation_nrmse_by_quantity_ = header.get(
            "validation_nrmse", {"field": twin.validation_nrmse_}
        )
    return twin
