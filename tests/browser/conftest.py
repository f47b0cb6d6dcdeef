"""A real server in a process of its own, and a real browser."""

import contextlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from cnnlda_app.jobs.records import list_jobs, request_cancel
from cnnlda_app.util.home import Home
from tests.support import SHARED

TOKEN = "test-token"
MAKE_RUN = (sys.executable, Path(__file__).parents[2] / "app.py")
expect.set_options(timeout=60_000)
COUNT_REQUESTS = """{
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


@dataclass
class Server:
    address: str
    home: Home
    process: psutil.Popen


@contextlib.contextmanager
def serving(folder, *options, command=MAKE_RUN, **variables):
    settings = {"CNNLDA_HOME": folder, "CNNLDA_MIRROR": SHARED / "downloads", "CNNLDA_TOKEN": TOKEN}
    settings |= {"BROWSER": "true"} | variables
    process = psutil.Popen(
        [*command, "--port", "0", *options],
        env=os.environ | {name: str(value) for name, value in settings.items()},
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        address = process.stdout.readline().split()[-1].partition("/?")[0]
        yield Server(address, Home.open(folder), process)
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.terminate()
        process.communicate(timeout=30)


@pytest.fixture(scope="session")
def share(tmp_path_factory):
    """A folder whose contents the server offers for import."""
    return tmp_path_factory.mktemp("share")


@pytest.fixture(scope="session")
def server(tmp_path_factory, share):
    with serving(tmp_path_factory.mktemp("served"), CNNLDA_FOLDERS=share) as running:
        yield running


@pytest.fixture
def home(server, monkeypatch):
    """The server's home, so that a test can fill it through the Python interface."""
    monkeypatch.setenv("CNNLDA_HOME", str(server.home.root))
    monkeypatch.setenv("CNNLDA_MIRROR", str(SHARED / "downloads"))
    return server.home


def chromium():
    """One on the PATH, or else None for Playwright's own."""
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    return next(filter(None, found), None)


def launch(playwright):
    return playwright.chromium.launch(executable_path=chromium())


@pytest.fixture(scope="session")
def context(server, tmp_path_factory):
    """With a profile on disk, whose cache of compiled scripts halves the time of a page's load."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch_persistent_context(
            tmp_path_factory.mktemp("profile"),
            executable_path=chromium(),
            viewport={"width": 1440, "height": 900},
            base_url=server.address,
        )


@pytest.fixture
def own_jobs_cancelled(server):
    """A job left by a failed test would hold up the queue, and fail the tests after it."""
    earlier = {job.id for job in list_jobs(server.home)}
    yield
    for job in list_jobs(server.home):
        if job.is_active and job.id not in earlier:
            request_cancel(server.home, job.id)


@pytest.fixture
def page(context, own_jobs_cancelled):
    """A new visitor's, with the token. A script error or an outside request fails the test."""
    context.set_default_timeout(60_000)
    context.clear_cookies()
    context.request.get(f"/?token={TOKEN}")
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield page
    found = [fault for fault in faults if "net::ERR_FAILED" not in str(fault)]  # aborted by a test
    found += page.locator(".mantine-Notification-root").all_inner_texts()
    for each in context.pages[1:]:  # the first is the profile's blank one
        each.close()
    assert not found, found[-1]


def choose(page, label, *options):
    """Pick options from the menu with this label."""
    page.locator("input").and_(page.get_by_label(label, exact=True)).click()
    for option in options:
        page.get_by_role("option", name=option).first.click()
    page.keyboard.press("Escape")


def plotted(page, graph):
    """The traces of a graph, once it has some."""
    plot = f"document.querySelector('{graph} .js-plotly-plot')"
    page.wait_for_function(f"{plot}?.data?.length")
    return page.evaluate(f"{plot}.data")


def screenshot(page, name):
    """Keep a picture for the docs, if CNNLDA_SCREENSHOTS names a folder."""
    if folder := os.environ.get("CNNLDA_SCREENSHOTS"):
        page.wait_for_timeout(1000)  # for its pictures to load
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def pick(page, files, button="Choose files"):
    """Upload files through the drop zone."""
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(files)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def click_at(page, graph, x, y, axes="xy"):
    """Click a graph at a place given in its data's units."""
    page.mouse.move(*place_in(page, graph, x, y, axes), steps=3)
    page.wait_for_timeout(150)  # plotly clicks on what it last hovered over
    page.mouse.down()
    page.mouse.up()


def place_in(page, graph, x, y, axes="xy"):
    plot = page.locator(f"{graph} .js-plotly-plot").first
    plot.evaluate("plot => scrollBy(0, plot.getBoundingClientRect().top - 60)")
    return plot.evaluate(
        """(plot, [x, y, axes]) => {
            const { xaxis, yaxis } = plot._fullLayout._plots[axes];
            const { left, top } = plot.getBoundingClientRect();
            return [left + xaxis._offset + xaxis.d2p(x), top + yaxis._offset + yaxis.d2p(y)];
        }""",
        [x, y, axes],
    )


def settle(page):
    """With `COUNT_REQUESTS`, wait until no request has been open for 0.2 s."""
    page.evaluate("activity.at = performance.now()")
    page.wait_for_function("!activity.open && performance.now() - activity.at > 200")
