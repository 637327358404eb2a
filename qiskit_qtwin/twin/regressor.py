"""The scikit-learn estimator."""

import logging
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..io.cases import CaseSet
from ..io.cases.annotated import (
    annotated_tables,
    stated_layout,
    stated_mesh,
    stated_sensors,
    stated_units,
)
from ..io.fe_results import Mesh, OutputLayout, Sensor
from ..nn.engines.base import CircuitEstimator, whole_call
from ..nn.layers.circuit_layer import CircuitLayer, circuit_layers
from ..nn.progress import progress_bars
from ..option_rules import check_options
from .allowed_options import OPTION_RULES
from .assembly import fit_twin
from .defaults import architecture_of, recipe_of
from .files.storage import load_twin, save_twin
from .model.device_noise import CircuitNoise
from .model.surrogate import Surrogate
from .sensors.assumed_errors import StatedErrors, choose_sensor_errors
from .sensors.site_readings import calibrated_check, corrected_readings
from .uncertainty.assessment import Assessment
from .uncertainty.checks.control_chart import ChartState
from .uncertainty.checks.site import SiteCalibration
from .uncertainty.conformal import conformal_rank
from .uncertainty.intervals import Outputs
from .uncertainty.trust import Trust
from .validation import output_indices, rows_without_wild_values, training_data

_log = logging.getLogger(__name__)

# With fewer calibration cases, nothing says how good the estimate of a dead channel is.
_FEWEST_TO_IMPUTE = 20
# Keeps the choice of calibration cases apart from training's own draws from the same seed.
_CALIBRATION_STREAM = 1


class DeadChannelWarning(UserWarning):
    """A prediction was made without some channel."""


