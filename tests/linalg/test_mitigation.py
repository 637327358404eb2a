from functools import reduce

import numpy as np
import pytest

from qiskit_qtwin.linalg.mitigation import parity_means, unary_tallies


@pytest.mark.parametrize("shots", [20, 500])  # Fewer than the outcomes, and more.
@pytest.mark.parametrize("misread", [False, True])
def test_tallies_and_parities_match_the_inverted_confusion_matrix(shots, misread):
    rng = np.random.default_rng(0)
    bits, flips = rng.random((2, 3, shots, 5)) < 0.3, misread * rng.uniform(0, 0.1, (5, 2))
    outcomes = np.arange(32)[:, None] >> np.arange(5) & 1
    seen = (bits[..., None, :] == outcomes).all(axis=-1).mean(axis=-2)
    confusion = reduce(np.kron, [[[1 - a, b], [a, 1 - b]] for a, b in flips[::-1]])
    true, given = seen @ np.linalg.inv(confusion).T, flips if misread else None

    alone, sectors = unary_tallies(bits, given)
    np.testing.assert_allclose(alone, true[..., 1 << np.arange(5)], atol=1e-12)
    np.testing.assert_allclose(sectors, true @ (outcomes.sum(1)[:, None] == range(4)), atol=1e-12)
    supports = rng.random((4, 5)) < 0.5
    expected = true @ (-1.0) ** (outcomes @ supports.T)
    np.testing.assert_allclose(parity_means(bits, supports, given), expected, atol=1e-12)
