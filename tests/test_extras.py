import sys
import warnings

from qiskit_qtwin.extras import need

# What importing PyVista does in a notebook without ipywidgets, and a warning that must still show.
STAND_IN = """
import warnings
warnings.warn_explicit("IProgress not found.", Warning, "auto.py", 21, module="tqdm.auto")
warnings.warn("another")
"""


def test_importing_pyvista_does_not_ask_for_notebook_widgets(tmp_path, monkeypatch):
    (tmp_path / "pyvista_stand_in.py").write_text(STAND_IN)
    monkeypatch.syspath_prepend(tmp_path)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        need("pyvista_stand_in", "fe")
    del sys.modules["pyvista_stand_in"]
    assert [str(warning.message) for warning in caught] == ["another"]
