"""Any address gives a page or a message, and any class name stays text on every page."""

import json
from urllib.parse import urlencode

import pytest
import requests
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

import cnnlda_app
from tests.browser.conftest import COUNT_REQUESTS, TOKEN, click_at, plotted, settle
from tests.support import HUES, moth_collection, store

NAMES = [
    '<a href="/x">link</a>',
    "2020-01",
    "<img src=x>",
    "%{x} & 🦋",
    "=1+1",
    "../it's\\a",
    "W" * 500,
]
PAGES = ["explore", "compare", "identify", "datasets", "storage", "nowhere"]
KEYS = (
    "runs run job dataset into upload section find tab near far x y z colour images marks only "
    "focus distance order tree rank score"
)


@pytest.fixture
def run(home):
    if "markup" not in cnnlda_app.datasets():
        hues = [*HUES.values(), (240, 200, 30), (20, 20, 20), (30, 200, 200)]
        store(home, moth_collection(hues=dict(zip(NAMES, hues, strict=True))), "markup")
    return cnnlda_app.run("markup", network="pixels")


def addresses(run):
    """Pages whose queries mix real values, misplaced ones and junk."""
    real = [run.id, f"{run.id},{run.id}", "markup", "images", "tree", "statistics", "photos", "99"]
    part = st.sampled_from([*NAMES, run.id, "centroids", "other"]) | st.integers() | st.floats()
    kinds = st.sampled_from(["image", "images", "pair", "classes", "mistakes", "search", "bin"])
    focus = st.builds(
        lambda kind, rest: json.dumps([kind, *rest]), kinds, st.lists(part, max_size=5)
    )
    values = st.sampled_from(real) | st.text(max_size=12) | focus
    query = st.dictionaries(st.sampled_from(KEYS.split()), values, max_size=5)
    start = st.sampled_from([{}, {"runs": run.id}, {"dataset": "markup"}])
    return st.tuples(st.sampled_from(PAGES), st.builds(lambda a, b: urlencode(a | b), start, query))


def test_any_address_opens_without_an_error(server, run):
    (session := requests.Session()).get(f"{server.address}/?token={TOKEN}")
    outputs = [{"id": name, "property": "children"} for name in ("page", "navigation")]

    @settings(max_examples=200)
    @given(addresses(run))
    def check(address):
        arrival = {"path": f"/{address[0]}", "search": f"?{address[1]}", "at": 0}
        call = {
            "output": "..page.children...navigation.children..",
            "outputs": outputs,
            "inputs": [{"id": "address", "property": "data", "value": arrival}],
            "changedPropIds": ["address.data"],
        }
        answer = session.post(f"{server.address}/_dash-update-component", json=call)
        assert answer.json()["response"]["page"]["children"]
        assert "sendNotifications" not in answer.text

    check()


def test_the_panels_of_any_address_draw_without_an_error(page, run):
    page.add_init_script(COUNT_REQUESTS)

    @settings(max_examples=6, phases=[Phase.generate])
    @given(addresses(run))
    def check(address):
        page.goto("/{}?{}".format(*address))
        page.wait_for_selector("main *")
        settle(page)
        assert not page.locator(".mantine-Notification-root").all_inner_texts()

    check()


def test_class_names_stay_text_and_within_the_window(page, run):
    def check(*names):
        settle(page)
        assert all(name in page.locator("main").text_content() for name in names)
        expect(page.locator("main a[href='/x'], main img[src='x']")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.add_init_script(COUNT_REQUESTS)
    page.goto(f"/explore?runs={run.id}")
    ticks = page.locator(".heatmap-graph .ytick text")
    expect(ticks).to_have_count(len(NAMES))
    assert set(NAMES[:-1]) < set(ticks.all_text_contents())
    rows = plotted(page, ".heatmap-graph")[0]["y"]
    click_at(page, ".heatmap-graph", NAMES[-1], next(row for row in rows if "href" in row))
    expect(page.locator("#focus-title")).to_contain_text(f"{NAMES[0]} and {NAMES[-1]}")
    for tab in ("Statistics", "Tree", "Mistakes", "What the network sees"):
        page.get_by_role("tab", name=tab).dispatch_event("click")
        check(*NAMES[:-1])
    for address in (
        "datasets?dataset=markup",
        f"compare?runs={run.id}",
    ):
        page.goto(f"/{address}")
        page.wait_for_selector("main .panel")
        expect(page.locator("main")).to_contain_text(NAMES[0])
        check()
