import copy
import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_edu as tg
from tinygrad_edu import Value, init, nn, optim

seeds = st.integers(0, 2**32)
logistic_loss = nn.binary_cross_entropy_with_logits


def softmax(z):
    return np.exp(z) / np.exp(z).sum(axis=-1, keepdims=True)


def same_state(a, b):
    return a.keys() == b.keys() and all(np.array_equal(a[key], b[key]) for key in a)


# Layers


@given(seeds)
def test_a_network_matches_backpropagation_by_hand(seed):
    rng = np.random.default_rng(seed)
    model = nn.MLP([4, 5, 3], rng=rng)
    model.load_state_dict({k: rng.normal(size=x.shape) for k, x in model.state_dict().items()})
    W1, b1, W2, b2 = model.state_dict().values()
    X, labels = rng.normal(size=(6, 4)), rng.integers(3, size=6)
    E = nn.cross_entropy(model(X), labels)
    E.backward()

    h = np.tanh(X @ W1.T + b1)
    p = softmax(h @ W2.T + b2)
    dz2 = (p - np.eye(3)[labels]) / 6
    dz1 = dz2 @ W2 * (1 - h**2)
    assert E.item() == pytest.approx(-np.log(p[range(6), labels]).mean())
    for param, grad in zip(model.parameters(), [dz1.T @ X, dz1.sum(0), dz2.T @ h, dz2.sum(0)]):
        np.testing.assert_allclose(param.grad, grad, atol=1e-12)


@pytest.mark.parametrize(
    ("layer", "formula"),
    [
        (nn.Sigmoid(), lambda z: np.exp(z) / (1 + np.exp(z))),
        (nn.Tanh(), lambda z: np.sinh(z) / np.cosh(z)),
        (nn.ReLU(), lambda z: (z + abs(z)) / 2),
        (nn.LeakyReLU(0.2), lambda z: 0.6 * z + 0.4 * abs(z)),
        (nn.Softplus(), lambda z: np.log(1 + np.exp(z))),
        (nn.Softmax(), softmax),
        (nn.Softmax(dim=0), lambda z: softmax(z.T).T),
    ],
)
def test_activations_on_values_and_on_plain_data(layer, formula):
    z = np.array([[-2, 0, 1], [3, -1, 2]])
    for data in (z, z.tolist(), pd.DataFrame(z)):
        assert type(layer(data)) is np.ndarray
        np.testing.assert_allclose(layer(data), formula(z))
    np.testing.assert_allclose(layer(Value(z)).data, formula(z))
    assert layer(z.astype(np.float32)).dtype == np.float32


def test_linear_takes_one_case_or_any_stack_of_them():
    layer = nn.Linear(2, 1, bias=False, init=lambda n, units, rng: [[1, 10]])
    assert list(layer.state_dict()) == ["weight"]
    assert layer([1, 2]).tolist() == [21]
    assert layer(pd.DataFrame({"a": [1, 3], "b": [2, 4]})).tolist() == [[21], [43]]
    assert layer([Value(1), Value(2)]).tolist() == [21]
    assert layer(np.ones((5, 4, 2), bool)).shape == (5, 4, 1)


def test_the_default_start_is_xavier_with_zero_biases_and_no_twin_layers():
    model = nn.MLP([3, 4, 4, 4], rng=5)
    assert np.array_equal(model[0].weight.data, init.xavier_uniform(3, 4, rng=5))
    assert not model[0].bias.data.any()
    assert not np.array_equal(model[2].weight.data, model[4].weight.data)


@pytest.mark.parametrize("activation", [nn.ReLU, nn.ReLU(), lambda z: np.maximum(z, 0)])
def test_an_activation_is_a_class_a_layer_or_a_function(activation):
    model = nn.MLP([1, 2, 1], activation, init=lambda n, units, rng: -np.ones((units, n)))
    assert model([[-3], [3]]).tolist() == [[-6], [0]]


