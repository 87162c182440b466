"""check: right formulas pass, wrong ones fail, and the usual mistakes are named."""

import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu import Op, Value, check, nn


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def softmax(z):
    return np.exp(z) / np.exp(z).sum(-1, keepdims=True)


def numbers(*shape):
    return np.random.default_rng(shape).normal(size=shape).round(1)


def neuron():
    w, x, b, t = Value(0.5), Value(2.0), Value(-0.3), Value(1.0)
    z = w * x + b
    y = 1 / (1 + np.exp(-z))
    E = (t - y) ** 2 / 2
    tg.label(locals())
    return E


def batch():
    X, t, w, b = numbers(5, 3), np.ones(5), Value(numbers(3)), Value(0)
    y = X @ w + b
    E = np.mean((t - y) ** 2)
    tg.label(locals())
    return E


def network():
    X, T, W, V = numbers(3, 3), numbers(3, 3), Value(numbers(3, 3)), Value(numbers(3, 3))
    z = X @ W
    h = np.tanh(z)
    y = h @ V
    E = ((y - T) ** 2).sum() / 2
    tg.label(locals())
    return E


def logistic():
    X, t, w = numbers(4, 2), np.array([0, 1, 1, 0]), Value([0.3, -0.2])
    z = X @ w
    y = z.sigmoid()
    E = -(t * np.log(y) + (1 - t) * np.log(1 - y)).sum()
    tg.label(locals())
    return E


def classifier():
    X, T, W, b = numbers(4, 2), np.eye(3)[[0, 1, 2, 1]], Value(numbers(2, 3)), Value(np.zeros(3))
    Z = X @ W + b
    P = softmax(Z)
    L = -(T * np.log(P)).sum() / 4
    tg.label(locals())
    return L


def decay():
    w, x, t = Value(0.5), Value(2.0), Value(0.0)
    y = w * x
    fit, penalty = (y - t) ** 2 / 2, w * w / 20
    E = fit + penalty
    tg.label(locals())
    return E


def rectified():
    x, W, V, U = np.ones(2), Value(np.ones((2, 2))), Value(np.ones((2, 2))), Value(np.ones(2))
    a = W @ x
    h = a.relu()
    z = V @ h
    E = U @ z.relu()
    tg.label(locals())
    return E


@pytest.mark.parametrize(
    ("build", "key", "claim"),
    [
        (neuron, "w", lambda x, t, y: -x * y * (1 - y) * (t - y)),
        (neuron, "w", lambda x, t, y, z: x * (y - t) * np.exp(-z) / (1 + np.exp(-z)) ** 2),
        (neuron, "x", lambda w, x, t, y: (w * x) / x * y * (1 - y) * (y - t)),  # 0/0 at x = 0
        (neuron, "E", lambda: 1),
        (batch, "w", lambda X, t, y: 2 * X.T @ (y - t) / len(X)),
        (batch, "b", lambda t, y, n=5: 2 * sum(y - t) / n),
        (network, "W", lambda X, h, y, T, V: X.T @ ((y - T) @ V.T * (1 - h**2))),
        (logistic, "w", lambda X, y, t: X.T @ (y - t)),
        (logistic, "y", lambda y, t: (y - t) / (y * (1 - y))),
        (decay, "w", lambda w, x, y, t: x * (y - t) + w / 10),
        (rectified, "z", lambda U, z: U * (z > 0)),
        (rectified, "z", lambda U, z: U * (z >= 0)),  # another convention at the kink
        (rectified, "a", lambda U, V, z, h: V.T @ (U * (z > 0)) * (h > 0)),
    ],
)
def test_right_formulas_pass(build, key, claim):
    report = check(build(), {key: claim})
    assert report and report.verdict == "pass", report


