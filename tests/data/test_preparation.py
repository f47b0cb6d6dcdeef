"""Cutting out, levelling and scaling, on drawn moths whose masks and angles are known."""

import io
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image, ImageDraw
from skimage import data

from benchmarks.moths import draw_moth
from benchmarks.stages import Prop, Stage, photograph
from cnnlda_app.data.images import decode
from cnnlda_app.data.preparation.guide import Guide, learn_guide
from cnnlda_app.data.preparation.poses import Body, Pose, learn_template
from cnnlda_app.data.preparation.regions import resized, resized_mask
from cnnlda_app.data.preparation.shot import Shot
from cnnlda_app.features.finder import Finder
from cnnlda_app.util.progress import silent

SMALL = Stage(frame=(320, 240), scale=0.9)


class NoEye:
    def look(self, colours):
        pytest.fail("the network was used")


@pytest.fixture(scope="module")
def eye():
    return Finder("cpu", silent)


def shot_of(picture):
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=0)
    return Shot(decode(io.BytesIO(file.getvalue())), None, partial(io.BytesIO, file.getvalue()))


def staged(stage, number=0, angle=None, species=0, pale=False):
    moth = draw_moth(species, np.random.default_rng(number), pale=pale)
    taken = photograph(moth, stage, np.random.default_rng(number), angle)
    return shot_of(taken.picture), taken.mask


def guide_for(stage, eye=None, count=6):
    return learn_guide([staged(stage, n, species=n % 3)[0] for n in range(count)], eye or NoEye())[
        0
    ]


@pytest.fixture(scope="module")
def plain_guide():
    return guide_for(SMALL)


def overlap(outline, truth):
    mask = outline.mask(outline.finding.kept)
    truth = resized_mask(truth, mask.shape)
    return (mask & truth).sum() / (mask | truth).sum()


def prepared(guide, shot, eye=None):
    images, specimen = guide.prepare(shot, guide.outline(shot, eye or NoEye()))
    return images[0].astype(float), specimen


@pytest.mark.parametrize(
    ("changes", "pale"),
    [
        ({}, True),
        ({"board": "blue", "shadow": 0.35}, False),
        ({"board": "grey", "vignette": 0.35}, True),
        ({"place": (0, 0)}, False),
    ],
    ids=["pale on white", "shadow", "vignette", "touching the frame"],
)
def test_a_plain_board_needs_no_network(plain_guide, changes, pale):
    shot, truth = staged(replace(SMALL, **changes), pale=pale)
    assert overlap(plain_guide.outline(shot, NoEye()), truth) > 0.88


def test_board_place_scale_and_angle_leave_the_same_picture(plain_guide):
    first, specimen = prepared(plain_guide, staged(SMALL, 9, angle=0)[0])
    other = Stage(board="green", frame=(900, 700), scale=0.5, place=(0.3, 0.6), shadow=0.3)
    second, turned = prepared(plain_guide, staged(other, 9, angle=137)[0])
    stranger, _ = prepared(plain_guide, staged(SMALL, 9, angle=0, species=1)[0])
    assert np.abs(first - second).mean() < min(5, np.abs(first - stranger).mean() / 3)
    assert turned.poses[0].angle == pytest.approx(-137, abs=2)
    assert turned.length / specimen.length == pytest.approx(350 / 216, rel=0.04)
    assert turned.area / specimen.area == pytest.approx((350 / 216) ** 2, rel=0.1)
    greenness = second[..., 1] - np.maximum(second[..., 0], second[..., 2])
    assert (greenness > 15).mean() < 0.002  # no halo of the board


