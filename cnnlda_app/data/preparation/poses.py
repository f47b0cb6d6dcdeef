"""Turn every organism the same way, by comparing it with the others on circles round its centre."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from cnnlda_app.data.preparation.regions import box_around, resized, scaled_shape, thickness
from cnnlda_app.util.records import Record

MAX_POSES = 4
_ANGLES, _RINGS = 120, 10
_STEP = 360 / _ANGLES
_REACH = 2.0  # of the outermost ring, in radii of gyration
_PATTERN_WEIGHT = 0.6  # against the shape
_NEIGHBOURS, _MEAN_WEIGHT = 3, 0.2
_TIE, _UPRIGHT_TIE = 1.2, 1.6  # ratios of two misfits
_NEARLY_LEVEL = 30  # degrees
_MOSTLY, _NEARLY_ALL = 0.75, 0.95
_SYMMETRICAL = 0.85
_POOR_FIT = 0.25
_MIN_HANDEDNESS = 0.3


class Pose(Record):
    """Mirror a photograph from left to right, if so, and then turn it anticlockwise by degrees."""

    angle: float = 0
    is_flipped: bool = False

    @property
    def matrix(self) -> np.ndarray:
        """(2, 2): from x and y in the photograph to x and y in the result."""
        cos, sin = np.cos(np.radians(self.angle)), np.sin(np.radians(self.angle))
        return np.array([[cos, sin], [-sin, cos]]) * [-1 if self.is_flipped else 1, 1]

    def turned(self, degrees: float) -> "Pose":
        """With its result turned further, anticlockwise."""
        return Pose(angle=round(_signed(self.angle + degrees), 2), is_flipped=self.is_flipped)

    def flipped(self) -> "Pose":
        """With its result mirrored from left to right."""
        return Pose(angle=_signed(-self.angle), is_flipped=not self.is_flipped)


class Body:
    """An organism's centre and radius of gyration, in which legs and antennae have no say."""

    def __init__(self, colours: np.ndarray, mask: np.ndarray) -> None:
        self._box = box_around(mask, 1)
        self._colours, self._mask = colours[self._box], mask[self._box]
        self._origin = np.array([self._box[1].start, self._box[0].start])
        shape = self._mask.astype(np.float32)
        window = (2 * round(thickness(self._mask) / 2.2) + 1,) * 2
        bulk = cv2.blur(cv2.blur(shape, window), window)
        self._weights = shape * ((bulk - 0.25) * 4).clip(0.001, 1)
        self._core = self._weights >= self._weights.max() / 2
        moments = cv2.moments(self._weights)
        self._centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        self.centre = self._origin + self._centre
        self.radius = max(1.0, np.sqrt((moments["mu20"] + moments["mu02"]) / moments["m00"]))

    @cached_property
    def hull(self) -> np.ndarray:
        """(points, 2): x and y of its convex hull, from its centre."""
        return self._hull_of(self._mask)

    @cached_property
    def length(self) -> float:
        """Its greatest width in any direction, without legs and antennae."""
        points = self._hull_of(self._core)
        return float(np.linalg.norm(points[:, None] - points, axis=2).max() + 1)

    @cached_property
    def signature(self) -> np.ndarray:
        """(rings, angles): its shape, then its lightness, less each ring's mean. Its norm is 1."""
        grey = cv2.cvtColor(self._colours, cv2.COLOR_RGB2GRAY)
        mean, sd = cv2.meanStdDev(grey, mask=self._core.view(np.uint8))
        shape = self._weights
        pattern = ((grey - np.float32(mean.item())) / np.float32(sd.item() + 8)).clip(-2, 2) * shape
        scale = min(1, 1.5 * _RINGS / _REACH / self.radius)
        planes = resized(np.dstack([shape, pattern]), scaled_shape(shape.shape, scale))
        planes = cv2.GaussianBlur(np.pad(planes, ((2, 2), (2, 2), (0, 0))), (0, 0), 0.7)
        factors = (np.array(planes.shape[1::-1]) - 4) / shape.shape[::-1]
        radii = (np.arange(_RINGS)[:, None] + 1) / _RINGS * _REACH * self.radius
        angles = np.radians(np.arange(_ANGLES) * _STEP)  # anticlockwise from straight up
        x = (self._centre[0] + 0.5 - radii * np.sin(angles)) * factors[0] + 1.5
        y = (self._centre[1] + 0.5 - radii * np.cos(angles)) * factors[1] + 1.5
        rings = cv2.remap(planes, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR)
        rings = (rings - rings.mean(axis=1, keepdims=True)) * np.sqrt(radii)[..., None]
        return _unit(np.concatenate([rings[..., 0], _PATTERN_WEIGHT / 2 * rings[..., 1]]))

    def _hull_of(self, mask: np.ndarray) -> np.ndarray:
        edges, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        return cv2.convexHull(np.concatenate(edges))[:, 0] - self._centre


