"""Reading a large scan in each format, beside the library that users would otherwise call.

python -m tests.benchmarks.volumes [FOLDER]

It writes 5 GB of files: into FOLDER, where they are kept for the next run, or else a temporary one.
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import h5py
import imagecodecs
import nibabel
import numpy as np
import pydicom
import SimpleITK
import tifffile
import zarr

from qiskit_qtwin.io.volumes import open_volume

SIDE = 512


def write_files(folder, slices):
    rng = np.random.default_rng(0)
    y, x = np.ogrid[:SIDE, :SIDE]
    part = (np.hypot(y - SIDE / 2, x - SIDE / 2) < 0.4 * SIDE) * np.uint16(20_000)
    voxels = part + rng.integers(1, 256, (slices, SIDE, SIDE), dtype=np.uint16)
    image = SimpleITK.GetImageFromArray(voxels)
    for name in "raw.nrrd", "raw.mha", "raw.nii", "gzip.nrrd", "zlib.mha", "gzip.nii.gz":
        SimpleITK.WriteImage(image, folder / name, not name.startswith("raw"), 1)
    tifffile.imwrite(folder / "raw.tif", voxels)
    tifffile.imwrite(folder / "zlib.tif", voxels, compression="zlib", compressionargs={"level": 1})
    tifffile.imwrite(folder / "zstd.tif", voxels, compression="zstd")
    np.savez(folder / "a.npz", scan=voxels)
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("scan", data=voxels, chunks=(64, 64, 64))
    zarr.create_array(folder / "a.zarr", data=voxels, chunks=(64, 128, 128))
    voxels.tofile(folder / "a.raw")
    for name in "tiff", "png", "dicom":
        (folder / name).mkdir()
    for z, plane in enumerate(voxels):
        tifffile.imwrite(folder / f"tiff/{z:04}.tif", plane)
        (folder / f"png/{z:04}.png").write_bytes(imagecodecs.png_encode(plane, level=1))
        dicom = pydicom.Dataset()
        dicom.SOPClassUID = pydicom.uid.CTImageStorage
        dicom.SeriesInstanceUID = "1.2.3"
        dicom.ImagePositionPatient = [0, 0, z]
        dicom.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        dicom.RescaleSlope = 0.5
        dicom.RescaleIntercept = -1000
        dicom.set_pixel_data(plane, "MONOCHROME2", 16)
        dicom.save_as(folder / f"dicom/{z:04}.dcm", enforce_file_format=True)


def by_itk(path):
    return SimpleITK.ReadImage(path)


def by_nibabel(path):
    return np.asarray(nibabel.load(path, mmap=False).dataobj)


def by_h5py(path):
    with h5py.File(path) as file:
        return file["scan"][:]


def by_pydicom(folder):
    slices = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda s: s.ImagePositionPatient[2])
    return np.stack([pydicom.pixels.apply_rescale(s.pixel_array, s) for s in slices])


def by_imagecodecs(folder):
    return np.stack([imagecodecs.png_decode(p.read_bytes()) for p in sorted(folder.iterdir())])


PEERS = {
    "raw.tif": ("tifffile", tifffile.imread),
    "zlib.tif": ("tifffile", tifffile.imread),
    "zstd.tif": ("tifffile", tifffile.imread),
    "tiff": ("tifffile", lambda folder: tifffile.imread(sorted(folder.iterdir()))),
    "png": ("imagecodecs", by_imagecodecs),
    "dicom": ("pydicom", by_pydicom),
    "raw.nrrd": ("SimpleITK", by_itk),
    "gzip.nrrd": ("SimpleITK", by_itk),
    "raw.mha": ("SimpleITK", by_itk),
    "zlib.mha": ("SimpleITK", by_itk),
    "raw.nii": ("nibabel", by_nibabel),
    "gzip.nii.gz": ("nibabel", by_nibabel),
    "a.h5": ("h5py", by_h5py),
    "a.zarr": ("zarr", lambda path: zarr.open_array(path, mode="r")[:]),
    "a.npz": ("NumPy", lambda path: np.load(path)["scan"]),
    "a.raw": ("NumPy", lambda path: np.fromfile(path, np.uint16)),
}


def seconds(read, path):
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def main(folder, slices=600):
    if not folder.exists():
        folder.mkdir()
        write_files(folder, slices)

    def opened(path):
        return open_volume(path, shape=(slices, SIDE, SIDE), dtype="uint16")

    print("| File | Ours, s | Library | Its time, s | Ratio | MiB to open |")
    for name, (library, read) in PEERS.items():
        path = folder / name
        rounds = [
            (seconds(lambda path: np.asarray(opened(path)), path), seconds(read, path))
            for _ in range(3)
        ]
        ours, theirs = np.min(rounds, axis=0)
        tracemalloc.start()
        opened(path)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        print(
            f"| {name} | {ours:.2f} | {library} | {theirs:.2f} | {ours / theirs:.2f} | {peak:.0f} |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]) if sys.argv[1:] else Path(scratch, "scans"))