@pytest.mark.parametrize(
    ("loss", "target"),
    [
        (nn.mse_loss, np.eye(2)),
        (logistic_loss, [[0, 1], [1, 0]]),
        (nn.cross_entropy, [0, 1]),
        (nn.cross_entropy, np.eye(2)),
    ],
)
def test_a_float32_model_stays_float32_on_float64_data(loss, target):
    model = nn.MLP([3, 4, 2], nn.LeakyReLU, rng=0, dtype=np.float32)
    model.load_state_dict(nn.MLP([3, 4, 2], rng=1).state_dict())
    E = loss(model(np.ones((2, 3))), target)
    E.backward()
    optim.Adam(model.parameters()).step()
    assert {x.dtype for x in (E, *model.parameters())} == {np.dtype(np.float32)}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: nn.Linear(3, 2)(np.ones((3, 5))), r"needs 3 numbers.*\(3, 5\)"),
        (lambda: nn.Linear(1, 2)(np.ones(5)), r"reshape it to \(cases, 1\)"),
        (lambda: nn.Linear(3, 0), "whole numbers"),
        (lambda: nn.Linear(3, 2, dtype=int), "float32"),
        (lambda: nn.Linear(3, 2, init="he"), "init.he_normal"),
        (lambda: nn.Linear(3, 2, init=lambda n, m, rng: np.ones((n, m))), "one row for each unit"),
        (lambda: nn.Sequential(nn.ReLU), r"ReLU\(\)"),
        (lambda: nn.Sequential([nn.ReLU()]), r"\*layers"),
        (lambda: nn.MLP(3, 2), "list of sizes"),
        (lambda: nn.MLP([3, 2], "relu"), "nn.ReLU"),
        (lambda: nn.Sigmoid(Value(1.0)), r"Sigmoid\(\)\(z\)"),
        (lambda: nn.Softmax(Value([1.0])), "then called"),
    ],
)
def test_a_mistake_with_a_layer_says_what_to_do(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()


# Modules


class Net(nn.Module):
    def __init__(self):
        self.first = nn.Linear(2, 2, rng=0)
        self.rest = [nn.Linear(2, 2, rng=1), {"again": self.first}]
        self.gain = Value(2.0)
        self.table = np.ones(2)
        self.first.owner = self

    def forward(self, x):
        self.hidden = self.first(x)
        return self.gain * self.first(self.rest[0](self.hidden))


def test_parameters_are_found_at_any_depth_and_listed_once():
    net = Net()
    net([1, 2])
    assert [(name, p.label) for name, p in net.named_parameters()] == [
        ("first.weight", "W1"),
        ("first.bias", "b1"),
        ("rest.0.weight", "W2"),
        ("rest.0.bias", "b2"),
        ("gain", "gain"),
    ]
    assert "rest.1.again.weight" in net.state_dict()  # PyTorch lists a shared one under each name


def test_a_shared_layer_gets_both_gradients_and_one_update():
    layer = nn.Linear(1, 1, bias=False, init=lambda *_, rng: [[3]])
    model = nn.Sequential(layer, layer)
    model([1]).backward()
    optim.SGD(model.parameters(), lr=0.25).step()
    assert layer.weight.item() == 3 - 0.25 * 6


def test_a_scaled_weight_is_not_left_unlearnt_in_silence():
    net = Net()
    net.w = 0.01 * Value([1.0, 2.0])
    with pytest.warns(UserWarning, match="'w' is computed"):
        net.parameters()


def test_labels_survive_slicing_and_locals_but_give_way_to_the_user():
    own = nn.Linear(2, 2)
    own.weight.label = "W"
    model = nn.Sequential(own, nn.Linear(2, 2), nn.Linear(2, 2))
    model[1:]
    tg.label({"p": model[2].bias})
    assert [p.label for p in model.parameters()] == ["W", "b1", "W2", "b2", "W3", "b3"]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_cloned_model_is_equal_and_separate(clone):
    model = nn.MLP([2, 3, 1], rng=0)
    twin = clone(model)
    assert same_state(twin.state_dict(), model.state_dict())
    twin([1, 2]).backward()
    optim.SGD(twin.parameters(), 0.1).step()
    assert same_state(model.state_dict(), nn.MLP([2, 3, 1], rng=0).state_dict())
    assert not same_state(twin.state_dict(), model.state_dict())


def test_state_goes_through_savez_with_pytorchs_keys_and_layout(tmp_path):
    model, other = nn.MLP([4, 3, 2], rng=0), nn.MLP([4, 3, 2], rng=1)
    state, held = model.state_dict(), other.parameters()
    shapes = {"0.weight": (3, 4), "0.bias": (3,), "2.weight": (2, 3), "2.bias": (2,)}
    assert {key: x.shape for key, x in state.items()} == shapes
    np.savez(tmp_path / "model.npz", **state)
    state["0.weight"][:] = 0  # a copy
    with np.load(tmp_path / "model.npz") as stored:
        other.load_state_dict(stored)
    assert other(np.eye(4)).tolist() == model(np.eye(4)).tolist()
    assert all(p is q for p, q in zip(held, other.parameters()))  # optimisers still reach them


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda state: state.pop("gain"), "'gain' is missing"),
        (lambda state: state.update(extra=1), "'extra' is not in this model"),
        (lambda state: state.update(gain=[1, 2]), r"'gain' has shape \(2,\)"),
        (lambda state: state.update(gain="high"), "'gain'.*strings"),
        (lambda state: state["rest.1.again.bias"].fill(9), "'rest.1.again.bias' is shared"),
    ],
)
def test_a_load_that_does_not_fit_names_the_key_and_changes_nothing(spoil, message):
    net = Net()
    state = {key: x + 1 for key, x in net.state_dict().items()}
    spoil(state)
    with pytest.raises((TypeError, ValueError), match=message):
        net.load_state_dict(state)
    assert same_state(net.state_dict(), Net().state_dict())


