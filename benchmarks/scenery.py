"""The boards that specimens lie on, and the props beside them."""

from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]

BOARD_COLOURS: dict[str, Colour] = {
    "white": (238, 238, 238),
    "grey": (150, 150, 150),
    "cream": (232, 221, 192),
    "blue": (85, 135, 195),
    "green": (95, 155, 115),
    "dark": (28, 28, 31),
    "cork": (182, 142, 98),
    "cloth": (135, 140, 160),
    "foam": (218, 218, 214),
    "wood": (170, 122, 78),
    "graph paper": (236, 238, 232),
}
PLAIN_BOARDS = ("white", "grey", "cream", "blue", "green", "dark")
CARD_COLOURS = (
    ("#745244", "#c49884", "#607a9c", "#586c44", "#8480b0", "#68bcaa"),
    ("#d87e2c", "#505ca8", "#c05a64", "#5e3c6c", "#9ebc40", "#e0a430"),
    ("#383e96", "#469448", "#b0363c", "#e8c820", "#bc5696", "#0886a0"),
    ("#f3f3f3", "#c8c8c8", "#a0a0a0", "#7a7a7a", "#555555", "#343434"),
)
INK = (25, 25, 30)
PLACES = ("Tarapoto, Peru", "Gamboa, Panama", "Rio Napo", "Cayenne", "Mocoa, 600 m")


def mottle(
    size: tuple[int, int], grain: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """Smooth noise with an SD near 1, in blotches `grain` pixels wide and high."""
    columns, rows = (round(side / step) + 2 for side, step in zip(size, grain, strict=True))
    coarse = rng.standard_normal((rows, columns), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def draw_board(kind: str, size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Height x width x 3, from 0 to 255."""
    width, height = size
    y, x = np.ogrid[:height, :width]
    colour = np.array(BOARD_COLOURS[kind], np.float32)
    relief = 0.006 * mottle(size, (60, 60), rng)
    if kind == "cork":
        relief += 0.07 * mottle(size, (7, 7), rng) - 0.25 * (mottle(size, (4, 4), rng) > 1.4)
    elif kind == "cloth":
        relief += 0.05 * (mottle(size, (2, 40), rng) + mottle(size, (40, 2), rng))
        relief += 0.08 * np.sin(1.3 * x) * np.sin(1.3 * y)
    elif kind == "foam":
        relief += 0.03 * mottle(size, (3, 3), rng) - 0.3 * (mottle(size, (3, 3), rng) > 2.5)
    elif kind == "wood":
        rings = np.sin(y / 5 + 3 * mottle(size, (width / 2, 50), rng))
        relief += 0.08 * rings + 0.05 * mottle(size, (90, 2), rng)
    board = colour * (1 + relief[..., None])
    if kind == "graph paper":
        step, (left, top) = max(size) // 60, rng.integers(100, size=2)
        for spacing, tint in ((step, (0.86, 0.93, 0.97)), (5 * step, (0.7, 0.84, 0.92))):
            board[((x + left) % spacing == 0) | ((y + top) % spacing == 0)] *= tint
    return board


def _blank(
    size: tuple[int, int], colour: tuple[int, ...]
) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    picture = Image.new("RGBA", size, colour)
    return picture, ImageDraw.Draw(picture)


def _ruler(style: int, rng: np.random.Generator) -> Image.Image:
    body, ink = (("#f0f0ea", INK), ("#d8b878", INK), ("#a8acb0", INK), ("#1c1c1c", "white"))[style]
    picture, pen = _blank((840, 96), (0, 0, 0, 0))
    pen.rectangle((0, 0, 840, 96), body)
    font = ImageFont.load_default(30)
    for millimetre in range(81):
        x, length = 20 + 10 * millimetre, {0: 44, 5: 32}.get(millimetre % 10, 20)
        pen.line((x, 0, x, length), ink, 3)
        if millimetre % 10 == 0:
            pen.text((x, 50), str(millimetre // 10), ink, font, "mt")
    return picture


def _label(style: int, rng: np.random.Generator) -> Image.Image:
    paper = ((246, 245, 240), (228, 210, 165), (240, 225, 110), (225, 120, 110))[style]
    picture, pen = _blank((300, 150), paper)
    lines = (
        f"No. {rng.integers(10_000, 99_999)}",
        str(rng.choice(PLACES)),
        f"{rng.integers(1, 29)}.vii.{rng.integers(1890, 2020)}",
    )
    pen.multiline_text((18, 14), "\n".join(lines), INK, ImageFont.load_default(34), spacing=8)
    if style % 2:
        pen.rectangle((5, 5, 294, 144), outline=INK, width=2)
    return picture


def _card(style: int, rng: np.random.Generator) -> Image.Image:
    rows = CARD_COLOURS[2:] if style % 2 else CARD_COLOURS
    picture, pen = _blank((370, 60 * len(rows) + 10), INK)
    for row, colours in enumerate(rows):
        for column, colour in enumerate(colours):
            left, top = 10 + 60 * column, 10 + 60 * row
            pen.rectangle((left, top, left + 50, top + 50), colour)
    return picture


def _scale_bar(style: int, rng: np.random.Generator) -> Image.Image:
    picture, pen = _blank((300, 76), (245, 245, 245, 255 if style % 2 else 0))
    pen.rectangle((10, 10, 290, 32), INK)
    if style >= 2:
        for left in (66, 178):
            pen.rectangle((left, 12, left + 56, 30), "white")
    pen.text((150, 40), "10 mm", INK, ImageFont.load_default(32), "mt")
    return picture


def _pin(style: int, rng: np.random.Generator) -> Image.Image:
    picture, pen = _blank((300, 40), (90, 90, 95, 0))
    pen.polygon([(20, 16), (300, 20), (20, 24)], (90, 90, 95))
    pen.ellipse((2, 2, 38, 38), ("#c8a040", "#202020", "#c03030", "#e8e8e8")[style])
    pen.ellipse((12, 9, 20, 17), "white")
    return picture


STYLES = 4
PROPS: dict[str, Callable[[int, np.random.Generator], Image.Image]] = {
    "ruler": _ruler,
    "label": _label,
    "card": _card,
    "scale bar": _scale_bar,
    "pin": _pin,
}
PROP_LENGTHS = {"ruler": 0.7, "label": 0.24, "card": 0.28, "scale bar": 0.2, "pin": 0.15}
