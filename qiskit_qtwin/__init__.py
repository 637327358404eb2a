"""Hybrid quantum models for structural digital twins and CT inspection, on fast exact kernels."""

from typing import TYPE_CHECKING

from .errors import BudgetError, JobError

if TYPE_CHECKING:
    from .nn.run import run_on

__version__ = "0.3.0"
__all__ = ["BudgetError", "JobError", "run_on"]


def __getattr__(name: str) -> object:
    # Lazy, since Qiskit imports this package for its transpiler plugins on every transpile.
    if name == "run_on":
        from .nn.run import run_on

        return run_on
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
