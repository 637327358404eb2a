"""The errors of running on a backend. This module imports nothing, so the root can export them."""


class BudgetError(ValueError):
    """A run would take more device time than it was allowed."""


class JobError(RuntimeError):
    """A job was refused, or gave no result."""
