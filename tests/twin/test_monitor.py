import gc
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from qiskit_qtwin.twin import Monitor

HEADER = "Time,S1_x,S1_y,S1_z,S2_x,S2_y,S3_x,S3_y\n"


class Logger:
    def __init__(self, path, sensors):
        self.path, self.sensors, self.count = path, sensors, 0

    def rows(self, count):
        self.count += count
        steps = range(self.count - count, self.count)
        return "".join(f"{n},{','.join(map(str, self.sensors[n % 2000]))}\n" for n in steps)

    def write(self, text):
        with self.path.open("a") as file:
            file.write(text if file.tell() else HEADER + text)


@pytest.fixture
def log(tmp_path, unseen):
    return Logger(tmp_path / "log.csv", unseen.sensors)


def drain(monitor):
    return [row for batch in iter(monitor.poll, None) for row in batch.rows]


def times(rows):
    return [int(row["time"]) for row in rows]


def test_a_wide_twin_takes_few_readings_at_once(twin, log, monkeypatch):
    log.write(log.rows(100))
    expected = drain(Monitor(twin, log.path))
    monkeypatch.setattr("qiskit_qtwin.twin.files.export._VALUES_AT_ONCE", 30 * 1017)
    batches = list(iter(Monitor(twin, log.path).poll, None))
    assert [len(batch.rows) for batch in batches] == [30, 30, 30, 10]
    rows = [row for batch in batches for row in batch.rows]
    pd.testing.assert_frame_equal(pd.DataFrame(rows), pd.DataFrame(expected))


def test_half_lines_bad_rows_and_dead_cells(twin, log):
    monitor = Monitor(twin, log.path)
    assert drain(monitor) == []
    log.write("")
    assert drain(monitor) == []
    text = log.rows(3)
    log.write(text[:-9])
    assert times(drain(monitor)) == [0, 1]
    log.write(text[-9:] + "rebooted\n\0\0\0\n7,1\n\n" + "3,NAN,0,0,0,0,0,0\n")
    rows = drain(monitor)
    assert [row["status"] for row in rows] == ["ok", *["bad row"] * 3, "degraded"]
    assert rows[0]["peak"] == pytest.approx(max(twin.predict(log.sensors[2:3])[0], key=abs))
    assert (rows[-1]["dead"], rows[-1]["line"]) == ("S1_x", 9)


def test_alarms_and_the_baseline(twin, log, unseen):
    log.sensors = unseen.sensors + 0.3
    log.write(log.rows(300))
    alarms = np.array(
        [row["alarm"] for row in drain(Monitor(twin, log.path, threshold=0.004, baseline=0.3))]
    )
    peaks = abs(unseen.fields[:300]).max(axis=1)
    assert set(alarms[peaks > 0.0045]) == {"exceeded"}
    assert set(alarms[peaks < 0.003]) == {""}
    assert "possible" in alarms


def rename(path, name):
    path.rename(path.with_name(name))


def copy_and_truncate(path, name):
    shutil.copy(path, path.with_name(name))
    path.write_text("")


@pytest.mark.parametrize("rotate", [rename, copy_and_truncate])
@pytest.mark.parametrize(
    "names", [("log.csv.2", "log.csv.1"), ("log-20270101.csv", "log-20270102.csv")]
)
def test_rotations_while_it_is_down(twin, log, tmp_path, rotate, names):
    output = tmp_path / "log.results.csv"
    log.write(log.rows(5))
    drain(Monitor(twin, log.path, output))
    for name in names:
        log.write(log.rows(4))
        rotate(log.path, name)
        time.sleep(0.02)
    (tmp_path / "log_2.csv").write_text(HEADER + "99,0,0,0,0,0,0,0\n")
    log.write(log.rows(20))
    gc.collect()
    drain(Monitor(twin, log.path, output))
    assert pd.read_csv(output).time.tolist() == list(range(33))


def test_other_files_and_other_writers_are_respected(twin, log, tmp_path):
    (taken := tmp_path / "taken.csv").write_text("precious")
    with pytest.raises(ValueError, match="is not from a watch"):
        Monitor(twin, log.path, taken)
    first = Monitor(twin, log.path, tmp_path / "out.csv")
    with pytest.raises(ValueError, match="Another process"):
        Monitor(twin, log.path, tmp_path / "out.csv")
    assert first.poll() is None


def test_killing_it_loses_and_repeats_nothing(twin, log, tmp_path):
    twin.save(model := tmp_path / "m.qtwin")
    output, main = tmp_path / "out.csv", "from qiskit_qtwin.cli import main; main()"
    command = [
        sys.executable,
        "-c",
        main,
        "twin",
        "watch",
        model,
        log.path,
        "-o",
        output,
        "--outputs",
        "uz_1*",
    ]
    for _ in range(2):
        before = output.stat().st_size if output.exists() else 0
        log.write(log.rows(6000))
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and (
            not output.exists() or output.stat().st_size < before + 1.5e6
        ):
            time.sleep(0.001)
        process.send_signal(signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
    subprocess.run([*command, "--once"], check=True, stdout=subprocess.DEVNULL)
    results = pd.read_csv(output)
    assert results.time.tolist() == list(range(12_000))
    expected = twin.predict(log.sensors)[:, twin.output_names_.index("uz_100")]
    np.testing.assert_allclose(results.uz_100[-2000:], expected, rtol=1e-6)
