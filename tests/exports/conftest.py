import pytest

from conversation import apply_options
from floorholder.config.settings import Settings
from floorholder.exports.files import render_exports
from floorholder.formats.text import write_text


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import sync_playwright

    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Fails the test on a script error or a request that leaves the disk."""
    context, errors = browser.new_context(viewport={"width": 1280, "height": 1000}), []
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("request", lambda r: r.url.startswith(("file:", "blob:")) or errors.append(r.url))
    yield context.new_page()
    context.close()
    assert not errors


@pytest.fixture
def open_report(page, tmp_path):
    def load_report(diarization, reference=None, **options):
        settings = Settings(format=("html",), **options)
        result = apply_options(diarization, **options)
        ((path, text),) = render_exports(result, tmp_path / "out", settings, reference)
        write_text(path, text)
        page.goto(path.as_uri())
        return page

    return load_report
