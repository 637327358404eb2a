"""Valid files in the forms that scanners, tools and people give them."""

import bz2
import gzip
import itertools

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr
from PIL import Image
from scipy import ndimage

from qiskit_qtwin.io.errors import UnsupportedFile
from qiskit_qtwin.io.volumes import open_volume

VOXELS = np.random.default_rng(0).integers(1, 250, size=(5, 6, 8), dtype=np.uint8)
WIDE = VOXELS.astype("<u2") * 200
RGB = np.repeat(VOXELS[..., None], 3, axis=-1)


def write(path, array, **options):
    if path.suffix == ".tif":
        tifffile.imwrite(path, array, **options)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["scan"] = array
    elif path.suffix == ".nrrd":
        nrrd.write(str(path), array, options, index_order="C")
    else:
        {".npy": np.save, ".npz": np.savez, ".zarr": zarr.save_array}[path.suffix](path, array)
    return path


@pytest.mark.parametrize("ending", [".tif", ".h5", ".nrrd", ".npy", ".npz", ".zarr"])
@pytest.mark.parametrize("shape", [(1, 5, 6, 8), (5, 1, 6, 8), (5, 6, 8, 1), (1, 1, 5, 6, 8)])
def test_singleton_axes_and_nan(ending, shape, tmp_path):
    voxels = np.where(VOXELS < 50, np.nan, VOXELS).astype(np.float32)
    options = {"compression": "zlib"} if ending == ".tif" else {}
    path = write(tmp_path / f"a{ending}", voxels.reshape(shape), **options)
    np.testing.assert_array_equal(open_volume(path), voxels, strict=True)


@pytest.mark.parametrize("ending", [".tif", ".h5", ".nrrd", ".npy", ".npz", ".zarr"])
def test_grey_stored_as_rgb_is_grey_and_colour_is_unsupported(ending, tmp_path):
    options = {"kinds": ["RGB-color", *["domain"] * 3]} if ending == ".nrrd" else {}
    np.testing.assert_array_equal(
        open_volume(write(tmp_path / f"a{ending}", RGB, **options)), VOXELS
    )
    red = RGB * (RGB > 99) * np.uint8([1, 0, 0])
    path = write(tmp_path / f"b{ending}", red, **options)
    with pytest.raises(UnsupportedFile, match="colour"):
        open_volume(path)
    np.testing.assert_array_equal(open_volume(path, labels=True), red[..., 0])


