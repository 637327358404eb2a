"""Pictures of a twin's results."""

from typing import Any

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d.art3d import Line3DCollection

from .clustering import ClusterAnalysis


def plot_field(
    nodes: np.ndarray,
    elements: np.ndarray,
    true: np.ndarray,
    predicted: np.ndarray,
    title: str = "",
) -> Figure:
    """A frame under its true and predicted displacements in metres, and their difference."""
    true, predicted = true.reshape(-1, 3), predicted.reshape(-1, 3)
    largest = np.linalg.norm(true, axis=1).max()
    zoom = float(f"{0.04 * np.ptp(nodes, axis=0).max() / (largest or 1):.1g}")
    panels = (
        ("True", true, true, "viridis"),
        ("Predicted", predicted, predicted, "viridis"),
        ("Error", predicted, predicted - true, "magma_r"),
    )
    figure = Figure(figsize=(10, 8.4))
    figure.suptitle(f"{title}\nDeformation drawn {zoom:g} times its size".strip())
    low, high = nodes.min(axis=0), nodes.max(axis=0)
    for row, (name, shift, shown, colours) in enumerate(panels):
        bottom = 0.62 - 0.3 * row
        axes: Any = figure.add_axes((0, bottom - 0.35, 0.86, 1), projection="3d", facecolor="none")
        size = 1e3 * np.linalg.norm(shown, axis=1)
        scale = Normalize(0, size.max() if name == "Error" else 1e3 * largest)
        beams = Line3DCollection((nodes + zoom * shift)[elements], cmap=colours, norm=scale, lw=2)
        beams.set_array(size[elements].mean(axis=1))
        axes.add_collection(Line3DCollection(nodes[elements], colors="0.8", lw=0.6))
        axes.add_collection(beams)
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]))
        axes.set_box_aspect(high - low, zoom=1.1)
        axes.view_init(elev=14, azim=-74)
        axes.set_axis_off()
        figure.text(0.02, bottom + 0.26, name, size="large", weight="bold")
        figure.colorbar(beams, cax=figure.add_axes((0.88, bottom + 0.04, 0.015, 0.22)), label="mm")
    return figure


def plot_clusters(analysis: ClusterAnalysis) -> Figure:
    """Each criterion against the number of clusters, with its choice marked."""
    curves = {
        "elbow": ("Within-cluster sum of squares", analysis.inertia),
        "silhouette": ("Silhouette", analysis.silhouette),
        "davies_bouldin": ("Davies–Bouldin index", analysis.davies_bouldin),
        "validation": ("Validation NRMSE", analysis.nrmse),
    }
    figure = Figure(figsize=(12, 3), layout="constrained")
    for axes, (name, (label, values)) in zip(figure.subplots(1, 4), curves.items(), strict=True):
        axes.plot(analysis.counts, values, "o-")
        axes.axvline(analysis.choices[name], color="0.5", linestyle="--")
        axes.set(title=label, xlabel="k", xticks=analysis.counts)
    return figure
