"""The errors of running on a backend. This module imports nothing, so the root can export them."""


class BudgetError(ValueError):
    """A call inside ``run_on`` would take more device time than its ``budget`` allows.

    The message gives the estimated cost. Nothing more was submitted.
    """


class JobError(RuntimeError):
    """A job of ``run_on`` was refused by the service, could not be reached, or gave no result.

    The message names the job and the cause. With a journal, a rerun buys nothing twice.
    """
