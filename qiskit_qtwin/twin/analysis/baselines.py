"""The linear baseline."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin

from ..model.reduction import centre_and_gain, ridge
from ..validation import readings, training_data


class RidgePOD(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Ridge regression from standardised sensors to the POD coefficients of the field.

    Every mode is kept. POD is then a rotation, which changes neither the fit nor the choice of the
    penalty, so it is never computed.

    Attributes:
        alpha_: The penalty, chosen by generalised cross-validation.
        coef_: The resulting linear map, shape (channels, outputs).
        intercept_: Its constant term.
    """

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Fit to sensors ``X`` and fields ``y``, a row for each case."""
        sensors, fields = training_data(self, X, y)
        mean, gain = centre_and_gain(sensors)
        offset = fields.mean(axis=0)
        centred = (fields - offset).reshape(len(fields), -1)
        coefficients, self.alpha_ = ridge((sensors - mean) * gain, centred)
        self.coef_ = (gain[:, None] * coefficients).reshape(-1, *fields.shape[1:])
        self.intercept_ = offset - mean @ self.coef_
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The field for each row of readings."""
        return readings(self, X) @ self.coef_ + self.intercept_
