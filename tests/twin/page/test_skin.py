import numpy as np
import pytest
import pyvista

from qiskit_qtwin.io.fe_results import Mesh
from qiskit_qtwin.twin.live.page.skin import Skin
from tests.twin.page.rig import grid

CELLS = {
    "triangle": "Triangle",
    "quad": "Quadrilateral",
    "pixel": "Pixel",
    "polygon6": "Polygon",
    "tetra": "Tetrahedron",
    "pyramid": "Pyramid",
    "wedge": "Wedge",
    "voxel": "Voxel",
    "hexahedron": "Hexahedron",
    "triangle6": "QuadraticTriangle",
    "quad8": "QuadraticQuadrilateral",
    "tetra10": "QuadraticTetrahedron",
    "pyramid13": "QuadraticPyramid",
    "wedge15": "QuadraticWedge",
    "hexahedron20": "QuadraticHexahedron",
}


def area(mesh, skin, triangles):
    first, second, third = mesh.points[skin.nodes][triangles.T]
    return np.linalg.norm(np.cross(second - first, third - first), axis=1).sum() / 2


@pytest.mark.parametrize("kind", CELLS)
def test_a_cell_has_the_surface_that_vtk_gives_it(kind):
    from pyvista.examples import cells

    cell = getattr(cells, CELLS[kind])()
    mesh = Mesh(np.array(cell.points, float), {kind: cell.cell_connectivity[None]})
    skin = Skin.of(mesh)
    surface = pyvista.wrap(cell).extract_surface(algorithm="dataset_surface")
    assert area(mesh, skin, skin.triangles) == pytest.approx(surface.area, rel=1e-5)
    assert len(skin.nodes) == cell.n_points


def test_only_the_outside_of_a_solid_is_kept():
    mesh = grid(9, 6, 5)
    skin = Skin.of(mesh)
    is_outside = ((mesh.points == 0) | (mesh.points == (8, 5, 4))).any(axis=1)
    np.testing.assert_array_equal(skin.nodes, np.flatnonzero(is_outside))
    assert area(mesh, skin, skin.triangles) == pytest.approx(2 * (8 * 5 + 5 * 4 + 4 * 8))
    assert len(skin.nodes) - len(skin.edges) + len(skin.triangles) // 2 == 2  # Euler's formula.


def test_a_fine_shell_has_a_coarse_copy_of_the_same_shape():
    mesh = grid(400, 250)
    skin = Skin.of(mesh)
    assert len(skin.triangles) == 2 * 399 * 249
    assert 2000 < len(skin.coarse_triangles) <= 12_000
    assert area(mesh, skin, skin.coarse_triangles) == pytest.approx(399 * 249, rel=0.05)


def test_beams_pass_through_their_middle_nodes_and_loose_nodes_are_dots():
    skin = Skin.of(Mesh(np.arange(15.0).reshape(5, 3), {"line3": np.array([[0, 2, 1]])}))
    assert skin.beams.tolist() == [[0, 1], [1, 2]]
    assert skin.dots.tolist() == [3, 4]
