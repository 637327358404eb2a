"""Rates, memory and delays of ``qtwin twin watch`` and ``serve``, on the simulated bridge.

Run ``python -m tests.benchmarks.live [file] [mqtt] [delay] [--model FILE] [--rows COUNT]``.
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import threading
import time
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
import torch

from qiskit_qtwin.datasets import load_bridge
from qiskit_qtwin.twin import Monitor, QMLPRegressor
from qiskit_qtwin.twin.live.server import serve_page
from qiskit_qtwin.twin.live.updates import Narrator
from tests.benchmarks.timing import print_header, print_row
from tests.mosquitto import Broker, Device

# About one random load case in five passes this, so that many alarms begin and end.
THRESHOLD = "5 mm"
FORK = multiprocessing.get_context("fork")
SETTINGS = "allow_anonymous true\nmax_queued_messages 1000000\nset_tcp_nodelay true"


def stamps(start, count):
    return (datetime(2027, 1, 1) + timedelta(seconds=n / 10) for n in range(start, start + count))


def timed(monitor, count):
    """Readings a second by the wall clock and by this process's time, with the lines printed."""
    narrator, done = Narrator(), 0
    wall, processor = time.perf_counter(), time.process_time()
    for update in monitor.follow():
        done += len(update.rows)
        list(narrator.lines(update))
        if done >= count:
            break
    return [
        round(count / (time.perf_counter() - wall)),
        round(count / (time.process_time() - processor)),
    ]


def file(twin, sensors, folder, rows):
    print_header("readings so far", "a second", "a processor second", "alarms", "peak memory (MB)")
    lines = sensors.to_csv(header=False, index=False, float_format="%.6g").splitlines()
    (log := folder / "log.csv").write_text(",".join(["Time", *sensors]) + "\n")
    with Monitor(twin, log, folder / "out.csv", threshold=THRESHOLD) as monitor:
        for start, stop in ((0, rows // 10), (rows // 10, rows)):
            with log.open("a") as opened:
                numbered = enumerate(stamps(start, stop - start))
                opened.writelines(f"{at},{lines[n % len(lines)]}\n" for n, at in numbered)
            rates = timed(monitor, stop - start)
            memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
            print_row(f"{stop:,}", *rates, monitor.unacknowledged(), memory)


def publish(broker, payloads, pause):
    time.sleep(pause)
    with Device(broker) as device:
        device.send("bridge", payloads)


def mqtt(twin, sensors, folder, rows):
    print_header("messages", "publishing", "readings a second", "a processor second")
    records = sensors.to_dict("records")
    payloads = [
        json.dumps({"time": str(at)} | records[n % len(records)])
        for n, at in enumerate(stamps(0, min(rows, 20_000)))
    ]
    for run, (has_waited, topic) in enumerate([(True, None), (False, None), (False, "twin")]):
        options = {"output": folder / f"{run}.csv", "threshold": THRESHOLD, "publish": topic}
        with Broker(folder / "broker", SETTINGS) as broker:
            Monitor(twin, broker.address("bridge"), **options).close()
            sender = FORK.Process(target=publish, args=(broker, payloads, 0 if has_waited else 1))
            sender.start()
            if has_waited:
                sender.join()
            with Monitor(twin, broker.address("bridge"), **options) as monitor:
                first = next(update for update in monitor.follow() if update.rows)
                rates = timed(monitor, len(payloads) - len(first.rows))
            sender.join()
            print_row("a backlog" if has_waited else "as sent", "yes" if topic else "no", *rates)


def delays(monitor, send, readings):
    """Milliseconds from sending a reading until the server lists its alarm, or its end."""
    times, is_going = [], True
    with serve_page(monitor) as page, httpx.Client(base_url=page.address, trust_env=False) as web:
        thread = threading.Thread(target=lambda: list(monitor.follow(lambda: is_going)))
        thread.start()
        for step in range(42):
            time.sleep(0.1 + step % 7 / 100)
            start = time.perf_counter()
            send(readings[step % 2])
            while step % 2 == any(
                alarm["end"] is None and alarm["kind"] == "threshold"
                for alarm in web.get("/api/alarms", timeout=60).json()["alarms"]
            ):
                time.sleep(0.005)
            times.append(1e3 * (time.perf_counter() - start))
        is_going = False
        thread.join()
    return round(np.median(times[2:])), round(max(times[2:]))


def delay(twin, sensors, folder, _):
    print_header("feed", "median delay (ms)", "longest of 40")
    order = abs(twin.predict(sensors)).max(axis=1).argsort()
    lines = sensors.iloc[order[[-3, 500]]].to_csv(index=False).splitlines()
    with (folder / "log.csv").open("w", buffering=1) as log:
        print(lines[0], file=log)
        with Monitor(twin, log.name, folder / "a.csv", threshold=THRESHOLD) as monitor:
            print_row("file", *delays(monitor, lambda line: print(line, file=log), lines[1:]))
    with (
        Broker(folder / "broker", SETTINGS) as broker,
        Device(broker) as device,
        Monitor(twin, broker.address("bridge"), folder / "b.csv", threshold=THRESHOLD) as monitor,
    ):
        print_row(
            "MQTT",
            *delays(monitor, lambda line: device.client.publish("bridge", line, 1), lines[1:]),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["file", "mqtt", "delay"])
    parser.add_argument("--model", help="A twin of the bridge; by default one is fitted.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    chosen = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        if not chosen.model:
            # In a process of its own, so that its memory is not counted.
            chosen.model = Path(scratch, "bridge.qtwin")
            cases = load_bridge(1500, noise=0.01).tables()
            estimator = QMLPRegressor(max_epochs=250, random_state=0)
            fitter = FORK.Process(target=lambda: estimator.fit(*cases).save(chosen.model))
            fitter.start()
            fitter.join()
        model = QMLPRegressor.load(chosen.model)
        tilts = load_bridge(4000, noise=0.01, seed=7).tables()[0]
        for part in chosen.parts:
            (place := Path(scratch, part)).mkdir()
            globals()[part](model, tilts, place, chosen.rows)
