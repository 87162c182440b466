"""Every operation against NumPy, and its derivatives against finite differences of NumPy."""

from functools import wraps

import numpy as np
import pytest
from catalogue import CASES
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tinygrad_edu as tg
from tinygrad_edu import Value
from tinygrad_edu.engine import history
from tinygrad_edu.numpy_api import FUNCTIONS, UFUNCS
from tinygrad_edu.ops import TABLE

every_case = pytest.mark.parametrize("case", CASES, ids=str)


def dot(left, right):
    return sum(np.sum(a * b) for a, b in zip(left, right))


def holds_derivatives(case, arrays, rng):
    expected = np.asarray(case.reference(*arrays))
    g, curve = rng.normal(size=(2, *expected.shape))
    u, v = ([rng.uniform(-1, 1, x.shape) for x in arrays] for _ in "uv")

    def loss(y):  # curved, so that the incoming gradient itself has a derivative
        return np.sum(g * y + curve * y * y / (1 + expected**2.0))

    def moved(s, t):
        return loss(case.reference(*(x + s * a + t * b for x, a, b in zip(arrays, u, v))))

    leaves = [Value(x) for x in arrays]
    y = case.function(*leaves)
    assert (y.shape, y.dtype) == (expected.shape, expected.dtype)
    assert_allclose(1.0 * y.data, expected, rtol=1e-12, atol=1e-13)

    E = loss(y)
    E.backward()
    recorded = tg.gradients(E, leaves)
    for leaf, x, again in zip(leaves, arrays, recorded):
        assert leaf.grad.shape == again.shape == x.shape
        assert_allclose(again.data, leaf.grad, rtol=1e-12, atol=1e-13)
        assert_array_equal(leaf.data, x)
    h = 1e-6
    slope = (moved(h, 0) - moved(-h, 0)) / (2 * h)
    assert_allclose(dot([x.grad for x in leaves], u), slope, rtol=1e-6, atol=1e-7)

    h = 3e-5
    bend = (moved(h, h) - moved(h, -h) - moved(-h, h) + moved(-h, -h)) / (4 * h * h)
    second = tg.gradients(dot(recorded, u), leaves)
    assert_allclose(dot([x.data for x in second], v), bend, rtol=1e-4, atol=1e-4)


@every_case
@settings(max_examples=4)
@given(lengths=st.tuples(*[st.integers(1, 3)] * 4), seed=st.integers(0, 2**32))
@example(lengths=(2, 3, 4, 1), seed=1)
def test_values_and_two_derivatives(case, lengths, seed):
    rng = np.random.default_rng(seed)
    holds_derivatives(case, case.arrays(rng, lengths), rng)


def holds_for_empty_arrays(case, rng):
    for lengths in [(0, 2, 3, 1), (2, 0, 3, 1), (2, 3, 0, 0)]:
        arrays = case.arrays(rng, lengths)
        if all(x.size for x in arrays):
            continue
        try:
            case.reference(*arrays)
        except (ValueError, IndexError, ZeroDivisionError, RuntimeWarning):
            continue  # NumPy has no answer either
        holds_derivatives(case, arrays, rng)


def holds_for_float32(case, rng):
    arrays = [x.astype(np.float32) for x in case.arrays(rng, (2, 3, 4, 1))]
    narrow, wide = [Value(x) for x in arrays], [Value(x.astype(float)) for x in arrays]
    y, expected = case.function(*narrow), case.reference(*arrays)
    assert y.dtype == expected.dtype
    assert_allclose(1.0 * y.data, expected, rtol=1e-4, atol=1e-5)
    g = rng.normal(size=y.shape)
    y.backward(g)
    case.function(*wide).backward(g)
    for a, b in zip(narrow, wide):
        assert a.grad.dtype == np.float32
        assert_allclose(a.grad, b.grad, rtol=1e-3, atol=1e-4)


