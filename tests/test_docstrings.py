"""Public names document their arguments and results, and their examples run."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in ROOT.glob("qiskit_qtwin/**/*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)
API_PAGE = (ROOT / "docs/api.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = doctest.testmod(importlib.import_module(name), optionflags=flags)
    assert results.attempted
    assert not results.failed


def public_names():
    """Everything on the manual's API page, with the methods of its classes."""
    found = {}
    for name in re.findall(r"automodule:: (\S+)", API_PAGE):
        package = importlib.import_module(name)
        found |= {f"{name}.{member}": getattr(package, member) for member in package.__all__}
    for module, name in re.findall(r"auto(?:function|class):: (\S+)\.(\w+)", API_PAGE):
        found[f"{module}.{name}"] = getattr(importlib.import_module(module), name)
    for name, owner in list(found.items()):
        for method in vars(owner) if inspect.isclass(owner) else ():
            if not method.startswith("_") and inspect.isroutine(getattr(owner, method)):
                found[f"{name}.{method}"] = getattr(owner, method)
    return {
        name: value
        for name, value in found.items()
        if callable(value) and getattr(value, "__module__", "").startswith("qiskit_qtwin")
    }


def omissions(value):
    text = inspect.cleandoc(value.__doc__ or "")
    if not text:
        yield "a docstring"
    if inspect.isclass(value) and not inspect.isfunction(value.__init__):
        return
    signature = inspect.signature(value.__init__ if inspect.isclass(value) else value)
    for parameter in signature.parameters.keys() - {"self"}:
        if not re.search(rf"^ +(\w+, )*\**{parameter}(, \w+)*:", text, re.MULTILINE):
            yield parameter
    gives_value = signature.return_annotation not in (None, "None")
    has_arguments = bool(signature.parameters.keys() - {"self"})
    describes_value = re.search("^(Returns|Yields):", text, re.MULTILINE) or (
        not has_arguments and text.startswith(("Return", "Yield"))
    )
    if inspect.isroutine(value) and gives_value and not describes_value:
        yield "Returns"


def test_public_names_are_documented():
    names = public_names()
    assert len(names) > 100
    missing = {name: sorted(omissions(value)) for name, value in names.items()}
    assert {name: parts for name, parts in missing.items() if parts} == {}
