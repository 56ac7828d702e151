import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if executable is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser):
    """An offline tab that fails its test on a script error, a breach of the page's policy, or a request."""
    context = browser.new_context(viewport={"width": 1280, "height": 800}, offline=True)
    faults = []
    context.on("weberror", lambda error: faults.append(error.error.stack))
    context.on("console", lambda message: faults.append(message.text))
    context.on("request", lambda request: request.url.startswith(("file:", "blob:")) or faults.append(request.url))
    yield context.new_page()
    context.close()
    assert not faults