def test_a_small_specimen_keeps_the_detail_of_its_file():
    picture = Image.new("RGB", (2688, 1792), "white")
    pen = ImageDraw.Draw(picture)
    pen.ellipse((300, 300, 700, 520), (150, 60, 20))
    for x in range(400, 600, 12):  # two pixels at working size, which blurs them
        pen.rectangle((x, 360, x + 5, 460), (20, 20, 20))
    shot = shot_of(picture)
    guide, _ = learn_guide([shot], NoEye())
    contrasts = []
    for each in (shot, replace(shot, open_original=None)):
        red = prepared(guide, each)[0][..., 0]
        height, width = red.shape
        contrasts.append(np.ptp(red[height // 2, width * 2 // 5 : width * 3 // 5]))
    assert contrasts[0] > max(110, 1.5 * contrasts[1])


def test_props_are_left_out_even_if_every_photograph_has_the_same(eye):
    props = (Prop("card", 1), Prop("ruler", 0), Prop("label", 3))
    stage = Stage(board="cork", props=props, scale=0.5, shadow=0.3)
    guide = guide_for(stage, eye, count=4)
    elsewhere = Stage(board="cloth", props=props[1:], scale=0.5, tilt=60)
    for shot, truth in (staged(stage, 7), staged(elsewhere, 8)):
        outline = guide.outline(shot, eye)
        assert outline.finding.route == "network"
        assert overlap(outline, truth) > 0.85


def test_a_guide_from_plain_boards_copes_with_clutter(plain_guide, eye):
    shot, truth = staged(Stage(board="blue", props=(Prop("card", 1), Prop("ruler", 0)), scale=0.5))
    outline = plain_guide.outline(shot, eye)
    assert overlap(outline, truth) > 0.85
    assert len(outline.finding.parts) > len(outline.finding.kept)  # the props can be clicked


def wings(places):
    picture = Image.new("RGB", (320, 240), (230, 230, 230))
    for x, y in places:
        ImageDraw.Draw(picture).ellipse((x, y, x + 90, y + 50), (90, 40, 20))
    return shot_of(picture)


def test_detached_wings_make_one_specimen():
    _, (outline,) = learn_guide([wings([(50, 40), (170, 40), (55, 120), (165, 120)])], NoEye())
    assert len(outline.finding.kept) == 4


def test_a_users_mask_wins(plain_guide):
    shot = wings([(50, 40), (170, 140)])
    mask = np.zeros(shot.pixels.shape[:2], np.uint8)
    mask[45:85, 60:130] = 255
    outline = plain_guide.outline(replace(shot, mask=mask), NoEye())
    assert (outline.mask(outline.finding.kept) == (mask > 0)).all()


def test_digits_and_textures_stay_whole(eye):
    digits = []
    for text in "6969":
        picture = Image.new("L", (112, 112))
        ImageDraw.Draw(picture).text((30, 5), text, 255, font_size=90)
        digits.append(shot_of(picture))
    textures = [Shot(each()[:200, :200, None]) for each in (data.brick, data.grass, data.gravel)]
    tiny = [Shot(np.zeros((28, 28, 1), np.uint8))]
    for shots, reason in ((digits, "strokes"), (textures, "no outline"), (tiny, "too small")):
        habits = learn_guide(shots, eye)[0].habits
        assert reason in habits.why_whole
        assert habits.canvas is None


def casts_found(boards):
    """For each board, under its light: the mean cast taken out of its photographs."""
    stages = [replace(SMALL, board=board, cast=light) for board, light in boards]
    shots = [staged(stage, n)[0] for stage in stages for n in range(5)]
    guide, outlines = learn_guide(shots, NoEye())
    casts = [guide.prepare(*pair)[1].cast for pair in zip(shots, outlines, strict=True)]
    return np.reshape(casts, (len(stages), 5, 2)).mean(axis=1)


def test_a_cast_is_taken_out_but_a_coloured_board_is_no_cast():
    white, warm = (1, 1, 1), (1.12, 1, 0.85)
    casts = casts_found([("grey", white), ("grey", warm), ("blue", white)])
    assert casts == pytest.approx(np.array([[0, 0], np.log(warm)[::2], [0, 0]]), abs=0.03)
    assert not casts_found([("grey", white), ("cream", white)]).any()


def test_a_card_shows_the_cast_on_a_coloured_board(plain_guide, eye):
    stage = Stage(board="green", props=(Prop("card", 1),), scale=0.5, cast=(0.88, 1, 1.08))
    _, specimen = prepared(plain_guide, staged(stage)[0], eye)
    assert specimen.cast == pytest.approx(np.log([0.88, 1.08]), abs=0.04)


def body_of(picture, pose):
    picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if pose.is_flipped else picture
    pixels = np.asarray(picture.rotate(pose.angle, Image.Resampling.BILINEAR, expand=True))
    return Body(pixels[..., :3].copy(), pixels[..., 3] > 127)


@pytest.mark.parametrize("is_one_side", [False, True])
def test_any_pose_is_undone_and_single_wings_get_one_hand(is_one_side):
    rng, bodies, poses = np.random.default_rng(0), [], []
    for number in range(12):
        moth = draw_moth(number % 3, rng).reduce(2)
        moth = moth.crop((0, 0, moth.width * 9 // 20, moth.height)) if is_one_side else moth
        poses.append(Pose(angle=rng.uniform(0, 360), is_flipped=is_one_side and number % 2))
        bodies.append(body_of(moth, poses[-1]))
    template = learn_template([body.signature for body in bodies[:8]])
    results = [
        template.poses(body.signature)[0][0].matrix @ pose.matrix
        for body, pose in zip(bodies, poses, strict=True)
    ]
    assert template.is_handed == is_one_side
    assert np.ptp(results, axis=0).max() < 0.25
    if not is_one_side:
        assert results[0] == pytest.approx(np.eye(2), abs=0.05)  # head up


def test_ends_that_look_alike_give_both_poses():
    shots = [wings([(50 + 9 * n, 40)]) for n in range(3)]
    guide, _ = learn_guide(
        [
            shot_of(Image.fromarray(s.pixels).rotate(70 * n, fillcolor=(230,) * 3, expand=True))
            for n, s in enumerate(shots)
        ],
        NoEye(),
    )
    guide = replace(guide, habits=guide.habits.model_copy(update={"upright_share": 0}))
    images, specimen = guide.prepare(shots[0], guide.outline(shots[0], NoEye()))
    assert len(images) == 2
    assert abs(specimen.poses[0].angle - specimen.poses[1].angle) == pytest.approx(180, abs=3)


def test_a_stored_guide_prepares_alike(plain_guide):
    shot, _ = staged(SMALL, 11, angle=40)
    restored = Guide.restore(plain_guide.arrays())
    assert (prepared(restored, shot)[0] == prepared(plain_guide, shot)[0]).all()


def spider(size, board=(235, 235, 235), leg=0.006, reach=0.4):
    """Its legs span `reach` of the height to either side."""
    picture, centre, unit = Image.new("RGB", size, board), np.array(size) / 2, size[1] * reach
    pen = ImageDraw.Draw(picture)
    for angle in np.radians([-50, -20, 15, 45, 135, 165, 200, 230]):
        end = centre + unit * np.array([np.cos(angle), np.sin(angle)])
        pen.line([tuple(centre), tuple(end)], (90, 50, 25), round(leg * unit / 0.4))
    for box, colour in (((-0.15, -0.1, 0.15, 0.45), (120, 70, 30)), ((-0.08, -0.25, 0.08, 0), 0)):
        pen.ellipse(tuple(np.tile(centre, 2) + unit * np.array(box)), colour)
    return picture


def test_legs_are_kept_but_have_no_say_in_the_scale(eye):
    shots = [shot_of(spider((400, 300), leg=leg)) for leg in (0.006, 0.01, 0.014)]
    guide, outlines = learn_guide(shots, NoEye())
    masks = [each.mask(each.finding.kept) for each in outlines]
    radii = [Body(shot.colours, mask).radius for shot, mask in zip(shots, masks, strict=True)]
    assert max(radii) < 1.1 * min(radii)
    assert all(np.ptp(np.nonzero(mask)[1]) > 215 for mask in masks)
    tiny = Image.new("RGB", (2400, 1800), (235, 235, 235))
    tiny.paste(spider((400, 300), leg=0.01), (300, 300))
    near, far = (prepared(guide, each, eye)[0] for each in (shots[1], shot_of(tiny)))
    assert np.abs(near - far).mean() < 0.3 * np.abs(near - 255).mean()


def test_the_board_between_legs_is_not_kept(plain_guide, eye):
    picture = spider((600, 450), board=(150, 190, 230))
    ImageDraw.Draw(picture).rectangle((430, 420, 580, 428), "black")
    shot = shot_of(picture)
    outline = plain_guide.outline(shot, eye)
    assert outline.finding.route == "network"
    assert (shot.colours[outline.mask(outline.finding.kept)][:, 2] > 200).mean() < 0.02


@pytest.mark.parametrize("frame", ["table", "microscope", "clear corners"])
def test_a_board_within_a_frame_is_still_the_board(plain_guide, frame):
    board = spider((300, 300), board=(235, 225, 190), reach=0.3)
    picture = Image.new("RGB", (400, 320), (110, 120, 130) if frame == "table" else (5, 5, 5))
    field = Image.new("L", board.size, 255 if frame == "table" else 0)
    ImageDraw.Draw(field).ellipse((0, 0, 299, 299), 255)
    picture.paste(board, (50, 10), field)
    shot = shot_of(picture)
    if frame == "clear corners":
        turned = np.asarray(board.convert("RGBA").rotate(30, Image.Resampling.BICUBIC, expand=True))
        shot = Shot(turned[..., :3].copy(), turned[..., 3].copy())
    outline = plain_guide.outline(shot, NoEye())
    assert outline.finding.route == "plain"
    assert 1000 < outline.mask(outline.finding.kept).sum() < 3500


def test_pale_tips_of_dark_wings_are_kept(plain_guide, eye):
    rng = np.random.default_rng(0)
    moth = np.array(draw_moth(0, rng))
    tips = np.abs(np.linspace(-1, 1, moth.shape[1])) > 0.5
    mottled = resized(rng.normal(238, 5, (20, 30)).astype(np.uint8), moth.shape)
    moth[:, tips, :3] = mottled[:, tips, None]
    wings = Image.fromarray(moth).resize((360, 360 * len(moth) // moth.shape[1]))
    picture, truth = Image.new("RGB", (440, 330), (225,) * 3), Image.new("L", (440, 330))
    picture.paste(wings, (40, 30), wings)
    truth.paste(wings.getchannel("A"), (40, 30))
    assert overlap(plain_guide.outline(shot_of(picture), eye), np.asarray(truth) > 127) > 0.9


def test_a_faintly_cream_board_alone_is_no_evidence_of_a_cast():
    assert not casts_found([("grey", (1.04, 1, 0.93))]).any()


def test_a_guide_that_is_learnt_again_keeps_its_way_up(plain_guide):
    shots = [staged(SMALL, number, angle=180)[0] for number in range(3)]
    for earlier, angle in ((None, 0), (plain_guide, 180)):
        guide, _ = learn_guide(shots, NoEye(), earlier=earlier)
        assert abs(prepared(guide, shots[0])[1].poses[0].angle) == pytest.approx(angle, abs=4)