SLOPE = "y*(1 - y), the slope from z to y"
MISTAKES = [
    (neuron, "w", lambda x, t, y: x * y * (1 - y) * (t - y), "the sign is flipped"),
    (neuron, "w", lambda x, t, y: 2 * x * y * (1 - y) * (y - t), "it is 2 times too large"),
    (
        neuron,
        "w",
        lambda x, t, y: x * y * (1 - y) * (t - y) / 2,
        "the sign is flipped, and it is 2 times too small",
    ),
    (neuron, "w", lambda x, t, y: x * (y - t), f"a factor is missing: {SLOPE}"),
    (
        neuron,
        "w",
        lambda x, t, y: x * (t - y),
        f"a factor is missing: {SLOPE}. Besides that, the sign is flipped",
    ),
    (neuron, "w", lambda t, y: y * (1 - y) * (y - t), "a factor is missing: x"),
    (
        neuron,
        "w",
        lambda x, t, y: x * (1 - y**2) * (y - t),
        f"it uses 1 - y**2 in place of {SLOPE}",
    ),
    (
        neuron,
        "w",
        lambda x, t, y, z: x * z * (1 - z) * (y - t),
        "it uses z where y belongs: an input in place of its output",
    ),
    (
        neuron,
        "z",
        lambda t, y, z: sigmoid(y) * (1 - sigmoid(y)) * (sigmoid(z) - t),
        "it uses y where z belongs: an output in place of its input",
    ),
    (neuron, "w", lambda w, t, y: w * y * (1 - y) * (y - t), "it uses w where x belongs"),
    (
        batch,
        "w",
        lambda X, t, y: 2 * X.T @ (y - t),
        "it is 5 times too large (E adds up 5 terms: a sum where E takes a mean?)",
    ),
    (batch, "b", lambda t, y: 2 * (y - t) / 5, "a sum over the batch is missing (over axis 0)"),
    (
        batch,
        "w",
        lambda X, t, y: 0.4 * X * (y - t)[:, None],
        "a sum over the batch is missing (over axis 0)",
    ),
    (
        batch,
        "w",
        lambda X, t, y: 0.4 * X @ (y - t),
        "a transpose of X is missing, or is one too many",
    ),
    (
        batch,
        "w",
        lambda X, t, y: 0.4 * X.T @ (y - t)[:, None],
        "the numbers are right, but the shape must be (3,)",
    ),
    (
        batch,
        "y",
        lambda t, y: 0.4 * sum(y - t),
        "it sums over the entries, where each needs its own slope",
    ),
    (
        batch,
        "w",
        lambda X, t, y: 0.4 * X.T @ ((y - t) * y * (1 - y)),
        "it has an extra factor: y*(1 - y)",
    ),
    (network, "V", lambda h, y, T: (y - T).T @ h, "it is the transpose of the gradient"),
    (network, "h", lambda V, y, T: (y - T) @ V, "a transpose of V is missing, or is one too many"),
    (
        network,
        "W",
        lambda X, y, T, V: X.T @ ((y - T) @ V.T),
        "a factor is missing: 1 - h**2, the slope from z to h",
    ),
    (
        logistic,
        "w",
        lambda X, y, t: X.T @ ((y - t) * y * (1 - y)),
        f"it has an extra factor: {SLOPE}",
    ),
    (decay, "w", lambda x, y, t: x * (y - t), "it misses a path: the one through penalty, into E"),
    (
        rectified,
        "a",
        lambda U, V, z, h: V.T @ (U * (z > 0)) * (h >= 0),
        "a factor is missing: the slope from a to h",
    ),
    (
        rectified,
        "a",
        lambda U, V, z, h: V.T @ (U * (z > 0)) * h,
        "it uses h in place of the slope from a to h",
    ),
    (
        classifier,
        "W",
        lambda X, P, T: X.T @ ((P - T) * P * (1 - P)) / 4,
        "it has an extra factor: P*(1 - P)",
    ),
    (
        classifier,
        "Z",
        lambda P, T: -T / P * P * (1 - P) / 4,
        "it takes P*(1 - P) for the whole step from Z to P",
    ),
    (
        classifier,
        "b",
        lambda P, T: (P - T).sum() / 4,
        "it sums over the entries, where each needs its own slope",
    ),
    (
        classifier,
        "b",
        lambda P, T: (P - T).sum(1) / 4,
        "it sums over axis 1, where the batch lies along axis 0",
    ),
    (
        classifier,
        "b",
        lambda dZ: dZ.mean(0),
        "it is 4 times too small (L adds up 4 terms: a mean where L takes a sum?)",
    ),
    # None of the usual mistakes fits these.
    (neuron, "w", lambda x, t, y: x + t + y, ""),
    (neuron, "w", lambda x, t, y: abs(x) * y * (1 - y) * (y - t), ""),
    (neuron, "w", lambda x, t, y: -abs(x) * y * (1 - y) * abs(y - t), ""),
    (neuron, "w", lambda x, t, y: np.sqrt(x) ** 2 * y * (1 - y) * (y - t), ""),
    (classifier, "b", lambda: 0, ""),
    (neuron, "w", lambda: np.nan, ""),
    (batch, "w", lambda X, y: 0.4 * X.T @ (y - 1), ""),
]


