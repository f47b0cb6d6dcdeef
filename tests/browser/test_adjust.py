"""Adjusting for a column from the Explore form."""

from playwright.sync_api import expect

import cnnlda_app
from tests.browser.conftest import choose, press


def test_a_run_is_adjusted_and_a_confounded_column_is_refused(page, moths):
    run = cnnlda_app.run("moths", network="pixels", input_size="4x4", prepare="none")
    page.goto(f"/explore?runs={run.id}")
    choose(page, "Adjust for", "view")
    press(page, "Run")
    expect(page.get_by_role("heading", name="adjusted for view")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Adjusted for “view”, as 2 levels.")).to_be_visible()
    choose(page, "Adjust for", "kind")
    press(page, "Run")
    expect(page.get_by_text("it is constant within every class").first).to_be_visible()
