"""Sizes, directions and masks."""

import itertools

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from qiskit_qtwin.io.volumes import Geometry, align_mask, create_nrrd, open_volume

VOXELS = np.random.default_rng(0).integers(1, 250, size=(5, 6, 8), dtype=np.uint8)
# Rows are the array's x, y and z axes, in LPS.
SHEARED = np.array([[0.0, 0.1, 0.0], [-0.2, 0.0, 0.05], [0.03, 0.0, 0.3]])
ORIGIN = np.array([1.0, -2.0, 3.0])


def write_nrrd(path, voxels=VOXELS, steps=SHEARED, origin=ORIGIN, **fields):
    header = {"space": "LPS", "space directions": steps, "space origin": origin} | fields
    nrrd.write(str(path), voxels, header, index_order="C")
    return path


def by_hand(path, fields):
    header = f"NRRD0004\ntype: uint8\ndimension: 3\nsizes: 8 6 5\nencoding: raw\n{fields}\n\n"
    path.write_bytes(header.encode() + VOXELS.tobytes())
    return open_volume(path)


def assert_sheared(geometry, scale=1):
    np.testing.assert_allclose(geometry.steps[::-1, ::-1], SHEARED * scale, atol=1e-6 * scale)
    np.testing.assert_allclose(geometry.origin[::-1], ORIGIN * scale, rtol=1e-6)
    assert geometry.voxel_volume == pytest.approx(abs(np.linalg.det(SHEARED * scale)))


@pytest.mark.parametrize(
    ("space", "signs"),
    [("LPS", 1), ("RAS", (-1, -1, 1)), ("left-anterior-superior", (1, -1, 1)), ("scanner-xyz", 1)],
)
def test_nrrd_spaces(space, signs, tmp_path):
    path = write_nrrd(tmp_path / "a.nrrd", VOXELS, SHEARED * signs, ORIGIN * signs, space=space)
    assert_sheared(open_volume(path).geometry)


@pytest.mark.parametrize(
    ("fields", "spacing"),
    [
        ('space units: "µm" "μm" "microns"', (0.02, 0.02, 0.02)),
        ('space units: "um" "mm" "cm"', (200, 20, 0.02)),
        ('space units: "pixel" "pixel" "pixel"', None),
        ("space units:=um um um", (20, 20, 20)),
    ],
)
def test_nrrd_units(fields, spacing, tmp_path):
    space = "space dimension: 3\nspace directions: (20, 0, 0) (0,20,0) (0,0,20)\n"
    found = by_hand(tmp_path / "a.nrrd", space + fields).geometry.spacing
    assert found == (spacing and pytest.approx(spacing))


@pytest.mark.parametrize(
    ("fields", "spacing"),
    [
        ('spacings: 1 2 3\nunits: "nm" "um" "m"', (3000, 0.002, 1e-6)),
        ("spacings: 0.1 0.2 nan", None),
        ("spacings: 1 1 1", None),
        ('spacings: 1 1 1\nunits: "mm" "mm" "mm"', (1, 1, 1)),
        ("content: no size", None),
    ],
)
def test_nrrd_spacings(fields, spacing, tmp_path):
    found = by_hand(tmp_path / "a.nrrd", fields).geometry.spacing
    assert found == (spacing and pytest.approx(spacing))


@pytest.mark.parametrize(("unit", "scale"), [("mm", 1), ("micron", 1e-3), ("meter", 1e3)])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.hdr"])
def test_nifti_shear_units_and_scaling(name, unit, scale, tmp_path):
    affine = np.eye(4)
    affine[:3] = np.c_[SHEARED.T, ORIGIN] * [[-1], [-1], [1]]
    values = VOXELS * 0.37 - 11
    image = nibabel.Nifti1Image(values.T[..., None], affine, dtype=np.int16)
    image.header.set_xyzt_units(unit)
    nibabel.save(image, tmp_path / name)
    volume = open_volume(tmp_path / name)
    assert_sheared(volume.geometry, scale)
    np.testing.assert_allclose(volume, values, atol=2e-3)


def test_nifti_with_no_size_or_no_orientation(tmp_path):
    nibabel.save(nibabel.Nifti1Image(VOXELS.T, np.eye(4)), path := tmp_path / "a.nii")
    assert open_volume(path).geometry.spacing is None
    image = nibabel.Nifti1Image(VOXELS.T, None)
    image.header.set_zooms((0.5, 0.25, 2))
    image.header.set_xyzt_units("mm")
    nibabel.save(image, path)
    assert open_volume(path).geometry == Geometry((2, 0.25, 0.5))
    assert not open_volume(path).geometry.oriented
    pixdim_1_to_3 = slice(80, 92)
    data = bytearray(path.read_bytes())
    data[pixdim_1_to_3] = bytes(12)
    path.write_bytes(data)
    assert open_volume(path).geometry.spacing is None