class QMLPRegressor(CircuitEstimator, MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A hybrid quantum MLP from sensor readings to a whole field.

    Options left at None take the preset's value.

    Args:
        preset: ``"default"``, or one of the paper's six models; see ``PRESETS``.
        sensor_errors: The standard deviations of the real sensors' errors, such as
            ``{"noise": 2e-6, "gain": 0.01, "offset": 5e-6}``. Gain is relative; the others are in
            the sensors' units. Each is one value, one for each channel, or a dictionary by channel
            name. ``{}`` means exact sensors. By default a sensor list's errors are used, and clean
            training readings are assumed to stand for sensors with up to 2% of noise.
        circuit: ``"trained"``; ``"frozen"`` at its random first weights; or ``"removed"``.
        circuit_noise: Fits the twin for ``run_on``, under the simulator's noise model of a backend,
            its name or its ``Target``. A number stands for an unknown device that loses that share
            of the signal; 0.3 suits today's IBM devices. Outside ``run_on`` the circuit is exact.
        circuit_shots: With ``circuit_noise``, the shots for each reading to fit for.
        num_qubits: The circuit's width, at most 20, and even for a Hilbert–Schmidt state. The
            default has 6, or from 4 to 8 if it must carry more than seven numbers of a reading.
        reps: The layers of the ansatz.
        hidden_layer_sizes: The widths of the classical hidden layers.
        n_clusters: The last hidden layer of the clustered presets; see ``analyse_clusters``.
        degree: The degree of the polynomial expansion in the Poly-SPD presets.
        epsilon: Their ε in K = zzᵀ + εI.
        optimizer: ``"adam"``, as in the paper's presets, or ``"soap"``, which is Adam in the
            eigenbasis of the gradients, as in the default.
        learning_rate: The highest learning rate of the schedule.
        alpha: The L2 penalty on weight matrices; it is divided by the number of cases.
        max_epochs: Passes over the data. By default the steps grow with the cases, up to a cap.
        batch_size: Cases in each step.
        early_stopping: Whether to stop when the validation error does not improve, and go back.
        validation_fraction: The share of cases that each member of the network does not train on.
        patience: The share of the planned steps to wait for an improvement.
        spread: What widens an interval: the errors of ``"neighbours"`` among the held-out cases,
            or a ``"bayesian"`` posterior on all the network's weights.
        learn_dead_channels: Whether a dead channel is estimated by a Gaussian mixture of the
            training readings, which also sharpens the fault check. Otherwise that is linear.
        keep_wild_values: Whether to train on every case. By default, one with a value that cannot
            be real is left out, and a ``WildValueWarning`` names the cell.
        device: The torch device that trains the networks, such as ``"cuda"``. The fitted model
            predicts on the CPU.
        verbose: Whether to show progress bars, and what was assumed about the sensors.
        random_state: Seeds the weights, the held-out rows, the batches and the sensor errors.

    Attributes:
        trust_: The surrogate, the check of the sensors and the intervals.
        units_: By channel and output name, from the ``attrs["units"]`` of the tables; may be set.
        mesh_: An ``io.fe_results.Mesh`` or None, from the fields' ``attrs["mesh"]``; may be set.
        layout_: The quantity, node and component of each output.
        sensors_: The place and direction of each channel that a sensor list describes.
        sensor_errors_note_: What ``fit`` assumed about the sensors' errors, in words.
        n_features_in_: The number of channels.
        feature_names_in_: Their names, if the sensors had named columns.
        output_names_: The names of the outputs, or None.
        n_iter_: The training steps behind the weights.
        validation_curve_: Rows of a training step and the NRMSE then, on held-out cases, of the
            network's members one by one. Their mean, which ``predict`` gives, is mostly better.
        validation_nrmse_by_quantity_: That NRMSE for each quantity, at the step that was kept.

    Examples:
        Two sensors with noise of 0.01 give three outputs:

        >>> import numpy as np
        >>> from qiskit_qtwin.twin import QMLPRegressor
        >>> sensors = np.random.default_rng(0).normal(size=(300, 2))
        >>> fields = sensors @ np.array([[1.0, 2.0, 0.0], [0.0, 1.0, 3.0]])
        >>> twin = QMLPRegressor(sensor_errors={"noise": 0.01}, max_epochs=5, random_state=0)
        >>> twin.fit(sensors, fields).sensor_errors_note_
        'Fitted for the stated sensor errors: noise 0.01.'
        >>> twin.predict([[1.0, 0.5]]).round(1)
        array([[1. , 2.5, 1.5]])
        >>> lower, upper = twin.predict_interval([[1.0, 0.5]], coverage=0.95)
        >>> bool(lower[0, 1] < 2.5 < upper[0, 1])
        True
    """

    trust_: Trust
    mesh_: Mesh | None
    layout_: OutputLayout
    sensors_: tuple[Sensor, ...]

    def __init__(
        self,
        preset: str = "default",
        *,
        sensor_errors: StatedErrors | None = None,
        circuit: str = "trained",
        circuit_noise: CircuitNoise = 0.0,
        circuit_shots: int = 4096,
        num_qubits: int | None = None,
        reps: int | None = None,
        hidden_layer_sizes: tuple[int, ...] | None = None,
        n_clusters: int = 7,
        degree: int = 2,
        epsilon: float = 1e-6,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        alpha: float | None = None,
        max_epochs: int | None = None,
        batch_size: int | None = None,
        early_stopping: bool = True,
        validation_fraction: float = 0.1,
        patience: float = 0.6,
        spread: str = "neighbours",
        learn_dead_channels: bool = True,
        keep_wild_values: bool = False,
        device: str | torch.device = "cpu",
        verbose: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.preset = preset
        self.sensor_errors = sensor_errors
        self.circuit = circuit
        self.circuit_noise = circuit_noise
        self.circuit_shots = circuit_shots
        self.num_qubits = num_qubits
        self.reps = reps
        self.hidden_layer_sizes = hidden_layer_sizes
        self.n_clusters = n_clusters
        self.degree = degree
        self.epsilon = epsilon
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.alpha = alpha
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.spread = spread
        self.learn_dead_channels = learn_dead_channels
        self.keep_wild_values = keep_wild_values
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    @whole_call
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the twin, and calibrate its intervals on cases that it does not learn from.

        What it assumed about the sensors is kept in ``sensor_errors_note_``. That is logged too,
        and printed if ``verbose`` is set.

        Args:
            X: The sensors' readings, shape (cases, channels). Keep a log in time order.
            y: The fields, shape (cases, outputs) or (cases,).

        Returns:
            This twin.

        Raises:
            ValueError: If an option is out of range, a value is not finite, the row counts differ,
                or a limit is passed. A twin that was fitted before then stays as it was.
        """
        before = dict(vars(self))
        try:
            self._fit(X, y)
        except BaseException:
            # Otherwise the old network would read channels by the new names.
            self.__dict__ = before
            raise
        return self

    def _fit(self, X: ArrayLike, y: ArrayLike) -> None:
        check_options(self, OPTION_RULES)
        sensors, fields = training_data(self, X, y)
        if not self.keep_wild_values:
            kept = rows_without_wild_values(X, y)
            sensors, fields = sensors[kept], fields[kept]
        self.layout_ = stated_layout(y)
        self.sensors_ = stated_sensors(X)
        errors, self.sensor_errors_note_ = choose_sensor_errors(
            self.sensor_errors,
            self.sensors_,
            self.channel_labels(),
            sensors,
            fields.reshape(len(fields), -1),
        )
        if not self.engine.planning:
            _log.info(self.sensor_errors_note_)
            if self.verbose:
                print(self.sensor_errors_note_, file=sys.stderr)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        with progress_bars(self.verbose) as stages:
            self.trust_, fit = fit_twin(
                errors.without_drowned(sensors),
                fields,
                architecture_of(self, sensors.shape[1]),
                partial(recipe_of, self),
                stages,
                errors=errors,
                groups=self.layout_.groups,
                nonlinear_imputers=self.learn_dead_channels,
                bayesian=self.spread == "bayesian",
                rng=np.random.default_rng([seed, _CALIBRATION_STREAM]),
            )
        self.validation_curve_ = fit.validation_curve
        self.validation_nrmse_by_quantity_ = fit.validation_nrmse_by_quantity
        self.n_iter_ = fit.kept_step
        names = list(getattr(y, "columns", ()))
        self.output_names_ = names if names and all(isinstance(n, str) for n in names) else None
        self.units_ = stated_units(y) | stated_units(X)
        self.mesh_ = stated_mesh(y)

    def fit_cases(self, cases: CaseSet) -> Self:
        """Fit to cases as the readers give them.

        Args:
            cases: Their units, mesh, quantities and sensor list are kept.

        Returns:
            This twin.
        """
        return self.fit(*annotated_tables(cases))

    def calibrate(
        self,
        X: ArrayLike,
        temperatures: str | Sequence[str] = (),
        *,
        baseline: ArrayLike | None = None,
        typical_loads: bool = False,
    ) -> Self:
        """Learn the sensors' offsets and temperature coefficients from a site's readings.

        From then on they are taken out of every reading, which must have the same temperatures.
        Only a drift that no load would give can be learned; ``site_`` has the standard errors,
        which widen the intervals. This replaces any earlier calibration, and is saved with the
        model.

        Args:
            X: A log of the healthy structure under varied loads, as the sensors gave it. It needs
                no fields, and may have gaps.
            temperatures: The names of its temperature columns. In an array they follow the
                channels.
            baseline: Readings of the unloaded structure, which fix the offsets that ``X`` cannot.
            typical_loads: Whether the loads are a fair sample of the training cases', whatever the
                temperature. Every drift can then be learned, but wrongly if they are not.

        Returns:
            This twin.

        Raises:
            ValueError: If a column is absent, a temperature never changes, or there are fewer
                than 30 readings.
        """
        check_is_fitted(self)
        with self.engine.exactly():
            self.trust_.check, units = calibrated_check(
                self, X, temperatures, baseline, typical_loads=typical_loads
            )
        self.units_ = self.units_ | units
        return self

    @property
    def site_(self) -> SiteCalibration | None:
        """What ``calibrate`` learned, or None."""
        return self.trust_.check.site

    @property
    def surrogate_(self) -> Surrogate:
        """The fitted scaling, network and decoder."""
        return self.trust_.surrogate

    @property
    def validation_nrmse_(self) -> float:
        """The point of ``validation_curve_`` whose weights were kept."""
        return float(np.interp(self.n_iter_, *self.validation_curve_.T))

    def circuit_layers(self) -> list[CircuitLayer]:
        """Return the layers that ``run_on`` sends; there are none before ``fit``."""
        return circuit_layers(self.surrogate_.network) if hasattr(self, "trust_") else []

    def channel_labels(self) -> list[str]:
        """Return the channels' names, or their numbers."""
        return list(
            getattr(self, "feature_names_in_", [f"channel_{c}" for c in range(self.n_features_in_)])
        )

    def input_labels(self) -> list[str]:
        """Return the columns of a reading: the channels, then the site's temperatures, if any."""
        return [*self.channel_labels(), *(self.site_.temperatures if self.site_ else ())]

    def output_labels(self) -> list[str]:
        """Return the outputs' names, or their numbers."""
        return self.output_names_ or [f"output_{o}" for o in range(self.surrogate_.offset.size)]

    def check_coverage(self, coverage: float) -> None:
        """Check that the twin can give intervals of this coverage, without any reading.

        Args:
            coverage: The share of cases that an interval should hold, between 0 and 1.

        Raises:
            ValueError: If the twin has too few calibration cases for it.
        """
        check_is_fitted(self)
        conformal_rank(self.trust_.intervals.cases, coverage)

    def _filled(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        sensors = corrected_readings(self, X)
        dead = np.isnan(sensors)
        if not dead.any():
            return sensors, dead
        if self.trust_.intervals.cases < _FEWEST_TO_IMPUTE:
            row, channel = np.argwhere(dead)[0]
            raise ValueError(
                f"The readings hold NaN in row {row} (from 0), column "
                f"{self.channel_labels()[channel]!r}. This twin had too few cases to estimate a "
                f"dead channel; that takes {2 * _FEWEST_TO_IMPUTE}."
            )
        return self.trust_.check.filled(sensors, dead), dead

    def _warn_of(self, dead: np.ndarray) -> None:
        if dead.any():
            if (empty := dead.all(axis=1)).any():
                raise ValueError(f"Every channel is NaN in row {empty.argmax()} (from 0).")
            names = ", ".join(np.array(self.channel_labels())[dead.any(axis=0)])
            share = f"{dead.any(axis=1).sum():,} of {len(dead):,}"
            message = f"Predicting without {names}: missing in {share} readings."
            warnings.warn(message, DeadChannelWarning, stacklevel=4)

    def _shaped(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.surrogate_.offset.ndim else rows[:, 0]

    @whole_call
    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the field for each row of readings.

        A channel that is NaN is estimated from the others, with a ``DeadChannelWarning``.

        Args:
            X: Shape (readings, channels). Named columns are matched by name, in any order, and
                converted from the units that their table states.

        Returns:
            Shape (readings, outputs), or (readings,) if the twin was fitted on one such column; in
            the units of the training fields.

        Raises:
            ValueError: If a column is absent, a value infinite or a whole row NaN; or for any NaN,
                if the twin has fewer than 20 held-out cases to judge such estimates by.
        """
        filled, dead = self._filled(X)
        self._warn_of(dead)
        return self._shaped(self.surrogate_.predict(filled))

    def _field_and_half_width(
        self, filled: np.ndarray, dead: np.ndarray, coverage: float | None, outputs: Outputs
    ) -> tuple[np.ndarray, np.ndarray]:
        surrogate = self.surrogate_
        if not isinstance(outputs, slice):
            offset = surrogate.offset.reshape(-1)[outputs]
            surrogate = replace(surrogate, offset=offset, decoder=surrogate.decoder[:, outputs])
        if coverage is None:
            field = surrogate.predict(filled)
            return field, np.broadcast_to(np.nan, field.shape)
        with self.engine.exactly():
            half_width = self.trust_.intervals.half_widths(filled, dead, coverage, outputs)
        if self.site_ is not None:
            of_drifts = ndtri((1 + coverage) / 2) * self.site_.output_errors[outputs]
            half_width = np.sqrt(np.square(half_width) + np.square(of_drifts))
        field = surrogate.predict(filled)
        if not self.engine.exact:
            # The interval grows to contain the exact circuit's, so it covers on any backend.
            with self.engine.exactly():
                half_width += np.abs(field - surrogate.predict(filled))
        return field, half_width

    @whole_call
    def predict_interval(
        self, X: ArrayLike, coverage: float = 0.95
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return bounds that each output keeps to in the share ``coverage`` of cases.

        The promise holds for loads like those of the training cases, with the sensor errors that
        ``fit`` was told of or assumed. It holds with dead channels too, and under ``run_on``.

        Args:
            X: Readings, as for ``predict``.
            coverage: Between 0 and 1.

        Returns:
            The lower and the upper bounds, each with the shape and units of ``predict``.

        Raises:
            ValueError: As ``predict`` and ``check_coverage`` do.
        """
        filled, dead = self._filled(X)
        self._warn_of(dead)
        field, half_width = self._field_and_half_width(filled, dead, coverage, slice(None))
        lower = field - half_width
        upper = np.add(field, half_width, out=field)  # In place, since it may take gigabytes.
        return self._shaped(lower), self._shaped(upper)

    @whole_call
    def assess(
        self,
        X: ArrayLike,
        coverage: float | None = 0.95,
        *,
        chart: ChartState | None = None,
        outputs: ArrayLike | None = None,
    ) -> Assessment:
        """Return the prediction and its interval, with the verdict on each reading.

        It warns of nothing, and gives NaN for a row with no reading at all.

        Args:
            X: Readings, as for ``predict``. The rows are taken as a log in time order.
            coverage: That of the intervals. With None their half-widths are NaN.
            chart: The ``Assessment.chart`` of the rows before these, or None to start a log.
            outputs: The indices of the only outputs to work out; by default all.

        Returns:
            A row for each reading.
        """
        filled, dead = self._filled(X)
        wanted = (
            slice(None) if outputs is None else output_indices(outputs, self.surrogate_.offset.size)
        )
        field, half_width = self._field_and_half_width(filled, dead, coverage, wanted)
        empty = dead.all(axis=1)
        field[empty] = np.nan
        if coverage is not None:
            half_width[empty] = np.nan
        return self.trust_.check.assess(
            filled,
            dead,
            field=self._shaped(field),
            half_width=self._shaped(half_width),
            chart=chart,
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model, atomically, as safetensors.

        Args:
            path: The file, by custom named ``*.qtwin``.
        """
        check_is_fitted(self)
        save_twin(self, path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a model that ``save`` wrote. No code in the file is run.

        Args:
            path: The file, of this release or an earlier one.

        Returns:
            The fitted twin.

        Raises:
            ValueError: If the file is cut short, damaged, foreign or from a later release.
        """
        return load_twin(cls, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "trust_")
