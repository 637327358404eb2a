"""A rotated log is read to its end, or the gap is reported."""

import bz2
import gzip
import os
import time

import pytest

from qiskit_qtwin.io.tables.log_follower import LogFollower, Position

PACKERS = {".gz": gzip.compress, ".bz2": bz2.compress}


class Log:
    def __init__(self, path, restarts):
        self.path, self.restarts = path, restarts
        self.follower, self.position = LogFollower(path), Position()
        self.count, self.read, self.gaps = 0, [], []
        self.clock = time.time()

    def write(self, rows, path=None):
        with (path or self.path).open("a") as file:
            file.write("" if file.tell() else "a,b\n")
            file.writelines(f"{self.count + row},0.5\n" for row in range(rows))
        self.count += rows
        self.stamp(path or self.path)

    def stamp(self, path):
        self.clock += 10
        os.utime(path, (self.clock, self.clock))

    def rotate(self, name):
        target = self.path.parent / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if pack := PACKERS.get(target.suffix):
            target.write_bytes(pack(self.path.read_bytes()))
            self.stamp(target)
            self.path.unlink()
        else:
            self.path.rename(target)
        return target

    def follow(self):
        while True:
            if self.restarts:
                self.follower.close()
                self.follower = LogFollower(self.path)
            if not (news := self.follower.read(self.position, 3)):
                return self.follower.close()
            self.read += news.block.table.values[:, 0].tolist()
            self.gaps += [news.gap] * bool(news.gap)
            self.position = news.position


@pytest.fixture(params=[False, True], ids=["running", "restarted"])
def log(tmp_path, request):
    log = Log(tmp_path / "log.csv", request.param)
    log.write(5)
    log.follow()
    return log


@pytest.mark.parametrize(
    "names",
    [
        ["log.csv.3.gz", "log.csv.2.gz", "log.csv.1"],
        ["log-20270101.csv.bz2", "log-20270102.csv.bz2"],
        ["old/log.csv.2", "old/log.csv.1"],
        ["archive/2027/01/log.csv.gz", "archive/2027/02/log.csv.gz"],
        ["pier_009.txt", "pier_010.txt"],
        ["backup"],
    ],
)
def test_rotations_are_followed(log, names):
    for name in names:
        log.write(4)
        log.rotate(name)
    (other := log.path.parent / "station2" / "log.csv").parent.mkdir()
    other.write_text("a,b\n-1,0.5\n")
    log.stamp(other)
    log.write(4)
    log.follow()
    assert (log.read, log.gaps) == (list(range(log.count)), [])


def test_packing_a_file_that_was_just_renamed(log):
    log.write(4)
    renamed = log.rotate("log.csv.1")
    log.follow()
    log.write(2, renamed)
    log.stamp(packed := renamed.rename(renamed.with_name("log.csv.1.gz")))
    packed.write_bytes(gzip.compress(packed.read_bytes()))
    log.stamp(packed)
    log.write(4)
    log.follow()
    assert (log.read, log.gaps) == (list(range(15)), [])


def test_a_log_that_is_gone_is_a_gap(log):
    log.write(4)
    log.path.unlink()
    log.follow()
    log.write(4)
    log.follow()
    assert log.read == [*range(5), *range(9, 13)]
    assert ["Any after line 6 were not read" in gap for gap in log.gaps] == [True]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["monday.csv", "tuesday.csv"], "tuesday.csv may hold"),
        (["log.csv.2.gz", "log.csv.1.gz"], "cut short"),
    ],
)
def test_a_file_between_that_is_not_read_is_a_gap(log, names, cause):
    for name in names:
        log.write(4)
        between = log.rotate(name)
    between.write_bytes(between.read_bytes()[:-6])
    log.stamp(between)
    log.write(4)
    log.follow()
    assert log.read == [*range(9), *range(13, 17)]
    assert [cause in gap for gap in log.gaps] == [True]


def test_a_longer_copy_in_its_place_repeats_nothing(log):
    backup = log.rotate("log.csv.bak.gz")
    log.path.with_name("new").write_bytes(gzip.decompress(backup.read_bytes()))
    log.path.with_name("new").rename(log.path)
    log.write(4)
    log.follow()
    assert (log.read, log.gaps) == (list(range(9)), [])
