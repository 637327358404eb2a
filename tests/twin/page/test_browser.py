"""The page as an operator uses it, in Chromium."""

import copy
import gzip
import io
import re
import threading
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from qiskit_qtwin.io.fe_results import OutputLayout
from tests.twin.page.rig import CALM, MARKUP, fit_block, grid, node_at, readings

LEFT, RIGHT = f"UZ_{node_at(3)}", f"UZ_{node_at(9)}"


def shows(page, status, tone):
    expect(page.locator("#status")).to_contain_text(status)
    expect(page.locator("#banner")).to_have_attribute("data-tone", tone)


def has_rows(page, count):
    expect(page.locator("#source")).to_contain_text(f"· {count} row")


def open_calm(page, site, **options):
    site.load(CALM, CALM, CALM)
    page.goto(site.start(**options))
    shows(page, "Normal", "normal")


def numbers(text):
    return [float(part) for part in re.findall(r"(?<![\w.])-?\d+\.?\d*", text.replace("−", "-"))]


def seconds_from(start, count):
    return [str(start + timedelta(seconds=second)) for second in range(count)]


def middle_of(locator):
    """Of a marker, which has no size of its own."""
    expect(locator).to_be_attached()
    return np.array(
        locator.evaluate("e => [e.getBoundingClientRect().x, e.getBoundingClientRect().y]")
    )


def sensor(page, name):
    return page.locator(".marker.sensor", has_text=name)


def next_frames(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def span(page):
    """The pixels from one sensor to another, which tell where the camera is."""
    next_frames(page)
    return middle_of(sensor(page, "G6")) - middle_of(sensor(page, "G2"))


def picture(page):
    """The canvas's pixels, without the markers over it."""
    next_frames(page)
    shot = page.locator("canvas").screenshot(style="#markers, #tooltip { display: none }")
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int)


def high_share(page):
    """The top third of the colour scale is green to yellow; a flat picture is purple all over."""
    _, green, blue = picture(page).T
    return (green > blue + 50).mean()


def test_a_stopped_log_is_not_green_even_after_a_reload(page, site):
    page.goto(site.start(silence=0))
    shows(page, "Waiting for readings", "unknown")
    site.load(CALM, CALM, CALM)
    shows(page, "Normal", "normal")
    stamp = site.log.read_text().splitlines()[-1].split(",")[0]
    site.start(silence=1.0)
    for _ in range(2):
        shows(page, "No reading for", "warning")
        expect(page.locator("#detail")).to_have_text("Last state: Normal")
        expect(page.locator("#last-reading")).to_contain_text(re.compile(rf"{stamp} · \d+ s ago"))
        expect(page.locator("#alarms")).to_contain_text("Feed silent")
        page.reload()


def test_an_old_log_shows_its_own_times_from_two_columns_whatever_the_browsers_clock(page, site):
    start = (datetime.now() - timedelta(days=100, hours=3)).replace(
        minute=10, second=0, microsecond=0
    )
    times = seconds_from(start, 40)
    site.begin_log("Date,Time")
    loads = [CALM] * 10 + [(7, 1)] + [CALM] * 29
    site.load(*loads, times=[time.replace(" ", ",") for time in times])
    page.add_init_script(f"Date.now = () => {start.timestamp() * 1000} + performance.now()")
    page.goto(site.start())
    shows(page, "No reading for 100 days", "warning")
    expect(page.locator("#last-reading")).to_contain_text(f"{times[-1]} · 100 days ago")
    expect(page.locator("#alarms")).to_contain_text(f"{times[10]} to {times[11][11:]}")
    for chart in ("history", "readings", "control"):
        expect(page.locator(f"#{chart} .time", has_text=times[30][11:])).to_have_count(1)


