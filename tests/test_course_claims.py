"""What a first course says about learning and initialisation, each claim as an experiment."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu import Value, init, nn, optim

rngs = st.integers(0, 2**32).map(np.random.default_rng)
few = settings(max_examples=8)


def error(w, X, t):
    return nn.mse_loss(X @ w, t, reduction="sum") / 2


def descend(start, X, t, rate, steps):
    """The weights before and after each batch step."""
    w = Value(start)
    optimiser, path = optim.SGD([w], rate), [w.data]
    for _ in range(steps):
        error(w, X, t).backward()
        optimiser.step()
        path.append(w.data)
    return np.array(path)


def largest_eigenvalue(X):
    return np.linalg.norm(X, 2) ** 2


def correlated(rho, rng):
    """Two standardised columns whose correlation is exactly rho."""
    noise = rng.normal(size=(20, 2))
    a, b = np.sqrt(20) * np.linalg.qr(noise - noise.mean(axis=0))[0].T
    return np.column_stack([a, rho * a + np.sqrt(1 - rho**2) * b])


@few
@given(rngs)
def test_l4_iterating_reaches_least_squares(rng):
    X, t = rng.normal(size=(40, 3)), rng.normal(size=40)
    path = descend(rng.normal(size=3), X, t, 1 / largest_eigenvalue(X), 200)
    np.testing.assert_allclose(path[-1], np.linalg.solve(X.T @ X, X.T @ t), atol=1e-9)


@given(rngs)
def test_l5_a_perceptron_approaches_any_generously_feasible_weights(rng):
    X, truth = rng.normal(size=(30, 3)), rng.normal(size=3)
    t = np.sign(X @ truth)
    generous = truth * np.max((X**2).sum(axis=1) / abs(X @ truth)) * rng.uniform(1, 2)
    w = Value(-truth)
    for x, target in zip(X, t):
        before = np.sum((w.data - generous) ** 2)
        if target * (x @ w.data) <= 0:
            (-target * (x @ w)).backward()
            w.data -= w.grad
            assert np.sum((w.data - generous) ** 2) <= before - x @ x


def test_l5_a_perceptrons_outputs_may_get_worse():
    X, w = np.array([[-3, 1], [1, 1], [2, 1]]), Value([1, 1])  # every target is +1
    assert (X @ w.data <= 0).sum() == 1
    (-(X[0] @ w)).backward()
    w.data -= w.grad
    assert (X @ w.data <= 0).sum() == 2


@given(rngs, st.floats(0.01, 0.99))
def test_l5_a_linear_neurons_error_falls_at_any_rate_under_the_limit(rng, share):
    X, t = rng.normal(size=(8, 3)), rng.normal(size=8)
    path = descend(rng.normal(size=3), X, t, share * 2 / largest_eigenvalue(X), 5)
    assert (np.diff(((t - path @ X.T) ** 2).sum(axis=1)) < 0).all()


def test_l5_a_linear_neurons_weight_may_get_worse():
    path = descend([50, 50, 50], np.array([[2, 5, 3]]), [850], 1 / 35, 20)
    np.testing.assert_allclose(path[1], [70, 100, 80])  # chips, at 50, were right
    np.testing.assert_allclose(path[-1], [68.42, 96.05, 77.63], atol=0.005)


@given(rngs)
def test_l6_an_online_step_is_perpendicular_to_the_constraint_plane(rng):
    x, start = rng.normal(size=(2, 4))
    in_plane = np.linalg.svd(x[None])[2][1:]
    for loss in (lambda w: error(w, x, 1.0), lambda w: -(x @ w)):  # the delta rule, the perceptron
        step = tg.grad(loss)(start)
        np.testing.assert_allclose(in_plane @ step / np.linalg.norm(step), 0, atol=1e-12)


@given(rngs)
def test_l6_a_batch_step_is_perpendicular_to_the_contour(rng):
    X, t = rng.normal(size=(6, 2)), rng.normal(size=6)
    w, after = descend(rng.normal(size=2), X, t, 0.01, 1)
    along = (after - w) / np.linalg.norm(after - w)
    across = np.array([-along[1], along[0]])
    rise = [error(w + 1e-3 * d, X, t) - error(w - 1e-3 * d, X, t) for d in (across, along)]
    assert abs(rise[0]) < -1e-8 * rise[1]


@given(rngs, st.integers(1, 4))
def test_l7_the_surface_is_a_bowl_with_hessian_xtx_or_a_trough(rng, rank):
    X = rng.normal(size=(12, rank)) @ np.linalg.qr(rng.normal(size=(4, 4)))[0][:rank]
    t, w, move = rng.normal(size=12), Value(rng.normal(size=4)), rng.normal(size=4)
    E = error(w, X, t)
    E.backward()
    found = tg.curvature(E, w)
    np.testing.assert_allclose(found.hessian, X.T @ X, atol=1e-12)
    taylor = E.item() + w.grad @ move + move @ found.hessian @ move / 2
    assert error(w.data + move, X, t) == pytest.approx(taylor)
    assert found.shape == ("bowl" if rank == 4 else "trough")
    assert np.count_nonzero(found.eigenvalues) == rank
    if rank < 4:
        assert error(w.data + 100 * found.slow_direction, X, t) == pytest.approx(E.item())


@given(rngs, st.floats(0.01, 0.999))
def test_l8_correlation_sets_the_condition_number(rng, rho):
    w = Value([0, 0])
    found = tg.curvature(error(w, correlated(rho, rng), rng.normal(size=20)), w)
    assert found.condition == pytest.approx((1 + rho) / (1 - rho))
    np.testing.assert_allclose(found.slow_direction, np.array([1, -1]) / np.sqrt(2))


@pytest.mark.parametrize(("rho", "steps"), [(0.9, 256), (0.99, 2743)])
def test_l8_correlated_inputs_take_the_predicted_steps(rho, steps):
    X, t, w = correlated(rho, np.random.default_rng(0)), np.zeros(20), Value([1, -1])
    assert tg.curvature(error(w, X, t), w).steps() == steps
    path = descend(w.data, X, t, 1 / largest_eigenvalue(X), steps)
    assert path[-1, 0] <= 1e-6 < path[-2, 0]


@given(rngs, st.floats(-5, 5), st.floats(0.1, 5))
def test_i1_variance_is_mean_squared_distance_and_a_sample_estimates_it(rng, mean, sd):
    sample = rng.normal(mean, sd, size=2500)
    x = Value(sample)
    assert x.var().item() == pytest.approx(sum((sample - sum(sample) / 2500) ** 2) / 2500)
    assert x.mean().item() == pytest.approx(mean, abs=5 * sd / 50)  # five standard errors
    assert x.std().item() == pytest.approx(sd, abs=5 * sd / 70)


@given(rngs, st.floats(-0.99, 0.99))
def test_i2_variances_add_when_uncorrelated_whatever_the_means(rng, rho):
    for r in (rho, 0):
        x, y = Value(correlated(r, rng) * [2, 3] + rng.normal(0, 5, size=2)).T
        assert (x + y).var().item() == pytest.approx(4 + 9 + 2 * (2 * 3 * r))


def test_i3_dice():
    x, y = Value(np.mgrid[1:7, 1:7])
    assert (x.var().item(), (x + y).var().item()) == pytest.approx((35 / 12, 35 / 6))
    assert (x**2).mean().item() == pytest.approx(15.16, abs=0.01)  # often taken for the variance


@given(rngs, st.floats(-100, 100))
def test_i4_scaling_by_c_scales_the_variance_by_its_square(rng, c):
    x = rng.normal(3, 2, size=10)
    assert (c * Value(x)).var().item() == pytest.approx(c**2 * x.var())


@pytest.fixture(scope="module")
def pixels():
    return np.random.default_rng(0).normal(size=(4000, 784))


def test_i5_weights_of_one_saturate_and_barely_learn(pixels):
    slopes = []
    for weight in (1, 1 / 28):
        layer = nn.Linear(784, 1, init=lambda n, m, rng, w=weight: np.full((m, n), w))
        (row,) = tg.init_report(nn.Sequential(layer, nn.Sigmoid()), pixels).layers
        assert row.measured == pytest.approx(784 * weight**2, rel=0.07)
        assert row.saturated == pytest.approx(math.erfc(4 / (28 * weight) / 2**0.5), abs=0.015)
        z = layer(pixels)
        z.sigmoid().sum().backward()
        slopes.append(z.grad.mean())
    assert slopes == pytest.approx([0.014, 0.207], abs=0.003)


@few
@given(rngs, st.integers(50, 300), st.floats(0.01, 2), st.floats(-2, 2))
def test_i6_var_z_is_n_var_w_times_the_mean_square_of_x(rng, n, sd, mean):
    layer = nn.Linear(n, 1000, init=lambda n, m, rng: rng.normal(0, sd, (m, n)), rng=rng)
    z = layer(rng.normal(mean, 1, size=(100, n)))
    assert z.var().item() == pytest.approx(n * sd**2 * (1 + mean**2), rel=0.15)


@pytest.mark.parametrize(("sd", "variance"), [(1 / 28, 1), (1 / 784, 1 / 784)])
def test_i6_it_is_the_variance_that_is_one_over_n(pixels, sd, variance):
    layer = nn.Linear(784, 30, init=lambda n, m, rng: rng.normal(0, sd, (m, n)), rng=1)
    assert layer(pixels).var().item() == pytest.approx(variance, rel=0.04)


@few
@given(rngs, st.sampled_from([optim.SGD, optim.Adam]))
def test_i6_equal_weights_keep_the_hidden_units_identical(rng, optimiser):
    model = nn.MLP([5, 4, 3], nn.Sigmoid, init=lambda n, m, rng: np.full((m, n), 1 / 28))
    optimiser = optimiser(model.parameters(), lr=0.1)
    for _ in range(20):
        nn.cross_entropy(model(rng.normal(size=(8, 5))), rng.integers(3, size=8)).backward()
        optimiser.step()
    W = model[0].weight.data
    assert np.ptp(W, axis=0).max() < 1e-6 * np.ptp(W, axis=1).min()


@given(st.integers(1, 30), st.integers(1, 30), st.integers(0, 99))
def test_i7_lecun_and_glorot_agree_on_square_layers_alone(n, m, seed):
    lecun, glorot = init.lecun_normal(n, m, rng=seed), init.glorot_normal(n, m, rng=seed)
    assert np.allclose(lecun, glorot) == (n == m)


@few
@given(rngs)
def test_i7_he_keeps_the_variance_through_relu_layers_and_xavier_halves_it(rng):
    X = rng.normal(size=(40, 400))
    for scheme, factor in [(init.he_normal, 1), (init.xavier_normal, 0.5)]:
        model = nn.MLP([400] * 6, nn.ReLU, init=scheme, rng=rng)
        per_layer = (model(X).var() / model[0](X).var()).item() ** (1 / 4)
        assert per_layer == pytest.approx(factor, rel=0.15)
