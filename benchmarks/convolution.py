"""One training step of a convolutional network: ours, hand-written im2col NumPy, and PyTorch.

Each network is (convolution, ReLU, 2×2 max pooling) once or twice, then a linear layer and
cross-entropy, in float64. A step computes every gradient, and all the steps must agree on them.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import tinygrad_edu as tg
from tinygrad_edu import nn

# The batch's shape, then each convolution's (filters, kernel, padding).
NETWORKS = {
    "8×8 digits, batch 16": ((16, 1, 8, 8), [(4, 3, 1)]),
    "28×28, one layer, batch 32": ((32, 1, 28, 28), [(8, 5, 0)]),
    "28×28, LeNet, batch 64": ((64, 1, 28, 28), [(6, 5, 2), (16, 5, 0)]),
    "32×32 colour, batch 32": ((32, 3, 32, 32), [(16, 3, 1), (32, 3, 1)]),
}


def problem(shape, layers):
    """Images, labels, each convolution's padding, and the weights and biases in turn."""
    rng = np.random.default_rng(0)
    _, channels, side, _ = shape
    shapes = []
    for filters, kernel, padding in layers:
        shapes += [(filters, channels, kernel, kernel), filters]
        channels, side = filters, (side + 2 * padding - kernel + 1) // 2
    params = [rng.normal(0, 0.1, s) for s in [*shapes, (10, channels * side**2), 10]]
    return rng.normal(size=shape), rng.integers(0, 10, shape[0]), [p for *_, p in layers], params


def error(library, relu, X, labels, paddings, params):
    """The network, written once for us and for PyTorch."""
    *convolutions, W, b = params
    for K, c, padding in zip(convolutions[::2], convolutions[1::2], paddings):
        X = library.max_pool2d(relu(library.conv2d(X, K, c, padding=padding)), 2)
    return library.cross_entropy(X.reshape(len(X), -1) @ W.T + b, labels)


def eager_step(X, labels, paddings, params):
    leaves = [tg.Value(p) for p in params]

    def step():
        for p in leaves:
            p.grad = None
        error(nn, tg.Value.relu, X, labels, paddings, leaves).backward()
        return [p.grad for p in leaves]

    return step


def jit_step(X, labels, paddings, params):
    slopes = tg.jit(tg.grad(lambda p, X, t: error(nn, tg.Value.relu, X, t, paddings, p)))
    return lambda: slopes(params, X, labels)


def torch_step(X, labels, paddings, params):
    import torch

    X, labels = torch.tensor(X), torch.tensor(labels)
    leaves = [torch.tensor(p, requires_grad=True) for p in params]

    def step():
        for p in leaves:
            p.grad = None
        error(torch.nn.functional, torch.relu, X, labels, paddings, leaves).backward()
        return [p.grad for p in leaves]

    return step


def numpy_step(X, labels, paddings, params):
    """im2col, with care: channels come first, so each copy is of long rows and is made once."""
    *convolutions, W, b = params
    corners = [np.s_[..., i::2, j::2] for i in (0, 1) for j in (0, 1)]

    def step():
        h, kept = X.transpose(1, 0, 2, 3), []
        for K, c, p in zip(convolutions[::2], convolutions[1::2], paddings):
            h = np.pad(h, [(0, 0), (0, 0), (p, p), (p, p)]) if p else h
            windows = sliding_window_view(h, K.shape[2:], (2, 3))
            columns = windows.transpose(0, 4, 5, 1, 2, 3).reshape(K[0].size, -1)
            z = (K.reshape(len(K), -1) @ columns + c[:, None]).reshape(-1, *windows.shape[1:4])
            a = np.maximum(z, 0)
            pooled = np.maximum.reduce([a[corner] for corner in corners])
            kept.append((K, p, h.shape, columns, a, pooled))
            h = pooled
        rows = h.transpose(1, 0, 2, 3).reshape(len(X), -1)
        z = rows @ W.T + b
        g = np.exp(z - z.max(1, keepdims=True))
        g /= g.sum(1, keepdims=True)
        g[np.arange(len(X)), labels] -= 1
        g /= len(X)
        slopes = [g.T @ rows, g.sum(0)]
        g = (g @ W).reshape(len(X), len(h), *h.shape[2:]).transpose(1, 0, 2, 3)
        while kept:
            K, p, shape, columns, a, pooled = kept.pop()
            g, dz = g * (pooled > 0), np.empty_like(a)
            for corner in corners:
                dz[corner] = g * (a[corner] == pooled)
            dz = dz.reshape(len(K), -1)
            slopes[:0] = (dz @ columns.T).reshape(K.shape), dz.sum(1)
            if kept:
                parts = (K.reshape(len(K), -1).T @ dz).reshape(*K.shape[1:], *a.shape[1:])
                g = np.zeros(shape)
                for i, j in np.ndindex(K.shape[2:]):
                    g[..., i : i + a.shape[2], j : j + a.shape[3]] += parts[:, i, j]
                g = g[..., p : shape[2] - p, p : shape[3] - p]
        return slopes

    return step


STEPS = {"by hand": numpy_step, "backward": eager_step, "jit": jit_step, "pytorch": torch_step}


def step(library, shape, layers):
    return STEPS[library](*problem(shape, layers))
