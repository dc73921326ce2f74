import pytest
from playwright.sync_api import sync_playwright

from support.programs import program


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a report. The test fails if the page logs anything, shows a dialog or makes a request."""
    page, trouble, opened = browser.new_page(viewport={"width": 1280, "height": 800}), [], set()
    page.set_default_timeout(15_000)
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: request.url.partition("#")[0] in opened or trouble.append(request))

    def open_file(file, place=""):
        opened.add(file.as_uri())
        page.goto(file.as_uri() + place)
        return page

    yield open_file
    page.close()
    assert trouble == []
