"""Results on meshes: VTK, XDMF, Exodus, Gmsh, CalculiX and Ansys."""

import shutil
import subprocess
from xml.etree import ElementTree

import meshio
import netCDF4
import numpy as np
import pytest
import pyvista
import pyvista_frd

from qiskit_qtwin.io.cases import files_of_cases, read_cases
from qiskit_qtwin.io.fe_results import read_fe_results
from qiskit_qtwin.io.fe_results.formats.ansys_rst import vectors_to_global
from qiskit_qtwin.io.fe_results.series import series_writer

CUBE = np.array([[x, y, z] for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))], float)
STEPS = np.random.default_rng(0).integers(-99, 99, (3, 8, 3)) / 4
TIMES = [0.5, 1.0, 4.0]


def cube(cell_type=pyvista.CellType.HEXAHEDRON, **arrays):
    grid = pyvista.UnstructuredGrid([8, *range(8)], [cell_type], CUBE)
    grid.point_data.update(arrays)
    return grid


def in_paraview(results, folder):
    with series_writer(folder / "out.pvd", results.mesh) as series:
        series.append(results.values[:1].reshape(1, -1))
    grid = pyvista.read(folder / "out.pvd")[0]
    np.testing.assert_array_equal(grid["field"], results.values[0])
    return grid


def assert_all_steps(results):
    np.testing.assert_array_equal(results.values, STEPS)
    np.testing.assert_array_equal(results.mesh.points, CUBE)
    assert (results.times.tolist(), results.components) == (TIMES, ["UX", "UY", "UZ"])


@pytest.mark.parametrize(("name", "cell_type"), [("a.vtu", 72), ("a.vtk", 12), ("a.VTK", 11)])
def test_binary_and_lagrange_files_go_back_to_paraview(tmp_path, name, cell_type):
    cube(cell_type, U=STEPS[0]).save(tmp_path / name.lower())
    path = (tmp_path / name.lower()).rename(tmp_path / name)
    results = read_fe_results(path)
    np.testing.assert_array_equal(results.values[0], STEPS[0])
    assert in_paraview(results, tmp_path).celltypes.tolist() == [cell_type]
    assert len(results.mesh.edges()) == 12
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(ValueError, match="truncated"):
        read_fe_results(path)


def test_a_tensors_stated_order_is_honoured(tmp_path):
    grid = cube(S=np.tile([11.0, 22, 33, 12, 13, 23], (8, 1)))
    for index, name in enumerate(["S11", "S22", "S33", "S12", "S13", "S23"]):
        grid.GetPointData().GetArray("S").SetComponentName(index, name)
    grid.save(tmp_path / "a.vtu")
    table = read_fe_results(tmp_path / "a.vtu", "stress").table()
    assert (table.SYZ_0[0], table.SXZ_0[0]) == (23, 13)


def test_a_paraview_series_is_read_in_the_order_of_its_times(tmp_path):
    entries = ""
    for name, step in zip("cba", (2, 0, 1), strict=True):
        cube(Displacement=STEPS[step]).save(tmp_path / f"{name}.vtu")
        entries += f'<DataSet timestep="{TIMES[step]}" file="{name}.vtu"/>'
    (path := tmp_path / "all.pvd").write_text(
        f"<VTKFile><Collection>{entries}</Collection></VTKFile>"
    )
    assert_all_steps(read_fe_results(tmp_path))
    assert tmp_path / "b.vtu" in files_of_cases(path)


@pytest.mark.parametrize("storage", ["XML", "Binary", "HDF"])
def test_an_xdmf_series_with_cell_values_beside_the_nodes(tmp_path, monkeypatch, storage):
    monkeypatch.chdir(tmp_path)
    with meshio.xdmf.TimeSeriesWriter("a.xdmf", data_format=storage) as writer:
        writer.write_points_cells(CUBE, [("hexahedron", np.arange(8)[None])])
        for time, values in zip(TIMES, STEPS, strict=True):
            writer.write_data(time, {"u": values.astype("f4")}, {"damage": [np.ones(1)]})
    assert_all_steps(read_fe_results("a.xdmf"))


