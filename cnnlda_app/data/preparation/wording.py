"""How photographs were prepared, in words."""

import pandas as pd

from cnnlda_app.util.text import count

ROUTES = {
    "plain": "cut from a plain background",
    "network": "found by the network",
    "given": "cut by your own mask",
    "whole": "left whole",
}


def describe_routes(routes: pd.Series) -> str:
    """As in "40 images: 38 cut from a plain background, 2 left whole."."""
    counts = routes.value_counts()
    phrases = [f"{counts[route]:,} {words}" for route, words in ROUTES.items() if route in counts]
    if len(counts) == 1:
        return f"{count(len(routes), 'image')}, {ROUTES[counts.index[0]]}."
    return f"{count(len(routes), 'image')}: {', '.join(phrases)}."
