"""Lay an organism on the dataset's canvas: at one place, one size and one way up."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from cnnlda_app.data.framing import Framing
from cnnlda_app.data.preparation.casts import without_cast
from cnnlda_app.data.preparation.matting import given_matte, matte
from cnnlda_app.data.preparation.parts import Tint
from cnnlda_app.data.preparation.poses import Body, Pose
from cnnlda_app.data.preparation.regions import box_around, grown, resized, scaled_shape
from cnnlda_app.data.preparation.shot import Shot
from cnnlda_app.util.records import Record

_MAX_AREA, _MIN_AREA, _MAX_SIDE, _STRIDE = 224 * 224, 64 * 64, 448, 32
_USUAL_EXTENT, _SMALL_SPECIMEN = 0.85, 0.2  # quantiles
_MIN_ZOOM = 1.2  # for less, the file is not read again
_MAX_FILE_SIDE = 6000


class Canvas(Record):
    """What prepared images share.

    Attributes:
        size: Height and width.
        centre, radius: Where an organism's centre goes, as x and y, and its radius of gyration.
        backdrop: The grey behind it.
    """

    size: tuple[int, int]
    centre: tuple[float, float]
    radius: float
    backdrop: int

    def holding_whole(self, pixels: np.ndarray) -> np.ndarray:
        """A photograph that has no outline, scaled to fit."""
        return Framing(size=self.size, fit="pad", channels=pixels.shape[2]).apply(pixels)


def fit_canvas(
    bodies: Sequence[Body], poses: Sequence[Pose], zooms: Sequence[float], backdrop: int
) -> Canvas:
    """A canvas that most organisms fit, with no more detail than the files of small ones have.

    Otherwise the blur of enlarged specimens would tell how they were photographed.
    """
    hulls = [b.hull @ pose.matrix.T / b.radius for b, pose in zip(bodies, poses, strict=True)]
    before = np.quantile([-hull.min(axis=0) for hull in hulls], _USUAL_EXTENT, axis=0)
    after = np.quantile([hull.max(axis=0) for hull in hulls], _USUAL_EXTENT, axis=0)
    extent = np.maximum(before + after, 0.1)
    radii = [body.radius * zoom for body, zoom in zip(bodies, zooms, strict=True)]
    area = np.clip(extent.prod() * np.quantile(radii, _SMALL_SPECIMEN) ** 2, _MIN_AREA, _MAX_AREA)
    strides = np.round(extent * np.sqrt(area / extent.prod()) / _STRIDE)
    sides = np.clip(strides * _STRIDE, _STRIDE, _MAX_SIDE)
    while sides.prod() > _MAX_AREA:
        sides[(sides / extent).argmax()] -= _STRIDE
    radius = ((sides - 2) / extent).min()
    x, y = (sides - 1) / 2 + (before - after) * radius / 2
    return Canvas(size=(sides[1], sides[0]), centre=(x, y), radius=radius, backdrop=backdrop)


@dataclass(frozen=True)
class Cutout:
    """An organism on the backdrop. `centre` is its own, and `zoom` is from the working size."""

    pixels: np.ndarray
    centre: np.ndarray
    zoom: np.ndarray


def cut_out(shot: Shot, mask: np.ndarray, body: Body, cast: Tint, canvas: Canvas) -> Cutout:
    """Take an organism from its file, with as much detail as the canvas holds."""
    wanted = canvas.radius / body.radius
    colours = shot.colours
    if wanted >= _MIN_ZOOM:
        colours = shot.enlarged(min(wanted * 1.25, _MAX_FILE_SIDE / max(mask.shape)))
    zoom = np.divide(colours.shape[:2], mask.shape)
    box = box_around(mask, 6)
    rows, columns = (
        slice(round(side.start * factor), round(side.stop * factor))
        for side, factor in zip(box, zoom, strict=True)
    )
    colours = np.ascontiguousarray(colours[rows, columns])
    if shot.mask is not None and shot.mask.max() > 127:
        given = shot.mask[box] * grown(mask[box], 2) / np.float32(255)
        opacity = resized(given, colours.shape)
        own = given_matte(colours, opacity)
    else:
        enlarged = resized(mask[box].astype(np.float32), colours.shape) > 0.5
        own, opacity = matte(colours, enlarged, max(round(zoom.max()), 2 if wanted < 0.7 else 1))
    flat = cv2.blendLinear(
        without_cast(own, cast), np.full_like(own, canvas.backdrop), opacity, 1 - opacity
    )
    flat = resized(flat, scaled_shape(flat.shape, min(1, wanted / zoom.max())))
    shrinking = np.divide(flat.shape[:2], colours.shape[:2])[::-1]
    centre = ((body.centre + 0.5) * zoom[::-1] - [columns.start, rows.start]) * shrinking - 0.5
    return Cutout(cv2.convertScaleAbs(flat), centre, zoom[::-1] * shrinking)


def place(cutout: Cutout, body: Body, pose: Pose, canvas: Canvas) -> np.ndarray:
    """The prepared image. An organism that would not fit is moved, or else made smaller."""
    hull, room = body.hull @ pose.matrix.T, np.array(canvas.size[::-1]) - 1
    low, high = hull.min(axis=0), hull.max(axis=0)
    scale = min(canvas.radius / body.radius, *(room / np.maximum(high - low, 1)))
    centre = np.clip(canvas.centre, -low * scale, room - high * scale)
    matrix = scale * pose.matrix / cutout.zoom
    return cv2.warpAffine(
        cutout.pixels,
        np.column_stack([matrix, centre - matrix @ cutout.centre]),
        canvas.size[::-1],
        flags=cv2.INTER_CUBIC,
        borderValue=(canvas.backdrop,) * 3,
    )
