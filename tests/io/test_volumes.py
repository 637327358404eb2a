import gc
import pickle
import shutil

import h5py
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr

from qiskit_qtwin.io.volumes import Geometry, create_nrrd, open_volume, opening

VOXELS = np.random.default_rng(0).integers(60_000, size=(11, 20, 30), dtype=np.uint16)
SPACING = (0.3, 0.2, 0.1)


def by_itk(compress):
    def write(path):
        image = SimpleITK.GetImageFromArray(VOXELS)
        image.SetSpacing(SPACING[::-1])
        image.SetOrigin((1, 2, 3))
        image.SetDirection((0, 1, 0, -1, 0, 0, 0, 0, 1))
        SimpleITK.WriteImage(image, path, compress)

    return write


def slices(path):
    path.mkdir()
    for number, plane in enumerate(VOXELS, start=1):
        tifffile.imwrite(path / f"part 7 slice{number}.TIF", plane)


def appended(path):
    for plane in VOXELS:
        tifffile.imwrite(path, plane, append=True)


def hdf5(path):
    with h5py.File(path, "w") as file:
        file["entry/mask"] = VOXELS > 9
        file.create_dataset("entry/scan", data=VOXELS).attrs["element_size_um"] = [300, 200, 100]


def imagej(path, **options):
    metadata = {"axes": "ZYX", "spacing": 300, "unit": "um"}
    tifffile.imwrite(
        path, VOXELS, imagej=True, resolution=(0.01, 0.005), metadata=metadata, **options
    )


SIZED = {
    **{f"a.{end}": by_itk(False) for end in ("nii", "nrrd", "nhdr", "mha", "mhd")},
    **{f"packed.{end}": by_itk(True) for end in ("nii.gz", "nrrd", "mha")},
    "imagej.tif": imagej,
    "one-page.tif": lambda path: imagej(path, truncate=True, byteorder=">"),
    "a.h5": hdf5,
}
WRITERS = SIZED | {
    "lzw.TIFF": lambda path: tifffile.imwrite(path, VOXELS, compression="lzw", metadata=None),
    "appended.tif": appended,
    "slices": slices,
    "a.npy": lambda path: np.save(path, VOXELS),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(VOXELS)),
    "a.npz": lambda path: np.savez(path, scan=VOXELS),
    "fortran.npz": lambda path: np.savez_compressed(path, scan=np.asfortranarray(VOXELS)),
    "a.zarr": lambda path: zarr.save_array(path, VOXELS),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("in_memory", [1 << 20, 0])
def test_every_format_gives_the_same_voxels(name, in_memory, tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "_IN_MEMORY_BYTES", in_memory)
    WRITERS[name](tmp_path / name)
    volume = open_volume(tmp_path / name)
    gc.collect()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(volume)), VOXELS)
    np.testing.assert_array_equal(volume[2:9, 5:99, 1:4], VOXELS[2:9, 5:, 1:4])
    for index in np.s_[3], np.s_[..., -1], np.s_[::-2, 1::3, 20:2:-4], np.s_[4:4], np.s_[:, 2:2]:
        np.testing.assert_array_equal(volume[index], VOXELS[index], strict=True)
    assert volume.geometry.spacing == (pytest.approx(SPACING) if name in SIZED else None)


