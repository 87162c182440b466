"""The forms that a question and an answer take, and marking a class."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tinygrad_edu as tg
from tinygrad_edu import check, testing


@tg.exercise(X="n,d", t="n binary", w="d", b="")
def logistic(X, t, w, b):
    z = X @ w + b
    y = 1 / (1 + np.exp(-z))
    E = -(t * np.log(y) + (1 - t) * np.log(1 - y)).sum() / len(X)
    return E


@tg.exercise(x="n,d", W="d,k", b="k")
def affine(x, W, b):
    return x @ W + b


RIGHT = "X.T @ (y - t)/n"


def test_a_counterexample_has_the_smallest_sizes_that_show_it():
    (finding,) = check(logistic, {"w": "X.T @ (y - t)"}).findings
    assert finding.mistake.startswith("it is n times too large")
    assert (finding.counterexample["n"], finding.counterexample["d"]) == (2, 1)
    assert finding.claimed == pytest.approx(2 * finding.expected)


def test_a_backward_pass():
    def backward(dout, x, W):
        return dout @ W.T, x.T @ dout, dout.sum(0)

    keys = "x", "W", "b"
    testing.assert_formula(affine, {keys: backward}, upstream="dout")
    assert check(affine.example(rng=0), {keys: backward}, upstream="dout")
    assert check(affine, {keys: "g @ W.T, x.T @ g, sum(g, 0)"}, upstream="g")
    assert check(affine, {keys: "db = sum(g, 0); dx = g @ W.T; dW = x.T @ g"}, upstream="g")
    report = check(affine, {("W", "b"): lambda g, x, n, k: (x.T @ g, np.full(k, n))}, upstream="g")
    assert {x.name: x.verdict for x in report.findings} == {"dW": "pass", "db": "fail"}
    with pytest.raises(TypeError, match="must return 2 gradients"):
        check(affine, {("x", "W"): backward}, upstream="dout")
    assert 'upstream="dout"' in str(check(affine, {"b": "ones(k)*n"}))


def test_an_exercise_that_draws_its_own_mask():
    rng = np.random.default_rng(0)

    @tg.exercise(x="n,d")
    def dropout(x):
        mask = rng.random(x.shape) < 0.9
        return x * mask / 0.9

    assert check(dropout, {"x": "g*mask/0.9"}, upstream="g")
    for _ in range(3):
        assert check(dropout, {"x": "g/0.9"}, upstream="g").verdict == "fail"


def test_jacobians_and_hessians():
    softmax = tg.exercise(z="k")(lambda z: z.softmax())
    assert check(softmax, {"z": "diag(out) - outer(out, out)"})
    assert "only the diagonal" in check(softmax, {"z": "out*(1 - out)"}).findings[0].mistake
    tanh = tg.exercise(z="k")(lambda z: np.tanh(z))
    assert check(tanh, {"z": "1 - out^2"}) and check(tanh, {"z": "diag(1 - out^2)"})
    assert check(tanh, {"z": "-2*out*(1 - out^2)"}, order=2)
    linear = tg.exercise(A="m,d", x="d")(lambda A, x: A @ x)
    assert check(linear, {"x": "A", "A": "einsum('ij,k->ijk', eye(m), x)"})
    assert "transpose" in check(linear, {"x": "A.T"}).findings[0].mistake
    assert check(logistic, {"w": "X.T @ diag(y*(1 - y)) @ X/n", "b": "mean(y*(1 - y))"}, order=2)
    assert check(logistic, {"w": "X.T @ diag(y) @ X/n"}, order=2).verdict == "fail"


@pytest.mark.parametrize(
    "text",
    [
        "dE/dw = X.T @ (y − t) / n",
        "  ∂E/∂w=Xᵀ@(sigmoid(z)\u00a0–\tt)÷len(X)\r\n",
        "X^T @ (1/(1 + e^-z) - t)\n   / X.shape[0]  # the mean",
        "np.dot(X.T, np.exp(z)/(1 + exp(z)) - t) * n^-1",
        "mean((σ(z) - t)[:, None] ⊙ X, axis=0)",
        "X.transpose().dot(dz)",
        "X.T @ dE/dz",
        "delta = y - t\ndw = X.T @ delta/n",
        "delta = y - t; X.T @ delta/n",
        "dE/dw = X.T @ delta_z\n  where\n    u1 = y - t\n    delta_z = u1/n\n  # t is binary",
        "X.T @ (softmax(stack([z, 0*z], 1))[:, 0] - (t == 1))/n",
        "X.T @ (y - max(0, 2*t - 1))/n",
        "X.T @ (y - 1 if t > 0 else y)/n",
    ],
)
def test_text_as_people_type_it(text):
    assert check(logistic, {"w": text})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x.T @ (y - t)/n", "Did you mean X"),
        (r"\frac{1}{n} X^\top (y - t)", "LaTeX.*X.T @"),
        ("X^{T}(y - t)", "LaTeX"),
        ("2X.T @ y", r"Write \* for each product"),
        ("y(1 - y)", r"write y\*\("),
        ("(y - t)(1 - y)", r"write \* between"),
        ("sigmiod(z)", "Did you mean sigmoid"),
        ("X.T @ (y - t", "syntax error"),
        ("dE/dw = X.T @ dy = X.T @ (y - t)", "only the last"),
        ("__import__('os')", "not one of the functions"),
        ("open('answers.txt')", "not one of the functions"),
        ("np.load('answers.npy')", "not one of the functions"),
        ("X.tofile('x')", "not one of the functions"),
        ("X.__class__", "not arithmetic"),
        ("[x for x in X]", "not arithmetic"),
        ("'a'*9", "not a number"),
        ("exp(w, out=w)", "cannot be given out"),
        ("exp(w, w)", "takes 1 argument"),
        ("9**9**9**9", "too large"),
        ("9^9^9^9 * w", "too large"),
        ("w" + " + w" * 5000, "10,000 characters"),
        ("-" * 5000 + "w", "100 deep"),
        ("w" + "*1" * 200, "100 deep"),
        ("ones((10^5, 10^5))", "entries"),
        ("ones(shape=(10^5, 10^5))", "entries"),
        ("eye(10^5)", "entries"),
        ("arange(1e12)", "entries"),
        ("ones(10^5)[:, None] * ones(10^5)", "entries"),
        ("ones((10^5, 1)) @ ones((1, 10^5))", "entries"),
        ("einsum('i,j,k->', ones(10^4), ones(10^4), ones(10^4))", "entries"),
        ("pad(X, 10^5)", "entries"),
        ("X[zeros((10^5, 1), int), zeros(10^5, int)]", "entries"),
    ],
    ids=lambda x: x[:30],
)
def test_text_that_is_refused(text, words):
    with pytest.raises(ValueError, match=words):
        check(logistic, {"w": text})


def test_an_exit_is_no_pass():
    report = check(logistic, {"w": lambda: sys.exit()})
    assert report.verdict == "fail" and "SystemExit" in str(report)


def test_no_answer_spoils_another(capfd):
    def chatty(X, y, t):
        print("here")
        os.write(1, b"and here")
        return X.T @ (y - t) / len(X)

    def endless(X):
        while True:
            pass

    def raising(X):
        raise KeyError("oops")

    answers = {
        "syntax": ("X.T @ (y -", "syntax error"),
        "loop": (endless, "time limit"),
        "chatty": (chatty, ""),
        "exit": (lambda X: sys.exit(0), "SystemExit"),
        "crash": (lambda X: os._exit(0), "ended the process"),
        "asks": (lambda X: input(), "EOFError"),
        "raises": (raising, "KeyError: 'oops'"),
        "returns None": (lambda X: None, "returned None"),
        "None": (None, "not answered"),
        "blank": (" \n", "not answered"),
        "NaN": (np.nan, "not answered"),
        "number": (0, "wrong"),
        "list": ([1, 2], "a claim is"),
        "name": (lambda x: x, "Did you mean X"),
        "slip": (lambda X, y, t: X.T @ (y - t), "n times too large"),
        "term": (lambda X, y, t, n: X.T @ (y + t) / n, "t has the wrong sign"),
        "huge": ("9**9**9**9", "too large"),
        "<b>typed</b>": (RIGHT, ""),
    }
    sheets = {name: {"w": answer, "b": "mean(y - t)"} for name, (answer, _) in answers.items()}
    marks = tg.mark(logistic, sheets | {"absent": None, "typo": {"q": "1", "b": "1"}}, seconds=2)
    frame = pd.DataFrame(marks.rows)
    assert [*frame.columns] == ["student", "question", "verdict", "reason"]
    assert [*frame.student.unique()] == [*answers, "absent", "typo"]
    for (name, (_, words)), w, b in zip(answers.items(), marks.rows[::2], marks.rows[1::2]):
        assert (w["verdict"], b["verdict"]) == ("fail" if words else "pass", "pass"), name
        assert words in w["reason"], w
    assert [(x["question"], x["reason"][:12]) for x in marks.rows[-5:-2]] == [
        ("w", "not answered"), ("b", "not answered"), ("w", "not answered"),
    ]  # fmt: skip
    assert marks.rows[-1]["question"] == "q"
    assert "here" not in capfd.readouterr().out
    assert len(str(marks).splitlines()) == len(marks.rows) + 2
    assert "&lt;b&gt;typed" in marks._repr_html_()


def test_text_has_the_time_limit_too():
    (row,) = tg.mark(logistic, {"s": {"w": RIGHT}}, seconds=1e-7).rows
    assert row["verdict"] == "fail" and "time limit" in row["reason"]


def test_a_class_on_a_graph_and_with_tuples():
    sheets = {
        1: {("W", "b"): lambda g, x: (x.T @ g, g.sum(0))},
        2: {"b": "g.mean(0)", "x": "g @ W.T"},
    }
    marks = tg.mark(affine.example(rng=0, n=5), sheets, upstream="g", questions=["W", "b"])
    assert [(x["student"], x["question"], x["verdict"]) for x in marks.rows] == [
        (1, "W", "pass"), (1, "b", "pass"), (2, "W", "fail"), (2, "b", "fail"), (2, "x", "pass"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: tg.mark(logistic, {"w": RIGHT}), "each student's claims"),
        (lambda: tg.mark(logistic, {}, seconds=0), "time limit"),
        (lambda: tg.mark(logistic, {}, questions=["W"]), "Did you mean w"),
        (lambda: check(logistic, {"w": RIGHT}, order=0), "order is 1"),
        (lambda: check(logistic, {"w": RIGHT}, upstream="z"), "a label already"),
        (lambda: check(logistic, {"w": RIGHT}, assume={"X": "positive"}), "declares its facts"),
        (lambda: check(logistic, {tg.Value(1): RIGHT}), "by its label"),
        (lambda: check(logistic, {"n": "1"}), "no gradient"),
    ],
)
def test_the_teachers_mistakes_are_raised(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


def test_a_script_needs_no_main_guard_and_a_students_file_need_not_be_importable(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "s-1.py").write_text("def two(x): return 2*x\ndef dw(w): return two(w)")
    (tmp_path / "grade.py").write_text(
        "import runpy, tinygrad_edu as tg\n"
        "w = tg.Value(1.5, label='w')\n"
        "print(tg.mark(w*w, {'s': {w: runpy.run_path('in/s-1.py')['dw']}}).rows[0]['verdict'])"
    )
    assert (
        subprocess.check_output([sys.executable, "grade.py"], cwd=tmp_path, text=True) == "pass\n"
    )


def test_a_backward_function_may_return_a_dict():
    def backward(dout, x, W):
        return {"db": dout.sum(1), "dx": dout @ W.T, "W": x.T @ dout}

    report = check(affine, {("x", "W", "b"): backward}, upstream="dout")
    assert {x.name: x.verdict for x in report.findings} == {
        "dx": "pass",
        "dW": "pass",
        "db": "fail",
    }
    assert report.findings[0].mistake == "it sums over axis 1, where the batch lies along axis 0"
    with pytest.raises(TypeError, match="no 'dx' or 'x'"):
        check(affine, {"x": lambda dout: {"db": dout}}, upstream="dout")


@pytest.mark.parametrize("blank", ["", "...", "…", ..., "dw = ...", "X.T @ ...", lambda X: ...])
def test_a_placeholder_is_not_answered_and_the_rest_is_marked(blank):
    report = check(logistic, {"w": blank, "b": "mean(y - t)."})
    assert [(x.verdict, x.lines[0][:12]) for x in report.findings] == [
        ("pass", "right at all"),
        ("fail", "not answered"),
    ]


@pytest.mark.parametrize("threshold", [19, 19.9, 20.1])
def test_a_threshold_that_is_nearly_right_fails(threshold):
    capped = tg.exercise(w="", x="")(lambda w, x: w * x if w * x > 20 else (w * x) ** 2)
    assert check(capped, {"w": "x if w*x > 20 else 2*w*x^2"})
    (finding,) = check(capped, {"w": f"x if w*x > {threshold} else 2*w*x^2"}).findings
    assert finding.verdict == "fail" and "except where" not in finding.mistake


@pytest.mark.parametrize(
    ("f", "claim", "words"),
    [
        (lambda A, x: (A @ x).sigmoid(), "A.T @ (g*(A @ x > 0))", "a ReLU's slope"),
        (lambda A, x: (A @ x).relu(), "A.T @ (g*(1 - tanh(A @ x)^2))", "a tanh's slope"),
        (lambda A, x: np.linalg.solve(A, x), "A^-1 @ g", "write inv(A)"),
        (lambda A, x: x.max(), "g", "to every entry"),
    ],
)
def test_more_slips_by_name(f, claim, words):
    report = check(tg.exercise(A="d,d spd", x="d")(f), {"x": claim}, upstream="g")
    assert words in report.findings[0].mistake
