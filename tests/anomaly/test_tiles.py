"""Tiles, resuming, folders and clusters change nothing in what is found."""

import gc
import os
import signal
import tempfile

import dask.array
import nrrd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from qiskit_qtwin.anomaly import AnomalyDetector, pipeline
from qiskit_qtwin.anomaly.defects import collector
from qiskit_qtwin.anomaly.segmentation import bitmask, slabs
from qiskit_qtwin.anomaly.tiling import cluster, tiles
from tests.anomaly.phantoms import PORES, A, U, V, ball, cylinder, image, inside, rod


@pytest.fixture(scope="module")
def detector():
    return AnomalyDetector.pretrained()


@pytest.fixture(scope="module")
def scan():
    """Defects of each kind across the faces of tiles, and a last tile of air."""
    crack = inside(abs(A) - 0.5) * cylinder(U, V, 16)
    cluster = np.maximum(ball((0, 0, 0), 24), ball((0, 16, 0), 9))
    first = rod() * (1 - crack) + ball((-22, 0, 0), 5)
    return image(np.concatenate([first, rod() * (1 - cluster), rod() * (1 - PORES), 0 * A])[9:])


@pytest.fixture(scope="module")
def expected(detector, scan):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "SIDE", 256)
        found = detector.inspect(scan)
    assert found.defects.kind.value_counts().to_dict() == {"pore": 5, "crack": 1, "inclusion": 1}
    return found


@pytest.fixture(autouse=True)
def _small_tiles(monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", 32)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found.defects, expected.defects, atol=1e-4, rtol=1e-5)
    np.testing.assert_array_equal(found.labels, expected.labels)
    np.testing.assert_allclose(found.voxel_scores, expected.voxel_scores, atol=0.0021)
    np.testing.assert_allclose(found.probability, expected.probability, atol=1e-4)
    np.testing.assert_allclose(found.uncertainty, expected.uncertainty, atol=1e-4)


@pytest.mark.parametrize("batch", [20_000, collector.BATCH_VOXELS])
def test_tiles_give_the_result_of_one_pass(detector, scan, expected, monkeypatch, batch):
    monkeypatch.setattr(tiles, "SIDE", 16)
    monkeypatch.setattr(collector, "BATCH_VOXELS", batch)
    assert_same(tiled := detector.inspect(scan), expected)
    # Scores in memory are not rounded to 8 bits, as those in a folder are.
    np.testing.assert_allclose(tiled.voxel_scores, expected.voxel_scores, atol=1e-4)


def test_slabs_change_nothing(detector, scan, expected, monkeypatch):
    monkeypatch.setattr(bitmask, "_SLAB_WORDS", 1)
    monkeypatch.setattr(slabs, "_SLAB_VOXELS", 1)
    monkeypatch.setattr(slabs, "_READ_VOXELS", 30 * 64 * 64)
    assert_same(detector.inspect(scan), expected)


def test_an_interrupted_run_resumes(detector, scan, expected, tmp_path, monkeypatch):
    scored, stop_at = [], [4]

    def counting(voxels, *, tile, **options):
        scored.append(tile.number)
        if len(scored) in stop_at:
            raise KeyboardInterrupt
        return tiles.inspect_tile(voxels, tile=tile, **options)

    monkeypatch.setattr(pipeline, "inspect_tile", counting)
    with pytest.raises(KeyboardInterrupt):
        detector.inspect(scan, folder=tmp_path)
    assert not list(tmp_path.glob("*.nrrd"))
    assert_same(detector.inspect(scan, folder=tmp_path), expected)
    assert scored == [0, 1, 2, 3, 3, 4, 5]  # The last tile holds only air.
    labels, _ = nrrd.read(tmp_path / "labels.nrrd", index_order="C")
    np.testing.assert_array_equal(labels, expected.labels)

    stop_at.append(len(scored) + 4)
    with pytest.raises(KeyboardInterrupt):
        detector.inspect(scan, folder=tmp_path)
    assert_same(detector.inspect(scan[::-1], folder=tmp_path), detector.inspect(scan[::-1]))


@pytest.mark.parametrize("name", ["scores.nrrd", "labels.nrrd"])
def test_no_file_of_the_user_is_overwritten(detector, scan, tmp_path, name):
    (tmp_path / "tile-0.npz").write_text("mine")
    detector.inspect(scan[:40], folder=tmp_path)
    (tmp_path / name).write_text("corrected by hand")
    with pytest.raises(FileExistsError, match=name):
        detector.inspect(scan[:40], folder=tmp_path)
    assert (tmp_path / name).read_text() == "corrected by hand"
    assert (tmp_path / "tile-0.npz").read_text() == "mine"


def test_a_large_result_stays_on_disk_while_it_is_used(
    detector, scan, expected, tmp_path, monkeypatch
):
    monkeypatch.setattr(pipeline, "VOXELS_IN_MEMORY", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    labels = detector.inspect(scan).labels
    gc.collect()
    np.testing.assert_array_equal(labels, expected.labels)
    del labels
    gc.collect()
    assert not list(tmp_path.iterdir())


def local_cluster(**options):
    return LocalCluster(threads_per_worker=1, host="127.0.0.1", dashboard_address=None, **options)


def test_a_cluster_that_loses_a_worker(detector, scan, expected, monkeypatch):
    with local_cluster(n_workers=2) as workers, Client(workers) as client:
        victims, compute = list(client.run(os.getpid).values())[:1], client.compute
        tiles_sent = []

        def killing(task):
            if not isinstance(task, dask.array.Array):
                tiles_sent.append(task)
            if len(tiles_sent) == 4 and victims:
                os.kill(victims.pop(), signal.SIGKILL)
            return compute(task)

        monkeypatch.setattr(client, "compute", killing)
        assert_same(detector.inspect(dask.array.from_array(scan, 50)), expected)
    assert not victims


@pytest.mark.parametrize("lazy", [False, True])
def test_a_cluster_with_no_workers_left_is_an_error(detector, scan, monkeypatch, lazy):
    monkeypatch.setattr(cluster, "WORKERLESS_SECONDS", 0.1)
    with (
        local_cluster(n_workers=1, processes=False, protocol="tcp") as workers,
        Client(workers) as client,
    ):
        client.retire_workers(list(client.nthreads()))
        with pytest.raises(ConnectionError, match="no workers"):
            detector.inspect(dask.array.from_array(scan) if lazy else scan, client=client)
