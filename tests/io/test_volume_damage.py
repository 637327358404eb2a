"""Damage is noticed, and a valid file that is not read is called unsupported."""

import zlib

import h5py
import nibabel
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr
from PIL import Image

from qiskit_qtwin.io.errors import DamagedFile, UnreadableFile, UnsupportedFile, reading
from qiskit_qtwin.io.volumes import open_volume

VOXELS = np.random.default_rng(0).integers(1, 60, size=(12, 24, 24), dtype=np.uint16)


@pytest.mark.parametrize(
    "name", ["a.nrrd", "a.nii.gz", "a.mha", "a.npz", "plain.npz", "a.tif", "z3.png"]
)
def test_a_flipped_bit_under_a_checksum(name, tmp_path):
    path = scan = tmp_path / name
    if name == "a.npz":
        np.savez_compressed(path, VOXELS)
    elif name == "plain.npz":
        np.savez(path, VOXELS)
    elif name == "a.tif":
        tifffile.imwrite(path, VOXELS.reshape(2, -1, 24), compression="zlib")
    elif name == "z3.png":
        scan = tmp_path
        for z, plane in enumerate(VOXELS):
            Image.fromarray(plane).save(tmp_path / f"z{z}.png")
    else:
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(VOXELS), path, True)
    whole = path.read_bytes()
    for place in np.linspace(0.6 * len(whole), 0.9 * len(whole), 30).astype(int):
        data = bytearray(whole)
        data[place] ^= 1 << place % 8
        path.write_bytes(data)
        with pytest.raises(DamagedFile, match=name):
            open_volume(scan)


def test_ome_tiff_in_two_files_of_which_one_is_lost(tmp_path):
    pages = "".join(
        f'<TiffData FirstZ="{6 * n}" IFD="0" PlaneCount="6">'
        f'<UUID FileName="{n}.ome.tif">urn:uuid:{n}</UUID></TiffData>'
        for n in range(2)
    )
    for n, half in enumerate(np.split(VOXELS, 2)):
        description = (
            f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{n}">'
            '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" '
            f'SizeX="24" SizeY="24" SizeZ="12" SizeC="1" SizeT="1">{pages}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{n}.ome.tif", half, description=description, metadata=None)
    np.testing.assert_array_equal(open_volume(tmp_path / "0.ome.tif"), VOXELS)
    (tmp_path / "1.ome.tif").unlink()
    with pytest.raises(DamagedFile, match="6 pages of 12"):
        open_volume(tmp_path / "0.ome.tif")


def test_a_header_of_the_wrong_type(tmp_path):
    VOXELS.tofile(tmp_path / "a.raw")
    (path := tmp_path / "a.mhd").write_text(
        "NDims = 3\nDimSize = 24 24 12\nElementType = MET_UCHAR\nElementDataFile = a.raw"
    )
    with pytest.raises(ValueError, match="holds 13,824 bytes of voxels"):
        open_volume(path)
    (tmp_path / "a.raw").unlink()
    with pytest.raises(FileNotFoundError, match=r"keeps its voxels in a\.raw"):
        open_volume(path)


@pytest.mark.parametrize(
    ("options", "lost"),
    [
        ({"zarr_format": 2}, "0.0.0"),
        ({"zarr_format": 2}, "1.3.2"),
        ({}, "c/2/5/5"),
        ({"shards": (4, 12, 12)}, "c/1/0/1"),
    ],
)
def test_a_lost_zarr_chunk(options, lost, tmp_path):
    zarr.create_array(path := tmp_path / "a.zarr", data=VOXELS, chunks=(4, 4, 4), **options)
    (path / lost).unlink()
    with pytest.raises(DamagedFile, match=r"chunk at voxel .* is missing"):
        open_volume(path)


def test_empty_zarr_chunks_are_no_damage(tmp_path):
    y, x = np.ogrid[:24, :24]
    round_part = VOXELS * (np.hypot(y - 11.5, x - 11.5) < 12)
    for name, voxels in {"round": round_part, "padded": np.pad(VOXELS[:6, :6, :6], 6)}.items():
        array = zarr.create_array(tmp_path / name, data=voxels, chunks=(6, 3, 3))
        assert array.nchunks_initialized < array.nchunks
        np.testing.assert_array_equal(open_volume(tmp_path / name), voxels)
    mask = np.zeros_like(VOXELS)
    mask[:6, :6, :6] = 1
    zarr.create_array(tmp_path / "mask", data=mask, chunks=(6, 6, 6))
    np.testing.assert_array_equal(open_volume(tmp_path / "mask", labels=True), mask)


def test_hdf5_that_is_half_written_or_lacks_a_source_or_a_filter(tmp_path):
    layout = h5py.VirtualLayout(VOXELS.shape, VOXELS.dtype)
    layout[:] = h5py.VirtualSource("lost.h5", "scan", VOXELS.shape)
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("half", VOXELS.shape, VOXELS.dtype, chunks=(2, 24, 24))[:6] = VOXELS[:6]
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("odd", VOXELS.shape, "u2", compression=511, allow_unknown_filter=True)
    with pytest.raises(DamagedFile, match=r"\(6, 0, 0\) is missing"):
        open_volume(f"{path}::half")
    with pytest.raises(DamagedFile, match=r"lost\.h5"):
        open_volume(f"{path}::virtual")
    with pytest.raises(UnsupportedFile, match="filter 511"):
        open_volume(f"{path}::odd")


def test_valid_files_that_are_not_read_are_never_called_truncated(tmp_path):
    nibabel.save(nibabel.Nifti1Image(VOXELS.astype("c8"), np.eye(4)), tmp_path / "complex.nii")
    nibabel.save(nibabel.Nifti1Image(np.stack([VOXELS] * 2, -1), np.eye(4)), tmp_path / "4d.nii")
    tifffile.imwrite(tmp_path / "4d.tif", np.stack([VOXELS] * 2))
    tifffile.imwrite(tmp_path / "codec.tif", VOXELS, compression="zlib", metadata=None)
    with tifffile.TiffFile(tmp_path / "codec.tif", mode="r+") as file:
        for page in file.pages:
            page.tags["Compression"].overwrite(tifffile.COMPRESSION.JBIG)
    np.save(tmp_path / "text.npy", VOXELS.astype(str))
    (tmp_path / "hex.nrrd").write_text(
        "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 2 2 2\nencoding: hex\n\n" + "ff" * 8
    )
    (tmp_path / "later.nrrd").write_text("NRRD0009\ntype: uint8\n\n")
    (tmp_path / "a.txm").write_bytes(bytes(999))
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="is unsupported") as caught:
            open_volume(path)
        assert "truncated" not in str(caught.value).replace(str(path), "")


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (zlib.error("invalid block"), DamagedFile),
        (OSError("truncated file"), DamagedFile),
        (NotImplementedError(), UnsupportedFile),
        (RuntimeError("version 9 is not supported"), UnsupportedFile),
        (KeyError("corrupt.dat"), UnreadableFile),
        (ValueError("corrupt.dat has no rows"), ValueError),
        (PermissionError("corrupt.dat"), PermissionError),
    ],
)
def test_errors_of_libraries(error, expected):
    with pytest.raises(expected, match=r"corrupt\.dat") as caught, reading("corrupt.dat", "data"):
        raise error
    assert type(caught.value) is expected