@pytest.mark.parametrize(("build", "key", "claim", "mistake"), MISTAKES)
def test_wrong_formulas_fail_and_the_mistake_is_named(build, key, claim, mistake):
    report = check(build(), {key: claim})
    assert not report and report.verdict == "fail", report
    assert report.findings[0].mistake == mistake


def test_the_counterexample_is_small_and_true():
    report = check(neuron(), {"w": lambda x, y: x * y * (1 - y) * (y - 1)})  # today t is 1
    (finding,) = report.findings
    w, x, b, t = (finding.counterexample[name] for name in "wxbt")
    y = sigmoid(w * x + b)
    assert {w, x, b, t} <= {1, 2}
    assert finding.claimed == pytest.approx(x * y * (1 - y) * (y - 1))
    assert finding.expected == pytest.approx(x * y * (1 - y) * (y - t))
    assert "It does agree at today's numbers" in str(report)


def test_the_first_wrong_step_going_backward_is_named():
    report = check(
        neuron(),
        {"w": lambda x, y, t: x * (y - t), "z": lambda y, t: y - t, "y": lambda y, t: y - t},
    )
    verdicts = [(x.name, x.verdict) for x in report.findings]
    assert verdicts == [("dE/dy", "pass"), ("dE/dz", "fail"), ("dE/dw", "fail")]
    assert "the first wrong step is dE/dz" in str(report)


def test_claims_can_be_chained():
    claims = {
        "h": lambda d_y, V: d_y @ V.T,
        "z": lambda delta_h: delta_h,
        "W": lambda X, dz: X.T @ dz,
        "V": lambda h, dy: h.T @ dy.T,
    }
    assert {
        x.name: x.mistake for x in check(network(), claims).findings if x.verdict != "pass"
    } == {
        "dE/dV": "a transpose of dy is missing, or is one too many",
        "dE/dz": "a factor is missing: 1 - h**2, the slope from z to h",
    }
    x, dx = Value(2.0, label="x"), Value(3.0, label="dx")
    assert check(x * dx, {x: lambda dx: dx})  # a label comes first


@pytest.mark.parametrize("scale", [1e-20, 1e-8, 1, 1e12])
def test_the_size_of_a_gradient_does_not_matter(scale):
    x = Value(1.0, label="x")
    E = 1 + scale * x**2
    assert check(E, {x: lambda x: 2 * scale * x})
    assert check(E, {x: lambda x: 2.002 * scale * x}).verdict == "fail"
    assert check(E, {x: lambda: 0}).verdict == "fail"


def test_round_off_is_no_mistake():
    z, c = Value([1, 2, 3], label="z"), Value(0.5, label="c")
    assert check((z + c).log_softmax()[0], {c: lambda: 0})
    assert check((20 * c).softplus(), {c: lambda c: 20 * (1 - 1 / (1 + np.exp(20 * c)))})
    assert check(np.tanh(20 * c), {c: lambda c: 20 / np.cosh(20 * c) ** 2})


def test_a_mistake_far_from_today_or_only_near_it_is_found():
    x = Value(1.0, label="x")
    assert check(np.clip(x, -10, 10), {x: lambda: 1}).verdict == "fail"
    x = Value(500.0, label="x")
    assert check(np.clip(x, None, 499), {x: lambda: 1}).verdict == "fail"


def test_points_outside_the_domain_are_not_counterexamples():
    p, s, w = Value(np.full(9, 0.3)), Value(np.full(9, 4.0)), Value(1.0)
    E = w * (np.log(p) + np.log(1 - p) + np.sqrt(s)).sum()
    tg.label(locals())
    assert check(E, {p: lambda w, p: w / p - w / (1 - p), s: lambda w, s: w * s**-0.5 / 2})
    assert check(E, {s: lambda w, s: abs(w) * s**-0.5 / 2}).verdict == "fail"


