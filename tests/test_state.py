"""Only a leaf changes, and its gradient never outlives the numbers that it was taken at."""

import collections
import gc
import pickle
import threading
import warnings
import weakref

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tinygrad_edu as tg
from tinygrad_edu import Value as V
from tinygrad_edu import nn, optim


def test_a_step_by_a_value_is_refused_with_both_spellings():
    w = V([1, 1])
    (w**2).sum().backward()
    with tg.no_grad(), pytest.raises(TypeError, match=r"p\.data -= v\.data.*p = p - v"):
        w -= 0.1 * (w.grad + 0.01 * w)
    assert_array_equal(w.data, [1, 1])


@pytest.mark.parametrize("step", [2, 2.0, np.float64(2), np.array([2, 2]), [2, 2]])
@pytest.mark.parametrize(("sign", "expected"), [("+", 8), ("-", 4), ("*", 12), ("/", 3)])
def test_under_no_grad_a_plain_step_moves_the_leaf(sign, expected, step):
    w = V(np.full(2, 6, np.float32))
    with tg.no_grad():
        exec(f"p {sign}= step", {"p": w, "step": step})
    assert_array_equal(w.data, [expected] * 2)
    assert w.dtype == np.float32


def test_a_step_of_the_wrong_shape_changes_nothing():
    w = V([1, 1])
    with tg.no_grad(), pytest.raises(ValueError, match=r"\(3, 2\).*\(2,\)"):
        w -= np.ones((3, 2))
    assert w.shape == (2,)


def test_results_under_no_grad_rebind_as_they_do_outside():
    x, total = V([1.0, 2.0]), 0
    for _ in range(2):
        with tg.no_grad():
            h = skip = 2 * x
            h += 1
            h *= x
            total += (h + skip).sum()
    assert total.item() == 2 * (3 + 10 + 2 + 4)


def test_a_leaf_made_under_no_grad_is_a_leaf_afterwards():
    with tg.no_grad():
        w = V([4.0]) / 2
        with pytest.raises(ValueError, match="read-only"):
            w.data[:] = 0
    with tg.no_grad():
        for p in [w]:
            p -= 1
    w.data *= 5
    assert w.data == 5


def test_outside_no_grad_a_total_rebinds_but_a_step_is_an_error():
    w = total = V(1.0)
    (w**2).backward()
    total += w
    assert (total.data, w.data) == (2, 1)
    with pytest.raises(RuntimeError, match=r"p\.data -= step"):
        w -= 0.1 * w.grad


def test_an_optimiser_applies_a_gradient_once():
    a, b = V(1.0), V(1.0)
    optimiser = optim.SGD([a, b], lr=0.1)
    (a * a + b * b).backward()
    optimiser.step()
    for _ in range(3):
        (a * a).backward()
        optimiser.step()
    assert (a.data, b.data, b.grad) == (pytest.approx(0.8**4), 0.8, 2)
    with pytest.raises(RuntimeError, match="applied already"):
        optimiser.step()


def test_weight_decay_by_hand_does_not_lose_the_gradient():
    w = V(1.0)
    (w * w).backward()
    w.data *= 0.5
    optim.SGD([w], lr=0.1).step()
    assert w.data == 0.3


def test_an_old_gradient_found_again_is_not_applied_again():
    w = V(1.0)
    E, optimiser = w * w, optim.SGD([w], lr=0.1)
    E.backward()
    optimiser.step()
    with pytest.warns(UserWarning, match="afresh"):
        E.backward()
    with pytest.raises(RuntimeError, match="afresh"):
        optimiser.step()


@pytest.mark.parametrize("start", [0.0, [0.0, 0.0]])
def test_assigning_equal_numbers_starts_the_gradient_afresh(start):
    w = V(start)
    for _ in range(4):
        ((w + 1) ** 2).sum().backward()
        w.data = np.maximum(0.0, w.data - 0.1 * w.grad)
    assert np.all(w.grad == 2)


