"""gradcheck: its three verdicts, what it accepts, and what it leaves behind."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Op, Value, gradcheck, nn
from tinygrad_edu.ops.reductions import stable_softmax

X = np.random.default_rng(0).normal(size=(6, 4))


def square(slope):
    return Op("square", lambda x: x**2, lambda g, y, x: slope * g * x)


@pytest.mark.parametrize(
    ("f", "at"),
    [
        (lambda x: 3 * x, np.float32(100)),
        (np.exp, [-30, 0, 1e-9, 30]),
        (np.exp, 1e-12),
        (np.log, [1e-9, 1, 1e9]),
        (lambda x: np.log(x).sum(), np.geomspace(1e-9, 1, 100)),
        (np.sin, 1e6),
        (lambda x: np.sin(300 * x), 0.7),
        (lambda x: 1e-30 * x**2, [1, 2]),
        (lambda x: 1e30 * x**2, [1, 2]),
        (lambda x: x**2 + 1, 0),
        (lambda x: x**3, 0),
        (lambda x: (x + 1e5) - 1e5, 0.3),
        (lambda x: x.relu(), [-1, 1e-4, 1]),
        (lambda x: x.softmax().sum(), [1, 2, 3]),
        (lambda x: np.log(1 + np.exp(-x)), [40, 1]),
        (lambda x: 1 - x.sigmoid(), [0, 20, 30, 36, 50]),
        (lambda x: {"a": x, "b": (x.sum(), x > 0)}, [1, 2]),
        (lambda x: x.relu(), -1),
        (np.floor, 0.5),
    ],
)
def test_right_gradients_pass(f, at):
    report = gradcheck(f, at)
    assert report and report.verdict == "pass", report


@pytest.mark.parametrize(
    ("f", "at"),
    [
        (lambda x: 1e-8 * square(0)(x), 1),
        (lambda x: 1e-30 * square(0)(x), 1),
        (lambda x: 1 + 1e-8 * square(0)(x), 1),
        (square(2.002), [1, 2]),
        (square(2.00002), 1e-8),
        (lambda x: 1e4 + square(2.002)(x), 1),
        (Op("softmax", lambda x: stable_softmax(x, None), lambda g, y, x: 0 * g), [1, 2, 3]),
        (Op("forgets g", np.sin, lambda g, y, x: np.cos(x)), 1),
        (Op("loses g's sign", np.sin, lambda g, y, x: abs(g) * np.cos(x)), 1),
        (Op("wrong where small", np.exp, lambda g, y, x: g * y * (x > 0)), [30, -30]),
        (Op("leaks", lambda x: np.maximum(x, 0), lambda g, y, x: g), -1),
        (Op("wrong off its kink", np.abs, lambda g, y, x: g), [0, -1]),
        (lambda x: x * x.detach(), 2),
    ],
)
def test_wrong_gradients_fail(f, at):
    report = gradcheck(f, at)
    assert not report and report.verdict == "fail", report


def test_a_slope_lost_in_round_off_never_passes():
    for slope in (0, 2):
        report = gradcheck(lambda x, slope=slope: 1e13 + square(slope)(x), 1.0)
        assert report.verdict == "inconclusive" and "round-off" in str(report)
    assert not gradcheck(lambda x: 1 + 1e-11 * square(0)(x), 1.0)


def test_a_kink_is_named_with_its_entries():
    report = gradcheck(lambda x: x.relu(), [-1, 0, 1e-9, 1])
    assert report.verdict == "inconclusive"
    assert "a kink or a jump within the step at [1], [2]; f uses relu" in str(report)


def test_kinks_that_coincide_are_never_a_failure():
    # With all weights zero every case sits on the kink, and their jumps partly cancel.
    for seed in range(40):
        data = np.random.default_rng(seed).normal(size=(5, 3))
        report = gradcheck(lambda w, data=data: (data @ w).relu(), np.zeros(3))
        assert report.verdict == "inconclusive", report


@pytest.mark.parametrize(
    ("f", "at", "words"),
    [
        (np.floor, [0.5, 1], "jump within the step at [1]; f uses floor"),
        (np.max, [4, 4, 1], "at [0], [1]; f uses max"),
        (np.log, -4, "value is not finite"),
        (np.sqrt, [0, 1], "gradient is not finite at [0]"),
        (lambda x: x**2.5, 0, "not finite within the step"),
        (lambda x: abs(x).sum(), np.arange(-70.0, 200), "at [70]; f uses abs"),
        (lambda x: x * np.random.default_rng().normal(), 1, "not deterministic"),
    ],
)
def test_inconclusive_says_why(f, at, words):
    report = gradcheck(f, at)
    assert report.verdict == "inconclusive" and not report and words in str(report), report


def test_what_the_step_cannot_resolve_is_no_failure():
    for x in np.linspace(1e6, 2e6, 20):  # it wiggles far faster than any step
        assert gradcheck(lambda x: np.sin(x**2), x).verdict == "inconclusive"
    near_tie = [3.83e-7, 6.1e-7, 3.59e-7]  # the largest leads by 5e-15
    assert gradcheck(lambda x: np.exp(-(x**2) / 4).max(), near_tie).verdict == "inconclusive"


def test_rounding_to_float32_inside_f_is_no_failure():
    for x in np.linspace(0.3, 3, 30):
        assert gradcheck(lambda x: np.sin(x.astype(np.float32)) + x, x).verdict != "fail"
        hidden = gradcheck(
            lambda x: float(np.sin(np.float32(x))) + x, x, grad=lambda x: np.cos(x) + 1
        )
        assert hidden.verdict != "fail"


def test_the_report_gives_the_worst_entry_of_each_input():
    report = gradcheck(
        lambda a, b: a @ a + b**3, [1, 2, 3], 2, grad=lambda a, b: ([2, 5, 6.1], 3 * b**2)
    )
    a, b = report.findings
    assert (a.name, a.verdict, a.entry, b.name, b.verdict) == ("a", "fail", (1,), "b", "pass")
    assert (a.claimed, a.expected) == pytest.approx((5, 4))
    assert "a: fail at [1]: grad gives 5, differences give 4 (relative error 0.2)" in str(report)


def test_hints():
    assert "sign is flipped" in str(gradcheck(square(-2), [1, 2, 3]))
    assert "2 times too small" in str(gradcheck(square(1), [1, 2, 3]))
    assert not gradcheck(lambda x: x @ x, [1, 2], grad=lambda x: x**2).findings[0].mistake
    assert "cuts the graph" in str(gradcheck(lambda x: np.sin(x.data), 1))


def test_every_kind_of_data_gives_the_same_report():
    rows = [[1, 2], [3, 4]]
    kinds = [rows, np.array(rows), np.float32(rows), pd.DataFrame(rows), Value(np.float32(rows))]
    assert len({str(gradcheck(lambda x: square(2.002)(x), x)) for x in kinds}) == 1


def test_nested_inputs_are_named_by_their_place():
    def f(p, pair):
        return p["w"] @ p["layers"][0] * square(3)(pair[1]) + pair[0]

    report = gradcheck(f, {"w": [1, 2], "layers": [np.ones(2)]}, (Value(1, label="b"), 2))
    assert {x.name: x.verdict for x in report.findings} == {
        "p['w']": "pass",
        "p['layers'][0]": "pass",
        "b": "pass",
        "pair[1]": "fail",
    }


def test_a_hand_written_backward_function():
    def forward(W, b):
        assert type(W) is type(b) is np.ndarray
        W += 0  # it may write to what it is given
        return np.tanh(X @ W + b)

    def backward(g, W, b):
        dz = g * (1 - forward(W, b) ** 2)
        return X.T @ dz, dz.sum(0)

    W, b = X[:4, :3] / 2, [0.1, 0.2, 0.3]
    assert gradcheck(forward, W, b, grad=backward)
    assert gradcheck(forward, W, b, grad=lambda g, W, b: [np.float32(x) for x in backward(g, W, b)])
    report = gradcheck(forward, W, b, grad=lambda g, W, b: (backward(g, W, b)[0].T, g.sum(0)))
    assert [x.verdict for x in report.findings] == ["fail", "fail"]
    assert "shape (3, 4), but must have the input's, (4, 3)" in str(report)
    assert gradcheck(lambda p: p["a"] ** 2, {"a": 3}, grad=lambda p: {"a": 2 * p["a"]})


def test_a_function_that_ignores_its_parameter_is_not_passed_or_blamed():
    A = X[:4]
    for grad in (None, lambda W: 2 * X.T @ X @ W):
        report = gradcheck(lambda W: ((X @ A) ** 2).sum(), A, grad=grad)
        assert report.verdict == "inconclusive" and "does not change with W" in str(report)
    assert gradcheck(lambda x: 3 * x, 1, order=2)  # though its gradient ignores x
    assert gradcheck(lambda x: max(x, 0), -5, grad=lambda x: 1).verdict == "fail"


def test_one_unused_input_among_several_is_pointed_out():
    for grad, verdict in [(None, "pass"), (lambda a, b: (2 * a, 1), "fail")]:
        report = gradcheck(lambda a, b: a**2, 1, 2, grad=grad)
        assert report.verdict == verdict and "does not change with b" in str(report)
        assert "does not change with a" not in str(report)


@pytest.mark.parametrize("grad", [None, lambda Z, X, y: (Z, X, y)])
@pytest.mark.parametrize("loss", [lambda Z, y: Z[np.arange(2), y].sum(), nn.cross_entropy])
def test_labels_given_as_an_input_are_named(loss, grad):
    counts, labels = np.array([[1, 2], [3, 4]]), np.array([1, 0])
    with pytest.raises(TypeError, match=r"whole numbers in y, .* close over"):
        gradcheck(lambda Z, X, y: loss(X @ Z, y), np.eye(2), counts, labels, grad=grad)


def test_an_error_of_fs_own_is_not_put_down_to_whole_numbers():
    with pytest.raises(IndexError):
        gradcheck(lambda x: x[5], [1, 2])
    with pytest.raises(TypeError, match="no derivative rule"):
        gradcheck(lambda x: np.sinc(x), [1, 2])


def test_a_function_that_returns_its_own_gradients():
    def f(w, b):
        return w @ w + b, (3 * w, 1)

    assert "those gradients are not checked" in str(gradcheck(f, [1, 2], 3))
    with pytest.raises(TypeError, match=r"loss alone.*f\(\*p\)\[0\]"):
        gradcheck(f, [1, 2], 3, grad=lambda *p: f(*p)[1])


def test_a_hand_written_gradient_gets_plain_arrays():
    def grad(w):
        w[w < 0] = 0
        return 2 * w

    w = Value([1.0, -2.0])
    assert gradcheck(lambda w: (w.relu() ** 2).sum(), w, grad=grad)
    assert w.data.tolist() == [1, -2]


def test_second_order_catches_what_first_order_cannot():
    cut = Op("cube", lambda x: x**3, lambda g, y, x: 3 * g * x * tg.ops.elementwise.detach(x))
    assert gradcheck(cut, 2)
    report = gradcheck(cut, 2, order=2)
    assert report.verdict == "fail"
    assert (report.findings[1].claimed, report.findings[1].expected) == pytest.approx((6, 12))
    assert gradcheck(lambda a, b: np.tanh(a @ b), X[:2], X.T[:, :3], order=3)


def test_a_model_can_be_given_in_three_ways():
    model = nn.MLP([4, 3, 2], activation=nn.Tanh, rng=0)

    def loss():
        return (model(X) ** 2).sum()

    by_name = gradcheck(loss, model)
    assert [x.name for x in by_name.findings] == [name for name, _ in model.named_parameters()]
    assert by_name and gradcheck(loss, *model.parameters())
    assert gradcheck(lambda m: m(X), model)
    assert gradcheck(lambda: square(3)(model(X)), list(model.parameters())).verdict == "fail"


@pytest.mark.parametrize("raises", [False, True])
def test_data_and_grad_are_left_as_they_were(raises):
    w, calls = Value(np.float32([1, 2])), []
    (w * w).sum().backward()
    data, grad = w.data, w.grad

    def f():
        calls.append(w.data.dtype)
        (w**3).sum().backward()
        if raises and len(calls) == 5:
            raise KeyError
        return w * w

    if raises:
        with pytest.raises(KeyError):
            gradcheck(f, w)
    else:
        assert gradcheck(f, w)
    assert set(calls) == {np.dtype(float)}
    assert w.data is data and w.grad is grad and w.dtype == np.float32
    (w * w).sum().backward()
    assert w.grad.tolist() == [4, 8]  # still fresh, so it is added to
    w.data += 1
    assert gradcheck(np.sin, w)
    (w * w).sum().backward()
    assert w.grad.tolist() == [4, 6]  # still stale, so it is replaced


def test_it_works_inside_no_grad():
    with tg.no_grad():
        assert gradcheck(np.sin, 1) and not gradcheck(square(3), 1)


def test_one_wrong_entry_in_a_large_network_is_found_in_few_calls():
    rng = np.random.default_rng(0)
    pixels, labels, calls = rng.random((16, 784)), rng.integers(10, size=16), []
    W1, W2 = rng.normal(size=(784, 128)) / 28, rng.normal(size=(128, 10)) / 11
    fault = np.ones(W1.shape)
    spoil = Op("spoil", lambda x: x, lambda g, y, x: g * fault)

    def loss(W1, W2):
        calls.append(1)
        return nn.cross_entropy((pixels @ spoil(W1)).relu() @ W2, labels)

    assert gradcheck(loss, W1, W2)
    fault[300, 77] = 1.01
    first, second = gradcheck(loss, W1, W2).findings
    assert (first.verdict, first.entry, second.verdict) == ("fail", (300, 77), "pass")
    assert first.claimed / first.expected == pytest.approx(1.01)
    assert len(calls) < 400


W = Value([1.0, 2.0])
STALE = W * 2


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: gradcheck(STALE, W), "not its result"),
        (lambda: gradcheck(lambda: STALE * W, W), "compute it inside f"),
        (lambda: gradcheck(lambda: 1, [1.0]), "pass them in"),
        (lambda: gradcheck(np.sin), "no numbers to vary"),
        (lambda: gradcheck(np.sin, "one"), "not strings"),
        (lambda: gradcheck(np.sin, W > 0), "is a constant"),
        (lambda: gradcheck(lambda x: None, 1), "returned None"),
        (lambda: gradcheck(lambda x: x[:0], W), "no numbers"),
        (lambda: gradcheck(np.sin, 1, order=0), "order is 1 or more"),
        (lambda: gradcheck(np.sin, 1, grad=np.cos, order=2), "pass the first as f"),
        (lambda: gradcheck(np.sin, 1, grad=0.5), "not its result"),
        (lambda: gradcheck(np.sin, [1, 2], grad=lambda x: np.cos(x)), "incoming gradient"),
        (lambda: gradcheck(np.sin, [1, 2], grad=np.cos), "incoming gradient"),
        (lambda: gradcheck(lambda a, b: a * b, 1, 2, grad=lambda a, b: b), r"\(a, b\).*ed 1"),
        (lambda: gradcheck(lambda w: w @ w, W, grad=lambda w: (w @ w, 2 * w)), "returned 2"),
        (lambda: gradcheck(lambda p: p["a"], {"a": 1}, grad=lambda p: {"da": 1}), "keys"),
    ],
)
def test_bad_input_names_the_way_out(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


def test_reports_are_ascii_in_a_terminal_and_text_in_a_notebook():
    report = gradcheck(np.sin, Value(1, label="ε</pre>"))
    assert str(report).isascii()
    assert "ε&lt;/pre&gt;" in report._repr_html_()


def test_a_long_report_keeps_its_failures_in_view():
    report = gradcheck(lambda xs: sum(xs) + square(3)(xs[-1]), [Value(1) for _ in range(30)])
    assert "xs[29]: fail" in str(report) and "and 18 more" in str(report)


def test_gradcheck_does_not_load_hypothesis():
    code = "import sys, tinygrad_edu as t; assert t.gradcheck(abs, 1); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numpy" in loaded and "hypothesis" not in loaded


@pytest.mark.parametrize("x", [3.0, [1.0, 2.0]])
def test_a_rule_that_ignores_the_incoming_gradient(x):
    report = gradcheck(Op("sq", np.square, lambda g, y, x: 2 * x), x)
    assert report.verdict == "fail" and "'sq' ignores g" in str(report)
    assert "flipped" not in str(report) and report.findings[0].claimed is None
    assert "not in proportion" in str(gradcheck(Op("sq", np.square, lambda g, y, x: g * g * x), x))
