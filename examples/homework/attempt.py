"""Answers with three common mistakes in them, to show what the grader says."""

import numpy as np


def question_1(x, z, y, t):
    return -x * z * (1 - z) * (t - y)


def question_2(X, y, t):
    return -X.T @ (t - y)


def question_3(p, t):
    return p - t


def question_4(g, X, W, b):
    dz = g * (1 - np.tanh(X @ W + b) ** 2)
    return dz @ W.T, X.T @ dz, dz.mean(axis=0)