def test_part_of_a_leaf_shows_that_part_of_its_gradient():
    W = V([[1, 2], [3, 4]])
    (W**2).sum().backward()
    assert_array_equal(W[0].grad, [2, 4])
    assert_array_equal(W.T[0].grad, [2, 6])
    assert W[1, 1].grad == 8
    with pytest.raises(TypeError, match="only a leaf"):
        W[0].grad = 0


def test_a_result_cannot_be_edited():
    W = V([[1, 2], [3, 4]])
    h = 2 * W
    with pytest.raises(ValueError, match="read-only"):
        W[0].data[:] = 0
    with pytest.raises(ValueError, match="read-only"):
        h.data *= 0
    with pytest.raises(TypeError, match="only a leaf"):
        h.sum().data = 0
    assert_array_equal(h.data, [[2, 4], [6, 8]])


def test_threads_lose_no_gradient():
    w = V(np.ones(20_000))

    def passes():
        for _ in range(200):
            w.sum().backward()

    threads = [threading.Thread(target=passes) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_array_equal(w.grad, 800)


def test_arrays_with_arithmetic_of_their_own_are_refused():
    t = np.ma.array([1.0, 2.0], mask=[0, 1])
    with pytest.raises(TypeError, match=r"mask|plain array"):
        tg.grad(lambda w: ((t - w) ** 2).sum())(np.zeros(2))
    with warnings.catch_warnings(action="ignore"), pytest.raises(TypeError, match=r"np\.asarray"):
        np.matrix(np.ones((2, 2))) * V(np.ones((2, 2)))


@pytest.mark.parametrize("longer", [lambda p: [1.0] + p, lambda p: p + p, lambda p: 2 * p])  # noqa: RUF005
def test_joining_a_list_of_numbers_is_refused(longer):
    with pytest.raises(TypeError, match=r"\[1\.0, \*p\]"):
        tg.grad(lambda p: sum(z * z for z in longer(p)))([2.0, 3.0])
    assert tg.value_and_grad(lambda p: sum(z * z for z in [1.0, *p]))([2.0, 3.0]) == (14, [4, 6])


SQUARES = {
    "norm": (lambda x: np.linalg.norm(x) ** 2, 2 * np.eye(2)),
    "abs": (lambda x: (abs(x) ** 2).sum(), 2 * np.eye(2)),
    "a product": (lambda x: (r := np.linalg.norm(x)) * r, 2 * np.eye(2)),
    "hypot": (lambda x: np.square(np.hypot(x[0], x[1]) / 2), np.eye(2) / 2),
    "std": (lambda x: x.std() ** 2, [[0.5, -0.5], [-0.5, 0.5]]),
    "a cube": (lambda x: (abs(x) ** 3).sum(), np.zeros((2, 2))),
    "a bump": (lambda x: np.exp(-(np.linalg.norm(x) ** 2)), -2 * np.eye(2)),
}


@pytest.mark.parametrize("compile", [lambda f: f, tg.jit])
@pytest.mark.parametrize("case", SQUARES)
def test_the_square_of_a_magnitude_is_smooth_at_zero(case, compile):
    f, expected = SQUARES[case]
    second = compile(tg.hessian(f))
    second(np.array([1.0, 2.0]))
    assert_allclose(second(np.zeros(2)), expected, atol=1e-15)


@pytest.mark.parametrize("f", [np.linalg.norm, lambda x: np.cos(abs(x)).sum(), np.std])
def test_a_second_derivative_at_a_kink_is_nan(f):
    with pytest.warns(RuntimeWarning, match="kink"):
        assert np.isnan(np.diag(tg.hessian(f)(np.zeros(2)))).all()


def test_a_class_that_is_ruled_out_costs_nothing():
    z = V([[-np.inf, 0, 0]])
    E = nn.cross_entropy(z, np.array([[0.0, 1, 0]]))
    E.backward()
    assert E.item() == pytest.approx(np.log(2))
    assert_allclose(z.grad, [[0, -0.5, 0.5]])


@pytest.mark.parametrize(
    "column", [np.ones((1, 3)).T, np.ones(3).reshape(-1, 1), np.ones((3, 2))[:, :1]]
)
def test_a_plain_column_against_a_row_warns(column):
    with pytest.warns(UserWarning, match="3x3"):
        V(np.ones(3)) - column


@pytest.mark.parametrize("zero", [0.0, [0.0, 1.0]])
def test_a_branch_not_taken_is_silent(zero):
    x = V(zero)
    with warnings.catch_warnings(action="error"):
        assert np.where(x > 0, x * np.log(x), 0).sum().item() == 0


def test_a_deep_result_can_be_pickled_and_keeps_what_it_shares():
    x = h = V(1.0)
    steps = []
    for _ in range(2000):
        steps.append(h := h + x)
    for order in (1, -1):
        stored = pickle.loads(pickle.dumps([x, *steps][::order]))[::order]
        stored[-1].backward()
        assert (stored[0].grad, stored[1000].grad) == (2001, 1)


def test_a_result_from_no_grad_has_no_graph_to_cut():
    with tg.no_grad():
        y = V([1.0, 2.0]) * 2
        total = y.sum()
    assert float(total) == 6
    assert_array_equal(plt.plot(y)[0].get_ydata(), [2, 4])
    plt.close()


def test_none_and_ordered_dicts_are_nests():
    tree = collections.OrderedDict(w=3.0, b=None)
    slopes = tg.grad(lambda p: p["w"] ** 2)(tree)
    assert type(slopes) is collections.OrderedDict
    assert slopes == {"w": 6, "b": None}


@pytest.mark.parametrize("leave", [V.detach, V.argmax, lambda h: bool(h.sum() > 0)])
def test_what_leaves_the_graph_keeps_none_of_it_alive(leave):
    gc.disable()
    try:
        X = np.ones((20, 20))
        h = np.tanh(X @ V(np.ones(20)))
        watched = [weakref.ref(X), weakref.ref(h)]
        kept = leave(h)
        del X, h
        assert [x() for x in watched] == [None, None]
        assert kept is not None
    finally:
        gc.enable()


def test_scalars_rebound_under_no_grad_stay_in_the_graph_of_a_list():
    a, b = V(1.0), V(2.0)
    for _ in range(3):
        (np.dot([a, b], [3, 4]) + a).backward()
        assert (a.grad, b.grad) == (4, 4)
        with tg.no_grad():
            a, b = a - 0.25 * a.grad, 0.5 * b - 0.25 * b.grad
    assert (float(a), float(b)) == (-2, -1.5)
    assert_array_equal(plt.figure().gca().plot([a, b])[0].get_xydata()[:, 1], [-2, -1.5])
    plt.close()


def test_part_of_a_result_from_no_grad_converts_as_the_whole_does():
    W = V([[1.0, 2.0]])
    with tg.no_grad():
        y = 2 * W
    assert float(y[0, 1]) == 4
    assert_array_equal(np.asarray(y.T[:, 0]), [2, 4])
    for attached in W[0], (y * W)[0], np.concatenate([y, W])[0]:
        with pytest.raises(TypeError, match="cut it off"):
            np.asarray(attached)


@pytest.mark.parametrize("part", [lambda W: W[0], lambda W: W.T[1], lambda W: W[0][1]])
def test_a_step_on_part_of_a_leaf_is_not_lost_in_silence(part):
    W = V(np.ones((2, 2)))
    W.sum().backward()
    with tg.no_grad():
        view, rows = part(W), W[[0, 0]]
        with pytest.raises(TypeError, match=r"W.data\[i\] -= step"):
            view -= 0.5
        rows -= 0.5  # a copy, in NumPy too
    assert_array_equal(rows.data, W.data / 2)
