"""Operations on masks and small images."""

from functools import cache

import cv2
import numpy as np

Box = tuple[slice, slice]
_MAX_DISC = 4


def grown(mask: np.ndarray, radius: int) -> np.ndarray:
    """With every pixel that is within the radius of it."""
    return cv2.dilate(mask.view(np.uint8), _disc(radius)).view(bool)


def shrunk(mask: np.ndarray, radius: int) -> np.ndarray:
    """Less every pixel that is within the radius of its edge. The frame is no edge."""
    return cv2.erode(mask.view(np.uint8), _disc(radius)).view(bool)


def opened(mask: np.ndarray, radius: int) -> np.ndarray:
    """Less whatever is too thin to hold a disc of this radius."""
    return grown(shrunk(mask, radius), radius)


def components(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of each pixel's component, 0 being the outside, and the area of each."""
    count, numbers = cv2.connectedComponents(mask.view(np.uint8), connectivity=8)
    return numbers, np.bincount(numbers[mask], minlength=count)


def means_by(numbers: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The mean value for each number below `count`, or 0 for one that does not occur."""
    sizes = np.bincount(numbers, minlength=count)
    return np.bincount(numbers, values, count) / np.maximum(sizes, 1)


def reached(mask: np.ndarray, seeds: np.ndarray, connectivity: int = 4) -> np.ndarray:
    """The components of a mask that hold a seed."""
    count, numbers = cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)
    is_reached = np.zeros(count, bool)
    is_reached[numbers[seeds & mask]] = True
    return is_reached.take(np.asarray(numbers, np.int32))


def filled(mask: np.ndarray) -> np.ndarray:
    """With its holes."""
    return ~reached(~mask, rim(mask.shape, 1))


def rim(shape: tuple[int, ...], width: int) -> np.ndarray:
    """The pixels along the frame."""
    mask = np.ones(shape[:2], bool)
    mask[width:-width, width:-width] = False
    return mask


def box_around(mask: np.ndarray, margin: int = 0) -> Box:
    """The rows and columns that hold a mask, and a margin."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    rows = slice(max(0, top - margin), min(mask.shape[0], top + height + margin))
    return rows, slice(max(0, left - margin), min(mask.shape[1], left + width + margin))


def depths_in(mask: np.ndarray) -> np.ndarray:
    """How far each pixel lies inside it. The frame counts as an edge."""
    padded = cv2.copyMakeBorder(mask.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    return cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1, 1:-1]


def thickness(mask: np.ndarray) -> float:
    """The radius of the largest disc that it holds."""
    return float(depths_in(mask).max())


def contour(mask: np.ndarray) -> np.ndarray:
    """(points, 1, 2): the outer edge of its largest component, as x and y."""
    found, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return max(found, key=cv2.contourArea)


def resized(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Averaged down, or interpolated up, to this height and width."""
    if values.shape[:2] == shape[:2]:
        return values
    method = cv2.INTER_AREA if shape[0] < values.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(values, (shape[1], shape[0]), interpolation=method)


def resized_mask(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The same mask at another size."""
    return resized(mask.view(np.uint8) * np.uint8(255), shape) > 127


def quantile(values: np.ndarray, share: float) -> float:
    """The value with this share of the others below it. NumPy's own takes far longer on few."""
    place = int(share * (values.size - 1))
    return float(np.partition(values, place, axis=None)[place])


def scaled_shape(shape: tuple[int, ...], factor: float) -> tuple[int, int]:
    """A height and a width, times a factor."""
    return max(1, round(shape[0] * factor)), max(1, round(shape[1] * factor))


@cache
def _disc(radius: int) -> np.ndarray:
    """A square stands in for a large disc, as it is many times quicker."""
    if radius > _MAX_DISC:
        return np.ones((2 * round(0.85 * radius) + 1,) * 2, np.uint8)
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
