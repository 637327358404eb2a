import copy
import re
import shutil
import socket
import subprocess
import sys

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.testclient import TestClient
from typer.testing import CliRunner

from qiskit_qtwin.cli import app
from qiskit_qtwin.twin import Monitor
from qiskit_qtwin.twin.live.server import create_app

MARKUP = "<b>S1</b>&amp;"
QTWIN = [sys.executable, "-c", "from qiskit_qtwin.cli import main; main()"]


@pytest.fixture(scope="module")
def served(twin, tmp_path_factory):
    folder, renamed = tmp_path_factory.mktemp("served"), copy.copy(twin)
    renamed.feature_names_in_ = np.array([MARKUP, *twin.feature_names_in_[1:]], object)
    renamed.save(folder / "m.qtwin")
    (log := folder / "log.csv").write_text(",".join(renamed.feature_names_in_) + "\n")
    options = ["--port", "0", "--threshold", "0.004", "--silence", "3600"]
    with subprocess.Popen(
        [*QTWIN, "twin", "serve", folder / "m.qtwin", log, *options],
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process.stdout.readline().split()[1], log
        finally:
            process.kill()


@pytest.fixture
def alarmed(twin, unseen, tmp_path):
    """A monitor with one alarm, after three readings."""
    order = abs(unseen.fields).max(axis=1).argsort()[[0, 1, -200]]
    unseen.tables()[0].iloc[order].to_csv(tmp_path / "log.csv", index=False)
    with Monitor(twin, tmp_path / "log.csv", threshold=0.004) as monitor:
        assert sum(len(batch.rows) for batch in iter(monitor.poll, None)) == 3
        yield monitor, unseen.sensors[order]


def test_the_api(served, twin, unseen):
    assert served[0].startswith("http://127.0.0.1:")
    with httpx.Client(base_url=served[0], trust_env=False, timeout=60) as client:
        first = unseen.sensors[0].tolist()
        answer = client.post("/api/predict", json={"readings": [first, {"S1_y": 0.0}]}).json()
        np.testing.assert_allclose(answer["field"][0], twin.predict(unseen.sensors[:1])[0])
        assert answer["summary"][1]["dead"].startswith(MARKUP)
        for body in (
            {"readings": [[1, 2]]},
            {"readings": [{"nope": 1}]},
            {"readings": [["a"] * 7]},
            [],
            {"readings": [first] * 3000},
        ):
            assert client.post("/api/predict", json=body).status_code == 400
        assert client.post("/api/predict", content=b" " * ((1 << 20) + 1)).status_code == 413
        assert client.get("/api/latest", headers={"host": "other.example"}).status_code == 400
        answer = client.post("/api/predict", json={"readings": [[1e200, *first[1:]], first]}).json()
        assert answer["summary"][0]["status"] == "bad row"
        np.testing.assert_allclose(answer["field"][1], twin.predict(unseen.sensors[:1])[0])


def test_the_model_and_the_latest_readings(alarmed, twin, unseen):
    monitor, readings = alarmed
    client = TestClient(create_app(monitor), "http://localhost")
    model = client.get("/api/model").json()
    assert model["channels"] == unseen.sensor_names
    assert (model["threshold"], model["coverage"], model["units"]["uz_3"]) == (0.004, 0.95, "m")
    assert model["points"] == unseen.nodes.tolist()
    assert {*map(frozenset, model["edges"])} == {*map(frozenset, unseen.elements.tolist())}
    latest = client.get("/api/latest").json()
    assert (latest["count"], latest["state"]) == (3, "alarm")
    assert [row["alarm"] for row in latest["rows"]] == ["", "", "exceeded"]
    np.testing.assert_allclose([row["readings"] for row in latest["rows"]], readings)
    np.testing.assert_allclose(latest["field"], twin.predict(readings)[-1], atol=1e-9)
    for path in ("field?quantity=nope", "node?vertex=-1", "node?vertex=x", "history?channel=x"):
        assert client.get(f"/api/page/{path}").status_code == 400


def test_an_impossible_coverage_is_an_error_before_any_address(twin, tmp_path):
    twin.save(tmp_path / "m.qtwin")
    files = [str(tmp_path / name) for name in ("m.qtwin", "log.csv")]
    options = ["--port", "0", "--coverage", "0.999999"]
    result = CliRunner().invoke(app, ["twin", "serve", *files, *options])
    assert result.exit_code
    assert "coverage" in f"{result.output}{result.exception}"
    assert "http://" not in result.output


def test_who_may_acknowledge(alarmed):
    monitor, _ = alarmed
    client = TestClient(create_app(monitor, host="0.0.0.0"), "http://127.0.0.1:8000")
    [alarm] = client.get("/api/alarms").json()["alarms"]
    body = {"alarms": [alarm["id"]]}
    for headers in (
        {"origin": "http://127.0.0.1:9000"},
        {"origin": "null"},
        {"content-type": "text/plain"},
        {"host": "other.example:8000", "origin": "http://other.example:8000"},
    ):
        assert client.post("/api/acknowledge", json=body, headers=headers).status_code == 403
    for wrong in ([], {"alarms": ["1"]}, {"alarms": [99]}, {"alarms": [-1]}):
        assert client.post("/api/acknowledge", json=wrong).status_code == 400
    assert client.get("/api/acknowledge").status_code in (404, 405)
    assert client.get("/api/alarms").json()["unacknowledged"] == 1
    name = socket.gethostname()
    for headers in ({}, {"host": name, "origin": f"https://{name}"}):
        assert client.post("/api/acknowledge", json=body, headers=headers).is_success
    assert client.get("/api/alarms").json()["unacknowledged"] == 0


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page(served, unseen):
    (address, log), errors, requests = served, [], []
    peaks = abs(unseen.fields).max(axis=1)

    def append(reading):
        with log.open("a") as file:
            print(*reading, sep=",", file=file)

    def drawn():
        """The largest value that the picture is coloured by."""
        with page.expect_response("**/api/page/field*") as response:
            page.get_by_role("button", name="Picture").click()
        return np.frombuffer(response.value.body(), "<f4", len(unseen.nodes), offset=12).max()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )
        page = browser.new_page()
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        expect(page.locator("#status")).to_have_text("Waiting for readings")
        append(unseen.sensors[peaks.argmin()])
        expect(page.locator("#status")).to_have_text("Normal")
        expect(page.locator("#structure canvas")).to_be_visible()
        expect(page.locator("#exaggeration")).to_contain_text("drawn")
        calm = drawn()
        append([np.nan, *unseen.sensors[np.argsort(peaks)[-200], 1:]])
        expect(page.locator("#status")).to_contain_text("Limit exceeded")
        expect(page.locator("#channels")).to_contain_text(f"{MARKUP}No signal")
        expect(page.locator("#channels button").first).to_have_text(MARKUP)
        expect(page.locator("#legend-high")).to_have_text(re.compile(r"^([4-9]|\d\d+) mm"))
        assert drawn() > 0.004 > calm
        browser.close()
    assert not errors
    assert all(url.startswith((address, "data:", "blob:")) for url in requests)
