"""Every example in the README, the manual and the tutorials is run."""

import json
import re
import shlex
from pathlib import Path

import meshio
import nbformat
import numpy as np
import pandas as pd
import pytest
import SimpleITK
import tifffile
from nbclient import NotebookClient

from qiskit_qtwin.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("docs/files/*.md"))]
# What keeps each command short. Those that run for long have their own tests, and are only parsed.
SHORTENED = {
    "twin fit": "--epochs 2",
    "twin compare": "--models ridge_pod",
    "twin watch": "--once",
    "twin serve": "--help",
    "scan fit": "--steps 2",
    "scan compare": "--help",
    "demo": "--help",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})


def write_example_files(bridge, scans):
    sensors, fields = (table[:250] for table in bridge.tables())
    sensors["midspan"] = -fields.uz_170
    for name in ("sensors.csv", "readings.csv", "unloaded.csv"):
        sensors.to_csv(name, index=False)
    fields.to_csv("fields.csv", index=False)
    pd.concat([sensors, fields], axis=1).to_csv("pass_1.csv", index=False)
    Path("sensor_list.csv").write_text(blocks(ROOT / "docs/files/fe-results.md", "text")[0])
    Path("results").mkdir()
    for case, field in enumerate(bridge.fields[:30]):
        mesh = meshio.Mesh(bridge.nodes, {"line": bridge.elements}, {"U": field.reshape(-1, 3)})
        meshio.write(f"results/{case}.vtu", mesh)
    for name, volume, mask in zip(("part1", "part2", "new"), *scans, strict=False):
        tifffile.imwrite(f"{name}.tif", volume[:32])
        image = SimpleITK.GetImageFromArray(mask[:32].astype(np.uint8))
        SimpleITK.WriteImage(image, f"mask{name[-1]}.nrrd")


def test_commands(bridge, scans, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_example_files(bridge, scans)
    text = "".join(block for page in PAGES for block in blocks(page, "console"))
    commands = re.findall(r"^\$ qtwin (.*)", text, re.MULTILINE)
    assert len(commands) > 10
    for command in commands:
        extra = next((more for start, more in SHORTENED.items() if command.startswith(start)), "")
        with pytest.raises(SystemExit) as stopped:
            main(shlex.split(f"{command} {extra}"))
        expected = 0
        if "--max-" in command:  # With rules, the status is the verdict.
            verdict = json.loads(Path("judged/verdict.json").read_text())["verdict"]
            expected = {"accept": 0, "reject": 3, "review": 4}[verdict]
        assert stopped.value.code == expected, command


@pytest.mark.parametrize("path", sorted(ROOT.glob("tutorials/*.ipynb")), ids=lambda path: path.stem)
def test_tutorials(path, tmp_path):
    notebook = NotebookClient(nbformat.read(path, 4), timeout=600).execute(cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
