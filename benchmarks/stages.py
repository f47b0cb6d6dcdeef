"""Raw photographs made from cut-outs, each with its true mask and angle.

A stage is one collection's way of taking photographs. Each photograph varies round its stage's
typical values. Develop on the stages of some seeds, and measure on those of others.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.scenery import BOARD_COLOURS, PLAIN_BOARDS, PROP_LENGTHS, PROPS, STYLES, draw_board

FRAMES = ((640, 480), (720, 480), (800, 600), (600, 600), (960, 640), (540, 720))
TOUCHING_SHARE = 0.12
JPEG_QUALITY = 90


@dataclass(frozen=True)
class Prop:
    kind: str
    side: int  # quarter turns anticlockwise from the bottom of the frame
    along: float = 0  # from the middle of that side, as a share of its length
    style: int = 0


@dataclass(frozen=True)
class Stage:
    """The defaults are a bare white board in even, neutral light."""

    board: str = "white"
    table: str | None = None  # what shows round the board
    props: tuple[Prop, ...] = ()
    frame: tuple[int, int] = (640, 480)
    scale: float = 0.7  # the organism's length over the frame's shorter side
    place: tuple[float, float] = (0.5, 0.5)
    tilt: float = 0  # degrees anticlockwise
    shadow: float = 0  # the share of the light that it takes
    shadow_offset: tuple[float, float] = (0.01, 0.015)  # over the frame's shorter side
    vignette: float = 0  # the share of the light lost in the corners
    cast: tuple[float, float, float] = (1, 1, 1)  # gains of red, green and blue
    noise: float = 1.5  # SD, of 255

    @property
    def name(self) -> str:
        words = [self.board, *(["on", self.table] if self.table else [])]
        return "-".join(words + [prop.kind for prop in self.props]).replace(" ", "-")


@dataclass(frozen=True)
class Photograph:
    picture: Image.Image
    mask: np.ndarray  # true on the organism
    angle: float  # degrees anticlockwise from the cut-out

    def save(self, path: Path, mask_path: Path | None = None) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.picture.save(path, quality=JPEG_QUALITY)
        if mask_path:
            mask_path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(self.mask).convert("L").save(mask_path)


def draw_stages(count: int, seed: int) -> list[Stage]:
    """No board comes twice until all have come. A larger count only adds stages at the end."""
    rng = np.random.default_rng(seed)
    boards = rng.permutation(list(BOARD_COLOURS)).tolist()
    return [_draw_stage(boards[number % len(boards)], rng) for number in range(count)]


def _draw_stage(board: str, rng: np.random.Generator) -> Stage:
    kinds = rng.permutation(list(PROPS)).tolist()[: rng.choice(4, p=(0.15, 0.25, 0.35, 0.25))]
    props = tuple(
        Prop(kind, side, rng.uniform(-0.4, 0.4) * (0.9 - PROP_LENGTHS[kind]), rng.choice(STYLES))
        for kind, side in zip(kinds, rng.permutation(4).tolist(), strict=False)
    )
    tables = [table for table in ("wood", "dark", "grey") if table != board]
    warmth, green = rng.uniform(-0.1, 0.1), rng.uniform(-0.03, 0.03)
    exposure = rng.uniform(0.92, 1.04)
    light_direction, height = rng.uniform(0, 2 * np.pi), rng.uniform(0.008, 0.025)
    return Stage(
        board=board,
        table=str(rng.choice(tables)) if rng.random() < 0.25 else None,
        props=props,
        frame=FRAMES[rng.integers(len(FRAMES))],
        scale=rng.uniform(0.38, 0.68 if props else 0.85),
        place=(rng.uniform(0.43, 0.57), rng.uniform(0.43, 0.57)),
        tilt=rng.uniform(-30, 30),
        shadow=rng.uniform(0.15, 0.45) if rng.random() < 0.7 else 0,
        shadow_offset=(height * np.cos(light_direction), height * np.sin(light_direction)),
        vignette=rng.uniform(0.15, 0.45) if rng.random() < 0.5 and board in PLAIN_BOARDS else 0.04,
        cast=(exposure * (1 + warmth), exposure * (1 + green), exposure * (1 - warmth)),
        noise=rng.uniform(1, 4),
    )


def photograph(
    cutout: Image.Image, stage: Stage, rng: np.random.Generator, angle: float | None = None
) -> Photograph:
    """Lay an RGBA cut-out on a stage. `angle` replaces the stage's tilt."""
    tilt = stage.tilt + rng.normal(0, 4)
    angle = tilt if angle is None else angle
    length = stage.scale * min(stage.frame) * rng.uniform(0.92, 1.08)
    organism = _sized_and_turned(cutout, length, angle)
    half, frame = np.array(organism.size) / 2, np.array(stage.frame)
    centre = np.clip((stage.place + rng.normal(0, 0.02, 2)) * frame, half, frame - half)
    layer = _placed(organism, centre, stage.frame)
    mask = layer[..., 3] >= 128

    scene = _surface(stage, rng)
    for prop in stage.props:
        _lay(scene, _prop_layer(prop, stage, mask, rng), stage, height=0.3)
    _lay(scene, layer, stage, height=rng.uniform(0.8, 1.2))
    return Photograph(_expose(scene, stage, rng), mask, float(angle))