def test_a_frozen_or_stopped_server_is_not_green_and_an_alarm_stays_red(page, site, monkeypatch):
    open_calm(page, site)
    thawed = threading.Event()
    snapshot = site.monitor.snapshot
    monkeypatch.setattr(site.monitor, "snapshot", lambda: thawed.wait() and snapshot())
    try:
        shows(page, "No connection", "warning")
        expect(page.locator("#last-reading")).to_contain_text(re.compile(r"· ([3-9]|\d\d+) s ago"))
    finally:
        thawed.set()
    shows(page, "Normal", "normal")
    site.load((1, 9))
    shows(page, "Limit exceeded", "alarm")
    site.stop()
    expect(page.locator("#feed")).to_contain_text("No connection")
    shows(page, "Limit exceeded", "alarm")
    site.start(silence=1.0)
    expect(page.locator("#feed")).to_contain_text("No reading for")
    shows(page, "Limit exceeded", "alarm")


def test_an_alarm_keeps_its_worst_value_through_changes_and_restarts_until_acknowledged(page, site):
    open_calm(page, site)
    times = seconds_from(datetime.now().replace(microsecond=0), 4)
    site.load((5.2, 1), (1, 9.6), (1, 7), CALM, times=times)
    calm = readings(CALM)[0]
    site.write(*[[np.nan, *calm[1:]], calm] * 15)
    has_rows(page, 37)
    alarm = page.locator("#alarms li", has_text="Limit exceeded")
    for _ in range(2):
        site.start()
        page.reload()
        shows(page, "1 alarm to acknowledge", "warning")
        expect(alarm).to_contain_text(f"at {RIGHT}, limit 5 mm")
        assert numbers(alarm.locator(".worst").inner_text())[0] == pytest.approx(-9.6, abs=0.1)
        expect(alarm.locator(".times")).to_contain_text(
            re.compile(f"{times[0]} to .*{times[1][11:]}$")
        )
    expect(page.locator(".marker.alarm")).to_contain_text(RIGHT)
    # The markers move when the first field comes.
    expect(page.locator("#exaggeration")).to_contain_text("drawn")
    next_frames(page)
    np.testing.assert_allclose(
        middle_of(page.locator(".marker.alarm")), middle_of(sensor(page, "G5")), atol=0.01
    )
    alarm.get_by_role("button", name="Acknowledge").click()
    shows(page, "Normal", "normal")
    site.start()
    page.reload()
    expect(alarm.locator(".done")).to_be_visible()


def test_an_alarm_waits_for_no_timer_picture_or_chart(page, site):
    """Its delay is measured in tests/benchmarks/live_page.py."""
    open_calm(page, site)
    stalled = []
    page.route(re.compile("/page/(field|history)"), lambda route: stalled.append(route))
    page.evaluate("() => { window.setTimeout = window.requestAnimationFrame = () => 0; }")
    site.load((1, 9))
    shows(page, "Limit exceeded", "alarm")
    expect(page).to_have_title(re.compile("^Limit exceeded"))
    for route in stalled:
        route.abort()


def test_more_alarms_than_are_listed_all_wait_for_their_turn(page, site):
    site.load(*[(1, 9), *[CALM] * 3] * 205)
    page.goto(site.start())
    shows(page, "205 alarms to acknowledge", "warning")
    expect(page.locator("#no-alarms")).to_contain_text("5 older alarms")
    page.get_by_role("button", name="Acknowledge all").click()
    expect(page.locator("#status")).to_have_text("5 alarms to acknowledge")
    page.get_by_role("button", name="Acknowledge all").click()
    shows(page, "Normal", "normal")


def test_the_output_whose_interval_crosses_is_named_and_not_the_largest(page, site):
    assessed = site.twin.assess(readings((3, 8)))
    at = site.twin.output_labels().index(LEFT)
    limit = abs(assessed.field[0, at]) + assessed.half_width[0, at] / 2
    open_calm(page, site, threshold=[f"{LEFT}={limit}", "UZ=10 mm"])
    site.load((3, 8))
    shows(page, "Limit possibly exceeded", "warning")
    expect(page.locator("#detail")).to_contain_text(f"at {LEFT},")
    expect(page.locator("#alarms li")).to_contain_text(f"at {LEFT},")


