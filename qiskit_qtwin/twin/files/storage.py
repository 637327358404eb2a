"""A fitted twin as a model file."""

from dataclasses import asdict
from os import PathLike
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ...io.fe_results import Mesh, OutputLayout, Sensor
from ...io.model_file import open_model, save_model, saved_options
from ..model.device_noise import as_plain_noise
from ..model.surrogate import Surrogate
from ..sensors.assumed_errors import as_plain_errors
from ..uncertainty.calibration import Calibration
from ..uncertainty.checks.sensor_check import SensorCheck
from ..uncertainty.intervals import Intervals
from ..uncertainty.trust import Trust
from ..version1.intervals import FORMAT_1_ARRAYS, Format1Intervals
from .surrogate_arrays import (
    Arrays,
    surrogate_from_arrays,
    surrogate_to_arrays,
    under_prefix,
    with_prefix,
)

if TYPE_CHECKING:
    from ..regressor import QMLPRegressor

_Twin = TypeVar("_Twin", bound="QMLPRegressor")
_FORMAT_1_NOTE = "Fitted on the training readings as they were, with no sensor errors added."


def _interval_arrays(intervals: Intervals | Format1Intervals) -> Arrays:
    if isinstance(intervals, Format1Intervals):
        return {name: getattr(intervals, name) for name in FORMAT_1_ARRAYS}
    arrays = {name: np.asarray(value) for name, value in vars(intervals.calibration).items()}
    return arrays | {"posterior_std": intervals.posterior_std}


def _intervals(
    surrogate: Surrogate, check: SensorCheck, arrays: Arrays
) -> Intervals | Format1Intervals:
    if "members" in arrays:  # A twin of format 1 keeps its intervals when it is saved again.
        return Format1Intervals(surrogate=surrogate, check=check, **arrays)
    calibration = Calibration(
        readings=arrays["readings"],
        truths=arrays["truths"],
        groups=arrays["groups"],
        truncation_error=arrays["truncation_error"],
        is_log=bool(arrays["is_log"]),
    )
    return Intervals(
        surrogate=surrogate,
        check=check,
        calibration=calibration,
        posterior_std=arrays["posterior_std"],
    )


def save_twin(twin: "QMLPRegressor", path: str | PathLike[str]) -> None:
    """Write a fitted ``QMLPRegressor``."""
    trust = twin.trust_
    check_header, arrays = trust.check.to_parts()
    arrays |= with_prefix("0", surrogate_to_arrays(trust.surrogate))
    arrays |= with_prefix("calibration", _interval_arrays(trust.intervals))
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


def load_twin(kind: type[_Twin], path: str | PathLike[str]) -> _Twin:
    """Return the twin in a model file of any format, as an instance of the class ``kind``."""
    with open_model(path, "twin") as (header, arrays):
        options = header["options"]
        if options.get("hidden_layer_sizes") is not None:  # JSON has no tuples.
            options["hidden_layer_sizes"] = tuple(options["hidden_layer_sizes"])
        twin = kind(**options)
        main = surrogate_from_arrays(header["architectures"][0], under_prefix("0", arrays))
        check = SensorCheck.from_parts(header, arrays)
        intervals = _intervals(main, check, under_prefix("calibration", arrays))
        twin.trust_ = Trust(surrogate=main, check=check, intervals=intervals)
        twin.mesh_ = Mesh.from_arrays(mesh) if (mesh := under_prefix("mesh", arrays)) else None
        twin.n_features_in_ = len(main.mean)
        twin.units_ = header["units"]
        if header["channels"] is not None:
            twin.feature_names_in_ = np.array(header["channels"], dtype=object)
        twin.output_names_ = header["outputs"]
        twin.n_iter_ = header["steps"]
        outputs = header["outputs"] or main.offset.size
        twin.layout_ = OutputLayout.of(outputs, header["units"], header.get("quantities", ()))
        twin.sensors_ = tuple(map(Sensor.from_json, header.get("sensors", ())))
        twin.sensor_errors_note_ = header.get("sensor_errors_note", _FORMAT_1_NOTE)
        twin.validation_curve_ = arrays["validation_curve"]
        twin.validation_nrmse_by_quantity_ = header.get(
            "validation_nrmse", {"field": twin.validation_nrmse_}
        )
    return twin
