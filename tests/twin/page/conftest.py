import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.twin.page.rig import Site, fit_block

PATIENCE_MS = 60_000


@pytest.fixture(scope="session")
def block():
    return fit_block()


@pytest.fixture
def site(block, tmp_path):
    site = Site(tmp_path, block)
    yield site
    site.stop()


# Not for the session: Playwright's event loop would be in the way of other modules' own.
@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )
        yield browser
        browser.close()


@pytest.fixture
def new_page(browser, site):
    """Opens pages that must raise no error, and ask for nothing beyond this machine."""
    contexts, errors, requests = [], [], []

    def new_page(**options):
        contexts.append(
            browser.new_context(**{"viewport": {"width": 1000, "height": 660}} | options)
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        return page

    yield new_page
    for context in contexts:
        context.close()
    assert not errors
    assert all(url.startswith(("http://127.0.0.1:", "data:", "blob:")) for url in requests)


@pytest.fixture
def page(new_page):
    return new_page()
