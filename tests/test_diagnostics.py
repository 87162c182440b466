import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu import Value, init, nn

seeds = st.integers(0, 2**32)


def quadratic(eigenvalues, rng):
    """An error with these curvatures along random axes and its bottom at zero, and the axes."""
    axes = np.linalg.qr(rng.normal(size=(len(eigenvalues),) * 2))[0]
    return lambda w: (eigenvalues * (w @ axes) ** 2).sum() / 2, axes


def descend(error, start, rate, steps):
    w = Value(start)
    for _ in range(steps):
        error(w).backward()
        w.data -= rate * w.grad
    return w.data


# curvature


@given(seeds)
def test_curvature_recovers_a_bowl_that_was_built_to_order(seed):
    rng = np.random.default_rng(seed)
    error, axes = quadratic(np.array([0.5, 2, 3, 20]), rng)
    w = Value(rng.normal(size=4))
    bowl = tg.curvature(error(w), w)
    np.testing.assert_allclose(bowl.eigenvalues, [0.5, 2, 3, 20])
    assert (bowl.shape, bowl.condition, bowl.max_rate) == pytest.approx(("bowl", 40, 0.1))
    assert abs(bowl.slow_direction @ axes[:, 0]) == pytest.approx(1)
    assert not w.grad.any()


@pytest.mark.parametrize("seed", range(4))
def test_just_under_the_largest_rate_converges_and_just_over_diverges(seed):
    rng = np.random.default_rng(seed)
    X, t = rng.normal(size=(30, 3)), rng.normal(size=30)
    best, w = np.linalg.lstsq(X, t)[0], Value(rng.normal(size=3))

    def error(w):
        return nn.mse_loss(X @ w, t)

    rate = tg.curvature(error(w), w).max_rate
    start, under, over = (
        np.linalg.norm(descend(error, w.data, share * rate, 600) - best)
        for share in (0, 0.99, 1.01)
    )
    assert under < 1e-4 * start
    assert over > 1e3 * start


@pytest.mark.parametrize("share", [0.1, 0.5, 0.99])
def test_the_steps_predicted_are_enough_and_one_fewer_is_not(share):
    error, axes = quadratic(np.array([1, 3, 8]), np.random.default_rng(0))
    w = Value(axes.sum(axis=1))  # 1 from the bottom along each axis
    bowl = tg.curvature(error(w), w)
    rate = share * bowl.max_rate
    steps = bowl.steps(rate, shrink=100)
    short, enough = (abs(descend(error, w.data, rate, n) @ axes).max() for n in (steps - 1, steps))
    assert enough <= 0.01 < short


def test_several_leaves_give_the_hessian_worked_by_hand():
    a, b, unused = Value([1.0, 2.0], label="a"), Value(3.0, label="b"), Value(0.0)
    found = tg.curvature(a[0] ** 2 * a[1] + a[1] * b**2, [a, b, a, unused])
    assert found.hessian.tolist() == [[4, 2, 0, 0], [2, 0, 6, 0], [0, 6, 4, 0], [0, 0, 0, 0]]
    assert found.names == ["a[0]", "a[1]", "b", "w2"]


def test_a_models_hessian_matches_differences_of_its_gradient():
    model, X = nn.MLP([2, 2, 2], rng=0), np.random.default_rng(0).normal(size=(5, 2))
    params = model.parameters()

    def error():
        return nn.cross_entropy(model(X), [0, 1, 1, 0, 1])

    def gradient():
        return np.concatenate([g.data.ravel() for g in tg.gradients(error(), params)])

    found, before = tg.curvature(error(), params), gradient()
    params[0].data[0, 1] += 1e-7
    np.testing.assert_allclose(found.hessian[1], (gradient() - before) / 1e-7, atol=1e-6)
    assert found.names[1] == "W1[0, 1]"


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
@pytest.mark.parametrize(
    ("eigenvalues", "shape"),
    [
        ([1e-3, 1, 2], "bowl"),
        ([0, 1, 2], "trough"),
        ([-1e-3, 0, 2], "saddle"),
        ([-2, -1, 0], "hill"),
        ([0, 0, 0], "plane"),
    ],
)
def test_each_shape_is_called_by_its_name_at_any_scale(eigenvalues, shape, scale, dtype):
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0].astype(dtype)
    w = Value(np.ones(3, dtype))
    found = tg.curvature(scale * (np.array(eigenvalues, dtype) * (w @ axes) ** 2).sum(), w)
    assert found.shape == shape
    assert f"A {shape}" in str(found)
    assert (found.condition < math.inf) == (shape == "bowl")
    assert (found.steps() < math.inf) == (shape in ("bowl", "trough"))


