import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK
import tifffile
from distributed import LocalCluster

from qiskit_qtwin.anomaly import AnomalyDetector
from tests.anomaly.drilled import drilled_block


def test_fit_with_a_mask_of_another_format(qtwin, scans):
    tifffile.imwrite("scan.tif", scans[0][0][:, :48])
    SimpleITK.WriteImage(
        SimpleITK.GetImageFromArray(scans[1][0][:, :48].astype("u1")), "mask.nii.gz"
    )
    qtwin("scan fit scan.tif --mask mask.nii.gz -o m.qtwin --steps 2 --method point")
    assert AnomalyDetector.load("m.qtwin").method == "point"


def test_inspect_here_and_on_a_scheduler(qtwin, detector, scans):
    detector.save("m.qtwin")
    scans[0][6].tofile(name := "<b>&.raw")
    line = f"scan inspect m.qtwin {name} --shape 64 64 64 --dtype uint16 --voxel-size 0.5 -o"
    expected = detector.inspect(scans[0][6], spacing=(0.5,) * 3)
    assert f"{expected.defects.flagged.sum()} defects flagged" in qtwin(f"{line} out")
    table = pd.read_csv("out/defects.csv", index_col="defect")
    pd.testing.assert_frame_equal(
        table.drop(columns="verdict"), expected.defects, check_dtype=False, rtol=1e-4
    )
    labels = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage("out/labels.nrrd"))
    np.testing.assert_array_equal(labels, expected.labels)
    scores = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage("out/scores.nrrd"))
    np.testing.assert_allclose(scores / 255, expected.voxel_scores, atol=0.002)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;&amp;.raw" in page
    assert page.count("<image") == page.count('href="data:image/png') == 3 + 3 * len(table)
    assert not Path("out/.qtwin/drafts").exists()

    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        qtwin(f"{line} there --scheduler {cluster.scheduler_address}")
    pd.testing.assert_frame_equal(
        pd.read_csv("there/defects.csv", index_col="defect"), table, rtol=1e-3
    )
    assert "Would run on fake_fez" in qtwin(f"{line} planned --backend fake_fez --dry-run")
    assert "8 qubits" in qtwin(f"{line} planned --backend fake_fez --dry-run --fraction 0.001")
    assert not Path("planned").exists()


def test_a_bad_scan_leaves_no_output(qtwin, detector):
    detector.save("m.qtwin")
    np.save("scan.npy", np.full((32, 32, 32), np.nan))
    assert "NaN" in qtwin("scan inspect m.qtwin scan.npy -o out", status=1)
    assert sorted(map(str, Path().iterdir())) == ["m.qtwin", "scan.npy"]


@pytest.fixture
def parts(qtwin):
    """At 0.1 mm a voxel, a pore is 0.8 mm long."""
    np.save("sound.npy", drilled_block((32, 32, 32), []))
    np.save("porous.npy", drilled_block((32, 32, 32), [(16, 16, 16, 8)]))


@pytest.mark.usefixtures("parts")
@pytest.mark.parametrize(
    ("arguments", "verdict", "status"),
    [
        ("sound.npy --max-length 0.5 --fills-scan", "accept", 0),
        ("sound.npy --max-length 0.5", "review", 4),  # It might be air.
        ("porous.npy --max-length 1", "accept", 0),
        ("porous.npy --max-length 0.5", "reject", 3),
        ("porous.npy --rules rules.toml", "reject", 3),
        ("porous.npy --rules rules.toml --max-porosity 1", "accept", 0),
        ("porous.npy --ignore-below 0.5", "review", 4),
        ("porous.npy", "review", 0),
    ],
)
def test_the_verdict_is_the_exit_status(qtwin, arguments, verdict, status):
    Path("rules.toml").write_text("max_porosity_percent = 0.7")  # The pore is 0.82%.
    qtwin(f"scan inspect pretrained {arguments} --voxel-size 0.1 -o out", status=status)
    assert json.loads(Path("out/verdict.json").read_text())["verdict"] == verdict


@pytest.mark.usefixtures("parts")
def test_several_scans_give_a_summary(qtwin):
    Path("other").mkdir()
    Path("porous.npy").rename("other/sound.npy")
    Path("=torn.npy").write_bytes(Path("sound.npy").read_bytes()[:999])
    line = "scan inspect pretrained --voxel-size 0.1 --max-length 0.5 --fills-scan -o out"
    qtwin(f"{line} sound.npy other/sound.npy", status=3)
    assert "=torn.npy" in qtwin(f"{line} =torn.npy sound.npy other/sound.npy", status=1)
    summary = pd.read_csv("out/summary.csv", index_col="scan")
    expected = {"'=torn.npy": "error", "sound.npy": "accept", "other/sound.npy": "reject"}
    assert summary.verdict.to_dict() == expected
    assert "other/sound.npy" in Path("out", summary.report["other/sound.npy"]).read_text()
    assert "listed twice" in qtwin(f"{line} sound.npy ./sound.npy", status=1)


@pytest.mark.usefixtures("parts")
def test_inspect_destroys_nothing(qtwin):
    for folder in ("out", "out.partial"):
        Path(folder).mkdir()
    Path("porous.npy").rename("out.partial/scan.npy")
    Path("out/report.html").write_text("mine")
    line = "scan inspect pretrained out.partial/scan.npy -o out"
    assert "not written by qtwin" in qtwin(line, status=1)
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]
    Path("out/report.html").unlink()
    qtwin(line)
    assert Path("out.partial/scan.npy").exists()
    assert "also an input" in qtwin("scan inspect pretrained out/scores.nrrd -o out", status=1)
    assert "also an input" in qtwin("scan fit sound.npy -o sound.npy", status=1)


def test_demo(qtwin):
    assert "grey rule" in qtwin("demo scan --steps 5")
    assert Path("qtwin-demo/scan/report.html").exists()


def test_compare(qtwin):
    assert len(qtwin("scan compare -o out --steps 1 --seeds 1 --scans 2").splitlines()) == 2 + 17
    assert pd.read_csv("out/table.csv").auroc_mean.between(0, 1).all()
    assert Path("out/reliability.png").exists()