def _sized_and_turned(picture: Image.Image, length: float, angle: float) -> Image.Image:
    picture = picture.crop(picture.getbbox())
    width, height = (max(1, round(side * length / max(picture.size))) for side in picture.size)
    picture = picture.resize((width, height), Image.Resampling.BICUBIC)
    padded = picture.crop((-2, -2, width + 2, height + 2))  # so that straight edges turn smoothly
    turned = padded.rotate(angle, Image.Resampling.BICUBIC, expand=True)
    return turned.crop(turned.getbbox())


def _placed(picture: Image.Image, centre: np.ndarray, frame: tuple[int, int]) -> np.ndarray:
    layer = Image.new("RGBA", frame)
    layer.paste(
        picture, (round(centre[0] - picture.width / 2), round(centre[1] - picture.height / 2))
    )
    return np.asarray(layer)


def _surface(stage: Stage, rng: np.random.Generator) -> np.ndarray:
    board = draw_board(stage.board, stage.frame, rng)
    if stage.table is None:
        return board
    frame = np.array(stage.frame)
    centre, size = frame * rng.normal(0.5, 0.01, 2), frame * rng.uniform(0.86, 0.92)
    corners = cv2.boxPoints((centre.tolist(), size.tolist(), rng.normal(0, 2)))
    inside = np.zeros(board.shape[:2], np.uint8)
    cv2.fillConvexPoly(inside, corners.astype(np.int32), 1)
    return np.where(inside[..., None], board, draw_board(stage.table, stage.frame, rng))


def _prop_layer(
    prop: Prop, stage: Stage, organism: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """At its side of the frame, or now and then pushed in until it touches the organism."""
    frame, upright = np.array(stage.frame), prop.side % 2 == 0
    outward = np.array(((0, 1), (1, 0), (0, -1), (-1, 0))[prop.side])
    length = PROP_LENGTHS[prop.kind] * frame[0 if upright else 1]
    drawing = PROPS[prop.kind](prop.style, rng)
    picture = _sized_and_turned(drawing, length, (0 if upright else 90) + rng.normal(0, 2))
    inset = np.array(picture.size) / 2 + rng.uniform(0, 0.04) * frame
    along = (prop.along + rng.normal(0, 0.015)) * frame * (outward == 0)
    centre = frame / 2 + outward * (frame / 2 - inset) + along
    layer = _placed(picture, centre, stage.frame)
    if rng.random() >= TOUCHING_SHARE:
        return layer
    distances = cv2.distanceTransform((~organism).astype(np.uint8), cv2.DIST_L2, 5)
    rows, columns = np.nonzero(layer[..., 3] >= 128)
    nearest = distances[rows, columns].argmin()
    gaps = np.argwhere(organism)[:, ::-1] - (columns[nearest], rows[nearest])
    gap = gaps[np.abs(gaps).sum(axis=1).argmin()]
    return _placed(picture, centre + gap + 2 * np.sign(gap), stage.frame)


def _lay(scene: np.ndarray, layer: np.ndarray, stage: Stage, height: float) -> None:
    """Paint a layer and its shadow into the scene. A higher layer has a longer, softer shadow."""
    alpha = layer[..., 3] / np.float32(255)
    if stage.shadow:
        right, down = height * min(stage.frame) * np.array(stage.shadow_offset)
        moved = cv2.warpAffine(alpha, np.array([[1, 0, right], [0, 1, down]]), stage.frame)
        shadow = cv2.GaussianBlur(moved, (0, 0), 0.5 + np.hypot(right, down) / 2)
        scene *= 1 - np.float32(stage.shadow) * shadow[..., None]
    covered = alpha > 0
    scene[covered] += alpha[covered, None] * (layer[covered, :3] - scene[covered])


def _expose(scene: np.ndarray, stage: Stage, rng: np.random.Generator) -> Image.Image:
    """What the light, the lens and the sensor do to the whole photograph."""
    x, y = (np.linspace(-1, 1, side, dtype=np.float32) for side in stage.frame)
    light = 1 - stage.vignette * (x**2 + y[:, None] ** 2) / 2
    gains = stage.cast * rng.normal(1, 0.008, 3) * rng.normal(1, 0.02)
    lit = cv2.GaussianBlur(scene, (0, 0), 0.5) * light[..., None] * gains.astype(np.float32)
    noisy = lit + stage.noise * rng.standard_normal(lit.shape, np.float32)
    return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))
