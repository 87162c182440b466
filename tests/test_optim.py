import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tinygrad_edu import Value, gradients, nn, optim

OPTIMISERS = {
    "sgd": lambda params: optim.SGD(params, 0.1),
    "momentum": lambda params: optim.SGD(params, 0.1, momentum=0.9),
    "adam": lambda params: optim.Adam(params, 0.1),
}
each_optimiser = pytest.mark.parametrize("make", OPTIMISERS.values(), ids=OPTIMISERS)
shapes = st.sampled_from([(), (1,), (4,), (2, 3)])
seeds = st.integers(0, 2**32)


@given(shapes, seeds, st.floats(0, 0.99))
def test_momentum_is_a_decaying_sum_of_past_gradients(shape, seed, momentum):
    start, *grads = np.random.default_rng(seed).normal(size=(7, *shape))
    w = Value(start)
    optimiser = optim.SGD([w], 0.3, momentum)
    for g in grads:
        optimiser.step([g])
    travel = sum(momentum ** (t - s) * grads[s] for t in range(6) for s in range(t + 1))
    np.testing.assert_allclose(w.data, start - 0.3 * travel, atol=1e-12)


@given(shapes, seeds, st.floats(0, 0.95), st.floats(0, 0.999), st.sampled_from([1e-8, 0.1]))
def test_adam_follows_algorithm_1_of_kingma_and_ba(shape, seed, beta1, beta2, eps):
    theta, *grads = np.random.default_rng(seed).normal(size=(11, *shape))
    w = Value(theta)
    optimiser = optim.Adam([w], 0.05, (beta1, beta2), eps)
    m = v = 0
    for t, g in enumerate(grads, 1):
        optimiser.step([g])
        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        theta = theta - 0.05 * (m / (1 - beta1**t)) / (np.sqrt(v / (1 - beta2**t)) + eps)
        np.testing.assert_allclose(w.data, theta, rtol=1e-10, atol=1e-12)


@each_optimiser
def test_grad_and_a_list_of_gradients_give_the_same_steps(make):
    a, b = nn.MLP([2, 3, 1], rng=0), nn.MLP([2, 3, 1], rng=0)
    by_grad, by_list = make(a.parameters()), make(b.parameters())
    for _ in range(3):  # with no zero_grad: a step makes the next pass start afresh
        (a([1, 2]) ** 2).backward()
        by_grad.step()
        by_list.step(gradients(b([1, 2]) ** 2, b.parameters()))
    assert a([1, 2]).item() != nn.MLP([2, 3, 1], rng=0)([1, 2]).item()
    for p, q in zip(a.parameters(), b.parameters()):
        np.testing.assert_allclose(p.data, q.data)


@each_optimiser
@pytest.mark.parametrize("listed", [False, True])
def test_a_parameter_given_twice_moves_once(make, listed):
    w = Value(5.0)
    (1 * w).backward()
    make([w, w]).step([1.0, 1.0] if listed else None)
    assert w.data == pytest.approx(4.9)


@each_optimiser
def test_a_parameter_with_no_gradient_does_not_coast(make):
    a, b = Value(0.0), Value(0.0)
    optimiser = make([a, b])
    optimiser.step([1, 1])
    optimiser.step([1, None])
    (1 * a).backward()
    optimiser.step()
    assert a.data < -0.29
    assert b.data == pytest.approx(-0.1)


@each_optimiser
def test_a_step_leaves_gradients_and_earlier_graphs_alone(make):
    w, g = Value([1.0, 2.0]), np.array([3.0, 4.0])
    E = (w**2).sum()
    optimiser = make([w])
    optimiser.step([g])
    optimiser.step([g])
    E.backward()
    assert g.tolist() == [3, 4]
    assert w.grad.tolist() == [2, 4]


def test_edits_to_grad_data_and_lr_are_honoured():
    w = Value([1.0, 1.0])
    optimiser = optim.SGD([w], lr=7)
    (w @ [10, 20]).backward()
    w.grad[1] = 0
    w.data[0] = 100
    optimiser.lr = 0.5
    optimiser.step()
    assert w.data.tolist() == [95, 1]


@each_optimiser
@pytest.mark.parametrize("shape", [(), (2,)])
def test_float32_stays_float32(make, shape):
    w = Value(np.ones(shape, np.float32))
    optimiser = make([w])
    optimiser.lr = np.float64(0.1)
    optimiser.step([np.ones(shape)])
    assert type(w.data) is (np.ndarray if shape else np.float32)
    assert w.dtype == np.float32


def test_a_copy_of_model_and_optimiser_resumes_where_they_were():
    w = Value([0.0, 0.0])
    optimiser = optim.Adam([w], 0.1)
    optimiser.step([[1, -3]])
    twin, its_optimiser = copy.deepcopy((w, optimiser))
    optimiser.step([[-2, 1]])
    its_optimiser.step([[-2, 1]])
    assert twin.data.tolist() == w.data.tolist()


@each_optimiser
@pytest.mark.parametrize(
    ("grads", "error", "message"),
    [
        (None, RuntimeError, "backward"),
        ([1.0], ValueError, "1 gradients for 2"),
        ([1.0, [1.0]], ValueError, r"gradient 1 has shape \(1,\)"),
        ([1.0, ["a", "b"]], TypeError, "strings"),
        (Value(1.0), TypeError, "list of gradients"),
    ],
)
def test_a_bad_step_changes_nothing(make, grads, error, message):
    a, b = Value(0.0), Value([0.0, 0.0])
    optimiser = make([a, b])
    with pytest.raises(error, match=message):
        optimiser.step(grads)
    optimiser.step([-1.0, None])
    assert a.data == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda w: optim.SGD(w, 0.1), r"\[w\]"),
        (lambda w: optim.SGD(nn.Linear(1, 1), 0.1), r"model.parameters\(\)"),
        (lambda w: optim.SGD([], 0.1), "no parameters"),
        (lambda w: optim.SGD([w.data], 0.1), "ndarray"),
        (lambda w: optim.SGD([0.01 * w], 0.1), "only a leaf"),
        (lambda w: optim.SGD([w], -0.1), "lr must"),
        (lambda w: optim.SGD([w], np.nan), "lr must"),
        (lambda w: optim.SGD([w], 0.1, momentum=1), "momentum must"),
        (lambda w: optim.Adam([w], betas=(0.9, 1)), "betas must"),
        (lambda w: optim.Adam([w], betas=0.9), "pair"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make(Value([1.0, 2.0]))


def test_a_subclass_may_return_an_array_that_it_keeps():
    class Momentum(optim.Optimizer):
        velocity = 0

        def change(self, p, g):
            self.velocity = 0.5 * self.velocity - self.lr * g
            return self.velocity

    w = Value([10.0])
    optimiser = Momentum([w], lr=1)
    for _ in range(3):
        optimiser.step([[1.0]])
    assert w.data == 10 - 1 - 1.5 - 1.75