@pytest.mark.parametrize(
    "name", [n for n in WRITERS if not n.endswith(("slices", "zarr", "nhdr", "mhd"))]
)
def test_a_truncated_file_is_an_error(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: 2 * path.stat().st_size // 3])
    with pytest.raises(ValueError, match="truncated"):
        open_volume(path)


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.mha"])
def test_scores_land_where_the_scan_is(name, tmp_path):
    WRITERS[name](tmp_path / name)
    file = create_nrrd(
        tmp_path / "scores.nrrd", VOXELS.shape, open_volume(tmp_path / name).geometry
    )
    file.write((slice(None),) * 3, VOXELS >> 8)
    scan, scores = (SimpleITK.ReadImage(tmp_path / n) for n in (name, "scores.nrrd"))
    np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(scores), VOXELS >> 8)
    corner = (29, 19, 10)
    assert scores.TransformIndexToPhysicalPoint(corner) == pytest.approx(
        scan.TransformIndexToPhysicalPoint(corner), abs=1e-5
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_three_slices_are_no_colour_image(tmp_path):
    tifffile.imwrite(tmp_path / "thin.tif", VOXELS[:3], photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(open_volume(tmp_path / "thin.tif"), VOXELS[:3])


def test_raw_and_named_arrays(tmp_path):
    VOXELS.astype(">u2").tofile(path := tmp_path / "a.raw")
    np.testing.assert_array_equal(open_volume(path, shape=VOXELS.shape, dtype=">u2"), VOXELS)
    with pytest.raises(ValueError, match="give its shape"):
        open_volume(path)
    with pytest.raises(ValueError, match="13,200 bytes"):
        open_volume(path, shape=VOXELS.shape)
    hdf5(path := tmp_path / "a.h5")
    assert open_volume(path, labels=True).dtype == open_volume(f"{path}::entry/mask").dtype == bool
    with pytest.raises(ValueError, match="entry/mask, entry/scan"):
        open_volume(f"{path}::nothing")


def test_a_missing_slice(tmp_path):
    slices(folder := tmp_path / "slices")
    (folder / "part 7 slice9.TIF").unlink()
    with pytest.raises(ValueError, match="missing slice after part 7 slice8"):
        open_volume(folder)


@pytest.mark.parametrize(
    ("sizes", "message"), [("30000 " * 3, "claims"), ("3000 " * 3, "truncated")]
)
@pytest.mark.parametrize("encoding", ["raw", "gzip"])
def test_a_header_that_claims_too_much(sizes, message, encoding, tmp_path):
    header = f"NRRD0004\ntype: uint8\ndimension: 3\nsizes: {sizes}\nencoding: {encoding}\n\n"
    (tmp_path / "a.nrrd").write_text(header)
    with pytest.raises(ValueError, match=message):
        open_volume(tmp_path / "a.nrrd")


def test_voxel_sizes_must_be_positive():
    with pytest.raises(ValueError, match="positive voxel sizes"):
        Geometry((1, 0, 1))


def test_real_files(real_data, tmp_path):
    folder = real_data / "ct"
    for path in [
        *folder.rglob("*.nii.gz"),
        *folder.rglob("*.nrrd"),
        *folder.rglob("*.mha"),
        *folder.glob("[cf]*/*.tif"),
    ]:
        by_itk = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))
        union_of_layers = by_itk.max(axis=3) if by_itk.ndim == 4 else by_itk
        np.testing.assert_array_equal(open_volume(path), union_of_layers)
    dicom, same = (
        open_volume(folder / "formats/ormir/dicom"),
        open_volume(folder / "formats/ormir/test_mha.mha"),
    )
    np.testing.assert_array_equal(dicom, same)
    assert dicom.geometry.spacing == pytest.approx(same.geometry.spacing, rel=1e-3)
    assert open_volume(folder / "soil_slices/slices").shape[0] == 20
    assert open_volume(folder / "hdf5/machined_cylinder.h5").geometry.spacing == (0.001,) * 3
    sand = next(folder.rglob("sand*.raw"))
    assert open_volume(sand, shape=(100, 200, 200)).dtype == np.uint8
    for wrong in (200, 200, 100), (200, 100, 200):
        with pytest.raises(ValueError, match="--shape 100 200 200"):
            open_volume(sand, shape=wrong)
    for name in (
        "sandstone/mask_lzw_rgb.tif",
        "formats/metaimage/fixed.mhd",
        "formats/ormir/dicom/IMG0001.dcm",
    ):
        with pytest.raises(ValueError, match="no 3D grey volume"):
            open_volume(folder / name)
    shutil.copytree(
        folder / "formats/ormir/dicom", tmp_path / "gap", ignore=shutil.ignore_patterns("*07.dcm")
    )
    with pytest.raises(ValueError, match=r"missing or repeated slice.*IMG0006"):
        open_volume(tmp_path / "gap")