@dataclass(frozen=True)
class Template:
    """Some of a dataset's organisms, all turned the same way.

    Attributes:
        examples: (n, rings, angles) signatures.
        is_handed: Whether they have a left and a right hand, as single wings do.
        upright_share: Of those that were photographed that way up. A large one settles doubts.
    """

    examples: np.ndarray
    is_handed: bool
    upright_share: float

    def poses(self, signature: np.ndarray) -> tuple[list[Pose], float]:
        """The poses that fit about equally well, the best first, and the misfit of that.

        A misfit is one minus a correlation: with the mean example, and with the nearest few.
        """
        fits = _correlations(self._spectra, _hands(signature, self.is_handed))
        with_mean, with_each = fits[:, 0], fits[:, 1:]
        with_each = with_each[:, with_each.max(axis=(0, 2)) < 0.9995]  # not with itself
        nearest = np.sort(with_each, axis=1)[:, -_NEIGHBOURS:] if with_each.size else fits
        misfits = 1 - _MEAN_WEIGHT * with_mean - (1 - _MEAN_WEIGHT) * nearest.mean(axis=1)
        is_dip = (misfits <= np.roll(misfits, 1, 1)) & (misfits < np.roll(misfits, -1, 1))
        dips = sorted(zip(misfits[is_dip], *np.nonzero(is_dip), strict=True))
        if not dips:
            return [Pose()], 1
        least = dips[0][0] + 0.01
        found = [(misfit, _pose_at(-misfits[hand], hand, step)) for misfit, hand, step in dips]
        if self.upright_share >= _MOSTLY:
            is_stranger = self.upright_share >= _NEARLY_ALL and least > _POOR_FIT
            limit = np.inf if is_stranger else _UPRIGHT_TIE * least
            level = [each for each in found if each[0] <= limit and _is_level(each[1])]
            found = level[:1] or found
        poses: list[Pose] = []
        for misfit, pose in found:
            if misfit <= _TIE * max(least, found[0][0]) and not any(
                _is_near(pose, p) for p in poses
            ):
                poses.append(pose)
        return [self._levelled(pose, signature) for pose in poses[:MAX_POSES]], float(found[0][0])

    @cached_property
    def _spectra(self) -> np.ndarray:
        examples = self.examples.astype(np.float32)
        return np.fft.rfft([_unit(examples.mean(axis=0)), *examples])

    def _levelled(self, pose: Pose, signature: np.ndarray) -> Pose:
        """An organism's own line of symmetry is more exact than its likeness to others."""
        axis, symmetry = _mirror_line(signature)
        offset = (pose.angle + axis + 45) % 90 - 45
        is_exact = not self.is_handed and symmetry > _SYMMETRICAL and abs(offset) < 10
        return pose.turned(-offset if is_exact else 0)


def learn_template(signatures: Sequence[np.ndarray], earlier: Template | None = None) -> Template:
    """Turn each signature to fit the mean of the others, again and again, and level that mean.

    It lies as any `earlier` one did, so that poses which the user has set still agree with it.
    """
    given = np.array(signatures)
    turned, poses = _congealed(given, may_flip=True)
    mean = _unit(turned.mean(axis=0))
    scatter = 1 - np.median((turned * mean).sum(axis=(1, 2)))
    is_handed = bool(1 - _mirror_line(mean)[1] > _MIN_HANDEDNESS * scatter + 0.03)
    if not is_handed:
        turned, poses = _congealed(given, may_flip=False)
    if np.mean([pose.is_flipped for pose in poses]) > 0.5:
        turned, poses = _mirrored(turned), [pose.flipped() for pose in poses]
    angle = _upright_angle(_unit(turned.mean(axis=0)), poses, is_handed)
    if earlier:
        pose = earlier.poses(_unit(turned.mean(axis=0)))[0][0]
        if pose.is_flipped:
            turned, poses = _mirrored(turned), [each.flipped() for each in poses]
        angle = pose.angle
    upright_share = float(np.mean([_is_level(pose.turned(angle)) for pose in poses]))
    return Template(_turned(turned, angle).astype(np.float16), is_handed, upright_share)


