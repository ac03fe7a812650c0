"""Opening a page in a real browser, for tests marked `slow`."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

WIDE, NARROW = 1280, 360

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@contextmanager
def opened(path, width=WIDE):
    """Yield the Playwright page of an HTML file.

    The test fails if the page asks for any other file, opens a dialog or logs an error, which
    is also how Chromium reports a breach of the page's content security policy.
    """
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    address = Path(path).resolve().as_uri()
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET)
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        page.on("console", lambda entry: entry.type != "error" or faults.append(entry.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        yield page
        browser.close()
    assert not faults


def fits(page, width):
    """Whether the page needs no sideways scrolling in a window of this width."""
    page.set_viewport_size({"width": width, "height": 900})
    return page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
