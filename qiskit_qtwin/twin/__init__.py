"""The digital twin: a few sensor readings in, a structure's whole field out."""

from .analysis.baselines import RidgePOD
from .analysis.clustering import ClusterAnalysis, analyse_clusters
from .analysis.comparison import compare_models
from .analysis.metrics import error_metrics, nrmse, nrmse_by_quantity
from .analysis.placement import rank_sensors
from .live.monitor import Monitor
from .model.presets import PRESETS
from .regressor import DeadChannelWarning, QMLPRegressor
from .superposition import superpose_cases
from .uncertainty.assessment import Assessment
from .uncertainty.checks.site import SiteCalibration
from .wild_values import WildValueWarning

__all__ = [
    "PRESETS",
    "Assessment",
    "ClusterAnalysis",
    "DeadChannelWarning",
    "Monitor",
    "QMLPRegressor",
    "RidgePOD",
    "SiteCalibration",
    "WildValueWarning",
    "analyse_clusters",
    "compare_models",
    "error_metrics",
    "nrmse",
    "nrmse_by_quantity",
    "rank_sensors",
    "superpose_cases",
]
