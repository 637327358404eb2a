"""Sphinx settings."""

import shutil
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))

project = "qiskit-qtwin"
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "qiskit_sphinx_theme",
    "mathml",
]
html_math_renderer = "mathml"
html_theme = "qiskit-ecosystem"
html_title = project
html_show_copyright = False
exclude_patterns = ["_build", "jupyter_execute", "_generated/*.md"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # The notebooks keep their outputs, and the tests run them.
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
autodoc_default_options = {"exclude-members": "set_score_request, set_fit_request"}
napoleon_use_ivar = True

_generated = Path(__file__).with_name("_generated")
shutil.rmtree(_generated, ignore_errors=True)
shutil.copytree(Path(__file__).parents[1] / "tutorials", _generated)
_typer = [sys.executable, "-m", "typer", "qiskit_qtwin.cli", "utils", "docs", "--name", "qtwin"]
subprocess.run([*_typer, "--output", _generated / "options.md"], check=True, capture_output=True)
