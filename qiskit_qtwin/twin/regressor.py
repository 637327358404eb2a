"""The scikit-learn estimator."""

import math
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from ..io.model_file import open_model, save_model
from ..nn.progress import progress_bars
from .fitting import Cases, Recipe, fit_network
from .networks import Architecture
from .presets import PRESETS
from .reduction import centre_and_gain, pod_modes, ridge, rows_per_case
from .surrogate import Surrogate
from .validation import readings, training_data

_COUNT = Interval(Integral, 1, None, closed="left")
_POSITIVE = Interval(Real, 0, None, closed="neither")


class QMLPRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A hybrid quantum MLP from sensor readings to a whole field.

    Options left at None take the preset's value.

    Args:
        preset: ``"default"``, or one of the paper's six models; see ``PRESETS``.
        circuit: ``"trained"``; ``"frozen"`` at its random first weights; or ``"removed"``.
        circuit_noise: Fits the model for a noisy backend. In training, each expectation value loses
            this share on average, at random, and gains noise of a third of it. 0.3 suits today's
            IBM devices.
        num_qubits: The circuit's width, at most 20, and even for a Hilbert–Schmidt state.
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
        verbose: Whether to show progress bars.
        random_state: Seeds the weights, the validation rows and the batches.

    Attributes:
        surrogate_: The fitted scaling, network and decoder.
        n_features_in_: The number of channels.
        feature_names_in_: Their names, if the sensors had named columns.
        output_names_: The names of the outputs, or None.
        n_iter_: The training steps behind the weights.
        validation_curve_: Rows of a training step and the NRMSE then, on held-out cases, of the
            network's members one by one. Their mean, which ``predict`` gives, is mostly better.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "preset": [StrOptions(set(PRESETS))],
        "circuit": [StrOptions({"trained", "frozen", "removed"})],
        "circuit_noise": [Interval(Real, 0, 0.5, closed="both")],
        "num_qubits": [_COUNT, None],
        "reps": [_COUNT, None],
        "hidden_layer_sizes": ["array-like", None],
        "n_clusters": [_COUNT],
        "degree": [_COUNT],
        "epsilon": [_POSITIVE],
        "optimizer": [StrOptions({"adam", "soap"}), None],
        "learning_rate": [_POSITIVE, None],
        "alpha": [Interval(Real, 0, None, closed="left"), None],
        "max_epochs": [_COUNT, None],
        "batch_size": [_COUNT, None],
        "early_stopping": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "patience": [_POSITIVE],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        preset: str = "default",
        *,
        circuit: str = "trained",
        circuit_noise: float = 0.0,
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
        verbose: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.preset = preset
        self.circuit = circuit
        self.circuit_noise = circuit_noise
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
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Fit to sensors ``X`` and fields ``y``, a row for each case.

        Raises:
            ValueError: If a value is not finite, the row counts differ, or a limit is passed.
        """
        self._validate_params()
        sensors, fields = training_data(self, X, y)
        plan = self._architecture(sensors.shape[1])
        mean, gain = centre_and_gain(sensors)
        inputs, offset = (sensors - mean) * gain, fields.mean(axis=0)
        rest = (fields - offset).reshape(len(fields), -1)
        variance = np.vdot(rest, rest) / len(rest)
        linear = np.zeros((plan.channels, rest.shape[1]))
        if plan.residual:
            linear, _ = ridge(inputs, rest)
            rest -= inputs @ linear
        modes = pod_modes(rest, lost=1e-6 if plan.residual else 1e-9)
        targets = rest @ modes.T
        size = np.linalg.norm(targets) / math.sqrt(len(targets))
        cases = Cases(inputs, targets / (size or 1), -mean * gain)

        with progress_bars(self.verbose) as stages:
            plan = replace(plan, modes=len(modes))
            network, history = fit_network(plan, cases, self._recipe(cases), stages)
        self.surrogate_ = Surrogate(
            mean, gain, np.array(offset), np.r_[linear, size * modes], network
        )
        names = list(getattr(y, "columns", ()))
        self.output_names_ = names if names and all(isinstance(n, str) for n in names) else None
        self.n_iter_ = history.kept_step
        beyond_modes = max(np.vdot(rest, rest) / len(rest) - size**2, 0)
        errors = (size**2 * np.array(history.losses) + beyond_modes) / (variance or 1)
        self.validation_curve_ = np.c_[history.steps, np.sqrt(errors)]
        return self

    @property
    def validation_nrmse_(self) -> float:
        """The point of ``validation_curve_`` whose weights were kept."""
        return float(np.interp(self.n_iter_, *self.validation_curve_.T))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The field for each row of readings. Named columns are matched by name, in any order.

        Raises:
            ValueError: If a channel is missing or a reading is not finite.
        """
        sensors = readings(self, X)
        fields = self.surrogate_.predict(sensors)
        return fields if self.surrogate_.offset.ndim else fields[:, 0]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model, atomically, as safetensors."""
        check_is_fitted(self)
        architecture, arrays = self.surrogate_.to_parts()
        options = self.get_params()
        if not isinstance(self.random_state, Integral):
            options["random_state"] = None
        header = {
            "options": options,
            "architecture": architecture,
            "channels": getattr(self, "feature_names_in_", None),
            "outputs": self.output_names_,
            "steps": self.n_iter_,
        }
        save_model(path, "twin", header, arrays | {"validation_curve": self.validation_curve_})

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a model that ``save`` wrote. No code in the file is run.

        Raises:
            ValueError: If the file is cut short, damaged, foreign or from a later release.
        """
        with open_model(path, "twin") as (header, arrays):
            options: dict[str, Any] = {
                k: tuple(v) if isinstance(v, list) else v for k, v in header["options"].items()
            }
            twin = cls(**options)
            twin.surrogate_ = Surrogate.from_parts(header["architecture"], arrays)
            twin.n_features_in_ = len(twin.surrogate_.mean)
            if header["channels"] is not None:
                twin.feature_names_in_ = np.array(header["channels"], dtype=object)
            twin.output_names_, twin.n_iter_ = header["outputs"], header["steps"]
            twin.validation_curve_ = arrays["validation_curve"]
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "surrogate_")

    def _architecture(self, channels: int) -> Architecture:
        preset, residual = PRESETS[self.preset], self.preset == "default"
        hidden = tuple(
            preset.hidden if self.hidden_layer_sizes is None else self.hidden_layer_sizes
        )
        if not hidden or not all(isinstance(width, Integral) and width > 0 for width in hidden):
            raise ValueError(f"Expected positive whole hidden_layer_sizes, got {hidden}.")
        if preset.encoding == "sensors" and self.num_qubits not in (None, channels):
            raise ValueError(f"{self.preset} has a qubit for each of the {channels} channels.")
        return Architecture(
            channels=channels,
            modes=1,
            hidden=hidden + (self.n_clusters,) * preset.clustered,
            encoding=None if self.circuit == "removed" else preset.encoding,
            num_qubits=int(self.num_qubits or preset.num_qubits or channels),
            reps=int(self.reps or preset.reps),
            degree=self.degree,
            epsilon=self.epsilon,
            residual=residual,
            members=4 if residual else 1,
        )

    def _recipe(self, cases: Cases) -> Recipe:
        count = len(cases.inputs)
        if self.preset == "default":
            repeats = rows_per_case(cases.inputs, cases.targets)
            optimizer, rate, alpha, batch = "soap", 1e-2, float(repeats), 256
            steps = min(4 * count // repeats, 18_000)
        else:
            optimizer, rate, alpha, batch, steps = "adam", 3e-3, 1e-3, 64, min(16 * count, 40_000)
            if PRESETS[self.preset].encoding and self.circuit != "removed":
                rate = 1e-2
        batch = self.batch_size or batch
        return Recipe(
            optimizer=self.optimizer or optimizer,
            learning_rate=self.learning_rate or rate,
            alpha=alpha if self.alpha is None else self.alpha,
            steps=self.max_epochs * math.ceil(count / batch) if self.max_epochs else steps + 200,
            batch_size=batch,
            validation_fraction=self.validation_fraction,
            early_stopping=self.early_stopping,
            patience=self.patience,
            frozen=self.circuit == "frozen",
            circuit_noise=self.circuit_noise,
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
        )
