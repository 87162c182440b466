"""The course, in teaching order. Change, add or delete a function, and run make.py again.

Each docstring is a title, and then the gradients to ask for. A function that returns an array is
a layer: its question is the backward pass, given the incoming gradient `dout`.
"""

import numpy as np

import tinygrad_edu as tg


@tg.exercise(x="d", t="", w="d")
def delta_rule(x, t, w):
    """The delta rule. Find: w"""
    y = w @ x
    E = (t - y) ** 2 / 2
    return E


@tg.exercise(x="d", t="binary", w="d", b="")
def logistic_neuron(x, t, w, b):
    """A logistic neuron. Find: w, b"""
    z = w @ x + b
    y = 1 / (1 + np.exp(-z))
    E = (t - y) ** 2 / 2
    return E


@tg.exercise(X="n,d", t="n", w="d", lam="positive")
def ridge(X, t, w, lam):
    """A batch, with weight decay. Find: w"""
    y = X @ w
    E = ((y - t) ** 2).sum() / (2 * len(X)) + lam / 2 * (w @ w)
    return E


@tg.exercise(X="n,d", t="n binary", w="d", b="")
def cross_entropy(X, t, w, b):
    """Logistic regression. Find: z, w, b"""
    z = X @ w + b
    y = 1 / (1 + np.exp(-z))
    E = -(t * np.log(y) + (1 - t) * np.log(1 - y)).sum() / len(X)
    return E


@tg.exercise(X="n,d", T="n,k one-hot", W="d,k", b="k")
def softmax(X, T, W, b):
    """Softmax regression. Find: Z, W, b"""
    Z = X @ W + b
    Y = np.exp(Z) / np.exp(Z).sum(axis=1, keepdims=True)
    E = -(T * np.log(Y)).sum() / len(X)
    return E


@tg.exercise(X="n,d", W="d,k", b="k")
def dense_layer(X, W, b):
    """A layer's backward pass. Find: X, W, b"""
    Y = X @ W + b
    return Y


@tg.exercise(X="n,d", t="n", W="d,k", v="k")
def two_layers(X, t, W, v):
    """Two layers. Find: v, W"""
    Z = X @ W
    H = np.maximum(Z, 0)
    y = H @ v
    E = ((y - t) ** 2).sum() / 2
    return E


@tg.exercise(x="d", W="k,d")
def tied_weights(x, W):
    """An autoencoder that uses its weights twice. Find: W"""
    z = W @ x
    h = np.tanh(z)
    y = W.T @ h
    E = ((y - x) ** 2).sum() / 2
    return E


@tg.exercise(X="n,d", gamma="d", beta="d")
def batch_norm(X, gamma, beta):
    """Batch normalisation. Find: beta, gamma, X"""
    mu = X.mean(axis=0)
    sigma = np.sqrt(((X - mu) ** 2).mean(axis=0) + 1e-5)
    Z = (X - mu) / sigma
    Y = gamma * Z + beta
    return Y


@tg.exercise(x="n", w="k")
def convolution(x, w):
    """A convolution, as windows times a filter. Find: w, x"""
    P = np.lib.stride_tricks.sliding_window_view(x, len(w))
    y = P @ w
    return y


@tg.exercise(x="d", h="k", U="k,d", W="k,k")
def rnn_step(x, h, U, W):
    """One step of a recurrent network. Find: U, W, h"""
    z = U @ x + W @ h
    y = np.tanh(z)
    return y


@tg.exercise(Q="n,d", K="m,d", V="m,k")
def attention(Q, K, V):
    """Attention. Find: V, Q, K"""
    S = Q @ K.T / np.sqrt(Q.shape[1])
    A = S.softmax(axis=1)
    Y = A @ V
    return Y