def test_an_xdmf_series(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with meshio.xdmf.TimeSeriesWriter("a.xdmf") as writer:
        writer.write_points_cells(CUBE, [("hexahedron", np.arange(8)[None])])
        for time, values in zip(TIMES, STEPS, strict=True):
            writer.write_data(time, point_data={"u": values})
    assert_all_steps(read_fe_results(tmp_path))
    assert tmp_path / "a.h5" in files_of_cases(tmp_path / "a.xdmf")


def test_an_xdmf_file_with_a_series_for_each_field(tmp_path):
    trees = []
    for name, factor in (("u", 1), ("force", 2)):
        with meshio.xdmf.TimeSeriesWriter(tmp_path / "a.xdmf", data_format="XML") as writer:
            writer.write_points_cells(CUBE, [("hexahedron", np.arange(8)[None])])
            for time, values in zip(TIMES, STEPS, strict=True):
                writer.write_data(time, point_data={name: factor * values})
        trees.append(ElementTree.parse(tmp_path / "a.xdmf"))
    trees[0].find("Domain").append(trees[1].find("Domain/Grid[@CollectionType='Temporal']"))
    trees[0].write(tmp_path / "a.xdmf")
    results = read_fe_results(tmp_path / "a.xdmf", ["u", "force"])
    np.testing.assert_array_equal(results.values, np.concatenate([STEPS, 2 * STEPS], axis=2))


@pytest.mark.parametrize("model", ["NETCDF3_64BIT_OFFSET", "NETCDF4"])
def test_an_exodus_series(tmp_path, model):
    with netCDF4.Dataset(path := tmp_path / "a.e", "w", format=model) as file:
        for name, size in {"step": None, "node": 8, "dim": 3, "cell": 1, "name": 33}.items():
            file.createDimension(name, size)
        names = np.array(["disp_y", "disp_x", "disp_z"], "S33").view("S1").reshape(3, 33)
        file.createVariable("name_nod_var", "S1", ("dim", "name"))[:] = names
        file.createVariable("coord", "f8", ("dim", "node"))[:] = CUBE.T
        file.createVariable("node_num_map", "i4", ("node",))[:] = 10 * np.arange(1, 9)
        file.createVariable("connect1", "i4", ("cell", "node"))[:] = np.arange(1, 9)[None]
        file["connect1"].elem_type = "HEX8"
        file.createVariable("time_whole", "f8", ("step",))[:] = TIMES
        for number, axis in enumerate((1, 0, 2), start=1):
            file.createVariable(f"vals_nod_var{number}", "f8", ("step", "node"))[:] = STEPS[
                ..., axis
            ]
    assert_all_steps(results := read_fe_results(path))
    assert results.node_ids[-1] == 80
    assert in_paraview(results, tmp_path).volume == pytest.approx(1)
    path.write_bytes(path.read_bytes()[:-16])
    with pytest.raises(ValueError, match=r"truncated|damaged"):
        read_fe_results(path)


@pytest.mark.parametrize("version", ["2.2", "4.1"])
@pytest.mark.parametrize("binary", [False, True])
def test_gmsh_values_follow_node_tags(tmp_path, version, binary):
    path = tmp_path / "a.msh"
    meshio.gmsh.write(path, meshio.Mesh(CUBE, [("hexahedron", [range(8)])]), version, binary)
    with path.open("ab") as file:
        for step, (time, values) in enumerate(zip(TIMES, STEPS, strict=True)):
            file.write(f'$NodeData\n1\n"displacement"\n1\n{time}\n3\n{step}\n3\n8\n'.encode())
            for node in np.roll(np.arange(8), step + 1):
                text = f"{node + 1} {' '.join(map(str, values[node]))}\n".encode()
                file.write(
                    np.int32(node + 1).tobytes() + values[node].tobytes() if binary else text
                )
            file.write(b"\n$EndNodeData\n")
    assert_all_steps(results := read_fe_results(path))
    assert results.node_ids.tolist() == list(range(1, 9))


@pytest.fixture
def frd(tmp_path):
    """The lines of a file whose three steps share one time."""
    lines = []
    for step, values in enumerate(STEPS, start=1):
        grid = cube(DISP=values, original_node_ids=np.arange(8) + 101)
        pyvista_frd.write(tmp_path / "a.frd", grid, time=1.0, step=step)
        own = (tmp_path / "a.frd").read_text().splitlines(keepends=True)
        lines += own[next(n for n, line in enumerate(own) if "100C" in line) * bool(lines) : -1]
    return [*lines, " 9999\n"]


def test_frd_steps_that_share_a_time_stay_apart(frd, tmp_path):
    (path := tmp_path / "a.frd").write_text("".join(frd))
    results = read_fe_results(path)
    np.testing.assert_array_equal(results.values, STEPS)
    assert (results.node_ids[0], results.times.tolist()) == (101, [1, 1, 1])
    with pytest.raises(ValueError, match="no field 'stress'"):
        read_fe_results(path, "stress")


@pytest.mark.parametrize(("lost", "message"), [(slice(-4, None), "truncated"), (-4, "lacks some")])
def test_a_damaged_frd_gives_no_zeros(frd, tmp_path, lost, message):
    del frd[lost]
    (tmp_path / "a.frd").write_text("".join(frd))
    with pytest.raises(ValueError, match=message):
        read_fe_results(tmp_path / "a.frd")


@pytest.mark.skipif(not shutil.which("ccx"), reason="CalculiX is not installed.")
@pytest.mark.parametrize("cards", [("NODE FILE", "EL FILE"), ("NODE OUTPUT", "ELEMENT OUTPUT")])
def test_a_bar_solved_by_calculix_obeys_hookes_law(tmp_path, cards):
    deck = "*NODE,NSET=ALL\n" + "".join(
        f"{n},{x},{y},{z}\n" for n, (x, y, z) in enumerate(CUBE, 11)
    )
    deck += "*ELEMENT,TYPE=C3D8,ELSET=E\n1,11,12,13,14,15,16,17,18\n*NSET,NSET=TOP\n15,16,17,18\n"
    deck += "*MATERIAL,NAME=M\n*ELASTIC\n1000,0.25\n*SOLID SECTION,ELSET=E,MATERIAL=M\n"
    deck += "*BOUNDARY\n11,1,3\n12,2,3\n13,3,3\n14,3,3\n"
    for force in (1, 2):
        deck += f"*STEP\n*STATIC\n*CLOAD\nTOP,3,{force}\n*{cards[0]},NSET=TOP\nU\n"
        deck += f"*{cards[1]}\nS,E\n*END STEP\n"
    (tmp_path / "bar.inp").write_text(deck)
    subprocess.run(["ccx", "bar"], cwd=tmp_path, check=True, capture_output=True)
    results = read_fe_results(tmp_path / "bar.frd", ["displacement", "stress", "strain"])
    assert results.node_ids.tolist() == [15, 16, 17, 18]  # The others have no displacement.
    # ccx extrapolates to the nodes with weights of about five digits.
    table = results.table()[["UZ_17", "SZ_17", "EZ_17", "EX_17"]]
    np.testing.assert_allclose(table, np.outer([1, 2], [0.004, 4, 0.004, -0.001]), rtol=1e-4)


def test_real_calculix_files(real_data, tmp_path):
    for name, nodes in (("binary", 393), ("shell", 683)):
        results = read_fe_results(real_data / f"fe/calculix/{name}.frd", "stress")
        assert results.values.shape == (3, nodes, 6)
        assert in_paraview(results, tmp_path).volume > 0


def test_ansys_angles_turn_about_z_then_the_new_x():
    local_axes = vectors_to_global(np.eye(3), np.tile([90.0, 90, 0], (3, 1)))
    np.testing.assert_allclose(local_axes, [[0, 1, 0], [0, 0, 1], [1, 0, 0]], atol=1e-15)


def test_every_real_ansys_mesh_opens_in_paraview(real_data, tmp_path):
    paths = sorted(real_data.glob("fe/ansys/elements/*.rst"))
    assert len(paths) > 5
    for path in paths:
        results = read_fe_results(path)
        assert np.isfinite(results.values).all()
        assert in_paraview(results, tmp_path).n_cells == sum(map(len, results.mesh.cells.values()))


@pytest.mark.parametrize(
    ("name", "poisson"), [("shell281", 0.3), ("shell63_beam4", 1 / 6), ("rst_cyc_stress", 0.3)]
)
def test_ansys_stress_and_strain_obey_hookes_law_in_global_axes(real_data, name, poisson):
    results = read_fe_results(real_data / f"fe/ansys/elements/{name}.rst", ["stress", "strain"])
    stress, strain = (quantity.values[0] for quantity in results.quantities.values())
    assert results.quantities["strain"].engineering_shear
    dilation = np.outer(strain[:, :3].sum(axis=1), [1, 1, 1, 0, 0, 0])
    terms = np.c_[dilation.ravel(), (strain * [2, 2, 2, 1, 1, 1]).ravel()]
    lame = np.linalg.lstsq(terms, stress.ravel())[0]
    np.testing.assert_allclose(terms @ lame, stress.ravel(), atol=1e-6 * np.abs(stress).max())
    assert lame[0] / (2 * lame.sum()) == pytest.approx(poisson, abs=0.01)


def test_stress_from_tilt_meters(real_data, tmp_path):
    path = real_data / "fe/calculix/binary.frd"
    (tmp_path / "list.csv").write_text("name,x,y,z,direction,kind\nT,200,50,200,y,tilt\n")
    sensors, fields = read_cases(tmp_path / "list.csv", path, field="stress")
    np.testing.assert_array_equal(sensors, read_cases(tmp_path / "list.csv", path)[0])
    assert sensors["T"].abs().min() > 0
    assert {name.partition("_")[0] for name in fields} == {"SX", "SY", "SZ", "SXY", "SYZ", "SXZ"}


def test_an_rst_that_is_cut_short(real_data, tmp_path):
    whole = (real_data / "fe/ansys/msup_transient_plate1.rst").read_bytes()
    (tmp_path / "a.rst").write_bytes(whole[: int(0.95 * len(whole))])
    with pytest.raises(ValueError, match="truncated"):
        read_fe_results(tmp_path / "a.rst")
