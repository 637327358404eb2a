"""Faulty parts that could pass for sound ones, and the reverse."""

import numpy as np
import pytest
from scipy import ndimage

from qiskit_qtwin.anomaly import AcceptanceRules, AnomalyDetector
from tests.anomaly.phantoms import RADIUS, A, U, V, X, Y, Z, ball, image, inside, rod

BOX = inside(np.maximum.reduce([abs(Z), abs(Y), abs(X)]) - 25)
CRACK = inside(abs(Y) - 1) * (abs(Z) < 10) * (X > 12)


@pytest.fixture(scope="module")
def inspect():
    detector = AnomalyDetector.pretrained()
    return lambda scan, **options: detector.inspect(scan, spacing=(1, 1, 1), **options)


def outcome(found, **limits):
    return AcceptanceRules(**limits).judge(found).outcome


SUSPECT = {
    "broken in two": lambda: image(rod() * inside(3.5 - abs(A))),
    "gaping crack": lambda: image(BOX * (1 - inside(abs(Z) - 4) * (X > -5))),
    "gaping crack and no outside": lambda: image(1 - inside(abs(A) - 3) * (X > -5)),
    "void on a narrow bore": lambda: image(BOX * (1 - rod(2.5)) * (1 - ball((0, 0, 4), 10))),
    "void on a wide bore": lambda: image(BOX * (1 - rod(5)) * (1 - ball((0, 0, 8), 16))),
    "winding channel": lambda: image(BOX * inside(3 - np.hypot(Y - 6 * np.sin(X / 6), Z))),
    "void cut by padding": lambda: image(1 - ball((0, 0, 29), 18)) * (RADIUS < 31),
    "huge inclusion": lambda: image(BOX + ball((0, 0, 0), 36)),
}


@pytest.mark.parametrize("name", SUSPECT)
def test_what_may_be_a_gross_defect_is_for_review(inspect, name):
    assert outcome(inspect(SUSPECT[name]()), max_length_mm=5) == "review"


def test_an_insert_that_reaches_the_surface_is_design(inspect):
    assert outcome(inspect(image(BOX * (1 + 2 * rod(8))))) == "accept"


def test_a_vast_cavity_does_not_pass_a_limit_on_porosity(inspect):
    found = inspect(image(BOX * (1 - ball((0, 0, 0), 42))))
    assert outcome(found, max_porosity_percent=1) == "review"


def test_a_crack_that_leaves_the_region_may_be_longer(inspect):
    scan = image(BOX * (1 - inside(abs(Y) - 1) * (abs(X) < 20) * (abs(Z) < 4)))
    assert outcome(inspect(scan, region=X > 12), max_length_mm=15) == "review"


def test_a_region_that_holds_only_the_rim_is_not_accepted(inspect):
    assert outcome(inspect(image(BOX), region=X > 24)) == "review"


def test_a_light_material_with_a_small_pore_is_no_air(inspect):
    found = inspect(image((1 + 5 * rod(8)) * (1 - ball((3, -20, 10), 3))))
    assert found.defects[["z", "y", "x"]].values - 31.5 == pytest.approx(
        np.array([[3, -20, 10]]), abs=0.5
    )


def test_a_streak_does_not_make_air_a_material(inspect):
    found = inspect(image(rod(12) - 0.1 * inside(abs(Y - 0.3 * X) - 1.5) * (X > 14), 60))
    assert found.part_voxels == pytest.approx(rod(12).sum(), rel=0.04)


@pytest.mark.parametrize("face", [0, 49])
def test_half_a_small_pore_on_the_face_of_a_scan_of_odd_size(inspect, face):
    scan = image(rod() * (1 - ball((face + 7 - 31.5, 0, 0), 5)))[7:57, 1:, :61]
    found = inspect(scan)
    assert found.defects[["flagged", "cut"]].values.tolist() == [[True, True]]
    assert found.labels.shape == scan.shape
    assert found.labels[face, 30, 31] == 1


def test_padding_in_the_last_slices_does_not_make_air_a_material(inspect):
    found = inspect(image(BOX * (1 - CRACK)) * (Z < 28))
    assert found.part_voxels == pytest.approx(BOX.sum(), rel=0.03)
    assert found.defects.open.tolist() == [True]


def test_a_curved_crack_has_its_own_volume(inspect):
    crack = inside(abs(RADIUS - 14) - 0.5) * (abs(Z) < 15)
    found = inspect(image(BOX * (1 - crack)))
    assert found.defects.voxels.sum() == pytest.approx(crack.sum(), rel=0.15)


def test_a_blurred_crack_is_no_pore(inspect):
    found = inspect(image(ndimage.gaussian_filter(BOX * (1 - CRACK), 1.9), 30))
    assert found.defects.kind.tolist() == ["crack"]


def test_the_halo_of_a_sharpened_scan_is_no_inclusion(inspect):
    cube = inside(np.maximum.reduce([abs(A), abs(U), abs(V)]) - 19)
    sharpened = 2 * ndimage.gaussian_filter(cube, 0.6) - ndimage.gaussian_filter(cube, 1.9)
    assert inspect(image(sharpened, 40)).defects.empty


def test_an_inverted_region_is_not_accepted(inspect):
    scan = image(rod() * (1 - ball((0, 0, 0), 10)))
    assert outcome(inspect(scan, region=RADIUS < 27), max_length_mm=5) == "reject"
    verdict = AcceptanceRules(max_length_mm=5).judge(inspect(scan, region=RADIUS > 27))
    assert verdict.outcome == "review"
    assert "inverted" in " ".join(verdict.reasons)
