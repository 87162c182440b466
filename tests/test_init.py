import numpy as np
import pytest

from tinygrad_edu import init

VARIANCES = {
    "lecun": 1 / 200,
    "xavier": 2 / 800,
    "glorot": 2 / 800,
    "he": 2 / 200,
    "kaiming": 2 / 200,
}
NAMES = [f"{scheme}_{law}" for scheme in VARIANCES for law in ("normal", "uniform")]


@pytest.mark.parametrize("name", NAMES)
def test_moments_are_those_of_the_named_law(name):
    scheme, law = name.split("_")
    w = getattr(init, name)(200, 600, rng=0)
    assert w.shape == (600, 200)
    assert abs(w.mean()) < 0.01 * w.std()
    assert w.var() == pytest.approx(VARIANCES[scheme], rel=0.02)
    kurtosis = np.mean(w**4) / w.var() ** 2
    assert kurtosis == pytest.approx(3 if law == "normal" else 1.8, abs=0.06)


def test_xavier_uniform_has_the_limit_in_glorot_and_bengio():
    limit = np.sqrt(6) / np.sqrt(200 + 600)
    assert 0.999 * limit < abs(init.xavier_uniform(200, 600, rng=0)).max() <= limit


@pytest.mark.parametrize("name", NAMES)
def test_a_seed_repeats_and_a_generator_moves_on(name):
    draw, rng = getattr(init, name), np.random.default_rng(7)
    assert np.array_equal(draw(3, 2, rng=7), draw(3, 2, rng=rng))
    assert not np.array_equal(draw(3, 2, rng=7), draw(3, 2, rng=rng))
    assert not np.array_equal(draw(3, 2), draw(3, 2))


@pytest.mark.parametrize("size", [0, -1, 2.5, (3, 2), "3"])
def test_a_bad_size_is_refused(size):
    with pytest.raises(ValueError, match="whole numbers"):
        init.he_normal(size, 3)
