"""A network of scalar Values, as micrograd builds one, and a classifier trained with Adam.

Each function returns a step to be timed, written in the given library's best idiom.
"""

from itertools import pairwise

import numpy as np


def problem(batch, sizes):
    """Weights and biases, inputs and targets."""
    rng = np.random.default_rng(0)
    params = []
    for m, n in pairwise(sizes):
        params += [rng.normal(size=(m, n)) / np.sqrt(m), rng.normal(size=n) / 10]
    return params, rng.normal(size=(batch, sizes[0])), rng.normal(size=(batch, sizes[-1]))


def scalar_network(library):
    """A 2-16-16-1 ReLU network of scalar Values, on 100 points: about 65,000 nodes."""
    if library == "micrograd":
        from micrograd.engine import Value
    else:
        from tinygrad_edu import Value, gradients, jit
    arrays, X, t = problem(100, (2, 16, 16, 1))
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


def adam_step(library, batch, sizes):
    """A whole training step of a ReLU classifier. It returns the bias that it has just moved."""
    import tinygrad_edu as tg

    _, X, scores = problem(batch, sizes)
    labels = scores.argmax(axis=1)
    model = tg.nn.MLP(sizes, activation=tg.nn.ReLU, rng=0)
    loss, optimiser = tg.nn.cross_entropy, tg.optim.Adam(model.parameters())
    if library == "pytorch":
        import torch

        nn, weights = torch.nn, model.state_dict()
        model = nn.Sequential(nn.Linear(*sizes[:2]), nn.ReLU(), nn.Linear(*sizes[1:])).double()
        model.load_state_dict({key: torch.tensor(x) for key, x in weights.items()})
        X, labels = torch.tensor(X), torch.tensor(labels)
        loss, optimiser = nn.CrossEntropyLoss(), torch.optim.Adam(model.parameters(), fused=True)
    bias = model[-1].bias
    slopes = tg.jit(lambda X, labels: tg.gradients(loss(model(X), labels), model.parameters()))

    def step():
        if library == "jit":
            optimiser.step(slopes(X, labels))
        else:
            optimiser.zero_grad()
            loss(model(X), labels).backward()
            optimiser.step()
        return bias.data

    return step
