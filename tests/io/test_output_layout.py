import numpy as np
import pytest
import pyvista
from hypothesis import given, settings
from hypothesis import strategies as st

from qiskit_qtwin.io.fe_results import Mesh, OutputLayout
from qiskit_qtwin.io.fe_results.series import series_writer

COMPONENTS = ["UX", "UY", "UZ", "SX", "SY", "SZ", "SXY", "SYZ", "SXZ"]
NAMES = [f"{name}_{node}" for node in (7, 3) for name in COMPONENTS]
LAYOUT = OutputLayout.of(NAMES)


def von_mises_from_principal_stresses(stress):
    first, second, third = np.moveaxis(
        np.linalg.eigvalsh(stress[..., [[0, 3, 5], [3, 1, 4], [5, 4, 2]]]), -1, 0
    )
    return np.sqrt(((first - second) ** 2 + (second - third) ** 2 + (third - first) ** 2) / 2)


def test_outputs_are_grouped_by_quantity_then_by_unit():
    layout = OutputLayout.of([*NAMES, "crack", "other"], {"crack": "mm"})
    assert {name: group.tolist() for name, group in layout.groups.items()} == {
        "displacement": [0, 1, 2, 9, 10, 11],
        "stress": [3, 4, 5, 6, 7, 8, 12, 13, 14, 15, 16, 17],
        "mm": [18],
        "field": [19],
    }
    assert layout.derived_labels == ["MISES_7", "MISES_3"]
    assert OutputLayout.of(4).groups["field"].tolist() == [0, 1, 2, 3]
    assert "displacement" in OutputLayout.of(["ux_0", "uy_0", "uz_0"]).scalars


@pytest.mark.parametrize("left_out", [["SZ_7", "SZ_3"], ["SXY_3"]])
def test_there_is_no_von_mises_stress_of_some_components(left_out):
    layout = OutputLayout.of([name for name in NAMES if name not in left_out])
    assert not layout.derived_labels


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**31))
def test_von_mises_stays_in_its_interval_while_the_components_stay_in_theirs(seed):
    rng = np.random.default_rng(seed)
    field = rng.normal(size=(1, 18))
    half_width = rng.lognormal(-2, 2, size=(1, 18))
    truths = field + half_width * rng.choice([-1, 1], size=(200, 18))
    expected = von_mises_from_principal_stresses(truths.reshape(-1, 2, 9)[..., 3:])
    np.testing.assert_allclose(LAYOUT.with_derived(truths)[:, 18:], expected)
    errors = expected - LAYOUT.with_derived(field)[:, 18:]
    assert (abs(errors) <= LAYOUT.with_derived_half_widths(half_width)[:, 18:]).all()
    lower, upper = LAYOUT.scalars["von_mises"].bounds(field, half_width)
    assert ((lower >= 0) & (lower <= expected) & (expected <= upper)).all()


def test_a_series_has_an_array_for_each_quantity(tmp_path):
    field = np.random.default_rng(0).normal(size=(2, 18))
    with series_writer(tmp_path / "s.pvd", Mesh(np.eye(3)[:2]), LAYOUT) as series:
        series.append(field)
    grid = pyvista.read(tmp_path / "s.pvd")[0]
    nodal = field[0].reshape(2, 9)
    np.testing.assert_array_equal(grid["displacement"], nodal[:, :3])
    np.testing.assert_array_equal(grid["stress"], nodal[:, 3:])
    np.testing.assert_allclose(grid["von_mises"], von_mises_from_principal_stresses(nodal[:, 3:]))
    assert grid.GetPointData().GetArray("stress").GetComponentName(3) == "SXY"
    assert grid.active_vectors_name == "displacement"
