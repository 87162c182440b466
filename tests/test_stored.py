"""What release 0.1 stored still opens. format1/write.py made these files with that release."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tinygrad_edu as tg
from tinygrad_edu import nn

FOLDER = Path(__file__).parent / "format1"
X, labels = np.array([[0.0, 1.0], [2.0, -1.0], [1.0, 1.0]]), np.array([0, 1, 1])


def load(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("again", [lambda x: x, lambda x: pickle.loads(pickle.dumps(x))])
def test_values_and_their_graphs(again):
    stored = again(load("values"))
    w, s, E, moved = (stored[name] for name in ("w", "s", "E", "moved"))
    y = X @ [1, 2]
    slope = 2 * X.T @ (y - y.mean()) / 3 + np.array([1, 2]) / 5**0.5
    assert_allclose(w.grad, slope)
    E.backward()
    assert_allclose(w.grad, 2 * slope)
    assert (s.grad, w.label, stored["chosen"].dtype) == (2 * (6 + 3 + 1), "w", np.float32)
    assert (moved.data, moved.grad, stored["unrecorded"].data) == (5, 12, 6)
    assert tg.gradients(stored["slope"], [moved])[0].item() == 12  # 6x, where x was 2
    (moved**2).backward()
    assert moved.grad == 10
    assert_array_equal(stored["mask"], [False, True])
    assert_array_equal(stored["blank"].grad, [0, 0])
    tg.label({"other": stored["chosen"]})
    assert stored["chosen"].label == "chosen"


@pytest.mark.parametrize("name", ["sgd", "adam"])
def test_training_goes_on_where_it_stopped(name):
    stored = load(name)
    model, optimiser = pickle.loads(stored["stored"])
    nn.cross_entropy(model(X), labels).backward()
    optimiser.step()
    for key, expected in stored["after one more step"].items():
        assert_allclose(model.state_dict()[key], expected, rtol=1e-12)
    assert [p.label for p in model.parameters()] == ["W1", "b1", "W2", "b2"]


def test_a_state_dict():
    model = nn.MLP([2, 3, 2], rng=1)
    with np.load(FOLDER / "state_dict.npz") as state:
        model.load_state_dict(state)
    assert_allclose(model(X).data, np.load(FOLDER / "outputs.npy"), rtol=1e-12)
