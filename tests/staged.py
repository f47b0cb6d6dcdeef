"""Raw photographs of drawn moths, some of which have a stray scrap beside them."""

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.moths import DARK_GROUND, draw_moth
from benchmarks.stages import Stage, photograph

BARE = Stage(frame=(320, 240), scale=0.6, place=(0.42, 0.45), tilt=12)
STRAY = (0.88, 0.84)  # a point on the scrap
MOTH = BARE.place


def write_moths(folder, stages, each, strays=(), *, masked=True, seed=0):
    """A species on each stage, as "a/a0.jpg" and so on. `strays` are stems, such as "a0".

    If `masked`, those come with a mask that holds the scrap too, so that it is surely kept.
    """
    rng = np.random.default_rng(seed)
    for species, (name, stage) in enumerate(stages.items()):
        for stem in (f"{name}{number}" for number in range(each)):
            taken = photograph(draw_moth(species, rng), stage, rng)
            mask = Image.fromarray(taken.mask).convert("L")
            if stem in strays:
                _lay_scrap(taken.picture, DARK_GROUND)
                _lay_scrap(mask, 255)
            taken.save(folder / name / f"{stem}.jpg")
            if stem in strays and masked:
                mask.save(folder / name / f"{stem}_mask.png")
    return folder


def _lay_scrap(picture, colour):
    centre, radii = np.multiply(STRAY, picture.size), np.array([0.08, 0.022]) * picture.width
    ImageDraw.Draw(picture).ellipse([*(centre - radii), *(centre + radii)], fill=colour)
