"""Methods side by side."""

from playwright.sync_api import expect

import cnnlda_app
from tests.browser.conftest import choose, pick, plotted, press
from tests.support import needs_shared


@needs_shared
def test_lda_kfda_and_umap_of_the_butterflies_share_a_scatter_matrix(page, home):
    options = {"layer": "features.transition1", "only": ["View=dorsal", "split=test"]}
    runs = [cnnlda_app.run("heliconius", method=method, **options) for method in ("lda", "umap")]
    page.goto(f"/explore?runs={runs[0].id}")
    choose(page, "Method", "Kernel Fisher analysis")
    press(page, "Run")
    expect(page.get_by_role("heading", name="Kernel Fisher analysis")).to_be_visible(
        timeout=120_000
    )
    page.get_by_role("tab", name="What was chosen").click()
    runs.insert(1, cnnlda_app.run("heliconius", method="kfda", **options))
    deltas = sorted({setting.delta for setting in runs[1].record.search})
    assert len(deltas) > 3
    assert plotted(page, "#search")[0]["x"] == deltas

    page.goto(f"/compare?runs={','.join(run.id for run in runs)}")
    assert [trace["mode"] for trace in plotted(page, ".images-graph")].count("markers") == 3 * 4
    for method in (", lda", "kfda", "umap"):
        expect(page.locator(".images-graph")).to_contain_text(method)


def test_a_table_of_numbers_is_shown_beside_its_three_projections(page, home, tmp_path):
    cnnlda_app.Dataset("three-rings").metadata[::4].to_csv(tmp_path / "rings.csv", index=False)
    page.goto("/datasets")
    pick(page, tmp_path / "rings.csv")
    expect(page.locator("#import-summary")).to_contain_text("Each row is placed by: x, y.")
    press(page, "Import")
    press(page, "Compare kernel projections")
    titles = [f"as-given, {method}" for method in ("as-is", "kfda", "kpca", "skpca")]
    expect(page.locator(".run-column h3")).to_have_text(titles, timeout=90_000)
