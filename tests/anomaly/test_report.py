"""The report as an inspector sees it: in Chromium, on a phone and on paper."""

import io
import shutil
from itertools import product

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from pypdf import PdfReader

from qiskit_qtwin import __version__
from qiskit_qtwin.anomaly import AcceptanceRules, AnomalyDetector, inspect_to_folder
from tests.anomaly.drilled import drilled_block

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

NAME = "<img src=x onerror=alert(1)>" + "bracket_" * 22 + ".npy"
A4_POINTS = (595, 842)
PRINTED_PIXELS = 680  # A4 less its margins, at 96 to the inch.


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """2,028 pores of 0.2 mm, but for one of 0.35 mm."""
    folder = tmp_path_factory.mktemp("crowded")
    places = list(product(range(8, 128, 10), range(8, 138, 10), range(8, 138, 10)))
    pores = [(*place, 7 if place == (58, 78, 98) else 4) for place in places]
    np.save(folder / NAME, drilled_block((128, 138, 138), pores))
    rules = AcceptanceRules(max_length_mm=0.3)
    detector = AnomalyDetector.pretrained()
    inspect_to_folder(detector, folder / NAME, folder, rules=rules, spacing=(0.05,) * 3)
    return folder


def opened(browser, folder, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.set_default_timeout(120_000)
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: problems.append(request.url))
    page.goto(address := (folder / "report.html").as_uri())
    assert problems == [address]
    return page


def test_thousands_of_findings_on_a_phone(browser, crowded):
    page = opened(browser, crowded, 360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert NAME in page.inner_text("h1")
    assert page.inner_text("#verdict").split()[1] == "Reject"
    assert page.locator("#histogram rect.pore").count() >= 1
    assert page.locator("#part figure").first.locator("text").count() == 20

    findings = page.locator("article:visible")
    assert (page.locator("article").count(), findings.count()) == (2028, 50)
    assert "z 2.9" in (worst := findings.first.inner_text())
    assert "reject" in worst
    page.click("#more")
    assert findings.count() == findings.locator("figure:first-child .own").count() == 100
    page.select_option("#order", "z")
    heights = page.eval_on_selector_all("article", "all => all.map(one => +one.dataset.z)")
    assert heights == sorted(heights)
    assert heights[0] == pytest.approx(0.4, abs=0.02)


def test_it_prints_on_a4(browser, crowded):
    page = opened(browser, crowded, PRINTED_PIXELS)
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= PRINTED_PIXELS
    painted = "all => all.filter(e => getComputedStyle(e).backgroundColor != 'rgba(0, 0, 0, 0)')"
    assert not page.eval_on_selector_all(
        "body *:not(.controls *)", f"{painted}.map(e => e.tagName)"
    )

    pages = PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages
    assert (pages[0].mediabox.width, pages[0].mediabox.height) == pytest.approx(A4_POINTS, abs=1)
    first = "".join(pages[0].extract_text().split())
    for fact in (NAME, "Reject", "0.05 × 0.05", "longer than 0.3 mm", __version__, "Signature"):
        assert "".join(fact.split()) in first
    assert "2028." in pages[-1].extract_text()


def test_pictures_have_true_proportions_and_scale(browser, tmp_path):
    scan = drilled_block((32, 64, 64), [(16, 32, 32, 20), (16, 32, 46, 4)], spacing=(2, 1, 1))
    inspect_to_folder(AnomalyDetector.pretrained(), scan, tmp_path, spacing=(0.2, 0.1, 0.1))
    page = opened(browser, tmp_path, 1000)
    views = page.locator("#finding-1 figure").all()
    for view in views + page.locator("#part figure").all():
        drawn = view.locator(".own, .shadow").first.evaluate("e => e.getBoundingClientRect()")
        bar = view.locator(".scale i").bounding_box()["width"]
        length, unit = view.locator(".scale").inner_text().split()
        sides = np.array([drawn["width"], drawn["height"]]) * float(length) / bar
        assert (sides, unit) == (pytest.approx([2, 2], abs=0.3), "mm")

    stroke = "e => [e.getAttribute('d') != '', getComputedStyle(e).strokeDasharray]"
    assert views[0].locator(".own").evaluate(stroke) == [True, "none"]
    assert views[0].locator(".others").evaluate(stroke) == [True, "3px, 2px"]