def test_the_picture_and_the_charts_recover_from_wild_cells(page, site):
    open_calm(page, site, threshold=None)
    expect(page.locator("#legend-high")).to_have_text(re.compile("^[23] mm"))
    calm = readings(CALM)[0]
    site.write([-9999, *calm[1:]])
    shows(page, f"No signal from {MARKUP}", "warning")
    expect(page.locator("#channels tr").first).to_contain_text(f"{MARKUP}No signal")
    expect(page.locator(".marker.sensor").first).to_have_text(f"Check {MARKUP}")
    site.write([1e200, *calm[1:]])
    shows(page, "Unreadable row", "warning")
    site.start(threshold=None)
    site.write([*calm[:2], 700.0, *calm[3:]])
    expect(page.locator("#channels tr").nth(2)).to_contain_text("Suspect")
    site.load((3.6, 3.6))
    expect(page.locator("#channel-count")).to_have_text("6 of 6 OK")
    expect(page.locator("#history .line")).to_have_attribute("d", re.compile(r"M.*M[^L]*L"))
    expect(page.locator("#legend-high")).to_have_text("4 mm")
    expect(page.locator("#exaggeration")).to_contain_text("drawn 100 times")
    for chart in ("history", "readings"):
        expect(page.locator(f"#{chart} .unit")).to_have_text("mm")
        assert max(numbers(" ".join(page.locator(f"#{chart} .level").all_text_contents()))) < 10
    assert high_share(page) > 0.002
    assert page.locator("b").count() == 0


def test_rows_rotated_into_a_gzip_file_are_read_or_reported(page, site):
    open_calm(page, site)
    site.stop()
    site.load((1, 9), CALM)
    site.log.with_suffix(".csv.1.gz").write_bytes(gzip.compress(site.log.read_bytes()))
    site.log.unlink()
    site.begin_log()
    site.load(CALM, CALM, CALM, CALM)
    site.start()
    expect(page.locator("#alarms")).to_contain_text("Limit exceeded")
    has_rows(page, 9)
    site.stop()
    site.load((1, 9))
    site.begin_log()
    site.load((2, 2), CALM, CALM)
    site.start()
    expect(page.locator("#alarms")).to_contain_text("Readings lost")


def test_an_open_tab_follows_a_restart_with_another_threshold(page, site):
    open_calm(page, site, threshold="UZ=5 mm")
    expect(page.locator("#history .limit-label")).to_have_text("Limit 5 mm")
    site.start(threshold="UZ=7.5 mm")
    expect(page.locator("#history .limit-label")).to_have_text("Limit 7.5 mm")


def test_dragging_and_zooming_go_on_while_rows_arrive(page, site):
    open_calm(page, site)
    expect(page.locator("#exaggeration")).to_contain_text("drawn")
    box = page.locator("canvas").bounding_box()
    x, y = box["x"] + 200, box["y"] + 40
    rows = iter(range(4, 99))

    def another_row():
        site.load(CALM)
        has_rows(page, next(rows))

    def drag(between):
        page.get_by_role("button", name="Fit").click()
        page.mouse.move(x, y)
        page.mouse.down()
        for step in (30, 60, 90):
            page.mouse.move(x + step, y + step / 3)
            between()
        page.mouse.up()
        return span(page)

    home = span(page)
    undisturbed = drag(lambda: None)
    assert np.linalg.norm(undisturbed - home) > 20
    np.testing.assert_allclose(drag(another_row), undisturbed, atol=0.5)
    page.mouse.wheel(0, -240)
    another_row()
    np.testing.assert_allclose(span(page), undisturbed * 1.3**2, atol=1)

    line = page.locator("#readings .line").first
    expect(line).to_have_attribute("d", re.compile(r"^([^L]*L){6}[^L]*$"))
    chart = page.locator("#history").bounding_box()
    page.mouse.move(chart["x"] + 80, chart["y"] + 60)
    page.mouse.down()
    another_row()
    page.mouse.move(chart["x"] + 160, chart["y"] + 60)
    page.mouse.up()
    zoomed = line.get_attribute("d")
    assert zoomed.startswith("M-")  # The first row is left of the picture.
    another_row()
    assert line.get_attribute("d") == zoomed
    page.get_by_role("button", name="go live").click()
    expect(line).to_have_attribute("d", re.compile(r"^M0\.0,([^L]*L){8}[^L]*$"))


