"""Mark a copy of handout.py: `python grade.py attempt.py`.

To set a new question, write its forward pass here. The grader needs no answer key, so students can
run it themselves. It runs the file that it marks, as any Python program would be run.
"""

import argparse
import runpy
import sys

import numpy as np

import tinygrad_edu as tg


def question_1(answer):
    w, x, b, t = tg.Value(0.5), tg.Value(2.0), tg.Value(-0.3), tg.Value(1.0)
    z = w * x + b
    y = 1 / (1 + np.exp(-z))
    E = (t - y) ** 2 / 2
    tg.label(locals())
    return tg.check(E, {w: answer})


def question_2(answer):
    X, t = np.array([[2, 5], [1, 3], [4, 1]]), np.array([9, 5, 7])
    w = tg.Value([1, 1])
    y = X @ w
    E = np.mean((t - y) ** 2) / 2
    tg.label(locals())
    return tg.check(E, {w: answer})


def question_3(answer):
    z, t = tg.Value([[1, 2, 0], [0, 1, 3]]), np.array([[0, 1, 0], [1, 0, 0]])
    p = z.softmax()
    E = -np.sum(t * np.log(p))
    tg.label(locals())
    return tg.check(E, {z: answer})


def question_4(answer):
    rng = np.random.default_rng(0)
    X, W, b = rng.normal(size=(4, 3)), rng.normal(size=(3, 2)), rng.normal(size=2)
    return tg.gradcheck(lambda X, W, b: np.tanh(X @ W + b), X, W, b, grad=answer)


QUESTIONS = [question_1, question_2, question_3, question_4]


def mark(question, answers):
    """Whether the answer is right, and what to tell the student."""
    try:
        report = question(answers[question.__name__])
    except NotImplementedError:
        return False, "not answered"
    except Exception as error:  # one broken answer must not cost the marks of the others
        return False, f"could not be marked: {error!a}"
    return bool(report), str(report)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a filled-in copy of handout.py")
    answers = runpy.run_path(parser.parse_args().file)
    score = 0
    for number, question in enumerate(QUESTIONS, 1):
        right, comment = mark(question, answers)
        score += right
        print(f"Question {number}, {comment}\n")
    print(f"Score: {score} of {len(QUESTIONS)}")
    sys.exit(score < len(QUESTIONS))


if __name__ == "__main__":
    main()
