from playwright.sync_api import expect

import cnnlda_app
from benchmarks.staged_sets import dealt, stage_classes
from benchmarks.stages import Stage
from tests.browser.conftest import plotted


def test_the_card_warns_of_telltale_boards(page, home, tmp_path):
    stages = [Stage(board=board, frame=(160, 120)) for board in ("white", "blue", "grey")]
    folder = stage_classes(tmp_path / "boards", dealt("drawn", 3, 6, 0), stages, 0)
    cnnlda_app.import_dataset(folder, "telltale boards", progress=False)
    run = cnnlda_app.run("telltale boards", network="pixels", prepare="none", progress=False)

    page.goto(f"/explore?runs={run.id}")
    card = page.locator("#photography-card")
    expect(card).to_contain_text("At risk: the backgrounds tell the class")
    card.get_by_text("Details").click()
    expect(card.get_by_role("row", name="group 0 group 1")).to_be_visible()
    assert len(plotted(page, ".heatmap-graph")[-1]["x"]) == 3
