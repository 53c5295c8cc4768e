import pytest

from tests.web.browser.test_every_page import serious_findings

pytestmark = pytest.mark.slow


def test_the_api_reference_and_the_door_are_accessible_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/api")
    found = serious_findings(page)
    page.context.clear_cookies()
    page.goto("/")

    assert (found + serious_findings(page), page.locator("h1").inner_text()) == ([], "You are not logged in")
