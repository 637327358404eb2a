import pytest

from qiskit_qtwin.cli import main


@pytest.fixture
def qtwin(capsys, tmp_path, monkeypatch):
    """Runs the command in a scratch folder, checks its status, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        with pytest.raises(SystemExit) as stopped:
            main([*line.split(), *map(str, more)])
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed.err if status else printed.out + printed.err * ("Warning" in printed.err)

    return run
