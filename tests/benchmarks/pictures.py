"""Draws the manual's pictures of the layouts and of a report. The second needs Chromium."""

import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright
from qiskit.converters import circuit_to_dag
from scipy import ndimage

from qiskit_qtwin.anomaly import AcceptanceRules, AnomalyDetector, inspect_to_folder
from qiskit_qtwin.circuit import orthogonal_layer, unary_loader

IMAGES = Path("docs/images")
QUBITS = 6
COLOUR = "#6929c4"


def draw_circuit(axes, circuit):
    """Draw each RBS gate as two joined dots, and shift those of one step that would overlap."""
    axes.hlines(range(QUBITS), -1, 11, color="0.6", linewidth=1, zorder=0)
    position = 0
    for step in circuit_to_dag(circuit).layers():
        shift = 0
        reached = -1
        gates = step["graph"].op_nodes()
        for qubits in sorted(sorted(circuit.find_bit(q).index for q in g.qargs) for g in gates):
            if len(qubits) == 1:
                box = {"facecolor": "white", "edgecolor": COLOUR}
                axes.text(position, qubits[0], "X", ha="center", va="center", bbox=box)
                continue
            shift += 0.35 * (qubits[0] < reached)
            reached = max(reached, qubits[1])
            axes.plot([position + shift] * 2, qubits, "o-", color=COLOUR)
        position += 1 + shift
    axes.set(xlim=(-0.7, position - 0.3), ylim=(QUBITS - 0.5, -0.5), xticks=[])
    axes.set_yticks(range(QUBITS), [f"q{qubit}" for qubit in range(QUBITS)])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def draw_layouts():
    circuits = {"semi_diagonal loader": unary_loader(QUBITS, "semi_diagonal")}
    circuits |= {name: orthogonal_layer(QUBITS, name) for name in ("pyramid", "brick", "butterfly")}
    figure = Figure(figsize=(8, 4.4), layout="constrained")
    for axes, (name, circuit) in zip(figure.subplots(2, 2).flat, circuits.items(), strict=True):
        draw_circuit(axes, circuit)
        axes.set_title(name)
    figure.savefig(IMAGES / "layouts.png", dpi=90)


def simulated_tube():
    """Return the scan of a tube with a crack, an inclusion and a dozen pores."""
    rng = np.random.default_rng(0)
    z, y, x = np.indices((90, 110, 110)) - np.reshape([45, 55, 55], (3, 1, 1, 1))
    density = 1.0 * ((np.hypot(y, x) < 46) & (np.hypot(y, x) > 12) & (abs(z) < 37))
    density[(abs(z - 5 + 0.3 * x) < 1) & (np.hypot(y - 29, x) < 11)] = 0
    for index, turn in enumerate(np.linspace(2.3, 7.1, 13)):
        ring = rng.uniform(22, 36)
        offsets = [z - rng.uniform(-27, 27), y - ring * np.sin(turn), x - ring * np.cos(turn)]
        density[np.linalg.norm(offsets, axis=0) < rng.uniform(1.8, 4.5)] = 0 if index else 1.8
    return ndimage.gaussian_filter(density, 0.9) + rng.normal(0, 0.05, density.shape)


def draw_report():
    picture = (IMAGES / "report.png").resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
        np.save("tube.npy", simulated_tube())
        inspect_to_folder(
            AnomalyDetector.pretrained(),
            "tube.npy",
            "judged",
            rules=AcceptanceRules(max_length_mm=1, max_porosity_percent=1),
            model_name="pretrained",
            spacing=0.05,
        )
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 900, "height": 1215})
        page.goto(Path("judged/report.html").resolve().as_uri())
        page.screenshot(path=picture)
        browser.close()


if __name__ == "__main__":
    draw_layouts()
    draw_report()
