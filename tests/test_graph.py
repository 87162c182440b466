"""The graph and its gradients: sharing, depth, accumulation, and data that changes."""

import copy
import gc
import pickle
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tinygrad_edu as tg
from tinygrad_edu import Value as V


def test_a_shared_node_gets_every_share():
    x = V(3)
    h = x * x
    (h * h + h).backward()
    assert x.grad == 114


def test_doubling_sixty_times_is_sixty_steps():
    x = h = V(1)
    for _ in range(60):
        h = h + h
    h.backward()
    assert x.grad == 2**60
    assert len(repr(h)) < 50


@pytest.mark.parametrize(("data", "depth"), [(1.0, 1_000_000), ([1.0], 50_000)])
def test_a_deep_chain_works_and_is_freed(data, depth):
    x = h = V(data)
    for _ in range(depth):
        h = h + x
    h.backward()
    del h
    assert x.grad == depth + 1


def test_leaves_add_up_and_intermediates_do_not():
    x = V(2)
    h = 3 * x
    y = h * h
    y.backward()
    y.backward()
    assert (x.grad, h.grad) == (72, 12)


def by_subtracting(w, step):
    w.data -= step


def by_assigning(w, step):
    w.data = w.data - step


def by_writing_into(w, step):
    w.data[...] -= step


def by_pytorch_idiom(w, step):
    with tg.no_grad():
        w -= step


@pytest.mark.parametrize("move", [by_subtracting, by_assigning, by_writing_into, by_pytorch_idiom])
def test_a_gradient_belongs_to_its_point(move):
    w = V([1.0])
    for expected in (0.5, 0.25):
        (w**2).backward()
        move(w, 0.25 * w.grad)
        assert w.data == expected


def test_a_scalar_gradient_belongs_to_its_point():
    w = V(1)
    for expected in (0.5, 0.25):
        (w**2).backward()
        w.data -= 0.25 * w.grad
        assert w.data == expected
    assert w.grad == 1  # still readable after the step


def test_a_change_through_an_old_alias_is_seen():
    w = V([1.0, 2.0])
    alias = w.data
    (w**2).sum().backward()
    alias[:] = 5
    (w**2).sum().backward()
    assert_array_equal(w.grad, [10, 10])


def test_the_gradient_of_an_old_graph_is_not_added_to():
    w = V(1.0)
    old = w * w
    w.data = 5.0
    (old + 1).backward()
    assert w.grad == 2
    (w * w).backward()
    assert w.grad == 10


def test_backward_differentiates_what_was_computed():
    x, c = V([1.0, 3.0]), np.array([2.0, 4.0])
    mask, picks = np.array([True, False]), [1, 1]
    h = np.exp(0 * x)
    y = (c * x).sum() + (x * x).sum() + x[mask].sum() + x[picks].sum() + (h * x).sum()
    c[:], mask[:], picks[0], x.data[:] = 0, False, 0, 7
    expected = [2 + 2 + 1 + 1, 4 + 6 + 2 + 1]
    assert_array_equal(tg.gradients(y, [x])[0].data, expected)
    y.backward()
    assert_array_equal(x.grad, expected)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("view", [lambda A: A, lambda A: A.T, lambda A: A[:, :]])
@pytest.mark.parametrize("wrap", [np.asarray, V])
def test_a_matrix_used_many_times_is_held_once(wrap, view):
    A = wrap(np.eye(300))

    def work():
        h = V(np.ones(300))
        for _ in range(200):
            h = view(A) @ h

    assert peak_bytes(work) < 4 * 300 * 300 * 8


def test_taking_each_row_in_turn_stays_linear():
    x = V(np.ones((2000, 20)))
    total = sum(row.sum() for row in x)
    assert peak_bytes(total.backward) < 20 * x.data.nbytes
    assert peak_bytes(lambda: tg.gradients(total, [x])) < 50 * x.data.nbytes
    assert_array_equal(x.grad, np.ones((2000, 20)))


def test_gradients_share_no_memory():
    a, b = V([1, 2]), V([3, 4])
    c = a + b
    c.sum().backward()
    a.grad *= 2
    a.grad[0] = 9
    c.grad[:] = 7
    assert_array_equal(a.grad, [9, 2])
    assert_array_equal(b.grad, [1, 1])


def test_a_reshaped_value_has_its_own_gradient():
    m = V([1, 2, 3, 4]).reshape(2, 2)
    (m * m).sum().backward()
    assert_array_equal(m.grad, 2 * m.data)


@pytest.mark.parametrize("carry", [False, True])
def test_memory_is_flat_without_the_cycle_collector(carry):
    w = V(np.ones(5000))

    def passes():
        h = V(np.zeros(5000))
        for _ in range(200):
            h = np.tanh(w * np.ones(5000) + (h.detach() if carry else 0))
            h.sum().backward()

    gc.disable()
    try:
        assert peak_bytes(passes) < 30 * w.data.nbytes
    finally:
        gc.enable()


def test_no_grad_is_per_thread():
    x = V(3.0)
    with tg.no_grad():
        thread = threading.Thread(target=lambda: (x * x).backward())
        thread.start()
        thread.join()
        y = x * x
    assert x.grad == 6
    with pytest.raises(RuntimeError, match="no_grad"):
        y.backward()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_whole_and_separate(clone):
    w, s = V([1.0, 2.0], label="w"), V(2.0)
    E = np.var(w * np.array([2.0, 3.0])) + s * s
    w2, s2, E2 = clone((w, s, E))
    E2.backward()
    E2.backward()
    assert (w2.label, s2.grad, s.grad) == ("w", 8, 0)
    assert_array_equal(w2.grad, [-8, 12])
    w2.data[0] = 5
    assert w.data[0] == 1


def test_gradients_touch_no_grad_and_are_zero_without_a_path():
    x, other = V(2.0), V([1.0, 1.0])
    slope, nothing = tg.gradients(x**3, [x, other])
    assert (slope.item(), x.grad) == (12, 0)
    assert_array_equal(nothing.data, [0, 0])


def test_labels_follow_variables_but_a_hand_label_stays():
    w, b, _hidden = V(1.0), V(2.0, label="bias"), V(3.0)
    tg.label(locals())
    assert (w.label, b.label, _hidden.label) == ("w", "bias", "")
    tg.label({"alias": w, "w": w})
    assert w.label == "w"
    tg.label(weight=w)
    tg.label({"p": w})
    assert w.label == "weight"


def test_a_deep_graph_can_be_copied():
    x = h = V(1.0)
    for _ in range(5000):
        h = h + x
    h2, x2 = copy.deepcopy((h, x))
    h2.backward()
    assert (x2.grad, x.grad) == (5001, 0)


def test_loops_that_would_learn_nothing_are_pointed_out():
    w = V(1.0)
    E = w**2
    E.backward()
    with pytest.raises(RuntimeError, match=r"p\.data -= step"):
        for p in [w]:
            p -= 0.1 * p.grad
    with tg.no_grad():
        for p in [w]:
            p += -0.25 * p.grad
    assert w.data == 0.5
    with pytest.warns(UserWarning, match="afresh inside the loop"):
        E.backward()


def test_zeros_that_were_only_read_are_no_gradient_but_written_ones_count():
    w = V([1.0, 2.0])
    grad = w.grad
    with pytest.raises(RuntimeError, match="no parameter has a gradient"):
        tg.optim.SGD([w]).step()
    grad[0] = 10
    w.sum().backward()
    assert_array_equal(w.grad, [11, 1])