def test_metaimage_as_itk_writes_it(tmp_path):
    image = SimpleITK.GetImageFromArray(VOXELS)
    lengths = np.linalg.norm(SHEARED, axis=1)
    image.SetSpacing(lengths)
    image.SetOrigin(ORIGIN)
    image.SetDirection((SHEARED.T / lengths).ravel())
    SimpleITK.WriteImage(image, path := tmp_path / "a.mhd", True)
    assert_sheared(open_volume(path).geometry)
    path.write_text("DistanceUnits = um\n" + path.read_text())
    assert_sheared(open_volume(path).geometry, 1e-3)
    path.write_text(path.read_text().replace("ElementSpacing", "Comment"))
    assert open_volume(path).geometry.spacing is None


@pytest.mark.parametrize(
    ("metadata", "spacing"),
    [
        ({"unit": "\\u00B5m", "spacing": 40}, (0.04, 0.02, 0.01)),
        ({"unit": "um", "yunit": "nm", "zunit": "mm", "spacing": 4}, (4, 2e-5, 0.01)),
        ({"unit": "inch", "spacing": 1}, (25.4, 508, 254)),
        ({"unit": "um"}, None),
        ({"unit": "pixel", "spacing": 1}, None),
    ],
)
def test_imagej_units(metadata, spacing, tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, VOXELS, imagej=True, resolution=(0.1, 0.05), metadata=metadata)
    assert open_volume(path).geometry.spacing == (spacing and pytest.approx(spacing))
    np.testing.assert_array_equal(open_volume(path), VOXELS)


def test_ome_tiff_has_a_unit_for_each_axis(tmp_path):
    sizes = {"PhysicalSizeX": 10, "PhysicalSizeY": 20, "PhysicalSizeZ": 0.5}
    metadata = {"axes": "ZYX", "PhysicalSizeXUnit": "nm", "PhysicalSizeZUnit": "mm"} | sizes
    tifffile.imwrite(path := tmp_path / "a.ome.tif", VOXELS, metadata=metadata)
    assert open_volume(path).geometry.spacing == pytest.approx((0.5, 0.02, 1e-5))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_tiff_orientation_as_pillow_shows_it(orientation, tmp_path):
    from PIL import Image, ImageSequence

    path = tmp_path / "a.tif"
    tag = (274, "H", 1, orientation, False)
    tifffile.imwrite(path, VOXELS, extratags=[tag], compression="zlib", metadata=None)
    with Image.open(path) as image:
        shown = [np.array(page) for page in ImageSequence.Iterator(image)]
    np.testing.assert_array_equal(open_volume(path), shown)


def test_named_axes_are_put_in_order(tmp_path):
    stored = VOXELS.transpose(2, 0, 1)
    for compression in None, "zlib":
        tifffile.imwrite(
            tmp_path / "a.tif", stored, metadata={"axes": "XZY"}, compression=compression
        )
        np.testing.assert_array_equal(open_volume(tmp_path / "a.tif"), VOXELS)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["scan"] = stored
        for axis, name in zip(file["scan"].dims, "xzy", strict=True):
            axis.label = name
    zarr.create_array(tmp_path / "a.zarr", data=stored, dimension_names=list("xzy"))
    for name in "a.h5", "a.zarr":
        np.testing.assert_array_equal(open_volume(tmp_path / name)[1:, 2:4], VOXELS[1:, 2:4])


def ome_zarr(group, version, voxels, **image):
    group.create_array("0", data=voxels)
    group.create_array("1", data=voxels[..., ::2])
    level = {"path": "0", "coordinateTransformations": image.pop("level", [])}
    stated = {"multiscales": [{"datasets": [level, {"path": "1"}], **image}]}
    group.attrs.update({"ome": stated} if version == "0.5" else stated)


