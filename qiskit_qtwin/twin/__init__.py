"""The digital twin: a few sensor readings in, a structure's whole field out."""

from .baselines import RidgePOD
from .clustering import ClusterAnalysis, analyse_clusters
from .comparison import compare_models
from .metrics import error_metrics, nrmse
from .monitor import Monitor
from .placement import rank_sensors
from .presets import PRESETS
from .regressor import DeadChannelWarning, QMLPRegressor
from .trust import Assessment
from .wild_values import WildValueWarning

__all__ = [
    "PRESETS",
    "Assessment",
    "ClusterAnalysis",
    "DeadChannelWarning",
    "Monitor",
    "QMLPRegressor",
    "RidgePOD",
    "WildValueWarning",
    "analyse_clusters",
    "compare_models",
    "error_metrics",
    "nrmse",
    "rank_sensors",
]
