import shutil

import pytest

from tests.waiting import PATIENCE_SECONDS
from tests.web.lively import lively


@pytest.fixture(scope="package")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH.")
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    quiet = ["--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=quiet) as running:
        yield running


@pytest.fixture
def page(browser, site):
    """Logged in. A script that fails, or anything that the content policy blocks, fails the test."""
    faults = []
    with browser.new_context(base_url=site.url) as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.goto(site.login_link)
        yield page
    assert faults == []


@pytest.fixture
def news(make):
    return lively(make)
