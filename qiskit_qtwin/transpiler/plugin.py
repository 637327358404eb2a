"""The passes as stages: ``transpile(..., init_method="qtwin", layout_method="qtwin")``."""

from qiskit.transpiler import PassManager, PassManagerConfig
from qiskit.transpiler.preset_passmanagers.builtin_plugins import (
    DefaultInitPassManager,
    DefaultLayoutPassManager,
)
from qiskit.transpiler.preset_passmanagers.plugin import PassManagerStagePlugin

from .isa import device_target
from .passes import DropUnusedRBS, LineLayout, MergeRBS, ResynthesizeAsBrick


class InitPlugin(PassManagerStagePlugin):
    """Simplifies RBS gates, then runs Qiskit's default stage."""

    def pass_manager(
        self, pass_manager_config: PassManagerConfig, optimization_level: int | None = None
    ) -> PassManager:
        """Return the passes of the ``init`` stage."""
        default = DefaultInitPassManager().pass_manager(pass_manager_config, optimization_level)
        dropping = [DropUnusedRBS()] if pass_manager_config.qubits_initially_zero else []
        ours = PassManager([*dropping, MergeRBS(), ResynthesizeAsBrick()])
        return ours + default if default else ours


class LayoutPlugin(PassManagerStagePlugin):
    """Puts a line of gates on the least noisy qubits, and leaves the rest to Qiskit's default."""

    def pass_manager(
        self, pass_manager_config: PassManagerConfig, optimization_level: int | None = None
    ) -> PassManager:
        """Return the passes of the ``layout`` stage."""
        default = DefaultLayoutPassManager().pass_manager(pass_manager_config, optimization_level)
        target = device_target(pass_manager_config.target)
        if target is None or pass_manager_config.initial_layout:
            return default
        return PassManager([LineLayout(target), default.to_flow_controller()])
