"""DICOM series and multi-frame files."""

import numpy as np
import pytest
import SimpleITK
from pydicom import Dataset, uid

from qiskit_qtwin.io.errors import DamagedFile
from qiskit_qtwin.io.volumes import open_volume

VOXELS = np.random.default_rng(0).integers(-999, 999, size=(6, 8, 10), dtype=np.int16)
EVEN = np.arange(6)[:, None] * [0, 0, 0.5]


def dataset(**attributes):
    made = Dataset()
    made.update(attributes)
    return made


def save(path, pixels, syntax=uid.ExplicitVRLittleEndian, **attributes):
    stated = {
        "SOPClassUID": uid.CTImageStorage,
        "SOPInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": "1.2.3",
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": [0.2, 0.1],
    }
    image = dataset(**(stated | attributes))
    image.set_pixel_data(pixels, "MONOCHROME2", 16)
    if syntax.is_compressed:
        image.compress(syntax)
    image.file_meta.TransferSyntaxUID = syntax
    image.save_as(path, enforce_file_format=True)


def series(folder, positions=EVEN, **attributes):
    for z, (plane, position) in enumerate(zip(VOXELS, positions, strict=True)):
        stated = {"ImagePositionPatient": list(position), "RescaleSlope": z + 1}
        save(folder / f"IM{z * 5 % 6}", plane, RescaleIntercept=-7, **(stated | attributes))
    return VOXELS * np.arange(1, 7)[:, None, None] - 7


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.RLELossless, uid.DeflatedExplicitVRLittleEndian]
)
def test_a_tilted_series_among_side_files(syntax, tmp_path):
    expected = series(tmp_path, np.arange(6)[:, None] * [0, 0.25, 0.5] + 3, syntax=syntax)
    save(tmp_path / "preview.dcm", VOXELS[0, :4], SeriesInstanceUID="1.2.4")
    (tmp_path / "notes.txt").write_text("scanned on Monday")
    volume = open_volume(tmp_path)
    np.testing.assert_array_equal(volume, expected)
    np.testing.assert_allclose(volume.geometry.steps, [[0.5, 0.25, 0], [0, 0.2, 0], [0, 0, 0.1]])
    assert volume.geometry.origin == (3, 3, 3)


@pytest.mark.parametrize(
    "heights", [(0, 1, 2, 3.2, 4.2, 5.2), (0, 1, 2, 2, 3, 4), (0, 1, 2, 4, 5, 6), (0,) * 6]
)
def test_uneven_slices(heights, tmp_path):
    series(tmp_path, np.array(heights)[:, None] * [0, 0, 1])
    with pytest.raises(DamagedFile, match="unevenly spaced"):
        open_volume(tmp_path)


def test_rounded_positions_are_even_and_no_pixel_size_is_no_size(tmp_path):
    series(tmp_path, (EVEN * 0.0252).round(3))
    assert open_volume(tmp_path).geometry.spacing == pytest.approx((0.0126, 0.2, 0.1))
    series(tmp_path, PixelSpacing=None)
    assert open_volume(tmp_path).geometry.spacing is None


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_a_last_slice_cut_short(share, syntax, tmp_path):
    series(tmp_path, syntax=syntax)
    whole = (tmp_path / "IM1").read_bytes()
    (tmp_path / "IM1").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(ValueError, match=r"IM1.*damaged"):
        open_volume(tmp_path)


def test_frames_of_one_file(tmp_path):
    def write(positions):
        groups = [
            dataset(PlanePositionSequence=[dataset(ImagePositionPatient=list(position))])
            for position in positions
        ]
        save(tmp_path / "a.dcm", VOXELS, PerFrameFunctionalGroupsSequence=groups)
        return open_volume(tmp_path / "a.dcm")

    np.testing.assert_array_equal(write(-EVEN), VOXELS)
    assert write(-EVEN).geometry.steps[0] == pytest.approx((-0.5, 0, 0))
    with pytest.raises(DamagedFile, match="unevenly spaced"):
        write(EVEN**2)


def test_frames_as_itk_writes_them(tmp_path):
    image = SimpleITK.GetImageFromArray(VOXELS.astype(np.uint16))
    image.SetSpacing((0.1, 0.2, 0.3))
    SimpleITK.WriteImage(image, tmp_path / "a.dcm")
    volume = open_volume(tmp_path / "a.dcm")
    np.testing.assert_array_equal(volume, VOXELS.astype(np.uint16))
    assert volume.geometry.spacing == pytest.approx((0.3, 0.2, 0.1))


@pytest.mark.parametrize("codec", ["JPEG", "JPEG2000"])
def test_compressed_frames_whole_and_cut_short(codec, tmp_path):
    voxels = np.tile(VOXELS % 999, (1, 8, 8)).astype(np.uint16)
    image = SimpleITK.GetImageFromArray(voxels)
    SimpleITK.WriteImage(image, path := tmp_path / "a.dcm", True, compressor=codec)
    np.testing.assert_array_equal(open_volume(path), voxels)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(ValueError, match=r"a\.dcm.*damaged"):
        open_volume(path)
