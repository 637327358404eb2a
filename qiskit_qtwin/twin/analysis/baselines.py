"""The linear baseline."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin

from ..model.quantities import output_sizes, quantity_groups, selections
from ..model.reduction import centre_and_gain, ridge
from ..validation import readings, training_data


class RidgePOD(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Ridge regression from the sensors to the field's proper orthogonal decomposition (POD).

    Every mode is kept. POD is then a rotation, which changes neither the fit nor the choice of the
    penalty, so it is never computed. Each quantity of the field has a penalty of its own.

    Attributes:
        alpha_: The penalty on standardised sensors, chosen by generalised cross-validation. With
            several quantities, a dictionary of them.
        coef_: The resulting linear map, shape (channels, outputs).
        intercept_: Its constant term.

    Example:
        >>> model = RidgePOD().fit([[0], [1], [2], [3]], [[1, 0], [3, 1], [5, 2], [7, 3]])
        >>> model.predict([[4]]).round(3)
        array([[9., 4.]])
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the linear map.

        Args:
            X: The sensors' readings, shape (cases, channels).
            y: The fields, shape (cases,) or (cases, outputs).

        Returns:
            This model.

        Raises:
            ValueError: If a value is not finite, or the row counts differ.
        """
        sensors, fields = training_data(self, X, y)
        mean, gain = centre_and_gain(sensors)
        standardised = (sensors - mean) * gain
        offset = fields.mean(axis=0)
        centred = (fields - offset).reshape(len(fields), -1)
        groups = quantity_groups(y, output_sizes(centred))
        coefficients = np.empty((len(mean), centred.shape[1]))
        penalties = {}
        for name, outputs in zip(groups, selections(groups), strict=True):
            coefficients[:, outputs], penalties[name] = ridge(standardised, centred[:, outputs])
        self.alpha_ = penalties if len(penalties) > 1 else penalties[name]
        self.coef_ = (gain[:, None] * coefficients).reshape(-1, *fields.shape[1:])
        self.intercept_ = offset - mean @ self.coef_
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the field for each row of readings.

        Args:
            X: Shape (rows, channels). Named columns are matched by name.

        Returns:
            Shape (rows,) or (rows, outputs), as the fields in ``fit`` were.
        """
        return readings(self, X) @ self.coef_ + self.intercept_
