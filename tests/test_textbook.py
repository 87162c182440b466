"""`derive` against the derivatives in corpus.py: right, at any size, and about as short."""

import ast
import math

import numpy as np
import pytest
from corpus import CASES, exercise_of
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import tinygrad_edu as tg

FIRST, OTHER = {"n": 5, "d": 3, "k": 4, "m": 6}, {"n": 7, "d": 4, "k": 3, "m": 2}
FACTS = "positive", "unit", "binary", "signs", "simplex", "spd", "invertible", "one-hot"
# A graph cannot know that its 5 was len(X), and says so. An exercise can.
ONLY_AS_AN_EXERCISE = {"mse_by_len"}


def run(case, sizes, seed):
    """The program's variables, at fresh numbers."""
    numbers = exercise_of(case).draw(sizes, np.random.default_rng(seed))
    scope = {k: tg.Value(x) if case["leaves"][k][0] == "v" else x for k, x in numbers.items()}
    exec(case["program"], {"np": np}, scope)
    return scope


def evaluated(text, lines, variables, sizes):
    scope = {"np": np, "math": math, **sizes}
    scope |= {k: x.data if isinstance(x, tg.Value) else x for k, x in variables.items()}
    for name, line in lines.items():
        scope[name] = eval(line, scope)
    return 1.0 * eval(text, scope)


def length(*texts):
    """Names, numbers, operators and attributes, not counting `np.` or the name of a line."""
    counted = ast.Name, ast.Constant, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Attribute
    trees = [ast.parse(text.replace("np.linalg.", "").replace("np.", "")) for text in texts]
    return sum(isinstance(x, counted) for tree in trees for x in ast.walk(tree)) - len(texts) + 1


def holds(formula, case, sizes):
    variables = run(case, sizes, seed=1)
    found = evaluated(formula.text, formula.lines, variables, sizes)
    assert_allclose(found, evaluated(case["answer"], {}, variables, sizes), 1e-7, 1e-9, strict=True)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
@pytest.mark.parametrize("form", ["graph", "exercise"])
def test_as_the_book_has_it(case, form):
    if form == "graph":
        scope = run(case, FIRST, seed=0)
        tg.label(scope)
        facts = {k: x.split()[-1] for k, x in case["leaves"].items() if x.split()[-1] in FACTS}
        formula = tg.derive(scope[case["target"]], case["variable"], case["order"], assume=facts)
    else:
        formula = tg.derive(exercise_of(case), case["variable"], case["order"])
    holds(formula, case, FIRST)
    if form == "graph" and case["name"] in ONLY_AS_AN_EXERCISE:
        assert formula.assumes == ["10 is fixed, whatever it was computed from"]
    else:
        holds(formula, case, OTHER)
    assert length(formula.text, *formula.lines.values()) <= 1.25 * length(case["answer"]) + 2


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_books_answer_by_finite_differences(case):
    """Along one random direction, so that the corpus does not rest on the engine's rules."""
    variables, name = run(case, FIRST, seed=2), case["variable"]
    rng, h = np.random.default_rng(0), 1e-5 if case["order"] == 1 else 1e-3
    way = rng.normal(size=variables[name].shape)

    def moved(step):
        scope = {k: variables[k] for k in case["leaves"]}
        for line in ["", *case["program"].split("; ")]:
            exec(line, {"np": np}, scope)
            if name in scope and step:
                scope[name], step = scope[name] + step * way, 0
        return scope[case["target"]].data

    answer = evaluated(case["answer"], {}, variables, FIRST)
    for _ in range(case["order"]):
        answer = answer * way if case["entrywise"] else np.tensordot(answer, way, way.ndim)
    first, second = (moved(h) - moved(-h)) / (2 * h), (moved(h) - 2 * moved(0) + moved(-h)) / h**2
    assert_allclose(answer, first if case["order"] == 1 else second, 1e-4, 1e-6)


# Each keeps an array of shape (n, d) so, whatever n and d are.
LAYERS = [
    "np.tanh(H @ W)", "H*v + v", "H - H.mean(axis=0)", "H.softmax(axis=1)", "H + X*H", "H/len(H)",
    "H/np.sqrt(1 + (H**2).sum(axis=1, keepdims=True))", "np.maximum(H, v)", "(H @ X.T) @ H/X.size",
    "H @ W.T/np.sqrt(len(v))", "H[::-1]", "H*np.trace(W)", "np.outer(H @ v, v)", "H.sigmoid()",
    "np.concatenate([H[1:], H[:1]])", "H.cumsum(axis=0)", "H.reshape(-1).reshape(X.shape)",
]  # fmt: skip


@settings(max_examples=25)
@given(st.lists(st.sampled_from(LAYERS), min_size=1, max_size=3), st.sampled_from("XWv"))
def test_random_programs_hold_at_fresh_values_and_sizes(layers, name):
    lines = [f"H{i + 1} = {layer.replace('H', f'H{i}')}" for i, layer in enumerate(layers)]
    program = f"H0 = X*v + X @ W; {'; '.join(lines)}; E = np.sin(H{len(layers)}).mean()"
    leaves = {"X": "value n,d", "W": "value d,d", "v": "value d"}
    case = {"leaves": leaves, "program": program, "target": "E"}
    formula = tg.derive(exercise_of(case), name)
    assert not [x for x in formula.assumes if "=" in x]
    variables = run(case, OTHER, seed=3)
    variables["E"].backward()
    found = evaluated(formula.text, formula.lines, variables, OTHER)
    assert_allclose(found, variables[name].grad, 1e-7, 1e-10, err_msg=str(formula))