def test_pointing_picking_and_switching_quantities(page, site):
    site.load((1, 1), (2, 1), (4, 1), times=seconds_from(datetime.now().replace(microsecond=0), 3))
    page.goto(site.start())
    expect(page.locator("#exaggeration")).to_contain_text("drawn")
    assert high_share(page) > 0.002
    expect(page.locator(".marker.sensor")).to_have_count(6)
    page.mouse.move(*middle_of(sensor(page, "G2")) + 2)
    tooltip = page.locator("#tooltip")
    expect(tooltip).to_contain_text(re.compile(rf"{LEFT}: \S+ mm \(\S+ to \S+ mm\)"))
    value, lower, upper = numbers(re.search(f"{LEFT}:(.*)", tooltip.inner_text())[1])
    assert lower < value < upper
    assert value == pytest.approx(-4, abs=0.1)

    page.get_by_label("Quantity").select_option(label="Stress, von Mises")
    expect(page.locator("#legend-high")).to_contain_text("MPa")
    page.mouse.click(*middle_of(sensor(page, "G2")) + 2)
    expect(tooltip).to_contain_text(f"MISES_{node_at(3)}")
    expect(page.locator("#history-title")).to_have_text(f"MISES_{node_at(3)}")
    chart = page.locator("#history").bounding_box()
    for across, megapascals in ((50, 10), (chart["width"] - 16, 40)):
        page.mouse.move(chart["x"] + across, chart["y"] + 70)
        readout = page.locator("#history .readout").inner_text()
        assert numbers(readout)[-1] == pytest.approx(megapascals, abs=1)

    page.get_by_role("button", name="Table").click()
    page.get_by_label("Find an output").fill(f"mises_{node_at(9, 1, 1)}")  # Inside the solid.
    expect(page.locator("#outputs tr")).to_have_count(1)
    assert numbers(page.locator("#outputs tr").inner_text())[0] == pytest.approx(8.2, abs=0.5)


def test_a_changed_structure_shows_on_the_control_chart_and_is_an_alarm(page, site):
    open_calm(page, site, threshold=None)
    expect(page.locator("#control .limit-label")).to_have_text("Limit 1")
    rng = np.random.default_rng(1)
    drifted = readings(rng.uniform(0, 11, (250, 2))) + np.array([0, 0, 1e-4, 0, 0, 0])
    site.write(*rng.normal(drifted, 1e-5))
    shows(page, "Structure changed", "alarm")
    expect(page.locator("#alarms")).to_contain_text("G3")
    expect(page.locator("#control .line")).to_have_attribute("d", re.compile("(L[^L]*){200}"))
    # In one step, as each drawing replaces the chart's elements.
    page.wait_for_function(
        """() => {
            const box = (selector) => document.querySelector(selector).getBoundingClientRect();
            return box("#control .line").y < box("#control .limit").y - 5;
        }"""
    )


