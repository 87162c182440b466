"""Time `mark` on 200 students with 5 typed answers each: `python benchmarks/marking.py`.

No two answers are the same text, so none is marked from memory. Two in five are wrong, and some of
those have no name, which costs the most.
"""

import time
from collections import Counter

import numpy as np

import tinygrad_edu as tg

STUDENTS = 200


@tg.exercise(X="n,d", T="n,k one-hot", W1="d,h", b1="h", W2="h,k", b2="k", lam="positive")
def network(X, T, W1, b1, W2, b2, lam):
    Z = X @ W1 + b1
    H = np.tanh(Z)
    S = H @ W2 + b2
    P = S.softmax()
    L = -(T * np.log(P)).sum() / len(X) + lam * (W1**2).sum()
    return L


ANSWERS = {  # the right one first
    "S": ["(P - T)/n", "P - T", "(T - P)/n", "(P - T)*P*(1 - P)/n", "(P*P - T*S)/n"],
    "W2": ["H.T @ (P - T)/n", "Z.T @ dS", "dS.T @ H", "H @ dS", "H.T @ (P + S)"],
    "b2": ["mean(P - T, axis=0)", "dS", "dS.sum(1)", "dS.mean(0)", "b2*lam"],
    "Z": ["dS @ W2.T*(1 - H^2)", "dS @ W2.T", "dH*H*(1 - H)", "dH*(1 - Z^2)", "H + Z"],
    "W1": ["X.T @ dZ + 2*lam*W1", "X.T @ dZ", "X.T @ dZ + lam*W1", "X.T @ dH + 2*lam*W1", "W1^3"],
}


def answer_sheets():
    rng = np.random.default_rng(0)
    return {
        f"s{i}": {
            key: f"{rng.choice(texts, p=[0.6, 0.1, 0.1, 0.1, 0.1])}  # student {i}"
            for key, texts in ANSWERS.items()
        }
        for i in range(STUDENTS)
    }


def main():
    sheets = answer_sheets()
    start, used = time.perf_counter(), time.process_time()
    marks = tg.mark(network, sheets)
    print(dict(Counter(row["verdict"] for row in marks.rows)))
    print(f"{time.perf_counter() - start:.1f} s, or {time.process_time() - used:.1f} s of CPU time")


if __name__ == "__main__":
    main()
