"""The live page in Chromium: how soon an alarm shows, and how fluid a large mesh is.

python -m tests.benchmarks.live_page [alarm] [meshes]

These are wall-clock times, so run it on a quiet machine. Chromium renders in software.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import expect, sync_playwright

from qiskit_qtwin.datasets import load_bridge
from qiskit_qtwin.twin import QMLPRegressor
from tests.benchmarks.timing import print_header, print_row
from tests.twin.page.rig import CALM, Site, fit_block, grid

WHEN_RED = """() => { window.whenRed = new Promise((done) => new MutationObserver(() => {
    if (banner.dataset.tone === "alarm") requestAnimationFrame(() => done(Date.now()));
}).observe(banner, { attributes: true })); }"""
# Turns the structure by a key at every frame, and gives the intervals between the frames.
TURN = """async (frames) => {
    const times = [];
    while (times.length < frames) {
        const key = new KeyboardEvent("keydown", { key: "ArrowLeft" });
        document.querySelector("canvas").dispatchEvent(key);
        await new Promise(requestAnimationFrame);
        times.push(performance.now());
    }
    return times.slice(1).map((time, index) => time - times[index]);
}"""


def alarm_delays(page, site, calm, high, trials):
    """Milliseconds from a row's writing to the first frame with a red banner."""
    delays = []
    rng = np.random.default_rng(0)
    for _ in range(trials):
        for _ in range(rng.integers(4, 9)):
            calm()
            time.sleep(0.1)
        expect(page.locator("#banner")).not_to_have_attribute("data-tone", "alarm")
        page.evaluate(WHEN_RED)
        written = time.time()
        high()
        delays.append(page.evaluate("whenRed") - 1000 * written)
        while any(alarm.end is None for alarm in site.monitor.alarms()):
            calm()
            time.sleep(0.1)
    return f"{np.median(delays):.0f}", f"{max(delays):.0f}"


def alarm(page, folder):
    twin = QMLPRegressor(max_epochs=20, random_state=0).fit(*load_bridge(1000, noise=0.01).tables())
    sensors = load_bridge(50, noise=0.01).sensors
    peaks = abs(twin.predict(sensors)).max(axis=1)
    low, high = sensors[peaks.argmin()], sensors[peaks.argmax()]
    site = Site(folder, twin)
    site.write(low, low, low)
    page.goto(site.start(threshold=0.8 * peaks.max()))
    expect(page.locator("#exaggeration")).to_contain_text("drawn")  # The kernels have compiled.
    print_header("Bridge, 10 rows a second", "Median delay (ms)", "Longest")
    delays = alarm_delays(page, site, lambda: site.write(low), lambda: site.write(high), 20)
    print_row("20 alarms", *delays)
    site.stop()


def mesh_row(page, folder, mesh):
    site = Site(folder, fit_block(mesh, with_stress=False, cases=130))
    site.load(CALM, CALM, CALM)
    start = time.perf_counter()
    page.goto(site.start(threshold="UZ=5 mm", coverage=0.8))
    expect(page.locator("#exaggeration")).to_contain_text("drawn")
    opened = time.perf_counter() - start
    sent = len(page.request.get(f"{site.address}/api/page/field").body())
    time.sleep(2)
    frames = page.evaluate(TURN, 60)
    delays = alarm_delays(page, site, lambda: site.load(CALM), lambda: site.load((9, 9)), 5)
    site.stop()
    return f"{opened:.1f}", f"{sent / 1e6:.2f}", f"{1000 / np.mean(frames):.0f}", *delays


def meshes(page, folder):
    print_header(
        "Mesh", "Start (s)", "MB a picture", "Frames a second, turning", "Alarm (ms)", "Longest"
    )
    for name, mesh in {
        "Solid": grid(160, 25, 25, spacing=0.075),
        "Shell": grid(500, 200, spacing=0.024),
    }.items():
        (folder / name).mkdir()
        print_row(f"{name}, {len(mesh.points):,} nodes", *mesh_row(page, folder / name, mesh))


if __name__ == "__main__":
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in sys.argv[1:] or ["alarm", "meshes"]:
            with tempfile.TemporaryDirectory() as folder, browser.new_page() as page:
                {"alarm": alarm, "meshes": meshes}[name](page, Path(folder))
