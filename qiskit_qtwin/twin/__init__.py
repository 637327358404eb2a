"""The digital twin: a few sensor readings in, a structure's whole field out."""

from .baselines import RidgePOD
from .clustering import ClusterAnalysis, analyse_clusters
from .comparison import compare_models
from .metrics import error_metrics, nrmse
from .presets import PRESETS
from .regressor import QMLPRegressor

__all__ = [
    "PRESETS",
    "ClusterAnalysis",
    "QMLPRegressor",
    "RidgePOD",
    "analyse_clusters",
    "compare_models",
    "error_metrics",
    "nrmse",
]
