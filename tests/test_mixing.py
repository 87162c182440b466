"""Values among Python's and NumPy's own objects."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tinygrad_edu as tg
from tinygrad_edu import Value as V


@pytest.mark.parametrize(
    ("f", "slope"),
    [
        (lambda x: np.int64(3) * x, 3),
        (lambda x: (np.array([1, 2]) * x).sum(), 3),
        (lambda x: (pd.Series([1, 2]) * x).sum(), 3),
        (lambda x: ((1, 2) * x).sum(), 3),
        (lambda x: 2**x, 4 * math.log(2)),
        (lambda x: sum([x, x, 1]), 2),
        (lambda x: 1 - x, -1),
        (lambda x: 8 / x, -2),
        (lambda x: max(x, 1), 1),
        (lambda x: (x * [x, 1]).sum(), 5),
        (lambda x: (np.array([0, 3], np.uint8) ** x).sum(), 9 * math.log(3)),
        (lambda x: (x ** np.array([0, 3], np.uint8)).sum(), 12),
    ],
)
def test_operands_on_either_side(f, slope):
    x = V(2)
    f(x).backward()
    assert x.grad == pytest.approx(slope, rel=1e-14)


def test_python_habits():
    x = first = V(2)
    x += 1
    assert (first.data, x.data, f"{x:.3f}", len({x, first, V(2)})) == (2, 3, "3.000", 3)
    assert type(x.data) is type(x.grad) is type(V([1, 2]).sum().data) is np.float64
    assert f"{V([1, 2]):.1f}" == "[1.0 2.0]"
    assert x != "x"


def test_integers_become_floats():
    x = V([1, 2])
    (x / 4).sum().backward()
    assert_array_equal(x.grad, [0.25, 0.25])


def test_float32_stays_float32():
    x = V(np.ones(2, np.float32))
    y = (2.0 * x).sum()
    (y * np.ones(2)).sum().backward()
    assert y.data.dtype == y.grad.dtype == x.grad.dtype == np.float32


read_only = np.arange(3.0)
read_only.setflags(write=False)


@pytest.mark.parametrize(
    "data",
    [
        [0, 1, 2],
        (0, 1, 2),
        range(3),
        pd.Series([0, 1, 2], index=[7, 8, 9]),
        pd.DataFrame({"a": [0], "b": [True], "c": [2.0]}),
        read_only,
        (np.arange(6) / 2)[::2],
    ],
)
def test_data_as_people_hold_it(data):
    x, w = V(data), V([1.0, 1.0, 1.0])
    ((x * x).sum() + (w * data).sum() + np.dot(data, w).sum()).backward()
    assert_array_equal(x.grad.ravel(), [0, 2, 4])
    assert_array_equal(w.grad, [0, 2, 4])


def store(x):
    np.zeros(2)[0] = x


def add_into(x):
    total = np.zeros(2)
    total += x


@pytest.mark.parametrize(
    ("cut", "way"),
    [
        (math.sin, "np.sin"),
        (float, r"\.item\(\)"),
        (lambda x: np.asarray(x[None]), r"\.data"),
        (lambda x: np.array([x, x], float), "np.stack"),
        (lambda x: np.array([x, x]).astype(float), "np.stack"),
        (lambda x: np.mean([x, x]), "np.stack"),
        (lambda x: np.sum([x[None], x[None]]), "np.stack"),
        (lambda x: V([x, x]), "np.stack"),
        (V, r"\.data"),
        (store, "np.stack"),
        (add_into, "a = a \\+ value"),
        (np.median, "np.median.*Op"),
        (np.linalg.eigvals, "np.linalg.eigvals.*Op"),
        (np.cbrt, "np.cbrt.*Op"),
        (np.add.reduce, "np.add.reduce.*Op"),
        (lambda x: np.exp(x, out=np.zeros(())), "out=.*Op"),
        (lambda x: np.exp(x, where=False), "where=.*Op"),
        (lambda x: np.sum(x, where=False), "where=.*Op"),
        (lambda x: x.sum(out=np.zeros(())), "out=.*Op"),
    ],
)
def test_the_graph_is_never_cut_in_silence(cut, way):
    with pytest.raises((TypeError, ValueError)) as caught:
        cut(V(1.0))
    # NumPy wraps the error of `array[0] = x` in one of its own.
    with pytest.raises(TypeError, match=way):
        raise caught.value.__cause__ or caught.value


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("3", "strings"),
        (None, "None"),
        ([1, None], "None"),
        (1j, "complex"),
        ([[1, 2], [3]], "ragged"),
        (np.ma.array([1, 2], mask=[0, 1]), "mask"),
    ],
)
def test_bad_data_is_named(data, cause):
    x = V(1.0)
    for use in (V, lambda d: x * d, lambda d: setattr(x, "data", d)):
        with pytest.raises((TypeError, ValueError), match=cause):
            use(data)
    assert x.data == 1


def test_grad_is_cleared_or_set_whole():
    p = V([1.0, 2.0])
    for cleared in (0, 0.0, None, np.float64(0)):
        p.grad = [3, 4]
        p.grad = cleared
        assert_array_equal(p.grad, [0, 0])
    with pytest.raises(ValueError, match="shape"):
        p.grad = [1, 2, 3]


def test_an_array_needs_a_seed():
    x = V([1.0, 2.0])
    with pytest.raises(ValueError, match=r"\.sum\(\).*jacobian"):
        (x * x).backward()
    (x * x).backward([1, 10])
    assert_array_equal(x.grad, [2, 40])


def test_a_column_against_a_row_warns_unless_made_on_purpose():
    t = np.ones(3)
    with pytest.warns(UserWarning, match="3x3") as caught:
        (np.ones((3, 2)) @ V(np.ones((2, 1)))).sigmoid() - t
    assert caught[0].filename == __file__
    x = V(t)
    with warnings.catch_warnings(action="error"):
        for column in (x[:, None], x.reshape(-1, 1) ** 2, t[:, None]):
            assert (column - x).shape == (3, 3)


def test_a_users_operation():
    scale = tg.Op("scale", lambda x, k: x * k, lambda g, y, x, k: g * k)
    x = V(2.0)
    scale(x, [1, 2]).sum().backward()  # the loop undoes the broadcasting
    assert x.grad == 3
    with pytest.raises(TypeError, match=r"input 2 of 'scale'.*no rule"):
        scale(x, x)
    short = tg.Op("short", lambda x: x, lambda g, y, x: g[:2])
    with pytest.raises(ValueError, match=r"'short'.*\(2,\).*\(3,\)"):
        short(V([1, 2, 3])).sum().backward()


def test_a_micrograd_program_runs_as_it_is():
    weights = [V(0.0, label="a"), V(0.0)]
    cases = [([1.0, 0.0], 2.0), ([0.0, 1.0], 3.0)]
    for _ in range(40):
        loss = sum((sum(w * x for w, x in zip(weights, xs)) - t) ** 2 for xs, t in cases)
        for p in weights:
            p.grad = 0.0
        loss.backward()
        for p in weights:
            p.data -= 0.25 * p.grad
    assert_allclose([p.data for p in weights], [2, 3])
