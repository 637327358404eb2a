"""The one way from training cases to a ``Surrogate``."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...nn.progress import Stages
from ..sensors.sensor_errors import SensorErrors
from .cases import Cases, Reduction, reduce_cases
from .circuit_fitting import fit_with_circuit
from .fitting import Recipe, Trained, fit_network, validation_loss
from .forms import fit_heads
from .networks import Architecture
from .quantities import Groups, parted_by_size
from .surrogate import Surrogate


@dataclass(frozen=True)
class SurrogateFit:
    """A fitted surrogate, and what is known from fitting it.

    Attributes:
        surrogate: The map from readings to fields. Its network's ``architecture`` has the form
            that was chosen.
        cases: What the network learned.
        recipe: How it was trained.
        truncation_error: Each output's RMS error outside the span of the decoder's modes.
        validation_curve: Rows of a training step and the NRMSE then, on held-out cases.
        validation_nrmse_by_quantity: That of each quantity, at the step that was kept.
        validation_loss: The mean squared error of the network's targets then.
        kept_step: The training steps behind the weights.
    """

    surrogate: Surrogate
    cases: Cases
    recipe: Recipe
    truncation_error: np.ndarray
    validation_curve: np.ndarray
    validation_nrmse_by_quantity: dict[str, float]
    validation_loss: float
    kept_step: int

    def coefficients(self, sensors: np.ndarray, fields: np.ndarray) -> np.ndarray:
        """Return what ``surrogate.latent`` should give for these cases, shape (cases, latent)."""
        surrogate = self.surrogate
        standardised = surrogate.standardise(sensors)
        linear, modes = np.split(surrogate.decoder, [len(surrogate.mean)])
        rest = (fields - surrogate.offset).reshape(len(fields), -1) - standardised @ linear
        squared_sizes = np.einsum("ij,ij->i", modes, modes)  # The modes are orthogonal.
        return np.c_[standardised, rest @ modes.T / np.where(squared_sizes > 0, squared_sizes, 1)]


def fit_surrogate(
    sensors: np.ndarray,
    fields: np.ndarray,
    plan: Architecture,
    recipe_for: Callable[[Cases], Recipe],
    stages: Stages,
    errors: SensorErrors | None = None,
    *,
    groups: Groups | None = None,
) -> SurrogateFit:
    """Fit the linear part and the network, validating on some of the cases given.

    Args:
        sensors: Shape (cases, channels).
        fields: Shape (cases,) or (cases, outputs).
        plan: The network. Its number of modes is filled in here.
        recipe_for: Gives the way to train on the reduced cases.
        stages: Where to report progress.
        errors: Those that real readings will have and ``sensors`` lack, in their units.
        groups: The outputs of each quantity, as far as the table states them.
    """
    variances = fields.var(axis=0).reshape(-1)
    groups = parted_by_size(groups, np.sqrt(variances))
    reduction = reduce_cases(sensors, fields, plan.residual, errors, groups)
    cases = reduction.cases
    recipe = recipe_for(cases)
    plan = replace(plan, modes=cases.targets.shape[1], fitted_for_noise=recipe.noise is not None)
    if not plan.residual:
        trained = fit_network(plan, cases, recipe, stages)
    elif plan.encoding:
        trained = fit_with_circuit(plan, cases, recipe, stages)
    else:
        trained = fit_heads(plan, cases, recipe, stages)
    curves = _nrmse_curves(trained, reduction, groups, variances)
    varying = [curves[name] for name, own in groups.items() if variances[own].any()]
    kept = list(trained.steps).index(trained.kept_step)
    return SurrogateFit(
        surrogate=Surrogate(
            mean=reduction.mean,
            gain=reduction.gain,
            offset=reduction.offset,
            decoder=reduction.decoder,
            network=trained.network.double(),
        ),
        cases=cases,
        recipe=recipe,
        truncation_error=reduction.truncation_error,
        validation_curve=np.c_[trained.steps, np.mean(varying or list(curves.values()), axis=0)],
        validation_nrmse_by_quantity={name: float(curve[kept]) for name, curve in curves.items()},
        validation_loss=validation_loss(trained.kept_errors),
        kept_step=trained.kept_step,
    )


def _nrmse_curves(
    trained: Trained, reduction: Reduction, groups: Groups, variances: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each quantity's NRMSE at each validation."""
    first_modes = reduction.cases.membership.argmax(axis=0)
    squared_modes = np.square(reduction.decoder[len(reduction.mean) + first_modes])
    curves = {}
    for name, outputs in groups.items():
        # All modes of a quantity have one size, and are zero on the other quantities.
        squared_errors = trained.errors @ squared_modes[:, outputs].sum(axis=1)
        squared_errors += np.square(reduction.truncation_error[outputs]).sum()
        curves[name] = np.sqrt(squared_errors / (variances[outputs].sum() or 1))
    return curves
