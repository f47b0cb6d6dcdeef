"""A drawn moth, so that photographs can be staged with no outside data."""

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from scipy.interpolate import CubicSpline

from benchmarks.scenery import mottle

HALF = (400, 560)  # the right half of the drawing, with the body's axis at its left edge
FOREWING = (
    (8, 190),
    (150, 118),
    (330, 84),
    (368, 122),
    (322, 215),
    (262, 272),
    (110, 262),
    (8, 232),
)
HINDWING = ((8, 236), (130, 246), (250, 268), (262, 345), (190, 420), (90, 410), (30, 320))
LEGS = (
    ((10, 190), (48, 150), (58, 108)),
    ((10, 250), (46, 400), (66, 468)),
    ((10, 215), (84, 140), (118, 92)),
)
MARK_COLOURS = ((225, 130, 35), (235, 215, 110), (190, 45, 40), (225, 222, 205), (70, 120, 190))
DARK_GROUND, PALE_GROUND = (84, 60, 42), (232, 226, 208)


def draw_moth(species: int, rng: np.random.Generator, pale: bool = False) -> Image.Image:
    """An RGBA cut-out, head up. `species` fixes the pattern, and `rng` varies the individual."""
    ground = np.array(PALE_GROUND if pale else DARK_GROUND) * rng.normal(1, 0.02 if pale else 0.08)
    mark = np.array(MARK_COLOURS[species % len(MARK_COLOURS)]) + rng.normal(0, 8, 3)
    if pale:
        mark = 0.4 * mark + 0.5 * ground
    pattern = np.random.default_rng(species)
    half = Image.new("RGBA", HALF)
    pen, dark = ImageDraw.Draw(half), _colour(0.55 * ground)
    for joints in LEGS:
        pen.line((joints + rng.normal(0, 4, (3, 2))).ravel().tolist(), dark, 6, "curve")
    for outline, shade in ((HINDWING, 0.93), (FOREWING, 1)):
        half.alpha_composite(_wing(np.array(outline), shade * ground, mark, pattern, rng))
    antenna = [(6, 150), (20, 95), (48, 48), (88 + rng.normal(0, 8), 18 + rng.normal(0, 4))]
    pen.line(antenna, dark, 5, "curve")
    for box in ((-19, 240, 19, 430), (-27, 168, 27, 268), (-17, 138, 17, 176)):
        pen.ellipse(box, _colour(0.8 * ground))
    for y in range(285, 400, 22):
        pen.line((0, y, 14, y), dark, 4)
    pen.ellipse((7, 142, 20, 158), (20, 18, 16))

    moth = np.hstack([ImageOps.mirror(half), half]).astype(np.float32)
    size = moth.shape[1], moth.shape[0]
    wear = 0.025 * mottle(size, (4, 4), rng) + 0.02 * mottle(size, (50, 50), rng)
    moth[..., :3] *= 1 + wear[..., None]
    return Image.fromarray(moth.clip(0, 255).astype(np.uint8)).reduce(2)


def _colour(values: np.ndarray) -> tuple[int, ...]:
    return tuple(values.clip(0, 255).astype(int).tolist())


def _wing(
    outline: np.ndarray,
    ground: np.ndarray,
    mark: np.ndarray,
    pattern: np.random.Generator,
    rng: np.random.Generator,
) -> Image.Image:
    points = outline + pattern.normal(0, 5, outline.shape) + rng.normal(0, 3, outline.shape)
    spline = CubicSpline(range(len(points) + 1), [*points, points[0]], bc_type="periodic")
    edge = spline(np.linspace(0, len(points), 120))
    wing = Image.new("RGBA", HALF, _colour(ground))
    pen, root = ImageDraw.Draw(wing), points[0]

    radius = pattern.uniform(110, 260) + rng.normal(0, 7)
    width = round(pattern.uniform(16, 50) * rng.uniform(0.85, 1.15))
    pen.ellipse([*(root - radius), *(root + radius)], outline=_colour(mark), width=width)
    for _ in range(pattern.integers(1, 4)):
        towards = edge[pattern.integers(25, 85)]
        centre = root + pattern.uniform(0.45, 0.85) * (towards - root) + rng.normal(0, 5, 2)
        radius = pattern.uniform(12, 26) * rng.uniform(0.85, 1.15)
        box = [*(centre - radius), *(centre + radius)]
        pen.ellipse(box, _colour(mark), _colour(0.5 * ground), 4)
    for end in edge[20:95:8]:
        pen.line([*root, *end], _colour(0.8 * ground), 2)
    pen.line(edge.ravel().tolist(), _colour(0.85 * ground), 10, "curve")

    shape = Image.new("L", HALF)
    ImageDraw.Draw(shape).polygon(edge.ravel().tolist(), 255)
    wing.putalpha(shape)
    return wing