def holds_when_the_other_inputs_are_plain(case, rng):
    arrays = case.arrays(rng, (2, 3, 4, 1))
    leaves = [Value(x) for x in arrays]
    y = case.function(*leaves)
    g = rng.normal(size=y.shape)
    y.backward(g)
    # A list takes Python's operators in its own way, so lists go to NumPy's functions alone.
    bare = (
        case.text.count("(") == 1 and case.text.startswith("np.") and not {*"<>*-"} & {*case.text}
    )
    for i, leaf in enumerate(leaves):
        for plain in (np.copy, np.ndarray.tolist) if bare else (np.copy,):
            inputs = [Value(x) if j == i else plain(x) for j, x in enumerate(arrays)]
            mixed = case.function(*inputs)
            assert_allclose(1.0 * getattr(mixed, "numbers", mixed), 1.0 * y.data, rtol=1e-12)
            if isinstance(mixed, Value):
                mixed.backward(g)
            assert_allclose(inputs[i].grad, leaf.grad, rtol=1e-12, atol=1e-13)
            for j, x in enumerate(inputs):
                if j != i and type(x) is np.ndarray:
                    assert x.flags.writeable and np.array_equal(x, arrays[j])


@every_case
def test_empty_float32_and_plain_operands(case):
    rng = np.random.default_rng(0)
    holds_for_empty_arrays(case, rng)
    holds_for_float32(case, rng)
    if "," in case.shapes:
        holds_when_the_other_inputs_are_plain(case, rng)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.fmod(x, 0.1),
        lambda x: np.fmod(x, np.inf),
        lambda x: np.round(1e5 * x, -5),
        lambda x: np.zeros_like(a=x) + x,
        lambda x: np.average(x, np.int64(0), np.arange(4)),
    ],
)
def test_the_very_same_numbers_as_numpy(call):
    x = np.array([1.0, -3.0, 0.0, 7.0])
    assert_array_equal(call(Value(x)).data, call(x))


REFUSED = """
    np.sum(a, 2); np.sum(a, (0, 0)); np.cumsum(a, 2); a.reshape(4); a.transpose(0); a[2]; a[0.5];
    np.squeeze(a, 0); np.split(a, 2, 1); np.concatenate([a, a.T]); np.stack([a, a.T]); a @ a;
    np.tile(a, -1); np.repeat(a, [1, 2], 1); np.broadcast_to(a, 3); np.einsum('ij,ij', a, a.T);
    np.einsum('ii', a); np.tensordot(a, a, 1); np.linalg.inv(a); np.linalg.norm(a, 3);
    np.diff(a, -1); np.average(a, 0, [1, 2, 3]); np.var(a, ddof=1, correction=1); np.sort(a, 2);
    np.diag(a[None]); np.inner(a, a.T); np.vdot(a, a[0]); np.moveaxis(a, 0, 2)
"""


@pytest.mark.parametrize("text", REFUSED.split(";"), ids=str.strip)
def test_what_numpy_refuses_is_refused(text):
    for a in (np.ones((2, 3)), Value(np.ones((2, 3)))):
        with pytest.raises((ValueError, IndexError)):
            eval(text.strip(), {"np": np, "a": a})


def test_the_catalogue_leaves_nothing_out(monkeypatch):
    used = set()

    def watching(key, ours):
        return wraps(ours, updated=())(lambda *args, **kw: used.add(key) or ours(*args, **kw))

    for table in (FUNCTIONS, UFUNCS):
        for key, ours in table.items():
            monkeypatch.setitem(table, key, watching(key, ours))
    for case in CASES:
        for function, arrays in case.samples(np.random.default_rng(0), 1):
            leaves = [Value(x) for x in arrays]
            y = function(*leaves)
            slopes = tg.gradients(y, leaves, np.ones(y.shape))
            curves = tg.gradients(slopes[0], leaves, np.ones(slopes[0].shape))
            used.update(node.op for node in history(y, *slopes, *curves))

    used.add(TABLE["recall"])  # made only after a change of data: see the test below
    used.add(TABLE["detach"])  # lets go of its input at once
    operators = {ufunc for ufunc in UFUNCS if TABLE.get(ufunc.__name__) in used}
    assert {*TABLE.values(), *FUNCTIONS, *UFUNCS} - used - operators == set()


def test_derivatives_of_what_was_computed_before_the_data_changed():
    x = Value(2.0)
    y = x**3
    x.data = 5.0
    (slope,) = tg.gradients(y, [x])
    assert TABLE["recall"] in {node.call.op for node in history(slope) if node.call}
    assert (slope.item(), tg.gradients(slope, [x])[0].item()) == (12, 12)
