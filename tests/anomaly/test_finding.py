"""What is a defect and what is design, on parts of many shapes."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

from qiskit_qtwin.anomaly import AnomalyDetector
from tests.anomaly.phantoms import (
    NOTHING,
    PORES,
    RADIUS,
    A,
    U,
    V,
    X,
    Y,
    Z,
    ball,
    cylinder,
    image,
    inside,
    lattice,
    rod,
)

BLOCK = NOTHING + 1
CUBE = inside(abs(A) - 18) * inside(abs(U) - 18) * inside(abs(V) - 18)
TUBE = rod() - rod(23)


@pytest.fixture(scope="module")
def inspect():
    return AnomalyDetector.pretrained().inspect


def assert_finds(found, defect, kind):
    """Each body of ``defect`` is one flagged finding, and there is no other."""
    truth, count = ndimage.label(defect > 0.3, np.ones((3, 3, 3)))
    hit = [np.bincount(found.labels[truth == body + 1]).argmax() for body in range(count)]
    assert sorted(hit) == found.defects.query("flagged").index.tolist()
    assert set(found.defects.kind[hit]) == {kind}


SOUND = {
    "block": lambda: BLOCK,
    "turned cube": lambda: CUBE,
    "rod that grazes the faces": lambda: rod(31.8),
    "rod wider than the scan": lambda: rod(38),
    "bore": lambda: rod() - rod(8),
    "narrow bore": lambda: rod() - rod(2.5),
    "slanted bore": lambda: rod() * (1 - cylinder(U, V, 4)),
    "blind bore": lambda: CUBE * (1 - cylinder(U, V, 4.5) * inside(-A - 6)),
    "bore in a block": lambda: 1 - cylinder(U, V, 6),
    "step": lambda: CUBE * (1 - inside(-U) * inside(-V)),
    "thread": lambda: inside(RADIUS - 18 - 1.7 * abs((Z + np.arctan2(Y, X) * 5 / np.pi) % 10 - 5)),
    "lattice": lambda: lattice(20, 4),
    "beam hardening": lambda: rod() * (0.8 + 0.2 * (RADIUS / 26) ** 4),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_part_has_no_findings(inspect, name):
    found = inspect(image(SOUND[name]()))
    assert found.defects.empty
    assert not found.flagged.any()
    assert found.uninspected_share == 0
    assert found.part_voxels == pytest.approx(np.sum(SOUND[name]() > 0.5), rel=0.04)


def surface_crack(width):
    return inside(abs(0.94 * Y + 0.34 * X) - width / 2) * (abs(Z) < 14) * (X > 0)


def vented(vent):
    return np.maximum(ball((0, 0, 4), 20), cylinder(Z, Y, vent / 2) * (X > 4))


FAULTY = {
    "crack 1 wide": (rod, lambda: surface_crack(1), "crack", "open"),
    "crack 2 wide": (rod, lambda: surface_crack(2), "crack", "open"),
    "crack 4 wide": (rod, lambda: surface_crack(4), "crack", "open"),
    "crack along the scan": (rod, lambda: inside(abs(Y) - 1) * (X > 6), "crack", "open and cut"),
    "crack from a bore": (lambda: rod() - rod(8), lambda: surface_crack(2), "crack", "open"),
    "crack in a thin wall": (lambda: TUBE, lambda: surface_crack(2), "crack", "open"),
    "void with a pinhole": (rod, lambda: vented(3), "pore", "open"),
    "void with a wide vent": (rod, lambda: vented(8), "pore", "open"),
    "void cut by a face": (rod, lambda: ball((-28, 0, 0), 20), "pore", "cut"),
    "void cut by a corner": (lambda: BLOCK, lambda: ball((-30, -30, -30), 20), "pore", "cut"),
    "wide void": (rod, lambda: ball((0, 0, 0), 36), "pore", "not open and not cut"),
}


@pytest.mark.parametrize("name", FAULTY)
def test_open_and_cut_defects_are_found(inspect, name):
    part, defect, kind, place = FAULTY[name]
    found = inspect(image(part() * (1 - defect())))
    assert_finds(found, part() * defect(), kind)
    assert len(found.defects.query(place)) == 1
    assert found.flagged.any()


SETTINGS = {
    "no air": lambda: image(1 - PORES),
    "two materials": lambda: image(rod() * np.where(X < 0, 1, 0.35) * (1 - PORES), 40),
    "dense insert": lambda: image((rod() + 5 * rod(5)) * (1 - PORES)),
    "dense insert and no air": lambda: image((1 + 3 * rod(5)) * (1 - PORES)),
    "dense holder": lambda: image(rod(22) * (1 - PORES) + 2.5 * (rod(34) - rod(28))),
    "padding": lambda: np.where(RADIUS > 31, -45000, image(rod() * (1 - PORES))),
    "padding and no air": lambda: np.where(RADIUS > 31, 0, image(1 - PORES)).astype(np.uint16),
    "NaN": lambda: np.where(RADIUS > 31, np.nan, image(rod() * (1 - PORES))),
    "clipped air": lambda: (image(rod() * (1 - PORES)) - 6000).clip(0),
    "8 bits": lambda: (image(rod() * (1 - PORES)) / 200).clip(0, 255).astype(np.uint8),
    "tiny numbers far from 0": lambda: 3 + 1e-9 * image(rod() * (1 - PORES)).astype(float),
    "no noise": lambda: image(rod() * (1 - PORES), np.inf),
    "much noise": lambda: image(rod() * (1 - PORES), 6),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_pores_are_found_in_any_setting(inspect, name):
    found = inspect(SETTINGS[name]())
    assert_finds(found, PORES, "pore")
    assert found.defects.voxels.sum() == pytest.approx(PORES.sum(), rel=0.1)
    assert found.uninspected_share == 0


@pytest.mark.parametrize("part", [rod(), BLOCK], ids=["rod", "no air"])
def test_inclusions_are_found_and_are_no_porosity(inspect, part):
    found = inspect(image(part + 2 * PORES))
    assert_finds(found, PORES, "inclusion")
    assert found.defects.voxels.sum() == pytest.approx(PORES.sum(), rel=0.1)
    assert found.porosity == 0


DOUBTFUL = {
    "pit": lambda: rod() * (1 - ball((0, 0, 23), 12)),
    "pinhole in a thin wall": lambda: TUBE * (1 - cylinder(Z, Y, 1.5) * (X > 0)),
    "blind bore cut by the scan": lambda: rod() - rod(6) * inside(Z),
    "sealed hollow": lambda: ball((0, 0, 0), 56) - ball((0, 0, 0), 42),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_what_geometry_cannot_tell_is_for_review(inspect, name):
    found = inspect(image(DOUBTFUL[name]()))
    assert found.defects[["flagged", "review"]].values.tolist() == [[False, True]]
    assert found.porosity == 0


def test_thin_walls_are_measured_as_uninspected(inspect):
    assert inspect(image(TUBE)).uninspected_share > 0.95
    fin = inside(abs(Y) - 1.5) * rod(30) * (1 - rod(12))
    found = inspect(image(rod(12) + fin))
    assert found.defects.empty
    assert 0.5 < found.uninspected.sum() / fin.sum() < 1.1
    assert not found.uninspected[:, :, 5:11].any()


def test_a_lost_slice_is_uninspected_and_no_crack(inspect):
    scan = image(rod())
    scan[40] = np.nan
    found = inspect(scan)
    assert found.defects.empty
    assert found.uninspected_share == pytest.approx(1 / 64, rel=0.05)


def test_a_region_limits_what_is_found(inspect):
    scan = image(rod() * (1 - PORES))
    found = inspect(scan, region=X < 0)
    assert_finds(found, PORES * (X < 0), "pore")
    assert found.excluded_share == pytest.approx(0.5, abs=0.01)
    assert found.porosity == pytest.approx(2 * PORES[X < 0].sum() / rod().sum(), rel=0.05)
    assert not found.voxel_scores[X > 0].any()
    with pytest.raises(ValueError, match="none of the part"):
        inspect(scan, region=NOTHING)
    with pytest.raises(ValueError, match="shape"):
        inspect(scan, region=X[1:] < 0)


@pytest.mark.parametrize(
    ("scan", "message"),
    [(BLOCK, "constant"), (BLOCK * np.nan, "NaN"), (image(rod())[:2], "3 voxels or more")],
)
def test_a_useless_scan_is_named(inspect, scan, message):
    with pytest.raises(ValueError, match=message):
        inspect(scan)


def test_a_version_1_detector_goes_through_the_same_steps():
    detector = AnomalyDetector.load(Path(__file__).parents[1] / "models" / "scan-1.qtwin")
    defect = np.maximum(surface_crack(2), ball((20, 0, -12), 8))
    found = detector.inspect(np.where(RADIUS > 31, np.nan, image(rod() * (1 - defect))))
    assert found.defects.kind[:2].tolist() == ["crack", "pore"]
    assert found.defects.voxels[2] == pytest.approx(np.pi / 6 * 8**3, rel=0.1)
