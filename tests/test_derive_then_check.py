"""Whatever `derive` prints, `check` passes; and so it does what the textbooks print."""

import numpy as np
import pytest
from corpus import CASES, exercise_of
from random_graphs import random_graph
from slips import BANK

import tinygrad_edu as tg


def assert_passes(E, key, others=(), **options):
    formula = tg.derive(E, key, **options)
    # Only a Formula can bring the numbers of a constant that has no label.
    printed = formula if formula.legend else str(formula)
    answers = {i: {key: x} for i, x in enumerate([printed, *others])}
    for row in tg.mark(E, answers, seconds=60, **options).rows:
        assert row["verdict"] == "pass", (row, formula)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_textbook(case):
    E = exercise_of(case)
    if CASES.index(case) % 2:  # half as graphs, to keep this quick
        E = E.example(rng=0, **dict(zip(E.sizes, [5, 3, 4, 3, 4, 5])))
    assert_passes(E, case["variable"], [case["answer"]], order=case["order"])


@pytest.mark.parametrize(
    "topic", [x for x in BANK if x[-1]], ids=lambda topic: f"{topic[0].__name__}, {topic[1]}"
)
def test_backward_passes(topic):
    exercise, key, _, _, options = topic
    assert_passes(exercise, key, **options)


@pytest.mark.parametrize("seed", [*range(12), 97, 139, 184])  # the last few take a maximum
def test_random_programs(seed):
    f, inputs = random_graph(seed)
    leaves = [tg.Value(x, label=f"x{i}") for i, x in enumerate(inputs)]
    E = f(*leaves)
    E.label = "E"
    assert_passes(E, "x0")


def test_a_formula_need_not_be_printed():
    for exercise, key, *_, options in BANK[::6]:
        assert tg.check(exercise, {key: tg.derive(exercise, key, **options)}, **options)


def test_several_formulas_at_once():
    layer = tg.exercise(x="n,d", W="d,k", b="k")(lambda x, W, b: np.tanh(x @ W + b))
    keys = "x", "W", "b"
    assert tg.check(layer, {keys: tg.derive(layer, [*keys], upstream="g")}, upstream="g")
    with pytest.raises(ValueError, match="same order= and upstream="):
        tg.check(layer, {"b": tg.derive(layer, "b", upstream="g")})
