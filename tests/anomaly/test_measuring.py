"""Sizes and distances, against the shapes that were simulated."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from qiskit_qtwin.anomaly import AnomalyDetector
from qiskit_qtwin.anomaly.blocks import by_block
from tests.anomaly.phantoms import POINTS, PORES, A, U, V, ball, cylinder, image, inside, rod


@pytest.fixture(scope="module")
def inspect():
    return AnomalyDetector.pretrained().inspect


@pytest.mark.parametrize("part", [rod(), 1], ids=["rod", "no air"])
def test_a_pore_has_its_true_volume(inspect, part):
    diameters = [12, 8, 6, 5, 4, 3, 2.2]
    centres = [(8.3 * index - 22, 9 * (-1) ** index, 0.37 * index) for index in range(7)]
    pores = [ball(centre, size) for centre, size in zip(centres, diameters, strict=True)]
    found = inspect(image(part * (1 - sum(pores)), 30), spacing=(0.1, 0.1, 0.1))
    defects = found.defects
    np.testing.assert_allclose(defects[["z", "y", "x"]], np.add(centres, 31.5), atol=0.5)
    truth = np.array([pore.sum() for pore in pores]) / 1000
    np.testing.assert_allclose(defects.volume_mm3[:5], truth[:5], rtol=0.1)
    np.testing.assert_allclose(defects.volume_mm3[5:], truth[5:], rtol=0.3)
    for name in ("diameter_mm", "length_mm"):
        np.testing.assert_allclose(defects[name], np.divide(diameters, 10), atol=0.1)
    assert (defects.sphericity > 0.9).all()
    assert found.part_volume_mm3 == pytest.approx((part + 0 * A).sum() / 1000, rel=0.01)
    assert found.porosity == pytest.approx(truth.sum() / found.part_volume_mm3, rel=0.05)


def test_a_filled_pore_is_measured_by_its_own_contrast(inspect):
    defects = inspect(image(rod() * (1 - 0.4 * PORES), 40)).defects
    np.testing.assert_allclose(defects.diameter_voxels, [10, 6, 4], rtol=0.07)


@pytest.mark.parametrize("seed", range(16))
def test_a_slanted_wormhole_has_its_true_length(inspect, seed):
    along, u, v = np.tensordot(Rotation.random(rng=seed).as_matrix(), POINTS, 1)
    wormhole = cylinder(u, v, 2) * inside(abs(along) - 18)
    (defect,) = inspect(image(rod() * (1 - wormhole))).defects.itertuples()
    assert defect.length_voxels == pytest.approx(np.hypot(36, 4), rel=0.05)
    volume, area = np.pi * 4 * 36, np.pi * 4 * 36 + 8 * np.pi
    assert defect.sphericity == pytest.approx(np.cbrt(36 * np.pi * volume**2) / area, abs=0.06)
    assert np.isnan([defect.length_mm, defect.volume_mm3, defect.z_mm]).all()


def test_a_penny_crack_is_one_flat_defect(inspect):
    crack = inside(abs(A) - 0.5) * cylinder(U, V, 14)
    (defect,) = inspect(image(rod() * (1 - crack))).defects.itertuples()
    assert (defect.kind, defect.open) == ("crack", False)
    assert defect.length_voxels == pytest.approx(28, rel=0.05)
    assert defect.voxels == pytest.approx(crack.sum(), rel=0.1)
    assert defect.sphericity < 0.4


def test_unequal_voxel_sides_scale_each_axis(inspect):
    scan = image(rod() * (1 - ball((0, 0, 10), 10)))
    (defect,) = inspect(scan, spacing=(0.3, 0.2, 0.1)).defects.itertuples()
    assert (defect.z_mm, defect.y_mm, defect.x_mm) == pytest.approx((9.45, 6.3, 4.15), abs=0.05)
    assert defect.volume_mm3 == pytest.approx(np.pi / 6 * 3 * 2 * 1, rel=0.05)
    assert defect.length_mm == pytest.approx(3, abs=0.3)
    assert defect.surface_distance_mm == pytest.approx(1.1, abs=0.1)


def test_distances_run_from_edge_to_edge(inspect):
    defects = inspect(image(rod() * (1 - PORES))).defects
    centres, radii = np.array([(0, 10, -12), (-14, -10, -12), (14, -10, 12)]), np.array([5, 3, 2])
    to_surface = 26 - np.hypot(*centres.T[1:]) - radii
    gaps = np.linalg.norm(centres - centres[:, None], axis=2) - radii - radii[:, None]
    np.fill_diagonal(gaps, np.inf)
    np.testing.assert_allclose(defects.surface_distance_voxels, to_surface, atol=1)
    np.testing.assert_allclose(defects.neighbour_distance_voxels, gaps.min(axis=1), atol=1)


def test_labels_boxes_and_blocks_agree_with_the_table(inspect):
    void = ball((12, 4, 4), 24)  # Wide enough to have a hollow.
    truth = void + ball((-14, -10, -12), 6)
    found = inspect(image(rod() * (1 - truth)))
    assert np.count_nonzero((found.labels > 0) != (truth > 0.5)) < 0.05 * truth.sum()
    assert found.defects.voxels[1] == pytest.approx(void.sum(), rel=0.02)
    assert found.defects.sphericity[1] > 0.97
    boxes = ndimage.find_objects(found.labels)
    assert found.defects.loc[:, "z_start":"x_stop"].values.tolist() == [
        [end for side in box for end in (side.start, side.stop)] for box in boxes
    ]
    np.testing.assert_array_equal(found.probability, by_block(found.voxel_scores, np.max, 0))


def test_touching_pores_are_split(inspect):
    pores = [ball((0, 0, -6), 12), ball((0, 0, 4), 9), ball((0, 9.5, -6), 7)]
    defects = inspect(image(rod() * (1 - np.maximum.reduce(pores)))).defects
    np.testing.assert_allclose(defects.voxels, [pore.sum() for pore in pores], rtol=0.1)
    assert (defects.neighbour_distance_voxels < 1).all()


def test_the_pores_of_real_cement_are_listed_one_by_one(inspect, real_data):
    defects = inspect(real_data / "ct/cement/cement_128x128x128.tif").defects.query("flagged")
    assert len(defects) > 1000
    assert defects.voxels.max() < 0.05 * defects.voxels.sum()
    assert (defects.sphericity > 0.8).mean() > 0.9