def test_training_needs_numpy_alone():
    code = "import sys, tinygrad_edu as tg; tg.nn, tg.init, tg.optim; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"matplotlib", "sympy", "hypothesis", "graphviz"}.isdisjoint(loaded)


# Losses


@given(seeds, st.sampled_from([(3,), (4, 3), (2, 2, 3)]), st.sampled_from(["mean", "sum", "none"]))
def test_losses_and_their_slopes_match_the_textbook(seed, shape, reduction):
    rng = np.random.default_rng(seed)
    z, t = rng.normal(size=shape), rng.dirichlet([1, 1, 1], size=shape[:-1])
    labels = rng.integers(3, size=shape[:-1])
    y, p, hot = 1 / (1 + np.exp(-z)), softmax(z), np.eye(3)[labels]
    for loss, target, terms, slope in [
        (nn.mse_loss, t, (z - t) ** 2, 2 * (z - t)),
        (logistic_loss, t, -t * np.log(y) - (1 - t) * np.log(1 - y), y - t),
        (nn.cross_entropy, t, -(t * np.log(p)).sum(-1), p - t),
        (nn.cross_entropy, labels, -(hot * np.log(p)).sum(-1), p - hot),
    ]:
        expected = terms if reduction == "none" else getattr(np, reduction)(terms)
        np.testing.assert_allclose(loss(z, target, reduction), expected)
        v = Value(z)
        loss(v, target, reduction).sum().backward()
        cases = terms.size if reduction == "mean" else 1
        np.testing.assert_allclose(v.grad, slope / cases, atol=1e-12)


def test_losses_at_extreme_logits_and_at_zero():
    z = Value([900.0, 0.0])
    E = nn.cross_entropy(z, 1)
    E.backward()
    assert (E.item(), z.grad.tolist()) == (900, [1, -1])
    z = Value([-800, 0, 0, 800])
    E = logistic_loss(z, [1, 0, 1, 1], reduction="sum")
    E.backward()
    assert E.item() == pytest.approx(800 + 2 * np.log(2))
    assert z.grad.tolist() == [-1, 0.5, -0.5, 0]


@pytest.mark.parametrize(
    "labels",
    [
        [1.0, 0.0],
        [True, False],
        np.uint8([1, 0]),
        pd.Series([1, 0]),
        Value([1, 0]),
        range(1, -1, -1),
    ],
)
def test_labels_as_people_hold_them(labels):
    E = nn.cross_entropy(Value(np.log([[1, 3], [1, 1]])), labels, reduction="sum")
    assert E.item() == pytest.approx(-np.log(3 / 4 * 1 / 2))


def test_squared_error_of_bytes_does_not_wrap_round():
    assert nn.mse_loss(np.uint8([200]), np.uint8([0])) == 40000


