"""How the files in this folder were made. It runs on release 0.1 (commit cacf165) alone."""

import pickle
from pathlib import Path

import numpy as np

import tinygrad_edu as tg
from tinygrad_edu import nn, optim

HERE = Path(__file__).parent
X, labels = np.array([[0.0, 1.0], [2.0, -1.0], [1.0, 1.0]]), np.array([0, 1, 1])


def store(name, thing):
    (HERE / f"{name}.pickle").write_bytes(pickle.dumps(thing, protocol=4))


def values():
    w, s, blank = tg.Value([1.0, 2.0], label="w"), tg.Value(3.0), tg.Value([0.0, 0.0])
    moved, chosen = tg.Value(2.0), tg.Value(np.ones(2, np.float32))
    y = X @ w
    E = np.var(y, ddof=0) + s * s + np.stack([s, s])[y.argmin() * 0] * s.detach()
    E = E + w.astype(int).sum() + np.linalg.norm(w) + abs(s)
    old = moved**3
    old.backward()
    moved.data = 5.0
    (slope,) = tg.gradients(old, [moved])
    with tg.no_grad():
        unrecorded = s * 2
    mask = w > 1.5
    assert not blank.grad.any()
    tg.label(chosen=chosen)
    tg.label(locals())
    E.backward()
    return locals()


def training(make):
    model = nn.MLP([2, 3, 2], rng=0)
    optimiser = make(model.parameters())
    for _ in range(2):
        nn.cross_entropy(model(X), labels).backward()
        optimiser.step()
    stored = pickle.dumps((model, optimiser), protocol=4)
    nn.cross_entropy(model(X), labels).backward()
    optimiser.step()
    return {"stored": stored, "after one more step": model.state_dict()}


if __name__ == "__main__":
    store("values", values())
    store("sgd", training(lambda p: optim.SGD(p, lr=0.1, momentum=0.9)))
    store("adam", training(lambda p: optim.Adam(p, lr=0.1)))
    model = nn.MLP([2, 3, 2], rng=0)
    np.savez(HERE / "state_dict.npz", **model.state_dict())
    np.save(HERE / "outputs.npy", model(X).data)
