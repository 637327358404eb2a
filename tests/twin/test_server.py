import copy
import shutil
import subprocess
import sys

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = "<b>S1</b>&amp;"


@pytest.fixture(scope="module")
def served(twin, tmp_path_factory):
    folder, renamed = tmp_path_factory.mktemp("served"), copy.copy(twin)
    renamed.feature_names_in_ = np.array([MARKUP, *twin.feature_names_in_[1:]], object)
    renamed.save(folder / "m.qtwin")
    (log := folder / "log.csv").write_text(",".join(renamed.feature_names_in_) + "\n")
    command = [sys.executable, "-c", "from qiskit_qtwin.cli import main; main()", "twin", "serve"]
    options = ["--port", "0", "--threshold", "0.004"]
    with subprocess.Popen(
        [*command, folder / "m.qtwin", log, *options], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout.readline().split()[1], log
        finally:
            process.kill()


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


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page(served, unseen):
    (address, log), errors, requests = served, [], []
    peaks = abs(unseen.fields).max(axis=1)

    def append(reading):
        with log.open("a") as file:
            print(*reading, sep=",", file=file)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )
        page = browser.new_page()
        expect.set_options(timeout=60_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        expect(page.locator("#status")).to_have_text("Waiting for readings")
        append(unseen.sensors[peaks.argmin()])
        expect(page.locator("#status")).to_have_text("normal")
        expect(page.locator("#structure canvas")).to_be_visible()
        drawn = "Math.max(...document.getElementById('structure').data[0].line.color)"
        calm = page.evaluate(drawn)
        append([np.nan, *unseen.sensors[np.argsort(peaks)[-200], 1:]])
        expect(page.locator("#status")).to_contain_text("threshold exceeded")
        expect(page.locator("#events")).to_contain_text(f"no signal from {MARKUP}")
        expect(page.locator("#sensors .legendtext").first).to_have_text(MARKUP)
        assert page.evaluate(drawn) > 0.004 > calm
        browser.close()
    assert not errors
    assert all(url.startswith((address, "data:", "blob:")) for url in requests)
