import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pyvista
from matplotlib.image import imread

from qiskit_qtwin.io.fe_results import read_fe_results
from qiskit_qtwin.twin import QMLPRegressor, nrmse
from qiskit_qtwin.twin.analysis.comparison import MODELS


@pytest.fixture
def files(qtwin, bridge):
    sensors, fields = (table.iloc[:120, :200] for table in bridge.tables())
    sensors.to_csv("x.csv", index=False)
    fields.to_csv("y.csv", index=False)
    np.save("x.npy", sensors)
    np.save("y.npy", fields)
    return sensors, fields


def test_fit_and_predict(qtwin, files):
    sensors, fields = files
    assert "7 channels (S1_x" in qtwin("twin fit x.csv y.csv -o m.qtwin --epochs 20")
    log = sensors.iloc[:, ::-1].rename(columns=str.upper).assign(Time=np.arange(120) / 4)
    log.to_csv("log.csv", sep=";", decimal=",", index=False)
    qtwin("twin predict m.qtwin log.csv -o out.csv")
    qtwin("twin predict m.qtwin x.npy -o out.npy")
    written = pd.read_csv("out.csv", index_col="Time")
    assert list(written) == list(fields)
    assert written.index[-1] == 29.75
    np.testing.assert_allclose(written, np.load("out.npy"), atol=1e-11)
    np.testing.assert_allclose(np.load("out.npy"), QMLPRegressor.load("m.qtwin").predict(sensors))
    assert nrmse(fields, written) < 0.1


def test_compare_lists_every_model(qtwin, files):
    rows = qtwin("twin compare x.npy y.npy --epochs 2").splitlines()[2:]
    assert [row.split()[0] for row in rows] == list(MODELS)
    assert float(rows[0].split()[1]) < 0.2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit nan.npy y.npy -o new", "row 1, column 1: the value is missing (NaN)"),
        ("fit short.npy y.npy -o new", "has 5 rows and y.npy has 120"),
        ("fit x.npy y.npy -o new --qubits 64", "Too many qubits"),
        ("fit x.csv x.csv -o new", "name the input columns"),
        ("fit x.csv y.csv -o new --inputs S9", "no column 'S9'"),
        ("fit x.csv y.csv -o x.csv", "also an input"),
        ("fit x.csv y.csv -o nowhere/new", "does not exist"),
        ("fit none.csv y.csv -o new", "no file none.csv"),
        ("predict m.qtwin y.csv -o new.csv", "lacks the channels S1_x"),
        ("predict m.qtwin y.npy -o new.csv", "Expected 7 columns"),
        ("predict x.csv x.csv -o new.csv", "not a qtwin model"),
        ("predict m.qtwin x.csv -o new.doc", "use the ending"),
        ("compare x.npy y.npy --models best", "Unknown model 'best'"),
    ],
)
def test_errors_take_one_line_and_write_nothing(qtwin, files, line, message):
    np.save("nan.npy", np.full((120, 7), np.nan))
    np.save("short.npy", np.ones((5, 7)))
    QMLPRegressor("mlp", max_epochs=1).fit(*files).save("m.qtwin")
    before = set(Path().iterdir())
    (printed,) = qtwin(f"twin {line}", status=1).splitlines()
    assert message in printed
    assert set(Path().iterdir()) == before


def test_demo(qtwin):
    printed = qtwin("demo twin --cases 150")
    errors = {row.split()[0]: float(row.split()[1]) for row in printed.splitlines()[2:6]}
    assert errors["default"] < errors["ridge_pod"]
    assert imread("qtwin-demo/bridge.png").std() > 0.05
    assert "Wrote 30 rows" in qtwin(printed.splitlines()[-1].removeprefix("  qtwin"))


def test_real_strain_gauges(qtwin, real_data):
    folder, inputs = real_data / "shm/nebraska_bridge", "B4531*,B7042*,B7039*,B6182*"
    slow, fast = folder / "*25MPH*.csv", folder / "STEEL_50MPH_01 (SHEET1).csv"
    printed = qtwin(f"twin fit -o m.qtwin --epochs 30 --inputs {inputs} --outputs B*", slow, slow)
    assert "25 outputs" in printed
    qtwin("twin predict -o out.csv m.qtwin", fast)
    predicted = pd.read_csv("out.csv", index_col="Time")
    assert nrmse(pd.read_csv(fast)[list(predicted)], predicted) < 0.2


def test_version(qtwin):
    assert qtwin("--version").split() == ["qiskit-qtwin", version("qiskit-qtwin")]


