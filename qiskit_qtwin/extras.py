"""Libraries that only some features need."""

import importlib
from typing import Any


class MissingExtra(ImportError):
    """An optional library is not installed."""


def need(module: str, extra: str) -> Any:
    """Import ``module``, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"This needs {module.partition('.')[0]}. In a clone of qiskit-qtwin, run: "
            f'pip install ".[{extra}]"'
        ) from error