def test_too_few_valid_points_is_inconclusive():
    x = Value(0.777, label="x")
    E = np.log(1e-12 - (x - 0.777) ** 2)
    report = check(E, {x: lambda: 0})
    assert report.verdict == "inconclusive" and "domain" in str(report)


@pytest.mark.parametrize("kind", [np.array, np.float32, np.int64, pd.DataFrame, Value])
def test_every_kind_of_data_is_redrawn(kind):
    X, w = kind([[1, 0], [0, 1], [1, 1]]), Value(np.float32([1, 2]))
    E = np.dot(X, w).sum()
    tg.label(X=X, w=w)
    assert check(E, {w: lambda X: X.sum(0)})
    assert check(E, {w: lambda X: (X**2).sum(0)}).verdict == "fail"


@pytest.mark.parametrize(
    ("t", "words"),
    [
        (np.eye(3)[[0, 2]], "t was drawn one-hot along axis 1"),
        (np.eye(3, dtype=bool)[[0, 2]], "t was drawn one-hot along axis 1"),
        (np.array([[0.2, 0.3, 0.5], [0.1, 0.1, 0.8]]), "t was drawn summing to 1 along axis 1"),
    ],
)
def test_a_softmax_target_is_redrawn_as_one(t, words):
    X, W = np.eye(2), Value(numbers(2, 3))  # X is one-hot too, but it is no target
    z = X @ W
    p = np.exp(z) / np.exp(z).sum(1, keepdims=True)
    E = -(t * np.log(p)).sum()
    tg.label(X=X, W=W, z=z, p=p, t=t)
    report = check(E, {z: lambda p, t: p - t, W: lambda X, p, t: X.T @ (p - t)})
    assert report and words in str(report)
    assert check(E, {W: lambda X, p, t: (X**2).T @ (p - t)}).verdict == "fail"
    today = t.tolist()
    assert check(E, {z: lambda p: p - today}).verdict == "fail"


def test_class_labels_are_redrawn_and_stay_valid():
    z, rows, labels = Value(numbers(4, 3)), np.arange(4), np.zeros(4, int)
    tg.label(locals())
    for E in (nn.cross_entropy(z, labels), -z.log_softmax()[rows, labels].mean()):
        assert check(E, {z: lambda z, labels: (softmax(z) - np.eye(3)[labels]) / 4})
        (finding,) = check(E, {z: lambda z: (softmax(z) - [1, 0, 0]) / 4}).findings
        assert finding.verdict == "fail" and 0 < finding.counterexample["labels"].max() < 3


@pytest.mark.parametrize("kind", [np.uint8, np.float64, pd.Series, Value])
def test_class_labels_of_any_kind(kind):
    z, labels = Value(numbers(2, 3)), kind([0, 1])
    E = nn.cross_entropy(z, labels, reduction="sum")
    tg.label(z=z, labels=labels)
    assert check(E, {z: lambda z, labels: softmax(z) - (labels[:, None] == np.arange(3))})
    never_last = check(E, {z: lambda z, labels: softmax(z) - (labels[:, None] == [0, 1, -1])})
    assert never_last.verdict == "fail"


def test_an_epsilon_that_the_claim_leaves_out_is_pointed_to():
    z = Value(0.5, label="z")
    report = check(np.log(z.sigmoid() + 1e-12), {z: lambda z: sigmoid(-z)})
    assert report.verdict == "fail" and "leave out an epsilon" in str(report)
    assert "epsilon" not in str(check(np.log(z.sigmoid()), {z: lambda z: z}))


def test_masks_follow_the_new_numbers():
    x = Value([1.0, -2.0, 3.0], label="x")
    assert check(np.where(x > 0, x**2, -x).sum(), {x: lambda x: np.where(x > 0, 2 * x, -1)})
    assert (
        check(np.where(x > 0, x**2, -x).sum(), {x: lambda x: x * [2, 0, 2] - [0, 1, 0]}).verdict
        == "fail"
    )
    assert check(x[x > 0].sum() / len(x[x > 0]), {x: lambda x: (x > 0) / (x > 0).sum()})
    assert check(x.max(), {x: lambda x: np.eye(3)[x.argmax()]})
    assert check((x * x.detach()).sum(), {x: lambda x: x})


