"""Drawn rulers, labels and colour cards, which show the finder what is not an organism."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_SCENES, _SIDE = 8, 448
_GRAINS = ((1, 1), (150, 150), (2, 2), (120, 6), (1, 1), (60, 60), (2, 2), (200, 40))
_PAPERS = ((250, 250, 248), (238, 228, 200), (215, 185, 135), (190, 192, 196))
_INKS = ((20, 20, 20), (30, 40, 140), (150, 30, 30))
_WORDS = ("Museum", "No. 4127", "leg. 1931", "Holotype", "10 mm", "Ecuador", "det.", "12.iv.08")


def scenes() -> Iterator[np.ndarray]:
    """Photographs of props alone. They are the same every time."""
    rng = np.random.default_rng(0)
    for number in range(_SCENES):
        colour = rng.uniform(60, 240) + rng.normal(0, 20, 3)
        board = colour * (1 + _grain(rng, _GRAINS[number % len(_GRAINS)]))
        scene = Image.fromarray(board.clip(0, 255).astype(np.uint8))
        props = [draw(rng) for draw in (_ruler, _card, _label, _label, _discs)]
        for prop, (x, y) in zip(
            props, ((0, 330), (10, 10), (240, 10), (240, 150), (10, 210)), strict=True
        ):
            turned = prop.rotate(rng.normal(0, 4), Image.Resampling.BILINEAR, expand=True)
            scene.paste(turned, (x, y), turned)
        falloff = ((np.indices((_SIDE, _SIDE)) / _SIDE - 0.5) ** 2).sum(axis=0)[..., None]
        pixels = np.rot90(np.asarray(scene), int(rng.integers(4))) * (1 - rng.random() * falloff)
        pixels += rng.normal(0, 3, falloff.shape)
        yield np.ascontiguousarray(pixels.clip(0, 255), np.uint8)


def _grain(rng: np.random.Generator, cells: tuple[int, int]) -> np.ndarray:
    """(side, side, 1): mottling, as of cork or foam, or streaks, as of wood or cloth."""
    coarse = Image.fromarray(rng.normal(0, 0.1, cells).astype(np.float32))
    return np.asarray(coarse.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))[..., None]


def _sheet(rng: np.random.Generator, width: int, height: int) -> Image.Image:
    return Image.new("RGBA", (width, height), _PAPERS[rng.integers(len(_PAPERS))])


def _ruler(rng: np.random.Generator) -> Image.Image:
    ruler, step = _sheet(rng, _SIDE, int(rng.integers(40, 100))), int(rng.integers(3, 8))
    pen, font = ImageDraw.Draw(ruler), ImageFont.load_default(3 * step)
    for tick, x in enumerate(range(step, _SIDE, step)):
        pen.line((x, 0, x, 10 if tick % 5 else 18), "black")
        if tick % 10 == 0:
            pen.text((x, 20), str(tick // 10), "black", font, "ma")
    return ruler


def _card(rng: np.random.Generator) -> Image.Image:
    cell = int(rng.integers(22, 34))
    card = Image.new("RGBA", (6 * cell + 20, 4 * cell + 20), (25, 25, 28))
    pen = ImageDraw.Draw(card)
    for row, column in np.ndindex(4, 6):
        colour = [240 - 40 * column] * 3 if row == 3 else rng.integers(30, 230, 3)
        x, y = 12 + column * cell, 12 + row * cell
        pen.rectangle((x, y, x + cell - 5, y + cell - 5), tuple(map(int, colour)))
    return card


def _label(rng: np.random.Generator) -> Image.Image:
    label = _sheet(rng, int(rng.integers(110, 190)), int(rng.integers(60, 120)))
    text = "\n".join(" ".join(rng.choice(_WORDS, 2)) for _ in range(rng.integers(2, 6)))
    font = ImageFont.load_default(int(rng.integers(10, 22)))
    ImageDraw.Draw(label).text((6, 6), text, _INKS[rng.integers(len(_INKS))], font)
    return label


def _discs(rng: np.random.Generator) -> Image.Image:
    """Grey standards, over a chequered scale bar."""
    discs, side = Image.new("RGBA", (210, 100)), int(rng.integers(35, 65))
    pen = ImageDraw.Draw(discs)
    for place, grey in enumerate((245, 150, 30)):
        pen.ellipse((place * 68, 0, place * 68 + side, side), (grey, grey, grey), "black", 2)
    for place in range(8):
        pen.rectangle((place * 24, 78, place * 24 + 24, 92), "white" if place % 2 else "black")
    return discs
