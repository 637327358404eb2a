import os
import stat
from pathlib import Path

import pytest

from qiskit_qtwin.io.output_folder import output_folder
from qiskit_qtwin.io.outputs import atomic_path, check_outputs

NAMES = ["a.txt", "b.txt", "c.txt"]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cases").mkdir()
    for name in ("in.csv", "cases/1.csv"):
        Path(name).write_text("data")
    Path("soft.csv").symlink_to("in.csv")
    Path("hard.csv").hardlink_to("in.csv")


@pytest.mark.parametrize(
    ("output", "given"),
    [
        ("in.csv", "in.csv"),
        ("cases/../in.csv", "in.csv"),
        ("soft.csv", "in.csv"),
        ("hard.csv", "in.csv"),
        ("in.csv", "i*.csv"),
        ("in.csv", "in.csv::array"),
        ("cases/1.csv", "cases"),
        ("coming.log", "coming.log"),
    ],
)
def test_an_input_is_no_output(output, given):
    with pytest.raises(ValueError, match="also an input"):
        check_outputs([None, output], [None, given])


def test_outputs_differ_and_are_files():
    check_outputs(["cases/model.qtwin", "out.csv"], ["cases", "in.csv"])
    with pytest.raises(ValueError, match="Two outputs"):
        check_outputs(["out.csv", "cases/../out.csv"])
    os.mkfifo("pipe")
    with pytest.raises(OSError, match="pipe, not a file"):
        check_outputs(["pipe"])


def test_a_replaced_file_stays_private():
    Path("in.csv").chmod(0o600)
    with atomic_path("in.csv") as draft:
        draft.write_text("new")
    assert stat.S_IMODE(Path("in.csv").stat().st_mode) == 0o600


def run(text, names=NAMES, inputs=()):
    with output_folder("out", names, inputs) as work:
        for name in [*names, "scratch"]:
            (work / name).write_text(text)


def contents():
    return {path.name: path.read_text() for path in Path("out").iterdir() if path.is_file()}


def test_a_run_replaces_its_own_results_and_nothing_else():
    run("first")
    Path("out/notes.txt").write_text("mine")
    run("second", NAMES[:2])
    assert contents() == {
        "a.txt": "second",
        "b.txt": "second",
        "c.txt": "first",
        "notes.txt": "mine",
    }
    run("third")
    assert contents() == dict.fromkeys(NAMES, "third") | {"notes.txt": "mine"}


@pytest.mark.parametrize("earlier_run", [False, True])
def test_a_foreign_or_edited_file_is_kept(earlier_run):
    if earlier_run:
        run("first")
    Path("out").mkdir(exist_ok=True)
    Path("out/b.txt").write_text("mine")
    before = contents()
    with pytest.raises(FileExistsError, match=r"b\.txt was not written by qtwin"):
        run("second")
    assert contents() == before


def test_a_result_that_is_now_an_input_is_kept():
    run("first")
    with pytest.raises(ValueError, match="also an input"):
        run("second", inputs=["out/a.txt"])


def test_two_runs_do_not_share_a_folder():
    with output_folder("out", []), pytest.raises(ValueError, match="Another process"):
        run("second")


def test_an_interrupted_run_finds_its_work_again():
    def interrupted():
        with output_folder("out", NAMES) as work:
            (work / "tile").write_text("done")
            raise KeyboardInterrupt

    run("first")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert contents() == dict.fromkeys(NAMES, "first")
    with output_folder("out", []) as work:
        assert (work / "tile").read_text() == "done"


@pytest.mark.parametrize("moves", range(5))
def test_a_kill_at_any_move_leaves_one_whole_run(moves, monkeypatch):
    run("first")
    replace, allowed = Path.replace, iter(range(moves))

    def dying(source, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        with pytest.raises(KeyboardInterrupt):
            run("second")
    assert len(set(contents().values())) <= 1
    with output_folder("out", []):
        assert contents() == dict.fromkeys(NAMES, "second" if moves else "first")