@pytest.mark.parametrize(
    ("loss", "shape", "target", "message"),
    [
        (nn.mse_loss, (3, 1), [1, 2, 3], r"reshape the target to \(3, 1\)"),
        (nn.mse_loss, (3, 2), [1, 2], "one to one"),
        (nn.mse_loss, (0,), [], "empty"),
        (logistic_loss, (2,), [[0], [1]], r"reshape the target to \(2,\)"),
        (logistic_loss, (2,), [-1, 1], "from 0 to 1.*found -1"),
        (logistic_loss, (2,), [np.nan, 1], "found nan"),
        (nn.cross_entropy, (2, 3), [1, 3], "from 0 to 2"),
        (nn.cross_entropy, (2, 3), [-1, 0], "from 0 to 2"),
        (nn.cross_entropy, (2, 3), [1.5, 0], "whole numbers.*found 1.5"),
        (nn.cross_entropy, (2, 3), [np.inf, 0], "whole numbers"),
        (nn.cross_entropy, (2, 3), [[1], [0]], r"class numbers of shape \(2,\)"),
        (nn.cross_entropy, (2, 3), ["cat", "dog"], "strings"),
        (nn.cross_entropy, (1, 3), [[1, 1, 0]], "adding up to 1"),
        (nn.cross_entropy, (1, 3), [[2, -1, 0]], "none negative"),
        (nn.cross_entropy, (2, 1), [0, 0], "binary_cross_entropy_with_logits"),
    ],
)
def test_losses_refuse_what_would_be_a_wrong_number(loss, shape, target, message):
    with pytest.raises((TypeError, ValueError), match=message):
        loss(Value(np.zeros(shape)), target)


def test_an_unknown_reduction_is_refused():
    with pytest.raises(ValueError, match="'average'"):
        nn.mse_loss([1], [1], reduction="average")


def test_squashing_twice_is_pointed_out():
    with pytest.warns(UserWarning, match="before the softmax"):
        nn.cross_entropy(Value([1.0, 2.0]).softmax(), 0)
    with pytest.warns(UserWarning, match="before the sigmoid"):
        logistic_loss(Value(1.0).sigmoid(), 0)


# With the rest of the library


def test_a_models_formulas_read_like_the_textbooks():
    model, X, T = nn.MLP([2, 3, 2], nn.Sigmoid, rng=0), np.eye(2), np.ones((2, 2))
    Y = model(X)
    E = nn.mse_loss(Y, T, reduction="sum") / 2
    tg.label(X=X, T=T, Y=Y)
    names = set(re.findall(r"[A-Za-z]\w*", tg.derive(E, model[0].weight).text))
    assert names == {"X", "T", "Y", "W2", "h1"}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("loss", "first", "second", "bad"),
    [
        (nn.mse_loss, [[1, 2], [3, 4]], [[0, 1], [5, 2]], [1, 2]),
        (logistic_loss, [[0, 1], [1, 0]], [[1, 1], [0, 0]], [[-1, 1], [1, -1]]),
        (nn.cross_entropy, [0, 1], [1, 1], [1, 2]),
        (nn.cross_entropy, [0.0, 1.0], [1.0, 1.0], [0.0, 1.5]),
        (nn.cross_entropy, np.eye(2), [[0.5, 0.5], [1, 0]], [[0.5, 0.9], [1, 0]]),
    ],
)
def test_a_compiled_step_follows_the_weights_and_still_refuses(loss, first, second, bad, dtype):
    model, X = nn.MLP([3, 4, 2], nn.LeakyReLU, rng=0, dtype=dtype), np.eye(2, 3)
    optimiser = optim.Adam(model.parameters(), lr=0.1)

    def slopes(X, target):
        return tg.gradients(loss(model(X), target), model.parameters())

    compiled = tg.jit(slopes)
    for target in map(np.array, (first, second, first)):
        grads = compiled(X, target)
        for g, eager in zip(grads, slopes(X, target), strict=True):
            assert g.dtype == dtype
            np.testing.assert_allclose(g, eager.data, atol=1e-6)
        optimiser.step(grads)
    with pytest.raises(ValueError, match=r"target|labels|class numbers"):
        compiled(X, np.array(bad))


def test_the_last_result_is_labelled_until_the_user_names_it():
    logits = nn.MLP([2, 3, 2], rng=0)(np.eye(2))
    assert logits.label == "z2"
    tg.label(locals())
    assert logits.label == "logits"


def test_a_chosen_label_survives_numbering():
    layer = nn.Linear(2, 2)
    tg.label(W7=layer.weight)
    model = nn.Sequential(layer, nn.Linear(2, 1))
    assert [p.label for p in model.parameters()] == ["W7", "b1", "W2", "b2"]


def test_reading_an_unused_parameters_grad_does_not_let_momentum_move_it():
    layer = nn.Linear(2, 1, rng=0)
    optimiser = tg.optim.SGD(layer.parameters(), lr=0.1, momentum=0.9)
    layer([1, 2]).backward()
    optimiser.step()
    optimiser.zero_grad()
    before = layer.weight.data.tolist()
    layer.bias.sum().backward()
    assert not layer.weight.grad.any()
    optimiser.step()
    assert layer.weight.data.tolist() == before