def _congealed(given: np.ndarray, *, may_flip: bool) -> tuple[np.ndarray, list[Pose]]:
    """The signatures at their best fit to one another, and their poses."""
    turned, poses = given.copy(), [Pose()] * len(given)
    # Beetles among moths would fit best lying down, though all were photographed upright.
    is_barred = (np.abs((np.arange(_ANGLES) * _STEP + 90) % 180 - 90) > 45) & _are_parallel(given)
    for _ in range(6 if len(given) > 1 else 0):
        for n, signature in enumerate(given):
            others = np.fft.rfft(turned.sum(axis=0) - turned[n])[None]
            hands = _hands(signature, may_flip)
            fits = np.where(is_barred, -np.inf, _correlations(others, hands)[:, 0])
            hand, step = np.unravel_index(fits.argmax(), fits.shape)
            turned[n] = np.roll(hands[hand], step, axis=1)
            poses[n] = Pose(angle=_signed(step * _STEP), is_flipped=bool(hand))
    return turned, poses


def _are_parallel(signatures: np.ndarray) -> bool:
    """Whether all but a few have a clear line of symmetry, and none lies across the others'."""
    lines, symmetries = np.transpose([_mirror_line(each) for each in signatures])
    directions = np.exp(2j * np.radians(lines[symmetries > _SYMMETRICAL]))
    is_along = np.abs(np.angle(directions * directions.sum().conjugate())) < np.radians(50)
    return bool(len(directions) >= _MOSTLY * len(lines) and is_along.all())


def _upright_angle(mean: np.ndarray, poses: Sequence[Pose], is_handed: bool) -> float:
    """The turn that levels the mean: the one nearest to how most were photographed.

    If they lay every way, a line of symmetry stands upright, with the end that reaches further
    at the top, as forewings do. A long axis lies level.
    """
    harmonics = np.fft.rfft(mean[:_RINGS].sum(axis=0))
    level = 90 + np.degrees(np.angle(harmonics[2])) / 2 if is_handed else -_mirror_line(mean)[0]
    usual = np.mean([np.exp(-1j * np.radians(pose.angle)) for pose in poses])
    if is_handed and abs(harmonics[2]) < 0.6 * np.linalg.norm(harmonics):  # it has no long axis
        return float(np.degrees(np.angle(usual)))
    if abs(usual) > np.clip(2 / np.sqrt(len(poses)), 0.35, 0.8):  # more than by chance
        return float(level + 90 * round((np.degrees(np.angle(usual)) - level) / 90))
    outer = _turned(mean, level)[_RINGS * 2 // 3 : _RINGS].sum(axis=0)
    return float(level if np.fft.rfft(outer)[1].real >= 0 else level + 180)


def _mirror_line(signature: np.ndarray) -> tuple[float, float]:
    """The direction of the best line of symmetry, and the correlation across it."""
    fits = _correlations(np.fft.rfft(signature)[None], _mirrored(signature)[None])[0, 0]
    return _pose_at(fits, 0, int(fits.argmax())).angle / 2, float(fits.max())


def _correlations(spectra: np.ndarray, signatures: np.ndarray) -> np.ndarray:
    """(signatures, spectra, angles): the fit of each signature, at each turn, to each spectrum."""
    products = np.einsum("erf,srf->sef", spectra, np.fft.rfft(signatures).conj())
    return np.fft.irfft(products, _ANGLES)


def _pose_at(fits: np.ndarray, hand: int, step: int) -> Pose:
    """The pose at a peak, placed between steps by a parabola."""
    before, at, after = fits.take([step - 1, step, step + 1], mode="wrap")
    offset = (before - after) / (2 * min(before - 2 * at + after, -1e-9))
    return Pose(angle=_signed((step + offset) * _STEP), is_flipped=bool(hand))


def _hands(signature: np.ndarray, may_flip: bool) -> np.ndarray:
    return np.array([signature, _mirrored(signature)] if may_flip else [signature])


def _mirrored(signatures: np.ndarray) -> np.ndarray:
    return np.roll(signatures[..., ::-1], 1, axis=-1)


def _turned(signatures: np.ndarray, degrees: float) -> np.ndarray:
    return np.roll(signatures, round(degrees / _STEP), axis=-1)


def _is_level(pose: Pose) -> bool:
    return _is_near(pose, Pose())


def _is_near(pose: Pose, other: Pose) -> bool:
    is_same_hand = pose.is_flipped == other.is_flipped
    return is_same_hand and abs(_signed(pose.angle - other.angle)) <= _NEARLY_LEVEL


def _signed(degrees: float) -> float:
    return float((degrees + 180) % 360 - 180)


def _unit(values: np.ndarray) -> np.ndarray:
    return (values / max(np.linalg.norm(values), 1e-9)).astype(np.float32)
