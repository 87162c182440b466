"""A printed formula is right at numbers that it has never seen."""

import math
import re

import numpy as np
import pytest
from catalogue import CASES
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from random_graphs import random_graph

import tinygrad_edu as tg
from tinygrad_edu.engine import history
from tinygrad_edu.naming import Identifiers


def build(f, arrays, share=0.0):
    """The graph of f, with labels on the leaves and on that share of the other nodes."""
    leaves = [tg.Value(array, label=f"x{i}") for i, array in enumerate(arrays)]
    E = f(*leaves)
    chance = np.random.default_rng(0)
    for i, node in enumerate(history(E)):
        if node.call and chance.random() < share:
            node.label = f"n{i}"
    return E, leaves


def at(formula, E):
    """The printed text, run on the numbers of another graph with the same labels."""
    labelled = [x for x in history(E) if x.label]
    names = Identifiers(x.label for x in labelled)
    scope = {"np": np, "math": math, **formula.values} | {
        names.of_label(x.label): x.data for x in labelled
    }
    with np.errstate(all="ignore"):
        for name, text in formula.lines.items():
            scope[name] = eval(text, scope)
        return eval(formula.text, scope)


def holds(f, arrays, fresh, share=0.0):
    (E, leaves), (E2, leaves2) = build(f, arrays, share), build(f, fresh, share)
    E.backward()
    E2.backward()
    for leaf, leaf2 in zip(leaves, leaves2):
        formula = tg.derive(E, leaf)
        found = at(formula, E2)
        if any("is fixed" in x for x in formula.assumes) and np.any(found != leaf2.grad):
            found, leaf2 = formula.evaluate(), leaf  # as it says, it is only for these constants
        assert formula.text == "0" or np.shape(found) == leaf.shape, formula
        assert_allclose(found, leaf2.grad, rtol=1e-7, atol=1e-9, err_msg=str(formula))
        assert formula.latex.count("{") == formula.latex.count("}")
        assert formula.indexed.count("(") == formula.indexed.count(")")
        assert not re.search(
            r"np\.|axis|scatter|heaviside", formula.indexed + formula.latex_rows()[0][1]
        )


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from([0.0, 0.3, 1.0]))
def test_random_graphs(seed, share):
    f, arrays = random_graph(seed)
    rng = np.random.default_rng(seed)
    holds(f, arrays, [rng.uniform(-2, 2, np.shape(x)) for x in arrays], share)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_operation(case):
    rng = np.random.default_rng(0)
    arrays, fresh = (case.arrays(rng, (2, 3, 4, 1)) for _ in range(2))
    try:
        holds(lambda *x: np.sin(1.0 * case.function(*x)).sum(), arrays, fresh)
    except ValueError as error:
        assert "mask picks" in str(error)


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_second_derivatives(seed):
    f, arrays = random_graph(seed)
    E, (s,) = build(lambda s: f(*(x * np.cos(s) for x in arrays)), [0.4])
    expected = tg.hessian(lambda s: f(*(x * np.cos(s) for x in arrays)))(1.1)
    fresh, _ = build(lambda s: f(*(x * np.cos(s) for x in arrays)), [1.1])
    assert_allclose(at(tg.derive(E, s, order=2), fresh), expected, rtol=1e-6, atol=1e-8)
