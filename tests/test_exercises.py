"""Declaring an exercise, drawing its examples, and the labels that variables give."""

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Value as V
from tinygrad_edu.engine import history


@tg.exercise(X="n,d", t="n binary", W="d,k", v="k")
def two_layers(X, t, W, v):
    z = X @ W
    h = z.relu()
    y = (h @ v).sigmoid()
    E = -(t * np.log(y) + (1 - t) * np.log(1 - y)).mean()
    return E


def by_label(E):
    return {x.label: x for x in history(E) if x.label}


@pytest.mark.parametrize("seed", range(10))
def test_an_example_can_be_worked_by_hand(seed):
    E = two_layers.example(rng=seed, n=2, d=2)
    E.backward()
    nodes = by_label(E)
    assert nodes.keys() == {"X", "t", "W", "v", "z", "h", "y", "E"}
    assert nodes["X"].shape == (2, 2)
    assert all(x.grad.any() for x in nodes.values())
    assert nodes["z"].data.all()
    assert sorted(nodes["t"].data) == [0, 1]
    assert all((x.data * 10 % 1 == 0).all() for x in nodes.values() if x.call is None)
    assert two_layers.example(rng=seed, n=2, d=2).item() == E.item()


TRUE_OF = {
    "n positive": lambda x: x.min() > 0,
    "n unit": lambda x: 0 < x.min() <= x.max() < 1,
    "n signs": lambda x: set(x) == {-1, 1},
    "n,k one-hot": lambda x: np.array_equal(np.sort(x), [[0] * (x.shape[1] - 1) + [1]] * len(x)),
    "n,k simplex": lambda x: x.min() > 0 and np.allclose(x.sum(1), 1),
    "n labels:2": lambda x: x.dtype.kind == "i" and set(x) == {0, 1},
    "d,d symmetric": lambda x: np.array_equal(x, x.T),
    "d,d spd": lambda x: np.array_equal(x, x.T) and np.linalg.eigvalsh(x).min() > 0,
    "d,d invertible": lambda x: abs(np.linalg.det(x)) > 0.01,
    "2, 1": lambda x: x.shape == (2, 1),
}


@pytest.mark.parametrize("declared", TRUE_OF)
def test_an_example_keeps_to_its_facts(declared):
    E = tg.exercise(x=declared, w="")(lambda x, w: (w * x * x).sum()).example(rng=1)
    assert TRUE_OF[declared](by_label(E)["x"].data)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": "n postive", "w": "n"}, "'postive' is not a fact. Did you mean positive"),
        ({"x": "postive", "w": ""}, "Did you mean positive"),
        ({"x": "n d", "w": "n"}, "'d' is not a fact. Join sizes with commas"),
        ({"x": "n,d spd", "w": "d"}, "square"),
        ({"x": "n labels", "w": "n"}, "labels:k"),
        ({"x": "n binary signs", "w": "n"}, "do not go together"),
        ({"x": (3, 2), "w": "n"}, "x is declared by a string"),
        ({"x": "n"}, "takes w, which is not declared"),
        ({"x": "n", "w": "n", "b": ""}, "b is declared"),
        ({"x": "3,2", "w": "3"}, r'w="3" is \(3,\)'),
    ],
)
def test_a_bad_declaration_is_named(inputs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tg.exercise(**inputs)(lambda x, w: (x @ w).sum()).example()


def test_the_function_stays_callable_and_needs_no_source():
    scope = {}
    exec("def f(x):\n    y = 3 * x\n    return y * y", scope)
    f = tg.exercise(x="")(scope["f"])
    assert f(2) == 36
    assert by_label(f.example()).keys() == {"x", "y", "E"}
    with pytest.raises(TypeError, match="no size n"):
        f.example(n=2)


def test_a_loop_variable_takes_no_name():
    for p in []:  # noqa: B007
        pass
    w, b, params = V(1.0), V(2.0), {"U": V(3.0)}
    for p in [w, b]:  # noqa: B007
        pass
    h = [w * b, w + b]
    for i, state in enumerate(h):  # noqa: B007
        pass
    tg.label(locals())
    assert [x.label for x in (w, b, params["U"], *h)] == ["w", "b", "U", "h0", "h1"]
