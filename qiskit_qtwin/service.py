"""The limits of IBM's Sampler service, and the errors of running on it."""

MAX_EXECUTIONS = 10_000_000
"""Bindings times shots in one job."""
MAX_SHOTS = 100_000
"""Shots of one binding."""


class BudgetError(ValueError):
    """A run would take more device time than it was allowed."""


class JobError(RuntimeError):
    """A job gave no result."""
