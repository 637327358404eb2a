"""Twins of displacement and stress from decks that the real CalculiX solves."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pyvista

from qiskit_qtwin.io.cases import read_cases
from qiskit_qtwin.io.fe_results import read_fe_results
from qiskit_qtwin.twin import QMLPRegressor, nrmse
from tests import girder

UNIT_LOADS = [[(1000, 1000)], [(1000, 2000)], [(1000, 3000)]]
LOADED = [(30_000, 1000), (5000, 2000), (20_000, 3000)]
# Every sensor lies between nodes.
SENSORS = """name,x,y,z,direction,kind,unit,noise
SG1,1310,30,0,x,strain,µε,0.5
SG2,1690,50,0,x,strain,µε,0.5
SG3,2690,70,0,x,strain,µε,0.5
T1,430,50,200,y,tilt,mrad,1 µrad
T2,3570,50,200,y,tilt,mrad,1 µrad
"""
BOTH = "--field displacement --field stress"


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("girder")
    girder.solve(girder.write_deck(folder / "girder.inp", UNIT_LOADS))
    girder.solve(girder.write_deck(folder / "loaded.inp", [LOADED]))
    (folder / "gauges.csv").write_text(SENSORS, encoding="utf-8")
    return folder


@pytest.fixture
def in_folder(qtwin, solved):
    shutil.copytree(solved, ".", dirs_exist_ok=True)


def theoretical_readings():
    strains = [girder.soffit_stress(LOADED, x) / girder.MODULUS for x in (1310, 1690, 2690)]
    tilts = [girder.tilt(LOADED, x) for x in (430, 3570)]
    return np.r_[1e6 * np.array(strains), 1e3 * np.array(tilts)]


def node_at(grid, place):
    return int(np.linalg.norm(grid.points - place, axis=1).argmin())


@pytest.mark.parametrize("cards", ["S,E", "S"], ids=["stored strains", "displacements alone"])
def test_sensors_between_nodes_follow_beam_theory(solved, tmp_path, cards):
    deck = tmp_path / "loaded.inp"
    deck.write_text((solved / "loaded.inp").read_text().replace("S,E", cards))
    readings, _ = read_cases(solved / "gauges.csv", girder.solve(deck))
    np.testing.assert_allclose(readings.iloc[0], theoretical_readings(), rtol=0.015)


def test_a_twin_of_three_unit_loads_follows_beam_theory(qtwin, in_folder):
    printed = qtwin(
        f"twin fit gauges.csv girder.frd {BOTH} --load-range 0:40 -o m.qtwin "
        "--cases 300 --epochs 20"
    )
    assert "300 cases, 5 channels" in printed
    assert "stated sensor errors" in printed
    assert "Warning" not in printed
    twin = QMLPRegressor.load("m.qtwin")
    assert twin.sensors_[0].place.tolist() == [1310, 30, 0]

    read_cases("gauges.csv", "loaded.frd")[0].to_csv("log.csv", index=False)
    qtwin("twin predict m.qtwin log.csv -o out.pvd --intervals widths.csv")
    qtwin("twin predict m.qtwin log.csv -o out.csv")
    grid = pyvista.read("out.pvd")[0]
    soffit = node_at(grid, (1500, 50, 0))
    stress = girder.soffit_stress(LOADED, 1500)
    assert grid["displacement"][soffit, 2] == pytest.approx(girder.deflection(LOADED, 1500), 0.02)
    assert grid["stress"][soffit, 0] == pytest.approx(stress, 0.02)
    assert grid["von_mises"][soffit] == pytest.approx(stress, 0.02)
    column = f"MISES_{read_fe_results('loaded.frd').node_ids[soffit]}"
    assert pd.read_csv("out.csv")[column][0] == pytest.approx(grid["von_mises"][soffit])
    assert 0 < pd.read_csv("widths.csv")[column][0] < 0.1 * stress

    qtwin("twin watch m.qtwin log.csv -o watched.csv --once")
    assert pd.read_csv("watched.csv").status.tolist() == ["ok"]


def test_too_few_cases_point_to_load_ranges(qtwin, in_folder):
    printed = qtwin("twin fit gauges.csv girder.frd -o m.qtwin --epochs 1")
    assert re.search("3 cases are too few .*--load-range", printed)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("girder.frd --load-range 0:1,0:2", "2 load ranges for 3 unit load cases"),
        ("girder.frd --load-range 0-1", "Expected ranges such as 0:40"),
        ("girder.frd --cases 50", "needs --load-range"),
        ("girder.frd --sensor-errors drift=1", "expected one of noise, gain, offset"),
        ("girder.frd --sensor-errors noise=1mm", "for SG1, Cannot convert the noise"),
        ("girder.frd --sensor-errors X*:gain=1%", "no column 'X*'"),
        ("girder.frd --field STRESS_Mises --load-range 0:1", "does not add up over loads"),
        ("girder.inp", "solve it and give its results"),
    ],
)
def test_mistakes_are_named(qtwin, in_folder, arguments, message):
    assert message in qtwin(f"twin fit gauges.csv {arguments} -o m.qtwin", status=1)


def test_gauges_for_a_stress_go_on_the_surface(qtwin, in_folder):
    printed = qtwin("twin place girder.frd --field stress --load-range 0:40 --count 3")
    results = read_fe_results("girder.frd")
    chosen = re.findall(r"\d  E([XYZ])_(\d+)", printed)
    assert len(chosen) == 3
    for axis, node in chosen:
        point = results.mesh.points[results.node_ids == int(node)][0]
        on_face = (point == 0) | (point == [girder.SPAN, girder.WIDTH, girder.DEPTH])
        assert np.delete(on_face, "XYZ".index(axis)).any()
    ours, median, _ = map(float, re.findall(r"0\.\d+", printed.splitlines()[-1]))
    assert ours < median / 2


def test_the_manuals_examples(qtwin, in_folder):
    page = (Path(__file__).parents[2] / "docs/twin-decks.md").read_text(encoding="utf-8")
    Path("gauges.csv").write_text(re.findall(r"```text\n(.*?)```", page, re.S)[0], encoding="utf-8")
    read_cases("gauges.csv", "loaded.frd")[0].to_csv("log.csv", index=False)
    shutil.copy("girder.frd", "unit_loads.frd")
    commands = re.findall(r"^qtwin (.*)", page.replace("\\\n", " "), re.MULTILINE)
    assert len(commands) > 3
    for command in commands:
        command += " --epochs 1" * command.startswith("twin fit")
        command += " --cases 100" * ("--load-range" in command)
        qtwin("", *shlex.split(command))
    code = "\n".join(re.findall(r"```py\n(.*?)```", page, re.S))
    exec(code.replace("QMLPRegressor(", "QMLPRegressor(max_epochs=1, "), {})


def test_the_real_girder(qtwin, real_data):
    folder = real_data / "fe/calculix"
    girder.solve(Path(shutil.copyfile(folder / "girder.inp", "girder.inp")).resolve())
    gauges = folder / "girder_sensors.csv"
    printed = qtwin(f"twin fit {BOTH} --epochs 100 -o m.qtwin", gauges, "girder.frd")
    assert "150 cases, 6 channels" in printed
    readings, fields = read_cases(gauges, "girder.frd", field=["displacement", "stress"])
    readings[:20].to_csv("log.csv", index=False)
    qtwin("twin predict m.qtwin log.csv -o out.pvd")
    series = pyvista.get_reader("out.pvd")
    grids = []
    for step in range(20):
        series.set_active_time_point(step)
        grids.append(series.read()[0])
    for name, letter, limit in (("displacement", "U", 0.05), ("stress", "S", 0.15)):
        predicted = np.array([grid[name].ravel() for grid in grids])
        assert nrmse(fields.filter(regex=f"^{letter}")[:20].to_numpy(), predicted) < limit

    deck = Path("girder.inp").read_text()
    node_x = dict(re.findall(r"^(\d+),([\d.]+),[\d.]+,[\d.]+$", deck, re.MULTILINE))
    loads = [
        [(-float(force), float(node_x[n])) for n, force in re.findall(r"(\d+),3,(\S+)", step)]
        for step in deck.split("*STEP")[1:21]
    ]
    soffit = node_at(grids[0], (1500, 50, 0))
    for name, component, theory in (
        ("displacement", 2, girder.deflection),
        ("stress", 0, girder.soffit_stress),
    ):
        predicted = [grid[name][soffit, component] for grid in grids]
        assert nrmse([theory(forces, 1500) for forces in loads], predicted) < 0.15
