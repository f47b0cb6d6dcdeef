"""Lay an organism on the dataset's canvas: at one place, one size and one way up."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from cnnlda_app.data.framing import Framing
from cnnlda_app.data.preparation.casts import without_cast
from cnnlda_app.data.preparation.detail import Detail
from cnnlda_app.data.preparation.matting import evened, matte, spread
from cnnlda_app.data.preparation.parts import Tint
from cnnlda_app.data.preparation.poses import Body, Pose
from cnnlda_app.util.records import Record

_MAX_AREA, _MIN_AREA, _MAX_SIDE, _STRIDE = 224 * 224, 64 * 128, 448, 32
_USUAL_EXTENT, _SMALL_SPECIMEN = 0.85, 0.2  # quantiles
_DETAIL = 0.6  # of a file's resolution: the rest is as much noise, sharpening and JPEG as organism
_PIXEL_BLUR = 0.5
_MAX_WORKING_SCALE = 0.8  # to draw it any larger, its file is read again
_MARGIN = 1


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
    """A canvas that most organisms fit, with less detail than the files of small ones have.

    Otherwise the blur of enlarged specimens would tell how they were photographed.
    """
    hulls = [b.hull @ pose.matrix.T / b.radius for b, pose in zip(bodies, poses, strict=True)]
    before = np.quantile([-hull.min(axis=0) for hull in hulls], _USUAL_EXTENT, axis=0)
    after = np.quantile([hull.max(axis=0) for hull in hulls], _USUAL_EXTENT, axis=0)
    extent = np.maximum(before + after, 0.1)
    radii = [_DETAIL * body.radius * zoom for body, zoom in zip(bodies, zooms, strict=True)]
    steps = np.arange(_STRIDE, _MAX_SIDE + 1, _STRIDE)
    sizes = np.array([each for each in product(steps, steps) if np.prod(each) <= _MAX_AREA])
    fits = ((sizes - 2 * _MARGIN) / extent).min(axis=1)
    least = np.sqrt(_MIN_AREA / extent.prod())
    wanted = min(max(np.quantile(radii, _SMALL_SPECIMEN), least), fits.max())
    best = np.lexsort((-fits, sizes.prod(axis=1), fits < 0.9 * wanted))[0]
    sides, radius = sizes[best], fits[best]
    x, y = (sides - 1) / 2 + (before - after) * radius / 2
    return Canvas(size=(sides[1], sides[0]), centre=(x, y), radius=radius, backdrop=backdrop)


@dataclass(frozen=True)
class Cutout:
    """An organism's colours and opacity as four planes, and its body in them.

    An edge that `is_given` by the user is left as it is.
    """

    planes: np.ndarray
    body: Body
    is_given: bool


def zoom_for(body: Body, canvas: Canvas) -> float:
    """The least zoom from the working size that has all the detail which the canvas holds."""
    scale = canvas.radius / body.radius
    return 1 if scale <= _MAX_WORKING_SCALE else scale / _DETAIL


def cut_out(detail: Detail, body: Body, cast: Tint, canvas: Canvas) -> Cutout:
    """Lift an organism off its background. Its `body` is in the detail's pixels."""
    reduction = body.radius / canvas.radius
    if (opacity := detail.opacity) is not None:
        own = spread(detail.colours.astype(np.float32), opacity >= 0.95 * opacity.max(), 1)
    else:
        own, opacity = matte(detail.colours, detail.mask, round(max(1, detail.doubt, reduction)))
    planes = cv2.merge([without_cast(own, cast), opacity])
    if reduction > 1.05:  # to the same blur on the canvas, whatever the file's scale
        planes = cv2.GaussianBlur(planes, (0, 0), _PIXEL_BLUR * np.sqrt(reduction**2 - 1))
    return Cutout(planes, body, is_given=detail.opacity is not None)


def place(cutout: Cutout, pose: Pose, canvas: Canvas) -> np.ndarray:
    """The prepared image. An organism that would not fit is moved, or else made smaller."""
    body = cutout.body
    hull, room = body.hull @ pose.matrix.T, np.array(canvas.size[::-1]) - 1 - 2 * _MARGIN
    low, high = hull.min(axis=0), hull.max(axis=0)
    scale = min(canvas.radius / body.radius, *(room / np.maximum(high - low, 1)))
    centre = np.clip(canvas.centre, _MARGIN - low * scale, _MARGIN + room - high * scale)
    matrix = scale * pose.matrix
    matrix = np.column_stack([matrix, centre - matrix @ body.centre])
    size = canvas.size[::-1]
    colours = cv2.warpAffine(
        cutout.planes[..., :3], matrix, size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
    )
    opacity = cv2.warpAffine(cutout.planes[..., 3], matrix, size, None, cv2.INTER_CUBIC).clip(0, 1)
    if not cutout.is_given:
        colours, opacity = evened(colours, opacity)
    backdrop = np.full_like(colours, canvas.backdrop)
    flat = cv2.blendLinear(colours, backdrop, opacity, 1 - opacity)
    return flat.round().clip(0, 255).astype(np.uint8)