def test_a_target_that_is_compared_stays_a_class():
    z, t = Value([0.5, -1, 2], label="z"), Value([1, 0, 1], label="t")
    E = np.where(t == 1, (-z).softplus(), z.softplus()).sum()
    assert check(E, {z: lambda z, t: sigmoid(z) - t})


def test_what_the_graph_cannot_see_is_never_called_a_mistake():
    t, y = np.array([1.0, 2.0]), Value([0.5, -0.1])
    tg.label(locals())
    E = (t * y + t**2 * y).sum()  # NumPy squares t before the graph hears of it
    report = check(E, {y: lambda t: t + t**2})
    assert report.verdict == "inconclusive" and "wrap the first in Value" in str(report)
    assert check(E, {y: lambda t: t + t**3}).verdict == "fail"

    assert check((t * y).sum() / t.sum(), {y: lambda t: t / t.sum()}).verdict == "inconclusive"

    report = check((y * (y.data > 0)).sum(), {y: lambda y: y > 0})
    assert report.verdict == "inconclusive" and "not from .data" in str(report)

    E = (t * y**2).sum()
    for claim, name in [(lambda y: 2 * t * y, "t"), (lambda t: 2 * t * y, "y")]:
        report = check(E, {y: claim})
        assert report.verdict == "inconclusive" and f"reads {name} from outside" in str(report)
    assert check(E, {y: lambda y: t * y}).verdict == "fail"


def test_a_claim_is_told_only_what_it_reads_from_outside():
    X, T, W = numbers(2, 2), numbers(2, 2), Value(numbers(2, 2))
    Z = X @ W
    E = (T * Z**2).sum()
    tg.label(locals())
    assert "it reads Z from outside" in str(check(E, {W: lambda X, T: 2 * X.T @ (T * Z)}))


def test_a_target_that_is_not_in_the_graph():
    Z, y = Value(numbers(4, 3)), np.array([0, 1, 2, 1])
    T, P = np.eye(3)[y], softmax(Z)
    L = -np.log(P[np.arange(4), y]).sum()
    tg.label(locals())
    advice = "T is not part of L's graph: take y as a parameter, and write np.eye(3)[y] for T"
    with pytest.raises(ValueError, match=re.escape(advice)):
        check(L, {Z: lambda P, T: P - T})
    report = check(L, {Z: lambda P: P - T})
    assert report.verdict == "inconclusive" and advice in str(report)
    assert check(L, {Z: lambda P, y: P - np.eye(3)[y]})


def test_simple_forms_of_a_plain_array_follow_it():
    t, y = np.array([0, 1]), Value([0.3, 0.6])
    tg.label(locals())
    E = (-t * np.log(y) + (t - 1) * np.log(1 - y)).sum()  # the graph never meets t itself
    assert check(E, {y: lambda y, t: (y - t) / (y * (1 - y))})
    assert not check(E, {y: lambda y, t: (y - t**2) / (y * (1 - y))})
    assert check((t * y + (t - 1) * y**2).sum(), {y: lambda y, t: t + 2 * (t - 1) * y})

    z, grade = Value(numbers(2, 3)), np.array([1, 3])
    tg.label(z=z, grade=grade)
    E = nn.cross_entropy(z, grade - 1, reduction="sum")
    assert check(E, {z: lambda z, grade: softmax(z) - np.eye(3)[grade - 1]})


def test_a_users_op_is_not_taken_for_the_built_in_of_its_name():
    index = Op("index", lambda x, k: k * x, lambda g, y, x, k: g * k, None)
    x, k = Value([1.0, 2.0]), np.array([0, 1])
    tg.label(locals())
    assert check(index(x, k).sum(), {x: lambda k: k**2}).verdict == "fail"


