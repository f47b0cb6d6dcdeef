"""A dashboard of its own, open in a browser."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil
from playwright.sync_api import Page, sync_playwright

from tests.browser.conftest import COUNT_REQUESTS, TOKEN, launch, serving


@contextlib.contextmanager
def dashboard(home: Path) -> Iterator[tuple[Page, psutil.Popen]]:
    """A page and its server, once the worker is warm and idle."""
    with serving(home) as server, sync_playwright() as playwright:
        browser = launch(playwright)
        page = browser.new_page(viewport={"width": 1440, "height": 900}, base_url=server.address)
        page.add_init_script(COUNT_REQUESTS)
        page.goto(f"/datasets?token={TOKEN}")
        page.locator("#device", has_text="PU").wait_for()
        page.locator("#jobs-button", has_text="No jobs").wait_for()
        yield page, server.process
