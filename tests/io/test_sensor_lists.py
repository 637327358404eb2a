"""Sensors read off fields whose displacements, tilts and strains are known in closed form."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import pyvista

from qiskit_qtwin.io.cases import load_cases, read_cases
from qiskit_qtwin.io.fe_results import FEResults, Mesh, Quantity
from qiskit_qtwin.io.fe_results.quantity import TENSOR_AXES, VECTOR_AXES
from qiskit_qtwin.io.fe_results.sensors.sensor_list import derive_readings, read_sensor_table

HEADER = "name,x,y,z,direction,kind"
CUBE = np.array([[x, y, z] for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))], float)
HEXAHEDRON_EDGES = "01 12 23 30 45 56 67 74 04 15 26 37"
# The corners among the cube's, and the edges that have a midside node, in VTK's order.
CELLS = {
    "hexahedron": (range(8), ""),
    "hexahedron20": (range(8), HEXAHEDRON_EDGES),
    "tetra": ([0, 1, 3, 4], ""),
    "tetra10": ([0, 1, 3, 4], "01 12 20 03 13 23"),
    "wedge": ([0, 1, 3, 4, 5, 7], ""),
    "wedge15": ([0, 1, 3, 4, 5, 7], "01 12 20 34 45 53 03 14 25"),
    "pyramid": (range(5), ""),
    "triangle": ([0, 1, 3], ""),
    "triangle6": ([0, 1, 3], "01 12 20"),
    "quad": (range(4), ""),
    "quad8": (range(4), "01 12 23 30"),
}


def one_cell(kind):
    corners, edges = CELLS[kind]
    points = CUBE[list(corners)]
    midsides = [points[[int(a), int(b)]].mean(axis=0) for a, b in edges.split()]
    points = np.vstack([points, *midsides])
    return Mesh(points, {kind: np.arange(len(points))[None]})


def results_on(mesh, engineering_shear=None, **fields):
    quantities = {
        kind: Quantity.along_axes(
            kind,
            np.asarray(values, float)[None],
            TENSOR_AXES if kind == "strain" else VECTOR_AXES,
            engineering_shear=engineering_shear,
        )
        for kind, values in fields.items()
    }
    return FEResults(np.arange(len(mesh.points)), quantities, mesh, np.zeros(1), ("a",))


@pytest.fixture
def read(tmp_path):
    def read(results, *sensors):
        rows = [
            f"s{index},{','.join(map(str, place))},{' '.join(map(str, direction))},{kind}"
            for index, (place, direction, kind) in enumerate(sensors)
        ]
        (tmp_path / "list.csv").write_text("\n".join([HEADER, *rows]))
        return derive_readings(read_sensor_table(tmp_path / "list.csv"), results)[0].values[0]

    return read


@pytest.mark.parametrize("kind", [k for k in CELLS if not k.startswith(("tri", "quad"))])
def test_a_skewed_solid_gives_a_field_of_its_own_order_exactly(read, kind):
    rng = np.random.default_rng(0)
    skew = np.eye(3) + 0.2 * rng.normal(size=(3, 3))
    mesh = Mesh(one_cell(kind).points @ skew + 5, one_cell(kind).cells)
    linear = rng.normal(size=(3, 3))
    quadratic = rng.normal(size=(3, 3, 3)) * kind[-1].isdigit()

    def moved(points):
        return points @ linear.T + np.einsum("ijk,...j,...k", quadratic, points, points)

    results = results_on(mesh, displacement=moved(mesh.points))
    direction = np.array([2, -1, 2]) / 3
    for place in (np.array([0.2, 0.3, 0.1]) @ skew + 5, mesh.points[-1]):
        gradient = linear + (quadratic + quadratic.swapaxes(1, 2)) @ place
        curl = (gradient - gradient.T)[[2, 0, 1], [1, 2, 0]]
        found = read(results, *((place, direction, k) for k in ("displacement", "tilt", "strain")))
        expected = [moved(place), curl / 2, gradient @ direction] @ direction
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["triangle", "triangle6", "quad", "quad8"])
def test_the_faces_of_a_bent_shell_have_opposite_strains(read, kind):
    mesh = one_cell(kind)
    x, y, _ = mesh.points.T
    # Kirchhoff's plate with w = x²/2 + 3xy, stretched by 0.01 along x.
    results = results_on(
        mesh,
        displacement=np.c_[0.01 * x, 0 * x, x**2 / 2 + 3 * x * y],
        rotation=np.c_[3 * x, -x - 3 * y, 0 * x],
    )
    for z in (0.02, -0.02):
        place = (0.2, 0.3, z)
        found = read(
            results,
            (place, (1, 0, 0), "strain"),
            (place, (1, 1, 0), "strain"),
            (place, (0, 1, 0), "tilt"),
            (place, (1, 0, 0), "displacement"),
        )
        np.testing.assert_allclose(found, [0.01 - z, 0.005 - 3.5 * z, -1.1, 0.002 - 1.1 * z])
    with pytest.raises(ValueError, match="plane of its shell"):
        read(results, (place, (0, 0, 1), "strain"))
    one_face = results_on(mesh, displacement=mesh.points, strain=np.ones((len(x), 6)))
    with pytest.raises(ValueError, match="needs rotations"):
        read(one_face, (place, (1, 0, 0), "strain"))


@pytest.mark.parametrize("cells", [[[0, 1], [1, 2]], [[2, 1], [1, 0]]])
def test_a_slanted_cantilever_of_two_beams_follows_beam_theory(read, cells):
    along, up, sideways = np.array([[2, 2, 1], [-2, 1, 2], [1, -2, 2]]) / 3

    def deflection(s):  # Of a length of 10, under a load at its tip.
        return s**2 * (30 - s) / 6

    def slope(s):
        return s * (20 - s) / 2

    s = np.array([0, 5, 10.0])
    results = results_on(
        Mesh(np.outer(s, along), {"line": np.array(cells)}),
        displacement=np.outer(deflection(s), up) + np.outer(0.1 * s, along),
        rotation=np.outer(slope(s), sideways),
    )
    for s in (1.7, 5, 8.2):
        flange = s * along + 0.25 * up
        found = read(
            results,
            (flange, up, "displacement"),
            (flange, sideways, "tilt"),
            (flange, along, "strain"),
        )
        np.testing.assert_allclose(found, [deflection(s), slope(s), 0.1 - 0.25 * (10 - s)])


def test_a_quadratic_beam_in_pure_bending(read):
    x = np.array([0, 4, 2.0])
    results = results_on(
        Mesh(np.c_[x, 0 * x, 0 * x], {"line3": np.array([[0, 1, 2]])}),
        displacement=np.c_[0 * x, x**2 / 2, 0 * x],
        rotation=np.c_[0 * x, 0 * x, x],
    )
    place = (3, 0.1, 0)
    found = read(results, (place, (0, 1, 0), "displacement"), (place, (1, 0, 0), "strain"))
    np.testing.assert_allclose(found, [4.5, -0.1])


@pytest.mark.parametrize(("engineering", "shear"), [(True, 3), (False, 6), (None, None)])
def test_stored_shear_strains_are_used_only_if_their_convention_is_known(read, engineering, shear):
    mesh = one_cell("hexahedron")
    strain = np.outer(1 + mesh.points[:, 0], [1, 3, 0, 6, 0, 0])
    results = results_on(mesh, engineering, displacement=0.25 * mesh.points, strain=strain)
    found = read(results, *(((0.5, 0.5, 1), d, "strain") for d in ((0, 1, 0), (1, 1, 0))))
    np.testing.assert_allclose(found, [4.5, 0.25 if shear is None else 1.5 * (2 + shear)])


def test_nodes_without_cells_are_interpolated_too(read):
    points = np.array(list(product(np.linspace(0, 10, 11), (0, 0.5), (0, 0.5))))
    results = results_on(Mesh(points), displacement=np.outer(points[:, 0] ** 2, [0, 0, 1]))
    found = read(results, ((4.45, 0.2, 0.5), (0, 0, 1), "displacement"))
    np.testing.assert_allclose(found, 4.45**2, rtol=2e-3)
    with pytest.raises(ValueError, match="off the structure"):
        read(results, ((4.45, 0.2, 1.2), (0, 0, 1), "displacement"))
    with pytest.raises(ValueError, match="give those with --mesh"):
        read(results, ((4.45, 0.2, 0.5), (1, 0, 0), "strain"))


def test_a_sensor_in_the_air_or_in_metres_is_refused(read):
    mesh = Mesh(one_cell("tetra").points * 4000, one_cell("tetra").cells)
    results = results_on(mesh, displacement=mesh.points)
    with pytest.raises(ValueError, match=r"s0 is .* off the structure.* x = 0 to 4000"):
        read(results, ((2500, 2500, 2500), (1, 0, 0), "strain"))
    with pytest.raises(ValueError, match=r"within 2 of the origin.* check its units"):
        read(results, ((2, 0.1, 0), (1, 0, 0), "strain"), ((1, 0, 0), (1, 0, 0), "tilt"))


@pytest.fixture
def cube(tmp_path):
    grid = pyvista.UnstructuredGrid({12: np.arange(8)[None]}, 100 * CUBE)
    grid["U"] = np.outer(grid.points[:, 0], [1e-4, 0, 2e-3])
    grid.save(tmp_path / "cube.vtu")
    return tmp_path / "cube.vtu"


def test_units_and_errors_in_a_list(cube, tmp_path):
    (tmp_path / "list.csv").write_text(
        "name;x [mm];y [mm];z [mm];direction;kind;Unit;Noise;Gain [%];Offset\n"
        "a;50;0;0;x;strain;µε;1,5;1;\n"
        "b;50;0;0;x;strain;;2 µm/m;0,5;1e-5\n"
        "c;50;0;0;z;displacement;µm;±0.002 mm;;\n"
        "d;50;0;0;y;tilt;mrad;;;5 µrad\n",
        encoding="utf-8",
    )
    cases = load_cases(tmp_path / "list.csv", cube)
    np.testing.assert_allclose(cases.sensors.values, [[100, 1e-4, 100, -1]])
    assert cases.sensors.units == {"a": "µε", "b": "strain", "c": "µm", "d": "mrad"}
    errors = pd.DataFrame([[s.noise, s.gain, s.offset] for s in cases.sensor_list], dtype=float)
    nan = np.nan
    expected = [[1.5, 0.01, nan], [2e-6, 0.005, 1e-5], [2, nan, nan], [nan, nan, 0.005]]
    np.testing.assert_allclose(errors, expected)


@pytest.mark.parametrize(
    ("column", "kind", "cell", "message"),
    [
        ("noise", "tilt", "2 µε", "Cannot convert the noise from 'µε' to 'rad'"),
        ("noise", "strain", "1%", "in the sensor's unit"),
        ("noise", "strain", "low", "expected the noise as a standard deviation"),
        ("offset", "strain", "-1", "expected the offset as a standard deviation"),
        ("gain", "strain", "1", "is 100%; write 1% or 0.01"),
        ("noise", "displacement", "1 mm", "the unit of the readings is not stated"),
        ("unit", "displacement", "mm", "do not state their unit of length"),
        ("unit", "strain", "mrad", "Cannot convert its readings"),
    ],
)
def test_errors_that_make_no_sense(cube, tmp_path, column, kind, cell, message):
    text = f"{HEADER},{column}\na,50,0,0,x,{kind},{cell}\n"
    (tmp_path / "list.csv").write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match=f"line 2: .*{message}"):
        read_cases(tmp_path / "list.csv", cube)
