"""The staged photographs are what they claim, since other tests take them as the truth."""

import numpy as np
import pytest
from PIL import Image

from benchmarks.moths import draw_moth
from benchmarks.stages import Stage, draw_stages, photograph

RED_BAR = Image.new("RGBA", (200, 40), "red")


@pytest.mark.parametrize("angle", [-60, 0, 25])
def test_the_mask_and_the_angle_are_true(angle):
    taken = photograph(RED_BAR, Stage(shadow=0.4), np.random.default_rng(0), angle)
    is_red = np.asarray(taken.picture)[..., 1] < 110
    assert (is_red & taken.mask).sum() / (is_red | taken.mask).sum() > 0.97

    down, right = np.nonzero(taken.mask)
    moments = np.cov(right, -down)
    long_axis = np.degrees(np.arctan2(2 * moments[0, 1], moments[0, 0] - moments[1, 1])) / 2
    assert taken.angle == angle == pytest.approx(long_axis, abs=0.5)


def test_a_seed_fixes_the_stages_and_their_photographs():
    assert draw_stages(4, 0) == draw_stages(12, 0)[:4]
    assert not set(draw_stages(12, 0)) & set(draw_stages(12, 1))
    moth = draw_moth(0, np.random.default_rng(0))
    for stage in draw_stages(3, 0):
        first, again, other = (photograph(moth, stage, np.random.default_rng(n)) for n in (1, 1, 2))
        assert first.picture == again.picture != other.picture