class Centred(nn.Module):
    def __init__(self):
        self.layer = nn.Linear(2, 1, rng=0)
        self.mean, self.scale, self.shift = None, np.float64(1), Value(np.zeros(2)).detach()
        self.limits, self.counts, self.seen, self.extra = (np.zeros(2), "low"), {}, [], None

    def fit(self, X):
        self.mean, self.scale, self.shift = X.mean(0), X.std(), (Value(X[0]) * 2).detach()
        self.limits, self.extra = (X.min(0), "low"), {"pair": [X[0], X[1]]}
        self.counts[3] = np.arange(3)

    def forward(self, x):
        self.last_input = x
        self.seen.append(x)
        self.h = self.layer((x - self.mean) / self.scale + self.shift + self.limits[0])
        return self.h


def test_plain_arrays_are_saved_and_restored(tmp_path):
    X = np.array([[1.0, 5.0], [2.0, 9.0], [6.0, 1.0]])
    model, fresh = Centred(), Centred()
    model.fit(X)
    model(X)
    with tg.no_grad():
        expected = model.forward(X[:2]).data
    assert len(model.parameters()) == 2
    assert not {"last_input", "h"} & {*model.state_dict()}
    np.savez(tmp_path / "model", **model.state_dict())
    with np.load(tmp_path / "model.npz") as saved:
        fresh.load_state_dict(saved)
    np.testing.assert_array_equal(fresh(X[:2]).data, expected)
    assert (type(fresh.scale), type(fresh.limits)) == (np.float64, tuple)
    assert not fresh.shift.differentiable and len(fresh.parameters()) == 2
    assert (fresh.counts[3].tolist(), fresh.extra["pair"][1].tolist()) == ([0, 1, 2], [2, 9])

    fresh.load_state_dict({key: x for key, x in model.state_dict().items() if "layer" in key})
    assert fresh.mean.tolist() == [3, 5]


@pytest.mark.parametrize(
    "key", ["maen", "layer.mean", "layer.weight.0", "extra.weight", "scale.0", "seen.x", "layer"]
)
def test_a_key_with_no_place_is_refused(key):
    model = Centred()
    with pytest.raises(ValueError, match="not in this model"):
        model.load_state_dict(model.state_dict() | {"mean": np.ones(2), key: np.ones(2)})
    assert model.mean is None


def test_a_missing_bias_or_layer_is_not_a_place():
    with pytest.raises(ValueError, match="'bias' is not"):
        nn.Linear(2, 1, bias=False).load_state_dict(nn.Linear(2, 1).state_dict())
    short, long = nn.Module(), nn.Module()
    short.ws, long.ws = [Value(1.0)], [Value(1.0), Value(2.0)]
    with pytest.raises(ValueError, match=r"'ws\.1' is not"):
        short.load_state_dict(long.state_dict())


def test_a_slice_keeps_the_keys_of_the_whole():
    model = nn.MLP([2, 3, 3, 1], rng=0)
    assert [*model[1:].state_dict()] == ["2.weight", "2.bias", "4.weight", "4.bias"]
    assert [*model[1:][2:].state_dict()] == ["4.weight", "4.bias"]
    assert model[1:][1] is model[2]


def test_a_result_of_no_grad_is_a_parameter_only_where_one_belongs():
    class Net(nn.Module):
        def __init__(self):
            self.ws, self.kept, self.last = [Value(1.0)], [], None
            with tg.no_grad():
                self.b = Value(2.0) / 2

        def forward(self, x):
            self.last = self.ws[0] * x + self.b
            self.kept.append(self.last)
            return self.last

    net = Net()
    with tg.no_grad():
        net.ws[0] = net.ws[0] - 0.5
        net.output = net(3.0)
    assert [name for name, _ in net.named_parameters()] == ["ws.0", "b"]


def test_statistics_of_a_data_frame_are_saved_and_restored():
    class Centred(nn.Module):
        def __init__(self, frame):
            self.mean, self.frame, self.names = frame.mean(), frame, frame.columns

    saved = Centred(pd.DataFrame({"a": [1, 3], "b": [2.0, 6.0]})).state_dict()
    assert [*saved] == ["mean", "frame"]
    model = Centred(pd.DataFrame({"a": [0, 0], "b": [0, 0]}))
    model.load_state_dict(saved)
    assert (model.frame - model.mean).to_dict("list") == {"a": [-1, 1], "b": [-2, 2]}
