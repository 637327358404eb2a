"""The states that a program loads directly, and the gradients through them."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from .program import StateLoad


def _product(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The tensor product, row by row."""
    product = high[:, :, None] * low[:, None, :]
    return product.reshape(len(product), high.shape[1] * low.shape[1])


class LoadedStates:
    """The start of a program for each row of a batch.

    Attributes:
        amplitudes: Complex, in the precision of the inputs. It has shape (rows, 2^loaded qubits),
            or one row if no amplitude is a parameter.

    Raises:
        ValueError: If a row's amplitudes are all zero.
    """

    def __init__(self, loads: Sequence[StateLoad], inputs: np.ndarray, weights: np.ndarray) -> None:
        self._loads = loads
        self._num_inputs = inputs.shape[1]
        self._values = np.hstack([inputs, np.broadcast_to(weights, (len(inputs), len(weights)))])
        self._norms: list[np.ndarray] = []
        self._factors: list[np.ndarray] = []
        for load in loads:
            vectors = np.tile(load.constants, (len(inputs) if len(load.columns) else 1, 1))
            if len(load.columns):
                vectors[:, load.positions] = self._values[:, load.columns]
            norms = np.linalg.norm(vectors, axis=1, keepdims=True)
            if not norms.all():
                raise ValueError(
                    f"Cannot load row {norms.argmin()} as a state: its amplitudes are all zero."
                )
            self._norms.append(norms)
            self._factors.append(vectors * (1 / norms))
        precision = np.result_type(inputs.dtype, np.complex64)
        self.amplitudes = np.ascontiguousarray(reduce(_product, self._factors), precision)

    def pull_back(self, cotangents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's gradients of Re⟨cotangents|amplitudes⟩ by inputs and weights.

        Each cotangent is given as its real part followed by its imaginary part.
        """
        cotangents = cotangents.view(self.amplitudes.dtype)
        gradients = np.zeros_like(self._values)
        one = np.ones((1, 1))
        for index, load in enumerate(self._loads):
            if not len(load.columns):
                continue
            unit = self._factors[index]
            below = reduce(_product, self._factors[:index], one).conj()
            above = reduce(_product, self._factors[index + 1 :], one).conj()
            blocks = cotangents.reshape(len(unit), above.shape[1], unit.shape[1], below.shape[1])
            by_unit = np.einsum("...ajb,...a,...b->...j", blocks, above, below)
            # Normalising removes the part along the state itself.
            along = np.einsum("rj,rj->r", unit.conj(), by_unit).real[:, None]
            by_vector = (by_unit.real - along * unit.real) / self._norms[index]
            np.add.at(gradients.T, load.columns, by_vector.T[load.positions])
        return gradients[:, : self._num_inputs], gradients[:, self._num_inputs :]
