"""Loss and gradients of a tanh network with squared error, written in each library's best idiom.

Each function takes `(params, X, t)` as arrays and returns a step, which gives `(E, gradients)`.
"""

import numpy as np


def loss(params, X, t, xp=np):
    h = X
    for W, b in zip(params[:-2:2], params[1:-2:2]):
        h = xp.tanh(h @ W + b)
    return ((h @ params[-2] + params[-1] - t) ** 2).sum() / 2


def by_hand(params, X, t):
    def step():
        layers = [X]
        for W, b in zip(params[:-2:2], params[1:-2:2]):
            layers.append(np.tanh(layers[-1] @ W + b))
        delta = layers[-1] @ params[-2] + params[-1] - t
        E, grads = (delta**2).sum() / 2, []
        for i in reversed(range(len(layers))):
            grads[:0] = layers[i].T @ delta, delta.sum(axis=0)
            if i:
                delta = (delta @ params[2 * i].T) * (1 - layers[i] ** 2)
        return E, grads

    return step


def eager(params, *data, loss=loss):
    import tinygrad_edu as tg

    params = [tg.Value(p) for p in params]

    def step():
        for p in params:
            p.grad = None
        E = loss(params, *data)
        E.backward()
        return E.data, [p.grad for p in params]

    return step


def value_and_grad(params, X, t):
    import tinygrad_edu as tg

    f = tg.value_and_grad(loss)
    return lambda: f(params, X, t)


def jit(params, X, t):
    import tinygrad_edu as tg

    f = tg.jit(tg.value_and_grad(loss))
    return lambda: f(params, X, t)


def pytorch(params, X, t):
    import torch

    params = [torch.tensor(p, requires_grad=True) for p in params]
    X, t = torch.tensor(X), torch.tensor(t)

    def step():
        h = X
        for W, b in zip(params[:-2:2], params[1:-2:2]):
            h = torch.tanh(torch.addmm(b, h, W))
        y = torch.addmm(params[-1], h, params[-2])
        E = torch.nn.functional.mse_loss(y, t, reduction="sum") / 2
        return E.detach(), torch.autograd.grad(E, params)

    return step


def pytorch_plain(params, X, t):
    """PyTorch on the very lines that the others run, with no fused operations."""
    import torch

    params = [torch.tensor(p, requires_grad=True) for p in params]
    X, t = torch.tensor(X), torch.tensor(t)

    def step():
        for p in params:
            p.grad = None
        E = loss(params, X, t, torch)
        E.backward()
        return E.detach(), [p.grad for p in params]

    return step


def hips(params, X, t):
    import autograd
    import autograd.numpy as anp

    f = autograd.value_and_grad(loss)
    return lambda: f(params, X, t, anp)


def mygrad(params, X, t):
    import mygrad as mg

    mg.turn_memory_guarding_off()
    params = [mg.tensor(p) for p in params]

    def step():
        E = loss(params, X, t)
        E.backward()
        return E.data, [p.grad for p in params]

    return step


def jax_jit(params, X, t):
    import jax

    jax.config.update("jax_enable_x64", True)
    f = jax.jit(jax.value_and_grad(lambda *args: loss(*args, jax.numpy)))
    given = jax.device_put((params, X, t))
    return lambda: jax.block_until_ready(f(*given))


def problem(batch, sizes, dtype):
    rng = np.random.default_rng(0)
    params = []
    for m, n in zip(sizes[:-1], sizes[1:]):  # noqa: RUF007
        params += [rng.normal(size=(m, n)) / np.sqrt(m), rng.normal(size=n) / 10]
    X, t = rng.normal(size=(batch, sizes[0])), rng.normal(size=(batch, sizes[-1]))
    return [p.astype(dtype) for p in params], X.astype(dtype), t.astype(dtype)


def scalar_network(library):
    """A 2-16-16-1 ReLU network of scalar Values, on 100 points: about 65,000 nodes."""
    if library == "micrograd":
        from micrograd.engine import Value
    else:
        from tinygrad_edu import Value, gradients, jit
    arrays, X, t = problem(100, (2, 16, 16, 1), float)
    layers = [
        [
            ([Value(w) for w in column], Value(bias))
            for column, bias in zip(W.T.tolist(), b.tolist())
        ]
        for W, b in zip(arrays[::2], arrays[1::2])
    ]
    params = [p for layer in layers for weights, bias in layer for p in (*weights, bias)]

    def error(cases):
        E = 0
        for *h, target in cases:
            for layer in layers:
                h = [sum((w * x for w, x in zip(weights, h)), bias) for weights, bias in layer]
                h = h if layer is layers[-1] else [z.relu() for z in h]
            E = E + (h[0] - target) ** 2
        return E

    data = np.hstack([X, t])
    if library == "jit":
        f = jit(lambda cases: (E := error(cases), gradients(E, params)))
        return lambda: f(data)

    def step():
        for p in params:
            p.grad = 0.0
        E = error([map(Value, row) for row in data.tolist()])
        E.backward()
        return E.data, [p.grad for p in params]

    return step