@pytest.mark.parametrize("version", ["0.1", "0.2", "0.3"])
def test_early_ome_zarr_has_no_size(version, tmp_path):
    group = zarr.create_group(path := tmp_path / "a.zarr", zarr_format=2)
    axes = {"axes": list("tczyx")} if version == "0.3" else {}
    ome_zarr(group, version, VOXELS[None, None], **axes)
    np.testing.assert_array_equal(open_volume(path), VOXELS)
    assert open_volume(path).geometry.spacing is None


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr_axes_units_transformations_and_labels(version, tmp_path):
    group = zarr.create_group(path := tmp_path / "a.zarr", zarr_format=2 + (version == "0.5"))
    units = {"x": "micrometer", "y": "nanometer", "z": "millimeter"}
    image = {
        "axes": [{"name": "c", "type": "channel"}]
        + [{"name": name, "type": "space", "unit": unit} for name, unit in units.items()],
        "level": [
            {"type": "scale", "scale": [1, 10, 20, 40]},
            {"type": "translation", "translation": [0, 100, 0, 0]},
        ],
        "coordinateTransformations": [{"type": "scale", "scale": [1, 2, 1, 1]}],
    }
    ome_zarr(group, version, VOXELS.T[None], **image)
    ome_zarr(group.create_group("labels/pores"), version, VOXELS.T[None] // 200, **image)
    for name in path, f"{path}::0", path / "0":
        volume = open_volume(name)
        np.testing.assert_array_equal(volume, VOXELS)
        assert volume.geometry.spacing == pytest.approx((40, 2e-5, 0.02))
        assert volume.geometry.origin == pytest.approx((0, 0, 0.2))
    np.testing.assert_array_equal(open_volume(path, labels=True), VOXELS // 200)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", ">u2", "i4", "u4", "i8", "u8", "f4"])
def test_written_nrrd_keeps_type_and_shear(dtype, tmp_path):
    geometry = open_volume(write_nrrd(tmp_path / "scan.nrrd")).geometry
    values = VOXELS.astype(dtype) * 127
    path = tmp_path / "labels.nrrd"
    create_nrrd(path, VOXELS.shape, geometry, dtype).write((slice(None),) * 3, values)
    read, header = nrrd.read(str(path), index_order="C")
    np.testing.assert_array_equal(read, values, strict=True)
    np.testing.assert_allclose(header["space directions"], SHEARED)
    assert_sheared(open_volume(path).geometry)
    assert np.array_equal(create_nrrd(path, VOXELS.shape, geometry, dtype)(np.s_[:, :, :]), values)
    assert not create_nrrd(path, VOXELS.shape, Geometry(), dtype)(np.s_[:, :, :]).any()


@pytest.mark.parametrize("geometry", [Geometry(), Geometry(origin=(1, 2, 3)), Geometry((1, 1, 1))])
def test_written_nrrd_states_a_size_only_if_there_is_one(geometry, tmp_path):
    create_nrrd(path := tmp_path / "a.nrrd", VOXELS.shape, geometry)
    assert open_volume(path).geometry == geometry
    assert SimpleITK.ReadImage(path).GetSize() == (8, 6, 5)
    assert ("space directions" in nrrd.read_header(str(path))) == (geometry != Geometry())


def test_a_mask_in_any_of_the_48_orientations(tmp_path):
    image = SimpleITK.GetImageFromArray(VOXELS)
    image.SetSpacing((0.1, 0.2, 0.3))
    image.SetOrigin(ORIGIN)
    SimpleITK.WriteImage(image, tmp_path / "scan.nii.gz")
    scan = open_volume(tmp_path / "scan.nii.gz", spacing=(9, 9, 9))
    for letters in itertools.product("LR", "PA", "SI"):
        for code in itertools.permutations(letters):
            SimpleITK.WriteImage(SimpleITK.DICOMOrient(image, "".join(code)), tmp_path / "m.nrrd")
            mask = align_mask(open_volume(tmp_path / "m.nrrd", labels=True), scan)
            np.testing.assert_array_equal(mask, VOXELS)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.tuples(*map(st.slices, VOXELS.shape)))
def test_a_cropped_and_flipped_mask_is_padded(tmp_path_factory, box):
    folder = tmp_path_factory.getbasetemp()
    scan = open_volume(write_nrrd(folder / "whole.nrrd"))
    corner = ORIGIN + np.array([2, 4, 1]) @ SHEARED
    steps = SHEARED * [[1], [-1], [1]]
    mask = open_volume(write_nrrd(folder / "crop.nrrd", VOXELS[1:4, 4:1:-1, 2:7], steps, corner))
    expected = np.zeros_like(VOXELS)
    expected[1:4, 2:5, 2:7] = VOXELS[1:4, 2:5, 2:7]
    np.testing.assert_array_equal(align_mask(mask, scan)[box], expected[box])


@pytest.mark.parametrize(
    ("steps", "origin", "message"),
    [
        (SHEARED * 1.2, ORIGIN, "another size"),
        (SHEARED, ORIGIN + SHEARED[0] / 2, "between"),
        (-SHEARED, ORIGIN, "outside"),
        (np.eye(3), np.zeros(3), "does not fit"),
    ],
)
def test_a_mask_elsewhere_is_refused(steps, origin, message, tmp_path):
    scan = open_volume(write_nrrd(tmp_path / "scan.nrrd"))
    with pytest.raises(ValueError, match=message):
        align_mask(open_volume(write_nrrd(tmp_path / "m.nrrd", VOXELS, steps, origin)), scan)


def test_a_mask_with_no_place_is_matched_voxel_by_voxel(tmp_path):
    scan = open_volume(write_nrrd(tmp_path / "scan.nrrd", steps=np.eye(3) / 10))
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(VOXELS), tmp_path / "default.nrrd")
    tifffile.imwrite(tmp_path / "mask.tif", VOXELS)
    for mask in VOXELS, open_volume(tmp_path / "default.nrrd"), open_volume(tmp_path / "mask.tif"):
        assert align_mask(mask, scan) is mask
    with pytest.raises(ValueError, match=r"its mask \(8, 6, 5\)"):
        align_mask(VOXELS.T, scan)
