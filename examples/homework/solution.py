"""The answers to handout.py."""

import numpy as np


def question_1(x, y, t):
    return -x * y * (1 - y) * (t - y)


def question_2(X, y, t):
    return -X.T @ (t - y) / len(X)


def question_3(p, t):
    return p - t


def question_4(g, X, W, b):
    dz = g * (1 - np.tanh(X @ W + b) ** 2)
    return dz @ W.T, X.T @ dz, dz.sum(axis=0)
