"""Sphinx settings."""

project = "qiskit-qtwin"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "qiskit_sphinx_theme"]
html_theme = "qiskit-ecosystem"
html_show_copyright = False
exclude_patterns = ["_build"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 2
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
autodoc_default_options = {"exclude-members": "set_score_request, set_fit_request"}
napoleon_use_ivar = True