def test_help_loads_no_heavy_library():
    code = (
        "import sys, qiskit_qtwin.cli; assert not {'torch', 'numpy', 'qiskit'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_predict_on_a_backend(qtwin, files, twin, bridge):
    twin.save("m.qtwin")
    np.save("few.npy", files[0][:3])
    line = "twin predict m.qtwin few.npy -o out.npy --backend"
    assert "Would run on FakeFez: 6 qubits" in qtwin(f"{line} FakeFez --dry-run")
    assert "budget is 1 s" in qtwin(f"{line} fake_fez --budget 1", status=1)
    assert not Path("out.npy").exists()
    assert "2 jobs, 10,000 shots" in qtwin(f"{line} aer --shots 2000")
    # The circuit carries the prediction, so shot noise reaches it unless the fit allows for that.
    for_a_device = QMLPRegressor(circuit_noise=0.3, max_epochs=30, random_state=0)
    for_a_device.fit(*(table[:400] for table in bridge.tables())).save("m.qtwin")
    qtwin(f"{line} aer --shots 20000")
    assert 0 < nrmse(QMLPRegressor.load("m.qtwin").predict(files[0][:3]), np.load("out.npy")) < 0.02


def test_predict_with_a_baseline_a_dead_channel_and_paraview(qtwin, twin, unseen):
    twin.save("m.qtwin")
    sensors = unseen.tables()[0][:3]
    (0 * sensors + 0.2).to_csv("zero.csv", index=False)
    log = (sensors + 0.2).assign(
        Time=["2027-01-01 10:00:00", "2027-01-01 10:00:15", "2027-01-01 10:01:00"]
    )
    log.loc[2, "S2_x"] = np.nan
    log.to_csv("log.csv", index=False)
    printed = qtwin(
        "twin predict m.qtwin log.csv -o out.pvd --baseline zero.csv --intervals width.npy"
    )
    assert "S2_x is missing in 1 of 3" in printed
    series = pyvista.get_reader("out.pvd")
    assert series.time_values == [0, 15, 60]
    series.set_active_time_value(15)
    np.testing.assert_allclose(
        series.read()[0]["displacement"].ravel(), twin.predict(sensors)[1], atol=1e-12
    )
    assert np.load("width.npy").shape == (3, 1017)


def test_place_beats_random_choices(qtwin, bridge):
    np.save("y.npy", bridge.fields)
    ours, median, best = map(
        float, re.findall(r"0\.\d+", qtwin("twin place y.npy").splitlines()[-1])
    )
    assert ours < best < median


def test_fit_on_an_ansys_result(qtwin, real_data):
    path = real_data / "fe/ansys/msup_transient_plate1.rst"
    results = read_fe_results(path)
    nodes = results.values.std(axis=0).max(axis=1).argsort()[[-1, -150]]
    places = pd.DataFrame(results.mesh.points[nodes], columns=list("xyz"))
    places.assign(direction=["z", "y"], kind=["displacement", "tilt"]).to_csv(
        "sensors.csv", index=False
    )
    assert "20 cases, 2 channels" in qtwin(
        "twin fit -o m.qtwin --sensor-noise 0.001 sensors.csv", path
    )
    assert len(QMLPRegressor.load("m.qtwin").mesh_.points) == 393


def test_fit_can_skip_incomplete_rows(qtwin, files):
    files[0].mask(files[0].index.to_series() < 3, axis=0).to_csv(
        "gaps.csv", index=False, na_rep="NAN"
    )
    printed = qtwin("twin fit gaps.csv y.csv -o m.qtwin --epochs 1 --skip-missing")
    assert "Skipping 3 of 120" in printed
    assert "117 cases" in printed


def test_fit_names_a_wild_value_by_its_line(qtwin, files):
    files[0].assign(S2_y=files[0].S2_y.mask(files[0].index == 7, 55.5)).to_csv("x.csv", index=False)
    line = "twin fit x.csv y.csv -o m.qtwin --epochs 1 --preset mlp"
    printed = qtwin(line)
    assert "x.csv, line 9, column 'S2_y': 55.5 is wild" in printed
    assert "119 cases" in printed
    assert "120 cases" in qtwin(f"{line} --keep-wild-values")
    assert "Skipping 1 of 120" in qtwin(f"{line} --fault-codes 55.5 --skip-missing")


def test_fit_overwrites_no_mesh_and_no_step_of_a_series(qtwin, files):
    Path("all.pvd").write_text('<VTKFile><DataSet timestep="0" file="0.vtu"/></VTKFile>')
    Path("0.vtu").write_text("a mesh")
    for inputs in ("x.csv y.csv --mesh 0.vtu", "x.csv all.pvd"):
        assert "also an input" in qtwin(f"twin fit {inputs} -o 0.vtu", status=1)


def test_place_on_two_listings(qtwin):
    for case in (1, 2):
        Path(f"{case}.txt").write_text(f" PRINT U NODAL SOLUTION\n NODE UX UY\n 7 0.0 {case}.5\n")
    printed = qtwin("twin place ?.txt --count 1")
    assert "1  UY_7" in printed
    assert "untested" in printed
