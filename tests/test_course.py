"""examples/course, used as a teacher would use it: on a copy, away from the checkout."""

import csv
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tinygrad_edu as tg

FOLDER = Path(__file__).parent.parent / "examples" / "course"
COURSE = runpy.run_path(str(FOLDER / "exercises.py"))

# Worked by hand: the made-up answers that are wrong or missing. All the others are right.
WRONG = {
    "delta_rule": "s02 w",
    "logistic_neuron": "s02 w, s02 b, s03 w, s03 b",
    "ridge": "s02 w, s03 w",
    "cross_entropy": "s02 z, s03 w, s03 b",
    "softmax": "s02 Z, s02 W, s03 b",
    "dense_layer": "s02 X, s03 b",
    "two_layers": "s02 W, s03 v",
    "tied_weights": "s02 W, s03 W",
    "batch_norm": "s02 gamma, s02 X, s03 X",
    "convolution": "s02 x, s03 x",
    "rnn_step": "s02 U, s02 W, s03 h",
    "attention": "s02 Q, s02 K, s03 Q",
}
NEW = '''

@tg.exercise(x="d", t="binary", my_w="d")
def added(x, t, my_w):
    """Worth 10% & due in week_2, λ.

    Find: my_w
    """
    return (my_w @ x - t) ** 2


@tg.exercise(x="d", s="d signs")
def undocumented(x, s):
    return s * x
'''


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.fixture
def make(tmp_path):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)
    return lambda *words: subprocess.run(
        [sys.executable, "make.py", *words], cwd=tmp_path, capture_output=True, text=True
    )


@pytest.mark.parametrize("name", [k for k, x in COURSE.items() if isinstance(x, tg.Exercise)])
def test_the_made_up_class_gets_the_marks_that_it_deserves(name):
    answers = {}
    for row in rows_of(FOLDER / "made_up_answers.csv"):
        if row["exercise"] == name:
            answers.setdefault(row["student"], {})[row["question"]] = row["answer"]
    is_layer = name in ("dense_layer", "batch_norm", "convolution", "rnn_step", "attention")
    rows = tg.mark(COURSE[name], answers, 60, upstream="dout" if is_layer else None).rows
    found = {f"{x['student']} {x['question']}": x["verdict"] for x in rows}
    assert {k: x for k, x in found.items() if x != "pass"} == dict.fromkeys(
        WRONG[name].split(", "), "fail"
    )


def test_a_changed_copy_is_next_weeks_homework(make, tmp_path):
    source = tmp_path / "exercises.py"
    changed = source.read_text().replace("/ (2 * len(X))", "/ 2").replace("def softmax", "def old")
    source.write_text(changed + NEW, "utf-8")
    done = make("week2", "ridge", "dense_layer", "added", "undocumented")
    assert done.returncode == 0, done.stderr
    assert "are made up" in done.stdout and "softmax, which is no exercise" in done.stdout

    week = tmp_path / "week2"
    homework, handout = ((week / f"{x}.tex").read_text("utf-8") for x in ("homework", "handout"))
    for formula in ("X.T @ (y - t) + lam*w", "dL/dX = dout @ W.T", "dL/dW = X.T @ dout"):
        assert formula in handout and formula not in homework
    assert r"\frac{\partial L}{\partial W}" in handout
    assert r"\section{Worth 10\% \& due in week\_2, λ}" in homework and "Find:" not in homework
    assert r"Find its gradient with respect to \texttt{x}." in homework  # and not the signs
    assert [x.read_bytes()[:4] for x in week.glob("*.pdf")] == [b"%PDF"] * 8
    marks = [x for x in rows_of(week / "made_up_marks.csv") if x["exercise"] == "ridge"]
    assert [x["verdict"] for x in marks] == ["fail", "pass", "fail"]  # s02's slip is now right
    if shutil.which("pdflatex"):
        command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "handout.tex"]
        subprocess.run(command, cwd=week, check=True, capture_output=True)


def test_a_class_is_marked_from_a_file_typed_by_hand(make, tmp_path):
    lines = [
        "student,exercise,question,answer",
        "a, delta_rule, w, multiply(y − t, x)",
        "b,ridge,w,w",
    ]
    (tmp_path / "class.csv").write_text("\n".join(lines), "utf-8-sig")
    assert "made up" not in make("out", "delta_rule", "--answers", "class.csv").stdout
    marks = rows_of(tmp_path / "out" / "marks.csv")
    assert [(x["student"], x["verdict"]) for x in marks] == [("a", "pass"), ("b", "fail")]


def test_no_file_is_replaced(make, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "handout.tex").write_text("mine")
    assert "nothing was written" in make("out").stderr
    assert [x.read_text() for x in (tmp_path / "out").iterdir()] == ["mine"]


def test_a_spreadsheets_file_is_read_and_a_second_answer_is_refused(make, tmp_path):
    text = "Student;Exercise;Question;Answer\r\n;;;\r\na ;delta_rule;w ;multiply(y - t, x)\r\n"
    (tmp_path / "class.csv").write_text(text)
    make("out", "delta_rule", "--answers", "class.csv")
    assert [x["verdict"] for x in rows_of(tmp_path / "out" / "marks.csv")] == ["pass"]
    (tmp_path / "class.csv").write_text(text + "a;delta_rule;w;x")
    assert "two answers by a" in make("again", "--answers", "class.csv").stderr
