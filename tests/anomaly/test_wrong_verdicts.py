"""Faulty parts that could pass for sound ones, and the reverse."""

import re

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


TWO_MATERIALS = np.where(X > 8, 1, 0.4)
STREAK = inside(abs(Y - 0.3 * X) - 1.5) * (X > 13)
AMBIGUOUS = {
    "faint pore in a light material": (
        lambda: image(TWO_MATERIALS * (1 - 0.18 * ball((3, 4, -12), 6)), 40),
        "spot like a defect|Longer than",
    ),
    "faint inclusion in a light material": (
        lambda: image(TWO_MATERIALS * (1 + 0.25 * ball((3, 4, -12), 6)), 40),
        "spot like a defect at voxel z 3[345], y 3[4567], x (19|2[01])",
    ),
    "dense inclusion in a light material": (
        lambda: image(TWO_MATERIALS * (1 + 3 * ball((3, 4, -12), 8)), 40),
        "Loose bodies",
    ),
    "wide gaping crack": (lambda: image(BOX * (1 - inside(abs(Z) - 8) * (X > -15))), "opening"),
    "two pieces far apart": (lambda: image(rod(8) * (abs(Z - 12) > 9)), "broken"),
    "light layer": (lambda: image(rod() * (1 - 0.5 * inside(abs(Z + 0.1 * X) - 8))), "Layers"),
    "dense layer": (lambda: image(rod() * (1 + inside(abs(Z + 0.1 * X) - 4))), "Layers"),
    "only air": (lambda: image(0 * X), "only air"),
    "tiny part": (lambda: image(ball((0, 0, 0), 24)), "under 32 voxels"),
    "deep streak": (lambda: image(rod(12) - 0.4 * STREAK, 40), "dark streak"),
    "fading streak": (lambda: image(rod(12) - 0.4 * STREAK * np.exp((13 - X) / 10), 30), "streak"),
    "slice of zeros": (lambda: image(rod(20)) * (Z != -11.5), "could not be inspected"),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_what_one_scan_cannot_settle_is_never_accepted_and_has_its_reason(inspect, name):
    scan, reason = AMBIGUOUS[name]
    verdict = AcceptanceRules(max_length_mm=2).judge(inspect(scan()))
    assert verdict.outcome in (["review", "reject"] if "light material" in name else ["review"])
    assert re.search(reason, " ".join(verdict.reasons))


def test_a_deep_streak_is_no_finding_and_a_region_leaves_it_out(inspect):
    scan = image(rod(12) - 0.4 * STREAK, 40)
    found = inspect(scan)
    assert found.defects.empty
    assert found.part_voxels == pytest.approx(rod(12).sum(), rel=0.04)
    assert outcome(inspect(scan, region=RADIUS < 14)) == "accept"


@pytest.mark.parametrize(
    "part",
    [TWO_MATERIALS, rod() * np.where(X < 0, 1, 0.35), rod(22) + 2.5 * (rod(34) - rod(28))],
    ids=["no air", "side by side", "in a holder"],
)
def test_two_sound_materials_are_accepted(inspect, part):
    assert outcome(inspect(image(part, 40))) == "accept"


def test_saying_that_the_part_fills_the_scan_is_checked(inspect):
    assert outcome(inspect(image(1 + 0 * X)), fills_scan=True) == "accept"
    assert outcome(inspect(image(TWO_MATERIALS, 40)), fills_scan=True) == "review"
    found = inspect(image(1 + 2 * ball((0, 0, 0), 16)))
    assert outcome(found, max_length_mm=5, fills_scan=True) == "reject"