def test_rgb_in_planes_metaimage_and_nifti(tmp_path):
    planes = np.moveaxis(RGB, -1, 1)
    write(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    for name in "a.mha", "a.nii":
        image = SimpleITK.GetImageFromArray(RGB, isVector=True)
        if name == "a.mha":
            SimpleITK.WriteImage(image, tmp_path / name)
        else:
            colours = RGB.view([(letter, "u1") for letter in "RGB"])[..., 0]
            nibabel.save(nibabel.Nifti1Image(colours.T, np.eye(4)), tmp_path / name)
    for name in "a.tif", "a.mha", "a.nii":
        np.testing.assert_array_equal(open_volume(tmp_path / name), VOXELS)


@pytest.mark.parametrize("axis", [0, 3])
def test_layers_give_their_union_but_a_time_series_is_unsupported(axis, tmp_path):
    layers = np.stack([VOXELS < 60, VOXELS > 200], axis).astype(np.uint8)
    kinds = ["domain"] * 4
    kinds[3 - axis] = "list"
    mask = open_volume(write(tmp_path / "a.seg.nrrd", layers, kinds=kinds))
    np.testing.assert_array_equal(mask, (VOXELS < 60) | (VOXELS > 200))
    with pytest.raises(ValueError, match=r"unsupported.*no 3D grey volume"):
        open_volume(write(tmp_path / "a.seq.nrrd", layers, kinds=kinds))


def test_tiff_with_a_thumbnail_or_two_images(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        file.write(VOXELS[0, :3, :4])
        file.write(VOXELS)
    np.testing.assert_array_equal(open_volume(path), VOXELS)
    tifffile.imwrite(path, WIDE, append=True)
    with pytest.raises(ValueError, match="Name one image"):
        open_volume(path)
    np.testing.assert_array_equal(open_volume(f"{path}::2"), WIDE)


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_tiff_as_pillow_writes_it(compression, tmp_path):
    first, *others = map(Image.fromarray, WIDE)
    first.save(tmp_path / "a.tif", save_all=True, append_images=others, compression=compression)
    np.testing.assert_array_equal(open_volume(tmp_path / "a.tif")[:, 1::2, 3:], WIDE[:, 1::2, 3:])


@pytest.mark.parametrize(
    ("ending", "mode"),
    [*itertools.product(["png", "bmp"], ["L", "P", "RGB"]), ("png", "LA"), ("tif", "RGBA")],
)
def test_a_folder_of_pictures_among_side_files(ending, mode, tmp_path):
    for number, plane in enumerate(VOXELS, start=8):
        Image.fromarray(plane).convert(mode).save(tmp_path / f"part2_rec{number}.{ending}")
    Image.fromarray(VOXELS[0]).save(tmp_path / f"part2_rec_spr.{ending}")
    Image.fromarray(VOXELS[0, :3]).save(tmp_path / "preview1.tif")
    (tmp_path / "Thumbs.db").write_bytes(b"x")
    (tmp_path / "part2_rec.log").write_text(
        "[Acquisition]\nImage Pixel Size (um)=7\n[Reconstruction]\nPixel Size (um)=20.0\n"
    )
    volume = open_volume(tmp_path)
    np.testing.assert_array_equal(volume, VOXELS)
    assert volume.geometry.spacing == pytest.approx((0.02,) * 3)


def test_a_folder_of_two_stacks(tmp_path):
    for number, plane in enumerate(WIDE):
        Image.fromarray(plane).save(tmp_path / f"scan{number}.png")
        Image.fromarray(plane > 999).save(tmp_path / f"mask{number}.png")
    np.testing.assert_array_equal(open_volume(tmp_path), WIDE)
    np.testing.assert_array_equal(np.asarray(open_volume(tmp_path, labels=True)) > 0, WIDE > 999)
    (tmp_path / "scan0.png").rename(tmp_path / "scan-1.png")
    with pytest.raises(ValueError, match=r"scan#\.png"):
        open_volume(tmp_path)
    assert open_volume(f"{tmp_path}::scan#.png").shape[0] == 4


NHDR = "NRRD0004\ntype: unsigned short\ndimension: 3\nsizes: 8 6 5\nendian: little\n"
MHD = "NDims = 3\nDimSize = 8 6 5\nElementType = MET_USHORT\n"
VGI = """{volume1}
[representation]
size = 8 6 5
datatype = unsigned integer
bitsperelement = 8
[file1]
FileFormat = raw
SkipHeader = 3
Size = 8 6 5
Name = D:\\scans\\a.vol
Datatype = unsigned integer
BitsPerElement = 16
{volumeprimitive1}
[geometry]
resolution = 10 20 40
unit = µm
"""
DATA = WIDE.tobytes()


@pytest.mark.parametrize(
    ("name", "header", "data"),
    [
        ("a.nhdr", NHDR + "encoding: raw\nbyte skip: -1\ndata file: a.vol", b"abc" + DATA),
        (
            "a.nhdr",
            NHDR + "encoding: raw\nlineskip: 1\nbyteskip: 1\ndatafile: a.vol",
            b"a\nb" + DATA,
        ),
        ("a.nhdr", NHDR + "\nEncoding: BZIP2\n# note\ndata file: a.vol", bz2.compress(DATA)),
        (
            "a.nhdr",
            NHDR + "encoding: gzip\nbyte skip: 2\ndata file: a.vol",
            gzip.compress(b"ab" + DATA[:99]) + gzip.compress(DATA[99:]),
        ),
        (
            "a.nhdr",
            NHDR + "encoding: text\ndata file: a.vol",
            " ".join(map(str, WIDE.flat)).encode(),
        ),
        ("a.nhdr", NHDR + "encoding: raw\ndata file: z%02d.raw 0 4 1", b""),
        ("a.mhd", MHD + "HeaderSize = -1\nElementDataFile = a.vol", b"abc" + DATA),
        (
            "a.mhd",
            MHD + "ElementByteOrderMSB = True\nHeaderSize = 3\nElementDataFile = a.vol",
            b"abc" + WIDE.byteswap().tobytes(),
        ),
        (
            "a.mhd",
            MHD + "ElementDataFile = LIST\n" + "\n".join(f"z0{z}.raw" for z in range(5)),
            b"",
        ),
        ("a.vgi", VGI, b"abc" + DATA),
    ],
    ids=range(10),
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_detached_headers(name, header, data, encoding, tmp_path):
    (tmp_path / name).write_text(header, encoding, newline="\r\n")
    (tmp_path / "a.vol").write_bytes(data)
    for z, plane in enumerate(WIDE):
        plane.tofile(tmp_path / f"z0{z}.raw")
    np.testing.assert_array_equal(open_volume(tmp_path / name), WIDE)
    if name == "a.vgi":
        assert open_volume(tmp_path / "a.vol").geometry.spacing == pytest.approx((0.04, 0.02, 0.01))


def test_raw_behind_a_header(tmp_path):
    (path := tmp_path / "a.raw").write_bytes(bytes(512) + DATA)
    with pytest.raises(ValueError, match="--header-bytes 512"):
        open_volume(path, shape=WIDE.shape, dtype="<u2")
    volume = open_volume(path, shape=WIDE.shape, dtype="<u2", header_bytes=512)
    np.testing.assert_array_equal(volume, WIDE)


def phantom(kind, shape):
    rng = np.random.default_rng(1)
    z, y, x = np.ogrid[tuple(map(slice, shape))]
    radius = np.hypot(y / shape[1] - 0.5, x / shape[2] - 0.5)
    texture = ndimage.gaussian_filter(rng.normal(size=shape), 1.5)
    material = {
        "texture": texture / texture.std(),
        "cylinder": 3.0 * (radius < 0.4),
        "circle": np.where(radius < 0.5, texture / texture.std(), np.nan),
        "pores": 3.0 * (texture < 2 * texture.std()),
        "noise": 0,
        "layers": np.sin(z),
        "lattice": 3.0 * ((z % 8 < 2) | (y % 8 < 2) | (x % 8 < 2)),
        "thick slices": 9 * ndimage.gaussian_filter(rng.normal(size=shape), (0, 3, 3)),
    }[kind]
    return (material + 0.3 * rng.normal(size=shape)).astype(np.float32)


SHAPES = [(40, 56, 72), (96, 48, 48), (32, 64, 64), (48, 96, 24)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["texture", "cylinder", "circle", "pores"])
def test_a_raw_shape_in_the_wrong_order_names_the_right_one(kind, shape, tmp_path):
    phantom(kind, shape).tofile(path := tmp_path / "a.raw")
    assert open_volume(path, shape=shape, dtype="f4").shape == shape
    for wrong in set(itertools.permutations(shape)) - {shape}:
        with pytest.raises(ValueError, match="--shape {} {} {};".format(*shape)):
            open_volume(path, shape=wrong, dtype="f4")
        assert open_volume(path, shape=wrong, dtype="f4", check_shape=False).shape == wrong


@pytest.mark.parametrize("shape", [*SHAPES, (4, 64, 128), (2, 3, 4)])
@pytest.mark.parametrize("kind", ["noise", "layers", "lattice", "thick slices"])
def test_a_right_raw_shape_passes(kind, shape, tmp_path):
    phantom(kind, shape).tofile(path := tmp_path / "a.raw")
    assert open_volume(path, shape=shape, dtype="f4").shape == shape
