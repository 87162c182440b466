"""Work that the engine was not tuned on. Each loss is written once, for NumPy, PyTorch and JAX."""

from functools import partial

import networks
import numpy as np

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape) / np.sqrt(shape[0])


def softmax(xp, params, X, one_hot):
    z = X @ params[0] + params[1]
    e = xp.exp(z)
    return -(one_hot * (z - xp.log(e.sum(1))[:, None])).sum()


def recurrent(xp, params, inputs):
    h = xp.tanh(inputs[0] @ params[0])
    for i in range(1, len(inputs)):
        h = xp.tanh(inputs[i] @ params[0] + h @ params[1])
    return (h**2).sum()


def embedding(xp, params, words):
    return (xp.tanh(params[0][words].sum(1) @ params[1]) ** 2).sum()


def attention(xp, params, x):
    scores = xp.einsum("bid,bjd->bij", x @ params[0], x @ params[1])
    return (xp.einsum("bij,bjd->bid", xp.tanh(scores), x) ** 2).sum()


def layer(xp, x, W):
    return xp.tanh(W @ x)


def bowl(xp, w, X):
    return xp.log(1 + xp.exp(X @ w)).sum()


# name: (transform, function, arguments)
WORKLOADS = {
    "softmax, 64 x 20-5": (
        "grad",
        softmax,
        ([normal(20, 5), normal(5)], normal(64, 20), np.eye(5)[rng.integers(5, size=64)]),
    ),
    "softmax, 1000 x 784-10": (
        "grad",
        softmax,
        ([normal(784, 10), normal(10)], normal(1000, 784), np.eye(10)[rng.integers(10, size=1000)]),
    ),
    "recurrent, 50 steps of 32": (
        "grad",
        recurrent,
        ([normal(8, 32), normal(32, 32)], normal(50, 16, 8)),
    ),
    "embedding, 256 x 5 of 5000 x 32": (
        "grad",
        embedding,
        ([normal(5000, 32), normal(32, 8)], rng.integers(5000, size=(256, 5))),
    ),
    "einsum, 4 x 8 x 16": ("grad", attention, ([normal(16, 16), normal(16, 16)], normal(4, 8, 16))),
    "einsum, 16 x 64 x 64": (
        "grad",
        attention,
        ([normal(64, 64), normal(64, 64)], normal(16, 64, 64)),
    ),
    "jacobian, 30 x 30": ("jacobian", layer, (normal(30), normal(30, 30))),
    "hessian, 20 weights": ("hessian", bowl, (normal(20), normal(100, 20))),
}


def workload(name, library):
    """A step that returns a list of arrays."""
    transform, function, args = WORKLOADS[name]
    if library == "pytorch":
        return _in_pytorch(transform, function, args)
    if library == "jax_jit":
        import jax

        jax.config.update("jax_enable_x64", True)
        f = jax.jit(getattr(jax, transform)(lambda *given: function(jax.numpy, *given)))
        args = jax.device_put(args)
        return lambda: jax.block_until_ready(f(*args))
    import tinygrad_edu as tg

    if library == "eager" and transform == "grad":  # weights held as Values, as PyTorch's are
        step = networks.eager(*args, loss=partial(function, np))
        return lambda: step()[1]
    f = getattr(tg, transform)(lambda *given: function(np, *given))
    f = tg.jit(f) if library == "jit" else f
    return lambda: f(*args)


def _in_pytorch(transform, function, args):
    import torch

    rest = [torch.tensor(x) for x in args[1:]]
    if transform == "grad":
        params = [torch.tensor(p, requires_grad=True) for p in args[0]]
        return lambda: torch.autograd.grad(function(torch, params, *rest), params)
    x, derivative = torch.tensor(args[0]), getattr(torch.autograd.functional, transform)
    return lambda: derivative(lambda x: function(torch, x, *rest), x, vectorize=True)


def adam_step(batch, sizes, library):
    """A whole training step of a ReLU classifier: loss, gradients and an Adam update."""
    import tinygrad_edu as tg

    X, labels = rng.normal(size=(batch, sizes[0])), rng.integers(sizes[-1], size=batch)
    model = tg.nn.MLP(sizes, activation=tg.nn.ReLU, rng=0)
    loss, adam = tg.nn.cross_entropy, tg.optim.Adam
    if library == "pytorch":
        import torch

        nn, weights = torch.nn, model.state_dict()
        model = nn.Sequential(nn.Linear(*sizes[:2]), nn.ReLU(), nn.Linear(*sizes[1:])).double()
        model.load_state_dict({key: torch.tensor(x) for key, x in weights.items()})
        X, labels = torch.tensor(X), torch.tensor(labels)
        loss, adam = (
            nn.functional.cross_entropy,
            lambda params: torch.optim.Adam(params, fused=True),
        )
    optimiser = adam(model.parameters())
    if library == "jit":
        grads = tg.jit(lambda X, labels: tg.gradients(loss(model(X), labels), model.parameters()))
        return lambda: optimiser.step(grads(X, labels))

    def step():
        optimiser.zero_grad()
        loss(model(X), labels).backward()
        optimiser.step()

    return step
