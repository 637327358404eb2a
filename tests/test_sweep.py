"""The speed sweep leaves nothing public out."""

import importlib
import re

import pytest

from qiskit_qtwin import cli
from tests.benchmarks.sweep.cases import CASES, GROUPS

PACKAGES = [
    "linalg",
    "circuit",
    "transpiler",
    "primitives",
    "qnn",
    "nn",
    "twin",
    "anomaly",
    "datasets",
]


@pytest.fixture(scope="module")
def covered():
    for group in GROUPS:
        importlib.import_module(f"tests.benchmarks.sweep.{group}")
    return set(re.findall("`(.*?)`", " ".join(c.title for group in CASES.values() for c in group)))


@pytest.mark.parametrize("name", PACKAGES)
def test_every_function_and_class_has_a_case(name, covered):
    package = importlib.import_module(f"qiskit_qtwin.{name}")
    public = {name for name in package.__all__ if callable(getattr(package, name))}
    assert {name for name in public - covered if not name.endswith("Warning")} == set()


def test_every_command_has_a_case(covered):
    commands = {
        f"qtwin {group.name} {command.callback.__name__}"
        for group in cli.app.registered_groups
        for command in group.typer_instance.registered_commands
    }
    assert len(commands) > 10
    assert not commands - covered
