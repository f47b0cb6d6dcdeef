"""A dashboard of its own, open in a browser."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil
from playwright.sync_api import Page, sync_playwright

from tests.browser.conftest import TOKEN, launch, serving

_COUNT_REQUESTS = """{
    const send = fetch, activity = (window.activity = { open: 0, at: 0 });
    window.fetch = async (address, options) => {
        const weight = Number(!options?.body?.includes?.("jobs-poll"));
        activity.open += weight;
        try {
            const response = await send(address, options);
            await response.clone().arrayBuffer();
            return response;
        } finally {
            activity.open -= weight;
            if (weight) activity.at = performance.now();
        }
    };
}"""


@contextlib.contextmanager
def dashboard(home: Path) -> Iterator[tuple[Page, psutil.Popen]]:
    """A page and its server, once the worker is warm and idle."""
    with serving(home) as server, sync_playwright() as playwright:
        browser = launch(playwright)
        page = browser.new_page(viewport={"width": 1440, "height": 900}, base_url=server.address)
        page.add_init_script(_COUNT_REQUESTS)
        page.goto(f"/datasets?token={TOKEN}")
        page.locator("#device", has_text="PU").wait_for()
        page.locator("#jobs-button", has_text="No jobs").wait_for()
        yield page, server.process


def settle(page: Page) -> None:
    """Wait until no request has been open for 0.2 s, and the page can draw again."""
    page.evaluate("activity.at = performance.now()")
    page.wait_for_function("!activity.open && performance.now() - activity.at > 200")
