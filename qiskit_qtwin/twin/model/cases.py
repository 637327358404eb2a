"""From readings and fields to what a network learns: POD coefficients of unit size."""

import math
from dataclasses import dataclass

import numpy as np

from ..sensors.sensor_errors import SensorErrors
from .quantities import Groups, selections
from .reduction import centre_and_gain, pod_modes, ridge

# The share of the energy that the modes may lose, after a linear fit and without one. Either
# leaves an error far below what the networks reach.
_LOST_OF_RESIDUAL = 1e-6
_LOST_OF_FIELD = 1e-9
# A linear fit that leaves under this share of a quantity leaves the rounding of a solver's file.
_ROUNDING = 1e-5
# Enough to know each channel's error variance to about 3%.
_ERROR_DRAWS = 4096


@dataclass(frozen=True)
class Cases:
    """The training data.

    Attributes:
        inputs: The standardised readings, shape (cases, channels).
        targets: The POD coefficients, shape (cases, modes). Those of each quantity have a mean
            squared norm of 1.
        origin: The all-zero reading, standardised.
        errors: Those of the sensors, standardised, which training adds to ``inputs``.
        linear_response: What the linear fit makes of an error in a reading, and the network must
            take back; shape (channels, modes).
        membership: 1 where a mode belongs to a quantity, shape (modes, quantities).
    """

    inputs: np.ndarray
    targets: np.ndarray
    origin: np.ndarray
    errors: SensorErrors
    linear_response: np.ndarray
    membership: np.ndarray

    def as_measured(
        self, rows: np.ndarray | slice, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the inputs of these cases with fresh sensor errors, and the targets for them."""
        exact = self.inputs[rows]
        if not self.errors:
            return exact, self.targets[rows]
        measured = self.errors.perturb(exact, rng, origin=self.origin)
        return measured, self.targets[rows] - (measured - exact) @ self.linear_response


@dataclass(frozen=True)
class Reduction:
    """Cases for a network, and the arrays of the ``Surrogate`` around it.

    Attributes:
        cases: What the network learns.
        mean: Each channel's.
        gain: Each channel's 1/σ.
        offset: Each output's mean.
        decoder: The linear fit, then the POD modes of each quantity; shape (channels + modes,
            outputs).
        truncation_error: Each output's RMS error outside the span of the modes.
    """

    cases: Cases
    mean: np.ndarray
    gain: np.ndarray
    offset: np.ndarray
    decoder: np.ndarray
    truncation_error: np.ndarray


@dataclass(frozen=True)
class _Quantity:
    """One quantity ≈ inputs · linear + size · targets · modes."""

    linear: np.ndarray
    modes: np.ndarray
    size: float
    targets: np.ndarray
    truncation_error: np.ndarray
    is_linear: bool


def reduce_cases(
    sensors: np.ndarray,
    fields: np.ndarray,
    with_linear_fit: bool,
    errors: SensorErrors | None = None,
    groups: Groups | None = None,
) -> Reduction:
    """Standardise the sensors, and express what is left of each quantity in its own POD modes.

    Args:
        sensors: Shape (cases, channels).
        fields: Shape (cases,) or (cases, outputs).
        with_linear_fit: Whether to take a ridge regression off the fields first.
        errors: Those that real readings will have and ``sensors`` lack, in their units.
        groups: The outputs of each quantity; by default there is one.
    """
    mean, gain = centre_and_gain(sensors)
    inputs = (sensors - mean) * gain
    origin = -mean * gain
    errors = (errors or SensorErrors.none(len(mean))).scaled(gain)
    offset = np.array(fields.mean(axis=0))
    table = fields.reshape(len(fields), -1)
    members = selections(groups or {})

    design = inputs
    if with_linear_fit and errors:
        design = np.vstack([inputs, _error_rows(inputs, errors, origin)])
    quantities = [_reduce_quantity(design, table[:, own], with_linear_fit) for own in members]
    # Learning the rounding of one quantity would cost the others accuracy.
    learned = [index for index, one in enumerate(quantities) if not one.is_linear] or [0]
    owners = np.repeat(learned, [len(quantities[index].modes) for index in learned])

    decoder = np.zeros((len(mean) + len(owners), table.shape[1]))
    truncation_error = np.empty(table.shape[1])
    for index, (outputs, one) in enumerate(zip(members, quantities, strict=True)):
        decoder[: len(mean), outputs] = one.linear
        truncation_error[outputs] = one.truncation_error
        if index in learned:
            first = len(mean) + np.argmax(owners == index)
            decoder[first : first + len(one.modes), outputs] = one.size * one.modes
        else:
            unlearned = one.size * np.sqrt(np.square(one.targets).mean(0) @ np.square(one.modes))
            truncation_error[outputs] = np.hypot(one.truncation_error, unlearned)
    kept = [quantities[index] for index in learned]
    cases = Cases(
        inputs=inputs,
        targets=np.hstack([one.targets for one in kept]),
        origin=origin,
        errors=errors,
        linear_response=np.hstack([one.linear @ one.modes.T / (one.size or 1) for one in kept]),
        membership=np.equal.outer(owners, learned).astype(float),
    )
    return Reduction(
        cases=cases,
        mean=mean,
        gain=gain,
        offset=offset,
        decoder=decoder,
        truncation_error=truncation_error,
    )


def _error_rows(inputs: np.ndarray, errors: SensorErrors, origin: np.ndarray) -> np.ndarray:
    """Return rows with no field that add the sensors' errors to a least-squares fit, on average."""
    exact = inputs[np.linspace(0, len(inputs) - 1, _ERROR_DRAWS).round().astype(int)]
    drawn = errors.perturb(exact, np.random.default_rng(0), origin=origin) - exact
    return np.diag(np.sqrt(len(inputs) * np.square(drawn).mean(axis=0)))


def _reduce_quantity(design: np.ndarray, values: np.ndarray, with_linear_fit: bool) -> _Quantity:
    count = len(values)
    rest = np.zeros((len(design), values.shape[1]))
    np.subtract(values, values.mean(axis=0), out=rest[:count])
    whole = np.linalg.norm(rest)
    linear = np.zeros((design.shape[1], rest.shape[1]))
    if with_linear_fit:
        linear, _ = ridge(design, rest)
        rest -= design @ linear
    modes = pod_modes(rest, lost=_LOST_OF_RESIDUAL if with_linear_fit else _LOST_OF_FIELD)
    targets = rest @ modes.T
    rest -= targets @ modes
    norm = float(np.linalg.norm(targets))
    size = norm / math.sqrt(count)
    return _Quantity(
        linear=linear,
        modes=modes,
        size=size,
        targets=targets[:count] / (size or 1),
        truncation_error=np.sqrt(np.einsum("ij,ij->j", rest, rest) / count),
        is_linear=bool(norm <= _ROUNDING * whole),
    )