def test_on_a_phone_alarms_come_first_the_structure_fits_and_a_swipe_scrolls(new_page, site):
    page = new_page(viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
    site.load(CALM, CALM, (1, 9))
    page.goto(site.start())
    expect(page.locator("#exaggeration")).to_contain_text("drawn")
    expect(page.get_by_role("button", name="Acknowledge", exact=True)).to_be_in_viewport()
    tops = [section.bounding_box()["y"] for section in page.locator("section").all()]
    assert page.locator("#alarms-panel").bounding_box()["y"] == min(tops)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    is_drawn = (picture(page) < 240).any(axis=2)
    assert is_drawn.any(axis=0).mean() > 0.7
    assert not is_drawn[[1, -2]].any()
    assert not is_drawn[:, [1, -2]].any()

    page.evaluate("scrollTo(0, 0)")
    y = page.locator("canvas").bounding_box()["y"] + 150
    device = page.context.new_cdp_session(page)

    def touch(*steps):
        kinds = ["touchStart", *["touchMove"] * (len(steps) - 1), "touchEnd"]
        for kind, fingers in zip(kinds, [*steps, []], strict=True):
            points = [{"x": x, "y": y, "id": index} for index, (x, y) in enumerate(fingers)]
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    before = span(page)
    touch(*[[(180 - gap, y), (180 + gap, y)] for gap in range(40, 121, 20)])
    assert span(page)[0] > 1.5 * before[0]
    touch(*[[(180, y - lift)] for lift in range(0, 141, 20)])
    page.wait_for_function("() => scrollY > 50")


def test_with_no_mesh_outputs_are_named_and_the_page_says_how_to_add_one(page, site):
    site.twin = twin = copy.copy(site.twin)
    twin.mesh_ = None
    twin.output_names_ = [MARKUP + "!" if name == RIGHT else name for name in twin.output_names_]
    twin.units_ = twin.units_ | {MARKUP + "!": "m"}
    twin.layout_ = OutputLayout.of(twin.output_names_, twin.units_)
    site.load(CALM, CALM, (1, 9))
    page.goto(site.start(threshold="8.8 mm"))
    expect(page.locator("#no-picture")).to_contain_text("--mesh")
    expect(page.locator("canvas")).to_be_hidden()
    expect(page.locator("#outputs tr").first).to_contain_text(
        re.compile(f"^{MARKUP}!.* mm exceeded")
    )
    page.locator("#outputs button").first.click()
    expect(page.locator("#history-title")).to_have_text(MARKUP + "!")
    expect(page.locator("#detail")).to_contain_text(f"at {MARKUP}!")
    assert page.locator("b").count() == 0


def test_without_webgl_the_table_stands_in_for_the_picture(page, site):
    page.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    open_calm(page, site)
    expect(page.locator("#no-picture")).to_contain_text("WebGL")
    expect(page.locator("#outputs tr").first).to_contain_text(f"USUM_{node_at(9)}")


def test_a_fine_mesh_is_sent_once_and_a_row_sends_only_its_skin(page, site):
    mesh = grid(121, 21, 11, spacing=0.1)
    site.twin = fit_block(mesh, with_stress=False, cases=130)
    sizes = {"mesh": [], "field": []}
    page.on(
        "response",
        lambda response: sizes.get(re.search(r"\w*(?=\?|$)", response.url)[0], []).append(
            int(response.headers.get("content-length", 0))
        ),
    )
    site.load(CALM, CALM, CALM)
    page.goto(site.start(threshold=None, coverage=0.8))
    expect(page.locator("#exaggeration")).to_contain_text("drawn")
    site.load((1, 7.9))
    expect(page.locator("#legend-high")).to_have_text("8 mm")
    assert high_share(page) > 0.002
    outside = len(mesh.points) - 119 * 19 * 9
    assert len(sizes["mesh"]) == 1
    assert max(sizes["field"]) <= 16 * outside + 16


def test_another_sites_page_cannot_acknowledge_or_frame_an_alarm(page, site):
    site.load(CALM, CALM, (1, 9))
    address = site.start()
    page.goto(address)
    shows(page, "Limit exceeded", "alarm")
    [alarm] = site.monitor.alarms()
    html = f"""<iframe src="{address}"></iframe>
        <form method="post" action="{address}/api/acknowledge" enctype="text/plain">
        <input name='{{"alarms": [{alarm.id}], "rest": "' value='"}}'></form>"""

    class OtherSite(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(html.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), OtherSite) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}")
        other.shutdown()
    assert not any(frame.url.startswith(address) for frame in page.frames)
    page.evaluate(
        """([url, body]) => Promise.allSettled(["cors", "no-cors"].map((mode) =>
            fetch(url, {
                method: "POST", mode, body, headers: { "Content-Type": "application/json" },
            })))""",
        [f"{address}/api/acknowledge", f'{{"alarms": [{alarm.id}]}}'],
    )
    with page.expect_response("**/api/acknowledge") as posted:
        page.evaluate("document.forms[0].submit()")
    assert posted.value.status == 403
    assert site.monitor.unacknowledged() == 1
