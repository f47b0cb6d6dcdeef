import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from cnnlda_app.compute.centroids import class_means
from cnnlda_app.compute.rows import LazyRows
from cnnlda_app.stats import contrasts as contrasts_module
from cnnlda_app.stats import metric
from cnnlda_app.stats.contrasts import take_contrasts
from cnnlda_app.stats.estimator import estimate_distances
from cnnlda_app.stats.left_out import leave_out
from tests import designs


def arrays(table):
    labels = np.unique(table["kind"], return_inverse=True)[1]
    return table.filter(regex=r"^m\d").to_numpy(), labels, table["specimen"].to_numpy()


def scatter(features, labels, groups):
    """The slow way: each specimen counts once in each of its classes."""
    total = 0
    for label in np.unique(labels):
        cells = [features[(labels == label) & (groups == g)] for g in set(groups[labels == label])]
        mean = np.mean([cell.mean(axis=0) for cell in cells], axis=0)
        total = total + sum((cell - mean).T @ (cell - mean) / len(cell) for cell in cells)
    return total


@pytest.mark.parametrize(
    ("width", "never_wide", "paired"),
    [(5, 500, False), (5, 500, True), (20, 0, False), (60, 0, True)],
)
def test_leaving_out_equals_refitting(monkeypatch, width, never_wide, paired):
    monkeypatch.setattr(contrasts_module, "_NEVER_WIDE", never_wide)
    monkeypatch.setattr(metric, "_likeliest", lambda *_: 0.7)
    monkeypatch.setattr(metric, "_minor_variance", lambda *_: 0.7 * width)
    rng = np.random.default_rng(0)
    table = designs.draw(rng.normal(size=(3, width)), [5, 6, 4], rng, "chained", 3, paired)
    features, labels, groups = arrays(table.drop(index=[0, 7, 8]))
    found = leave_out(take_contrasts(features, labels, groups), is_whitened=True)

    cells = sorted(set(zip(labels, groups, strict=True)))
    points = np.array([features[(labels == k) & (groups == g)].mean(axis=0) for k, g in cells])
    own = np.array([label for label, _ in cells])
    means, sizes = class_means(points, own), np.bincount(own)
    contrasts = (points - means[own]) * np.sqrt(sizes / (sizes - 1))[own, None]
    means -= means.mean(axis=0)
    noise, lines = [], []
    groups_of = [[g for k, g in cells if k == label] for label in range(3)]
    for contrast, (label, group) in zip(contrasts, cells, strict=True):
        kept = groups != group
        rest = scatter(features[kept], labels[kept], groups[kept]) + 0.7 * np.eye(width)
        noise.append(contrast @ np.linalg.solve(rest, contrast))
        # A specimen is part of the mean of each class that it is in, and that is no spread.
        is_in = np.array([[(k, g) in cells for k in range(3)] for g in groups_of[label]])
        surplus = is_in[groups_of[label].index(group)] - is_in.mean(axis=0)
        pull = found.class_noise[label] * surplus / sizes * np.sqrt(len(is_in) / (len(is_in) - 1))
        lines.append(means @ np.linalg.solve(rest, contrast) - pull)
    whole = scatter(features, labels, groups) + 0.7 * np.eye(width)
    np.testing.assert_allclose(found.means, means @ np.linalg.solve(whole, means.T), atol=1e-9)
    assert found.noise == pytest.approx(np.mean(noise))
    np.testing.assert_allclose(found.line_scatter, np.transpose(lines) @ lines / len(lines))


def test_euclidean_squares_are_the_mean_products_of_different_specimens():
    rng = np.random.default_rng(1)
    features, labels, groups = arrays(designs.draw(rng.normal(size=(2, 4)), [2, 5], rng))
    a, b = features[:2], features[2:]
    within = [((x @ x.T).sum() - (x**2).sum()) / (len(x) * (len(x) - 1)) for x in (a, b)]
    found = estimate_distances(features, labels, groups, in_sds=False)
    assert found.squares[0, 1] == pytest.approx(sum(within) - 2 * (a @ b.T).mean())


