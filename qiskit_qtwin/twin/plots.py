"""Pictures of a twin's results."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from .analysis.clustering import ClusterAnalysis

# Where x, y and z point on the page.
_OBLIQUE = np.array([[1, 0], [0.35, 0.3], [0, 1]])
# The largest displacement is drawn as about this share of the structure's length.
_DRAWN_SHARE = 0.04
_MM_PER_METRE = 1e3


def plot_field(
    nodes: np.ndarray,
    elements: np.ndarray,
    true: np.ndarray,
    predicted: np.ndarray,
    title: str = "",
) -> Figure:
    """Draw a frame under its true and predicted displacements in metres, and their difference."""
    true = true.reshape(-1, 3)
    predicted = predicted.reshape(-1, 3)
    largest = np.linalg.norm(true, axis=1).max()
    zoom = float(f"{_DRAWN_SHARE * np.ptp(nodes, axis=0).max() / (largest or 1):.1g}")
    panels = (
        ("True", true, true, "viridis"),
        ("Predicted", predicted, predicted, "viridis"),
        ("Error", predicted, predicted - true, "copper_r"),
    )
    figure = Figure(figsize=(10, 7), layout="constrained")
    figure.suptitle(f"{title}\nDeformation drawn {zoom:g} times its size".strip())
    for axes, (name, displacement, shown, colours) in zip(figure.subplots(3), panels, strict=True):
        size = _MM_PER_METRE * np.linalg.norm(shown, axis=1)
        scale = Normalize(0, size.max() if name == "Error" else _MM_PER_METRE * largest)
        moved = (nodes + zoom * displacement) @ _OBLIQUE
        beams = LineCollection(list(moved[elements]), cmap=colours, norm=scale, linewidth=1.8)
        beams.set_array(size[elements].mean(axis=1))
        axes.add_collection(LineCollection((nodes @ _OBLIQUE)[elements], colors="0.85", lw=0.6))
        axes.add_collection(beams)
        axes.set_title(name, loc="left")
        axes.set_aspect("equal")
        axes.set_axis_off()
        figure.colorbar(beams, ax=axes, label="mm", pad=0, aspect=12)
    return figure


def plot_clusters(analysis: ClusterAnalysis) -> Figure:
    """Draw each criterion against the number of clusters, with its choice marked."""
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
