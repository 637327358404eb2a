from types import SimpleNamespace

import pandas as pd
import pytest

from qiskit_qtwin.anomaly import AcceptanceRules
from qiskit_qtwin.io.volumes import Geometry

PORE = {
    "kind": "pore",
    "length_mm": 1.0,
    "voxels": 100.0,
    "surface_distance_mm": 2.0,
    "flagged": True,
    "review": False,
    "open": False,
    "cut": False,
}
OPENING = {"flagged": False, "review": True, "open": True, "surface_distance_mm": 0.0}


def inspection(*changes, porosity=0.001, uninspected=0.0, spacing=(0.1,) * 3):
    table = pd.DataFrame([PORE, *(PORE | change for change in changes)])[1:]
    return SimpleNamespace(
        defects=table,
        porosity=porosity,
        part_voxels=100_000,
        uninspected_share=uninspected,
        air_share=0.4,
        doubts=[],
        geometry=Geometry(spacing),
    )


@pytest.mark.parametrize(
    ("limits", "finding", "outcome", "status"),
    [
        ({}, {}, "review", "review"),
        ({}, {"flagged": False}, "accept", "ignore"),
        ({"max_length_mm": 1}, {}, "accept", "accept"),
        ({"max_length_mm": 0.9}, {}, "reject", "reject"),
        ({"max_length_mm": 0.9}, {"review": True}, "review", "review"),
        ({"max_length_mm": 0.9}, {"cut": True}, "reject", "reject"),
        ({"max_length_mm": 5}, {"cut": True}, "review", "review"),
        ({"max_length_mm": 5, "ignore_below_mm": 2}, {"cut": True}, "review", "review"),
        ({"max_length_mm": 5}, OPENING, "review", "review"),
        ({"min_surface_distance_mm": 2}, {}, "accept", "accept"),
        ({"min_surface_distance_mm": 3}, {}, "reject", "reject"),
        ({"min_surface_distance_mm": 3}, OPENING, "review", "review"),
        ({"min_surface_distance_mm": 3, "ignore_below_mm": 1.1}, {}, "accept", "ignore"),
        ({"ignore_below_mm": 1}, {}, "review", "review"),
        ({"max_porosity_percent": 0.2}, {}, "accept", "accept"),
        ({"max_porosity_percent": 0.05}, {}, "reject", "accept"),
        ({"max_porosity_percent": 0}, {}, "reject", "accept"),
        ({"max_porosity_percent": 0.2}, {"kind": "crack"}, "review", "review"),
        ({"max_porosity_percent": 0.2}, {"kind": "inclusion"}, "review", "review"),
        ({"max_porosity_percent": 0.15}, {"flagged": False, "review": True}, "review", "review"),
        ({"max_porosity_percent": 0.25}, {"flagged": False, "review": True}, "accept", "accept"),
        ({"min_surface_distance_mm": 3}, {"surface_distance_mm": float("nan")}, "review", "review"),
    ],
)
def test_verdicts(limits, finding, outcome, status):
    verdict = AcceptanceRules(**limits).judge(inspection(finding))
    assert (verdict.outcome, list(verdict.findings)) == (outcome, [status])
    assert bool(verdict.reasons) == (outcome != "accept")


def test_a_part_that_was_not_all_inspected_is_not_accepted():
    assert AcceptanceRules().judge(inspection()).outcome == "accept"
    verdict = AcceptanceRules(max_length_mm=9).judge(inspection(uninspected=0.03))
    assert (verdict.outcome, verdict.reasons) == (
        "review",
        ["3% of the part could not be inspected."],
    )


def test_reasons_name_the_findings_and_the_gravest_comes_first():
    found = inspection(OPENING, {"length_mm": 0.1}, *[{}] * 7)
    assert AcceptanceRules(max_length_mm=0.5).judge(found).reasons == [
        "Longer than 0.5 mm: findings 3, 4, 5, 6, 7 and 2 more.",
        "An opening that may be designed: finding 1.",
    ]


def test_millimetres_need_a_voxel_size():
    with pytest.raises(ValueError, match="no voxel size"):
        AcceptanceRules(max_length_mm=1).judge(inspection({}, spacing=None))


def test_a_rules_file_as_notepad_saves_it(tmp_path):
    (path := tmp_path / "rules.toml").write_bytes(b"\xef\xbb\xbfmax_length_mm = 2 # mm\r\n")
    assert AcceptanceRules.read(path) == AcceptanceRules(max_length_mm=2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_length = 1", "got max_length"),
        ("", "got none"),
        ("max_length_mm = 0,5", "decimal point"),
        ("max_length_mm = '1'", "number from 0 up"),
        ("max_length_mm = nan", "number from 0 up"),
    ],
)
def test_bad_rules_are_named(tmp_path, text, message):
    (path := tmp_path / "rules.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        AcceptanceRules.read(path)
