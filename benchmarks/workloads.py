"""Work on arrays. Each function is written once, and `xp` is NumPy, PyTorch or JAX."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from networks import problem
from timing import turn


class Work(NamedTuple):
    derivative: str  # "grad", "jacobian", "hessian" or "per_example", by the first argument
    function: Callable
    args: tuple


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape) / np.sqrt(shape[0])


def squared_error(xp, params, X, t):
    fused = hasattr(xp, "addmm") and X.ndim == 2  # PyTorch's quickest way to write a layer
    h = X
    for i in range(0, len(params), 2):
        h = xp.tanh(h) if i else h
        h = xp.addmm(params[i + 1], h, params[i]) if fused else h @ params[i] + params[i + 1]
    if fused:
        return xp.nn.functional.mse_loss(h, t, reduction="sum") / 2
    return ((h - t) ** 2).sum() / 2


def network(batch, *sizes):
    return Work("grad", squared_error, problem(batch, sizes))


def per_example(batch, *sizes):
    return Work("per_example", squared_error, problem(batch, sizes))


def recurrent(steps, batch, width):
    def loss(xp, params, inputs):
        h = xp.tanh(inputs[0] @ params[0])
        for i in range(1, steps):
            h = xp.tanh(inputs[i] @ params[0] + h @ params[1])
        return (h**2).sum()

    return Work("grad", loss, ([normal(10, width), normal(width, width)], normal(steps, batch, 10)))


def embedding(batch, words, width):
    def loss(xp, params, contexts):
        return (xp.tanh(params[0][contexts].sum(1) @ params[1]) ** 2).sum()

    contexts = np.random.default_rng(0).integers(words, size=(batch, 4))
    return Work("grad", loss, ([normal(words, width), normal(width, 10)], contexts))


def attention(batch, length, width):
    def loss(xp, params, x):
        scores = xp.exp(xp.einsum("bid,bjd->bij", x @ params[0], x @ params[1]) / width)
        weights = scores / scores.sum(2)[:, :, None]
        return (xp.einsum("bij,bjd->bid", weights, x) ** 2).sum()

    params = [normal(width, width), normal(width, width).T.copy()]
    return Work("grad", loss, (params, normal(batch, length, width)))


def jacobian(n):
    def layers(xp, x, V, W):
        return xp.tanh(V @ xp.tanh(W @ x))

    return Work("jacobian", layers, (normal(n), normal(n, n + 8), normal(n + 8, n)))


def hessian(n, cases):
    def logistic_loss(xp, w, X):
        return xp.log(1 + xp.exp(X @ w)).sum()

    return Work("hessian", logistic_loss, (normal(n), normal(cases, n)))


def step(library, make, *sizes):
    """A call that does the work `make(*sizes)` in a library, and returns the derivatives."""
    derivative, function, args = make(*sizes)
    if library == "pytorch":
        return _in_pytorch(derivative, function, args)
    if library == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)
        f = jax.jit(_transformed(jax, derivative, partial(function, jax.numpy)))
        args = jax.device_put(args)
        return lambda: jax.block_until_ready(f(*args))
    import tinygrad_edu as tg

    if library == "backward":
        return _by_backward(function, [tg.Value(p) for p in args[0]], *args[1:])
    f = _transformed(tg, derivative, partial(function, np))
    return partial(tg.jit(f) if library == "jit" else f, *args)


def _transformed(library, derivative, f):
    if derivative == "per_example":
        return library.vmap(library.grad(f), (None, 0, 0))
    return getattr(library, derivative)(f)


def _by_backward(function, params, *data):
    def step():
        for p in params:
            p.grad = None
        function(np, params, *data).backward()
        return [p.grad for p in params]

    return step


def _in_pytorch(derivative, function, args):
    import torch

    f, rest = partial(function, torch), [torch.tensor(x) for x in args[1:]]
    if derivative == "grad":
        params = [torch.tensor(p, requires_grad=True) for p in args[0]]
        return lambda: torch.autograd.grad(f(params, *rest), params)
    if derivative == "per_example":
        params = [torch.tensor(p) for p in args[0]]
        return partial(_transformed(torch.func, derivative, f), params, *rest)
    x, back, forth = torch.tensor(args[0]), torch.func.jacrev, torch.func.jacfwd
    ways = [back(f), forth(f)] if derivative == "jacobian" else [back(back(f)), forth(back(f))]
    classic = partial(getattr(torch.autograd.functional, derivative), vectorize=True)
    steps = [partial(way, x, *rest) for way in ways] + [partial(classic, lambda x: f(x, *rest), x)]
    for step in steps:
        step()  # the first call loads what it needs
    return min(steps, key=turn)
