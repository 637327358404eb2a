from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK
import tifffile
from distributed import LocalCluster

from qiskit_qtwin.anomaly import AnomalyDetector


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
    assert f"of {len(expected.defects)} findings" in qtwin(f"{line} out")
    table = pd.read_csv("out/defects.csv", index_col="defect")
    pd.testing.assert_frame_equal(table, expected.defects, check_dtype=False, rtol=1e-4)
    scores = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage("out/scores.nrrd"))
    np.testing.assert_allclose(scores / 255, expected.voxel_scores, atol=0.002)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;&amp;.raw" in page
    assert page.count("<img") == page.count('src="data:image/png') == 3 + 3 * len(table)
    assert not Path("out.partial").exists()

    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        qtwin(f"{line} there --scheduler {cluster.scheduler_address}")
    pd.testing.assert_frame_equal(
        pd.read_csv("there/defects.csv", index_col="defect"), table, rtol=1e-3
    )
    assert "8 qubits" in qtwin(f"{line} planned --backend fake_fez --dry-run")
    assert not Path("planned").exists()


def test_a_bad_scan_leaves_no_output(qtwin, detector, scans):
    detector.save("m.qtwin")
    volume = scans[0][0].astype(np.float32)
    volume[0, 0, 0] = np.nan
    np.save("scan.npy", volume)
    assert "NaN" in qtwin("scan inspect m.qtwin scan.npy -o out", status=1)
    assert sorted(map(str, Path().iterdir())) == ["m.qtwin", "scan.npy"]


def test_demo(qtwin):
    assert "grey rule" in qtwin("demo scan --steps 5")
    assert Path("qtwin-demo/scan/report.html").exists()


def test_compare(qtwin):
    assert len(qtwin("scan compare -o out --steps 1 --seeds 1 --scans 2").splitlines()) == 2 + 17
    assert pd.read_csv("out/table.csv").auroc_mean.between(0, 1).all()
    assert Path("out/reliability.png").exists()