def test_a_trough_whose_floor_slopes_promises_no_arrival():
    w = Value([1.0, 1.0])
    found = tg.curvature(w[0] ** 2 + w[1], w)
    assert found.steps() == math.inf
    assert "sloping floor" in str(found)


@pytest.mark.parametrize(
    ("sign", "words"), [(1, "chips against <k>"), (-1, "chips and <k> together")]
)
def test_the_slow_direction_is_put_in_words(sign, words):
    fish, chips, ketchup = (Value(1.0, label=name) for name in ("fish", "chips", "<k>"))
    E = fish**2 + (chips + sign * ketchup) ** 2 + 0.01 * chips**2
    found = tg.curvature(E, [fish, chips, ketchup])
    assert words in str(found)
    assert words.replace("<k>", "&lt;k&gt;") in found._repr_html_()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda w: tg.curvature(w.sum(), [w, Value(np.zeros(1999))]), "2,000 weights.*2,001"),
        (lambda w: tg.curvature(w**2, w), r"\.sum\(\)"),
        (lambda w: tg.curvature(w.sum(), w.data), "expected a Value"),
        (lambda w: tg.curvature(w.sum(), Value(1.0)), "not computed from"),
        (lambda w: tg.curvature(lambda w: w.sum(), w), "computed error"),
        (lambda w: tg.curvature(w.sum(), nn.Linear(1, 1)), r"parameters\(\)"),
        (lambda w: tg.curvature(w.sum(), w, names=["a"]), "1 names for 2"),
        (lambda w: tg.curvature(w @ w, w).steps(rate=-1), "rate above 0"),
    ],
)
def test_curvature_names_a_mistake(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake(Value([1.0, 2.0]))


def test_curvature_refuses_a_point_that_has_none():
    w = Value(-1.0)
    with pytest.warns(RuntimeWarning, match="sqrt"), pytest.raises(ValueError, match="NaN"):
        tg.curvature(np.sqrt(w), w)


# init_report

X = np.random.default_rng(0).normal(size=(200, 100))


def normal(sd):
    return lambda n, units, rng: rng.normal(0, sd, (units, n))


def test_every_column_against_a_network_small_enough_to_do_by_hand():
    model = nn.Sequential(nn.Linear(1, 4), nn.ReLU(), nn.Linear(4, 1, bias=False), nn.Tanh())
    model.load_state_dict(
        {"0.weight": [[1], [1], [2], [-2]], "0.bias": [0, 0, 0, 0], "2.weight": [[1, 0, 0, 0]]}
    )
    first, last = tg.init_report(model, [[1], [3]]).layers
    assert (first.predicted, last.predicted) == (2.5 * 5, 1 * 7.5)
    assert (first.measured, last.measured) == (np.var([1, 1, 2, -2, 3, 3, 6, -6]), 1)
    assert (first.dead, last.saturated, first.identical, last.identical) == (0.25, 0.5, 2, 0)
    assert first.gradient == pytest.approx(last.gradient / 2)  # one unit in four gets it all
    assert not model[0].weight.grad.any()


@pytest.mark.parametrize("sd", [0.01, 0.1, 1])
def test_the_predicted_variance_is_measured(sd):
    model = nn.MLP([100, 300, 300, 300], nn.ReLU, init=normal(sd), rng=1)
    for layer in tg.init_report(model, X + 1).layers:
        assert layer.measured == pytest.approx(layer.predicted, rel=0.2)


@pytest.mark.parametrize(
    ("activation", "start", "depth", "scale", "verdict", "words"),
    [
        (nn.Tanh, init.xavier_uniform, 10, 1, "healthy", "Healthy"),
        (nn.Sigmoid, init.xavier_uniform, 2, 1, "healthy", "Healthy"),
        (nn.ReLU, init.he_normal, 20, 1, "healthy", "Healthy"),
        (nn.Sigmoid, normal(1), 2, 1, "saturated", "too large: use init.xavier"),
        (nn.Sigmoid, init.xavier_uniform, 2, 255, "saturated", "standardise the data"),
        (nn.ReLU, normal(1), 3, 2, "exploding", "too large: use init.he"),
        (nn.ReLU, init.xavier_uniform, 12, 1, "fading", "init.he_normal"),
        (nn.Tanh, normal(0.001), 2, 1, "fading", "too small"),
        (nn.Sigmoid, init.xavier_uniform, 10, 1, "vanishing gradient", "fewer layers"),
        (nn.Tanh, lambda n, m, rng: np.full((m, n), 0.1), 2, 1, "identical", "never differ"),
        (nn.ReLU, lambda n, m, rng: np.zeros((m, n)), 2, 1, "identical", "never differ"),
    ],
)
def test_verdicts(activation, start, depth, scale, verdict, words):
    report = tg.init_report(nn.MLP([100] * depth + [10], activation, init=start, rng=1), scale * X)
    assert report.verdict == verdict
    assert words in " ".join(str(report).split())
    assert words in report._repr_html_()
    assert str(report).isascii()


def test_dead_units_are_found():
    model = nn.MLP([100, 20, 1], nn.ReLU, rng=0)
    model[0].bias.data[:15] = -10
    report = tg.init_report(model, X)
    assert (report.verdict, report.layers[0].dead) == ("dead", 0.75)


def test_equal_units_are_called_stuck_only_if_they_are():
    model = nn.MLP([100, 5, 3], rng=0)
    model[0].weight.data[:] = 0.1
    report = tg.init_report(model, X)
    assert report.verdict == "identical"
    assert "never" not in str(report)
    regression = nn.Linear(100, 3, init=lambda n, m, rng: np.zeros((m, n)))
    assert tg.init_report(regression, X).verdict == "healthy"


def test_a_model_of_ones_own_is_read_in_the_order_it_runs_even_under_no_grad():
    class Own(nn.Module):
        def __init__(self):
            self.top, self.middle = nn.Linear(4, 1, rng=0), nn.Linear(4, 4, rng=1)
            self.bottom = nn.Linear(100, 4, rng=2)

        def forward(self, x):
            h = 1 / (1 + np.exp(-self.bottom(x)))
            return self.top(np.sin(self.middle(self.middle(h).relu())))

    with tg.no_grad():
        layers = tg.init_report(Own(), X).layers
    assert [layer.activation for layer in layers] == ["sigmoid", "relu", "other", "none"]
    assert all(layer.gradient > 0 for layer in layers)


@pytest.mark.parametrize(
    ("model", "inputs", "message"),
    [
        (np.tanh, X, "nn.Module"),
        (nn.Tanh(), X, "nn.Linear"),
        (nn.Tanh(), Value(X), "nn.Linear"),
        (nn.Linear(100, 2), X[:0], "empty"),
        (nn.Linear(100, 2), X * np.nan, "NaN"),
    ],
)
def test_init_report_names_a_mistake(model, inputs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tg.init_report(model, inputs)


@pytest.mark.parametrize("unit", [1, 1e6, 1e-12])
def test_a_line_through_the_years_is_a_bowl_in_any_units(unit):
    x, w = np.arange(2015, 2025) * unit, tg.Value([0.0, 0.0])
    report = tg.curvature(((w[0] + w[1] * x - np.arange(10)) ** 2).sum() / 2, w)
    trace, determinant = 10 + x @ x, 100 * x.var()
    assert report.shape == "bowl"
    assert report.condition == pytest.approx(trace**2 / determinant, rel=1e-6)
    v = tg.Value([0.0, 0.0, 0.0])
    twice = tg.curvature(((v[0] + (v[1] + v[2]) * x) ** 2).sum(), v)
    assert (twice.shape, np.count_nonzero(twice.eigenvalues)) == ("trough", 2)


def test_slight_curvature_is_told_from_rounding_error():
    w = tg.Value([1.0, 1.0])
    assert tg.curvature(w[0] ** 2 - 1e-20 * w[1] ** 2, w).shape == "saddle"
    assert tg.curvature(-(w[0] ** 2) - 1e-20 * w[1] ** 2, w).eigenvalues[1] < 0
    for seed in range(20):  # centring cancels the bias, but for rounding
        x, t = np.random.default_rng(seed).normal(size=(2, 7))
        z = w[0] * x + w[1]
        assert tg.curvature(((z - z.mean() - t) ** 2).sum(), w).shape == "trough"


@pytest.mark.parametrize("pool_first", [False, True])
def test_init_report_on_convolutions(pool_first):
    def report(start):
        between = [nn.ReLU(), nn.MaxPool2d(2)][:: -1 if pool_first else 1]
        first = nn.Conv2d(4, 64, 3, padding=1, init=start, rng=0)
        model = nn.Sequential(first, *between, nn.Flatten(), nn.Linear(256, 3, rng=1))
        return tg.init_report(model, np.random.default_rng(2).normal(size=(200, 4, 4, 4)))

    he = report(tg.init.he_normal)
    row = he.layers[0]
    assert (he.verdict, row.size, row.activation) == ("healthy", (36, 64), "relu")
    # He's gain is 2, and of the pixels in the windows (10/12)**2 are not padding.
    assert [row.predicted, row.measured] == pytest.approx([2 * (10 / 12) ** 2] * 2, rel=0.06)
    assert report(lambda n, units, rng: np.ones((units, n))).verdict == "identical"
