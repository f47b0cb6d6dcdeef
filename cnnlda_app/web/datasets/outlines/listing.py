"""Which outlines the sheet lists, and what it says of each."""

import pandas as pd

from cnnlda_app.data.preparation.wording import ROUTES
from cnnlda_app.data.store.outlines import Outlines

PAGE_SIZE = 24
FILTERS = {"doubtful": "With a doubt", "corrected": "Corrected"}
FILTERS |= {route: words.capitalize() for route, words in ROUTES.items()}


def listed_ids(outlines: Outlines, show: str | None, search: str | None) -> pd.Index:
    """The images that pass a filter and hold a text in their file or class, least certain first."""
    found, dataset = outlines.found, outlines.dataset
    ids = found.index
    if show == "doubtful":
        ids = ids[found["doubt"] != ""]
    elif show == "corrected":
        ids = ids[ids.isin(list(dataset.corrections))]
    elif show in ROUTES:
        ids = ids[present_routes(outlines) == show]
    if text := (search or "").strip():
        in_file, in_class = (
            cells[ids].str.contains(text, case=False, regex=False)
            for cells in (dataset.images["file"], dataset.classes)
        )
        ids = ids[in_file | in_class]
    return ids


def neighbour(outlines: Outlines, ids: pd.Index, image_id: int, step: int) -> int | None:
    """The position in `ids` of the image after or before one, which need not be among them."""
    order = outlines.found.index
    ranks, rank = order.get_indexer(ids), order.get_loc(image_id)
    position = ranks.searchsorted(rank, "right") if step > 0 else ranks.searchsorted(rank) - 1
    return int(position) if 0 <= position < len(ids) else None


def present_routes(outlines: Outlines) -> pd.Series:
    """By image id, its route, which is "whole" if the user has said so."""
    left_whole = [n for n, each in outlines.dataset.corrections.items() if each.is_whole]
    return outlines.found["route"].mask(outlines.found.index.isin(left_whole), "whole")


def remark(outlines: Outlines, image_id: int) -> tuple[str, str]:
    """What there is to say of an image, and the CSS class that says of what kind that is."""
    route, doubt = outlines.found.loc[image_id, ["route", "doubt"]]
    if outlines.dataset.images["excluded"][image_id]:
        return "Excluded from runs", "settled"
    if outlines.dataset.correction(image_id).is_whole:
        return "Left whole by you", "settled"
    if image_id in outlines.dataset.corrections:
        return "Corrected", "settled"
    if not outlines.is_as_found(image_id):
        return "Lost a part that is dropped everywhere", "settled"
    if route == "whole":
        return f"Left whole: {doubt}", "doubt"
    return (doubt.capitalize(), "doubt") if doubt else (ROUTES[route].capitalize(), "")
