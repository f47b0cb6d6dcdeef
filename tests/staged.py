"""Raw photographs of drawn moths, some of which have a stray scrap beside them."""

import numpy as np
from PIL import ImageDraw

from benchmarks.moths import DARK_GROUND, draw_moth
from benchmarks.stages import Stage, photograph

BARE = Stage(frame=(320, 240), scale=0.6, place=(0.42, 0.45), tilt=12)
STRAY = (0.88, 0.84)  # a point on the scrap
MOTH = BARE.place


def write_moths(folder, stages, each, strays=(), seed=0):
    """A species on each stage, as "a/a0.jpg" and so on. `strays` are stems, such as "a0"."""
    rng = np.random.default_rng(seed)
    for species, (name, stage) in enumerate(stages.items()):
        for stem in (f"{name}{number}" for number in range(each)):
            taken = photograph(draw_moth(species, rng), stage, rng)
            if stem in strays:
                _lay_stray(taken.picture)
            taken.save(folder / name / f"{stem}.jpg")
    return folder


def _lay_stray(picture):
    centre, radii = np.multiply(STRAY, picture.size), np.array([0.08, 0.022]) * picture.width
    ImageDraw.Draw(picture).ellipse([*(centre - radii), *(centre + radii)], fill=DARK_GROUND)