def test_labels_that_clash_or_are_no_python_names():
    a, b, c = Value(1, label="w"), Value(2, label="w"), Value(3, label="θ[0]")
    E = a * b**2 * c
    with pytest.raises(ValueError, match=r"2 Values .* labelled 'w'.*default"):
        check(E, {c: lambda w: w})
    with pytest.raises(ValueError, match=r"labels are w, θ\[0\].*default"):
        check(E, {a: lambda theta: theta})
    assert check(E, {a: lambda b=b, c=c: b**2 * c, "θ[0]": lambda a=a, b=b: a * b**2})
    report = check(E, {c: lambda a=a: 4 * a})
    assert report.verdict == "fail" and str(report).isascii()


def test_a_large_network_and_a_users_operation():
    model = nn.Linear(784, 10, rng=0)
    cube = Op("cube", lambda x: x**3, lambda g, y, x: 3 * g * x**2)
    X, W = np.random.default_rng(0).random((8, 784)), model.weight
    z = model(X)
    E = cube(z).sum()
    tg.label(X=X, z=z)
    assert check(E, {W: lambda X, z: 3 * (z**2).T @ X})
    assert "transpose of the gradient" in str(check(E, {W: lambda X, z: 3 * X.T @ z**2}))


def test_the_graph_is_left_alone_and_may_have_moved_on():
    w = Value([1.0, 2.0], label="w")
    E = (w**2).sum()
    E.backward()
    w.data -= 0.5

    def doubles_in_place(w):
        w *= 2
        return w

    assert check(E, {w: doubles_in_place})
    assert (w.data.tolist(), w.grad.tolist(), E.item()) == ([0.5, 1.5], [2, 4], 5)
    (slope,) = tg.gradients(E, [w])
    assert check(slope @ slope, {w: lambda w: 8 * w})


CASES = 6


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda E: check(E, {"w": lambda q: q}),
            "labelled 'q'. Its labels are w, x, b, t, z, y, E",
        ),
        (lambda E: check(E, {"q": lambda x: x}), "labelled 'q'"),
        (lambda E: check(E, {"w": 0.5}), "a claim is a function"),
        (lambda E: check(E, {"w": lambda *x: 1}), "spell out"),
        (lambda E: check(E, {"w": lambda x: None}), "returned None"),
        (lambda E: check(E, {"w": lambda x: "x"}), "not strings"),
        (lambda E: check(E, {Value(1): lambda: 0}), "not computed from.*compute E again"),
        (lambda E: check(E, {"w": lambda CASES: 0}), "CASES is a plain number: leave it out"),
        (lambda E: check(E, {"w": lambda dw: dw}), "the very gradient"),
        (lambda E: check(E, {2 * E: lambda: 0}), "wrong way round"),
        (lambda E: check(E, {E > 0: lambda: 0}), "have no gradient"),
        (lambda E: check(E, {}), "dict of claims"),
        (lambda E: check(0.5, {"w": lambda: 0}), "expected a Value"),
    ],
)
def test_bad_input_names_the_way_out(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call(neuron())


@settings(max_examples=3)
@given(st.integers(2, 9))
def test_it_works_inside_a_hypothesis_test(n):
    x = Value(1.0, label="x")
    assert check(x**n, {x: lambda x: n * x ** (n - 1)})
    assert check(x**n, {x: lambda x: n * x**n}).verdict == "fail"


def test_the_same_call_gives_the_same_answer_and_leaves_no_files(tmp_path):
    (tmp_path / "constants.py").write_text("A, B = 0.123, b'abcdefg'")
    code = (
        "import constants, tinygrad_edu as tg;"
        "a, b = tg.Value(1, label='a'), tg.Value(1, label='b');"
        "print(tg.check(a * b.relu(), {a: lambda b: b, b: lambda a, b: a * (b > 0)}))"
    )
    env = os.environ | {"PYTHONIOENCODING": "ascii", "TMPDIR": str(tmp_path)}
    there = subprocess.check_output([sys.executable, "-Bc", code], cwd=tmp_path, env=env, text=True)
    a, b = Value(1, label="a"), Value(1, label="b")
    state = np.random.get_state()[1].copy()
    here = check(a * b.relu(), {a: lambda b: b, b: lambda a, b: a * (b > 0)})
    assert there.strip() == str(here) and here.verdict == "fail"
    assert [path.name for path in tmp_path.iterdir()] == ["constants.py"]
    assert (np.random.get_state()[1] == state).all()