@pytest.mark.parametrize("width", [6, 100, 600])
@pytest.mark.parametrize(("size", "repeats"), [(2, 40), (3, 40), (10, 20)])
def test_twins_are_at_zero_on_average_whatever_their_size(size, repeats, width):
    rng, squares, covered = np.random.default_rng(size), [], []
    for _ in range(repeats):
        features, labels, groups = arrays(designs.draw(np.zeros((8, width)), [size] * 8, rng))
        features = features * np.arange(1, width + 1) ** -0.5 * rng.lognormal(0, 0.3, (8 * size, 1))
        found = estimate_distances(features.astype(np.float32), labels, groups)
        squares.append(squareform(found.squares, checks=False).mean())
        covered.append((squareform(found.low, checks=False) == 0).mean())
    assert abs(np.mean(squares)) < 3 * np.std(squares) / np.sqrt(repeats)
    assert np.mean(covered) > 0.93


@pytest.mark.parametrize("size", [2, 3, 10, 300])
def test_intervals_cover_the_true_distance(size):
    rng, covered = np.random.default_rng(size), []
    for _ in range(25):
        means = rng.normal(size=(12, 6)) * 2
        found = estimate_distances(*arrays(designs.draw(means, [size] * 12, rng, "body size")))
        low, high = (squareform(bound, checks=False) for bound in (found.low, found.high))
        covered += [*((low <= pdist(means)) & (pdist(means) <= high))]
    assert 0.9 <= np.mean(covered) <= 0.98


def test_shared_specimens_are_not_taken_for_noise():
    rng = np.random.default_rng(0)
    tables = (designs.draw(np.zeros((3, 6)), [8] * 3, rng, paired=True) for _ in range(60))
    squares = [estimate_distances(*arrays(table)).squares[0, 1] for table in tables]
    assert abs(np.mean(squares)) < 3 * np.std(squares) / np.sqrt(len(squares))


def test_a_sample_of_the_contrasts_gives_the_same_distances(monkeypatch):
    rng = np.random.default_rng(0)
    means = rng.normal(size=(3, 5)) * 2
    features, labels, groups = arrays(designs.draw(means, [300, 300, 40], rng, "chained", 10))
    monkeypatch.setattr(contrasts_module, "MAX_CONTRASTS", 3000)
    lazy = LazyRows(features.shape, features.__getitem__)
    found = np.sqrt(squareform(estimate_distances(lazy, labels, groups).squares, checks=False))
    np.testing.assert_allclose(found, pdist(means), rtol=0.1)


def test_constant_features_and_a_distant_origin_change_nothing():
    rng = np.random.default_rng(0)
    features, labels, groups = arrays(designs.draw(rng.normal(size=(3, 4)) * 2, [60] * 3, rng))
    padded = np.hstack([features + 1e6, np.full((len(features), 2), 7.0)])
    plain, moved = (estimate_distances(each, labels, groups) for each in (features, padded))
    np.testing.assert_allclose(moved.squares, plain.squares, rtol=0.1)
    assert estimate_distances(np.eye(3)[labels], labels, groups) is None


@pytest.mark.parametrize(
    ("classes", "size", "shared"), [(5, 2, 2), (2, 20, 20), (20, 4, 1), (2, 20, 10)]
)
def test_specimens_in_several_classes_keep_the_unit_of_wide_features(classes, size, shared):
    rng = np.random.default_rng(0)
    means = rng.normal(size=(classes, 1000)) / 2
    labels, places = np.divmod(np.arange(classes * size), size)
    groups = np.where(places < shared, places, np.arange(len(labels)))
    common, own = rng.normal(size=(2, len(labels), 1000)) / np.sqrt(2)
    found = estimate_distances(means[labels] + common[groups] + own, labels, groups)
    distances = np.sqrt(squareform(found.squares, checks=False))
    assert np.median(distances / pdist(means)) == pytest.approx(1, abs=0.15)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("outlier", "ridge"), [(10, None), (30, 1)])
def test_wide_features_with_an_outlier_need_no_double_precision(outlier, ridge, seed):
    rng = np.random.default_rng(seed)
    labels, groups = np.arange(24) % 3, np.arange(24)
    noise = rng.normal(size=(24, 8000))
    noise[0] *= outlier
    features = rng.normal(size=(3, 8000))[labels] + noise
    single, double = (
        estimate_distances(features.astype(kind), labels, groups, ridge=ridge)
        for kind in (np.float32, float)
    )
    for name in ("squares", "low", "high", "units"):
        pairs = (squareform(getattr(each, name), checks=False) for each in (single, double))
        np.testing.assert_allclose(*pairs, rtol=0.01)
