"""The pytest helpers."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from tinygrad_edu import Op, Value, testing


@given(testing.arrays())
def test_arrays_keep_clear_of_kinks(x):
    assert np.diff(np.sort([0, *x.flat])).min() > 0.01 and abs(x).max() < 2
    testing.assert_gradients(lambda x: abs(x).max() + x.relu(), x)


@given(testing.arrays(testing.shapes(1, 2), low=0, high=1), testing.arrays(3, -9, -8))
def test_arrays_keep_to_their_shape_and_range(p, x):
    assert p.ndim in (1, 2) and ((p > 0) & (p < 1)).all()
    assert x.shape == (3,) and ((x > -9) & (x < -8)).all()


@given(testing.matrices(condition=5))
def test_matrices_are_well_conditioned(A):
    assert np.linalg.cond(A) <= 5
    testing.assert_gradients(np.linalg.inv, A)


PAIRS = testing.broadcastable_shapes().flatmap(lambda both: st.tuples(*map(testing.arrays, both)))


@given(PAIRS)
def test_broadcastable_shapes_suit_values(pair):
    testing.assert_gradients(lambda a, b: a * b, *pair)


def test_broadcastable_shapes_expose_a_forgotten_sum():
    def fails(pair):
        try:
            testing.assert_gradients(np.multiply, *pair, grad=lambda g, a, b: (g * b, g * a))
        except AssertionError as error:
            return "shape" in str(error)

    a, b = find(PAIRS, fails, settings=settings(phases=[Phase.generate]))
    assert a.shape != b.shape


def test_bad_ranges_are_refused():
    with pytest.raises(ValueError, match="low below high"):
        testing.arrays(low=1, high=1)
    with pytest.raises(ValueError, match="at least 1"):
        testing.matrices(condition=0.5)


def test_only_a_pass_passes():
    with pytest.raises(AssertionError, match=r"inconclusive[\s\S]*kink"):
        testing.assert_gradients(abs, 0)
    with pytest.raises(AssertionError, match="gradcheck: fail"):
        testing.assert_gradients(Op("sin", np.sin, lambda g, y, x: g * y), 1)
    w = Value(3, label="w")
    with pytest.raises(AssertionError, match="2 times too small"):
        testing.assert_formula(w**2, {w: lambda w: w})


def run(*arguments, cwd):
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    command = [sys.executable, "-B", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


def test_pytest_shows_the_report_and_not_our_insides(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "from tinygrad_edu import testing\n"
        "def test_it(): testing.assert_gradients(lambda x: x**3, 2, grad=lambda x: 3 * x)"
    )
    shown = run("-m", "pytest", cwd=tmp_path).stdout
    assert "x: fail: grad gives 6, differences give 12" in shown
    assert "test_it.py:2" in shown and "testing.py" not in shown
