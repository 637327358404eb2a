"""Bit masks and their components, against SciPy on plain arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from qiskit_qtwin.anomaly.segmentation import bitmask
from qiskit_qtwin.anomaly.segmentation.bitmask import BitMask, in_slabs
from qiskit_qtwin.anomaly.segmentation.components import Components

WHOLE = (slice(None),) * 3


@st.composite
def masks(draw):
    # Rows that end before, at and after the end of a word.
    shape = draw(st.integers(1, 9)), draw(st.integers(1, 9)), draw(st.sampled_from([3, 64, 130]))
    share = draw(st.sampled_from([0.01, 0.2, 0.6, 0.98]))
    return np.random.default_rng(draw(st.integers(0, 999))).random(shape) < share


def near(mask, radius):
    return ndimage.distance_transform_edt(~mask) <= radius if mask.any() else mask


@given(masks(), st.sampled_from([1, 1.8, 2.9, 8]))
def test_a_ball_dilates_and_erodes(mask, radius):
    bits = BitMask.of(mask)
    np.testing.assert_array_equal(bits.dilated(radius)[WHOLE], near(mask, radius))
    np.testing.assert_array_equal(bits.eroded(radius)[WHOLE], ~near(~mask, radius))
    assert bits.dilated(radius).count() == near(mask, radius).sum()


@given(masks(), st.sampled_from([1, 3, 32]))
def test_gaps_are_bridged(mask, steps):
    expected = np.zeros_like(mask)
    for axis in range(3):
        behind = np.arange(2 * steps + 1) <= steps
        sums = [
            ndimage.correlate1d(1 * mask, 1 * side, axis, mode="constant")
            for side in (behind, behind[::-1])
        ]
        expected |= (sums[0] > 0) & (sums[1] > 0)
    np.testing.assert_array_equal(BitMask.of(mask).bridged(steps)[WHOLE], expected)


@given(masks())
def test_slabs_give_the_whole_result(mask):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bitmask, "_SLAB_WORDS", 1)
        grown = in_slabs(lambda slab: slab.dilated(1), BitMask.of(mask), reach=1)
    np.testing.assert_array_equal(grown[WHOLE], near(mask, 1))


@given(masks())
def test_voxels_are_listed_cropped_and_counted(mask):
    bits = BitMask.of(mask)
    np.testing.assert_array_equal(bits.positions(3), np.argwhere(mask)[::3])
    np.testing.assert_array_equal(bits[:, :, 1:-1], mask[:, :, 1:-1])
    expected = np.zeros([-(-size // 4) for size in mask.shape], int)
    np.add.at(expected, tuple(np.argwhere(mask).T // 4), 1)
    np.testing.assert_array_equal(bits.cell_counts(), expected)


@given(masks(), st.booleans())
def test_components_are_those_of_scipy(mask, diagonal):
    labels, count = ndimage.label(mask, np.ones((3, 3, 3)) if diagonal else None)
    found = Components(BitMask.of(mask), diagonal=diagonal)
    assert len(found) == count
    np.testing.assert_array_equal(found.label_at(np.argwhere(mask)) + 1, labels[mask])
    np.testing.assert_array_equal(found.sizes, np.bincount(labels.ravel())[1:])
    assert found.extents.tolist() == [[*labels[box].shape] for box in ndimage.find_objects(labels)]
    odd = found.mask(np.arange(count) % 2 == 0)
    np.testing.assert_array_equal(odd[WHOLE], labels % 2 == 1)
    faces = sum(np.count_nonzero(np.diff(mask, axis=axis)) for axis in range(3))
    assert found.contact(BitMask.of(~mask)).sum() == faces
