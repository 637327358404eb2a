"""Libraries that only some features need."""

import importlib
import sys
import warnings
from typing import Any


class MissingExtra(ImportError):
    """An optional library is not installed."""


def need(module: str, extra: str) -> Any:
    """Import ``module``, or say which extra installs it."""
    # PyVista imports pooch, whose download bar asks a notebook for ipywidgets. We download nothing.
    if module.startswith("pyvista") and module not in sys.modules:
        warnings.filterwarnings("ignore", "IProgress not found", module="tqdm")
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"This needs {module.partition('.')[0]}. In a clone of qiskit-qtwin, run: "
            f'pip install ".[{extra}]"'
        ) from error
