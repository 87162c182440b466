"""Convolution and pooling, against the loops that define them."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tinygrad_edu as tg
from tinygrad_edu import Value as V
from tinygrad_edu import init, nn
from tinygrad_edu.ops import linalg

rng = np.random.default_rng(0)


def conv_by_loops(x, w, b, g, stride, margins, dilation, groups):
    """The output and, given its gradient g(shape), those of x, w and b: one product at a time."""
    padded = np.pad(x, [(0, 0), (0, 0), *margins])
    size = [
        (n - d * (k - 1) - 1) // s + 1
        for n, k, s, d in zip(padded.shape[2:], w.shape[2:], stride, dilation)
    ]
    z = np.zeros((len(x), len(w), *size)) + b[:, None, None]
    g, dx, dw = g(z.shape), np.zeros_like(padded), np.zeros_like(w)
    for (f, c, i, j), (row, column) in itertools.product(np.ndindex(w.shape), np.ndindex(*size)):
        channel = f // (len(w) // groups) * w.shape[1] + c
        at = ..., channel, row * stride[0] + i * dilation[0], column * stride[1] + j * dilation[1]
        z[:, f, row, column] += padded[at] * w[f, c, i, j]
        dx[at] += g[:, f, row, column] * w[f, c, i, j]
        dw[f, c, i, j] += g[:, f, row, column] @ padded[at]
    (top, _), (left, _) = margins
    return z, g, dx[..., top : top + x.shape[2], left : left + x.shape[3]], dw, g.sum((0, 2, 3))


@pytest.mark.parametrize(
    ("kernel", "stride", "padding", "margins", "dilation", "groups"),
    [
        ((3, 3), (1, 1), 0, [(0, 0), (0, 0)], (1, 1), 1),
        ((2, 3), (2, 1), (1, 2), [(1, 1), (2, 2)], (1, 1), 1),
        ((1, 1), (3, 4), "valid", [(0, 0), (0, 0)], (1, 1), 1),
        ((4, 3), (1, 1), "same", [(1, 2), (1, 1)], (1, 1), 1),
        ((3, 2), (1, 2), 1, [(1, 1), (1, 1)], (2, 3), 2),
        ((7, 9), (1, 1), 0, [(0, 0), (0, 0)], (1, 1), 1),
    ],
)
def test_conv2d_and_its_gradients(kernel, stride, padding, margins, dilation, groups):
    x, w, b = (rng.normal(size=s) for s in [(3, 4, 7, 9), (6, 4 // groups, *kernel), 6])
    z, g, *slopes = conv_by_loops(
        x, w, b, lambda shape: rng.normal(size=shape), stride, margins, dilation, groups
    )

    def f(x, w, b):
        return nn.conv2d(x, w, b, stride, padding, dilation, groups)

    assert_allclose(f(x, w, b), z, atol=1e-12)
    assert_allclose(f(x[0], w, b), z[0], atol=1e-12)
    assert_allclose(tg.vmap(f, (0, None, None))(x, w, b), z, atol=1e-12)
    gradient = tg.grad(lambda *xs: (f(*xs) * g).sum(), (0, 1, 2))
    for way in (gradient, tg.jit(gradient)):
        for found, expected in zip(way(x, w, b), slopes):
            assert_allclose(found, expected, atol=1e-11)


@pytest.mark.parametrize(
    ("kernel", "stride", "padding"), [((2, 2), None, 0), ((3, 2), (2, 1), 1), ((3, 3), (1, 1), 1)]
)
def test_pooling_gives_a_tie_to_the_first_entry(kernel, stride, padding):
    x = rng.integers(-3, 0, (2, 3, 7, 6)).astype(float)  # full of ties, and all under zero
    padded = np.pad(x, [(0, 0), (0, 0), (padding,) * 2, (padding,) * 2], constant_values=-np.inf)
    y = nn.max_pool2d(x, kernel, stride, padding)
    (down, across), g, dx = stride or kernel, rng.normal(size=y.shape), np.zeros_like(padded)
    for n, c, row, column in np.ndindex(y.shape):
        window = padded[n, c, row * down :, column * across :][: kernel[0], : kernel[1]]
        i, j = np.unravel_index(window.argmax(), kernel)
        assert y[n, c, row, column] == window[i, j]
        dx[n, c, row * down + i, column * across + j] += g[n, c, row, column]
    gradient = tg.grad(lambda x, g: (nn.max_pool2d(x, kernel, stride, padding) * g).sum())
    for way in (gradient, tg.jit(gradient), tg.vmap(gradient)):
        assert_allclose(way(x, g), dx[..., padding : padding + 7, padding : padding + 6])


def network(dtype=np.float64):
    rng = np.random.default_rng(0)
    return nn.Sequential(
        nn.Conv2d(1, 3, (3, 2), padding=1, rng=rng, dtype=dtype),
        nn.Tanh(),
        nn.MaxPool2d(2, padding=1),
        nn.Flatten(),
        nn.Linear(36, 2, rng=rng, dtype=dtype),
    )


def test_a_network_keeps_float32_and_has_pytorchs_keys():
    model, X = network(np.float32), rng.integers(0, 255, (4, 1, 5, 5), np.uint8)
    assert model(X).dtype == np.float32
    assert {key: x.shape for key, x in model.state_dict().items()} == {
        "0.weight": (3, 1, 3, 2), "0.bias": (3,), "4.weight": (2, 36), "4.bias": (2,),
    }  # fmt: skip
    assert [p.label for p in model.parameters()] == ["W1", "b1", "W2", "b2"]
    assert_array_equal(pickle.loads(pickle.dumps(model))(X).data, model(X).data)
    assert "Conv2d(1, 3, (3, 2), padding=(1, 1))" in repr(model)


def test_second_derivatives_of_a_network():
    X = rng.normal(size=(2, 1, 4, 3))

    def E(w):
        return (nn.max_pool2d(np.tanh(nn.conv2d(X, w, padding=1)), 2, padding=1) ** 2).sum()

    w, v = rng.normal(size=(2, 2, 1, 2, 2))
    bend = (tg.grad(E)(w + 1e-6 * v) - tg.grad(E)(w - 1e-6 * v)) / 2e-6
    assert_allclose(np.tensordot(tg.hessian(E)(w), v, 4), bend, rtol=1e-6)


def test_fans_count_the_kernel():
    for scheme, variance in [(init.he_normal, 2 / 240), (init.xavier_uniform, 2 / (240 + 900))]:
        layer = nn.Conv2d(16, 60, (3, 5), init=scheme, rng=0)
        assert layer.weight.data.var() == pytest.approx(variance, rel=0.04)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, w: nn.conv2d(x[:, :2], w), r"\(2, 2, 5, 5\).*\(4, 3, 3, 3\)"),
        (lambda x, w: nn.conv2d(x[0, 0], w), r"\(5, 5\).*\(4, 3, 3, 3\)"),
        (lambda x, w: nn.conv2d(x[..., :2], w), r"\(4, 3, 3, 3\).*\(2, 3, 5, 2\)"),
        (lambda x, w: nn.conv2d(x, w, np.ones(3)), r"\(3,\).*\(4, 3, 3, 3\)"),
        (lambda x, w: nn.conv2d(x, w, stride=0), "stride"),
        (lambda x, w: nn.conv2d(x, w, groups=0), "groups"),
        (lambda x, w: nn.conv2d(x, w, padding=1.5), "padding"),
        (lambda x, w: nn.conv2d(x, w, stride=2, padding="same"), "stride 1"),
        (lambda x, w: nn.max_pool2d(x, 6), r"\(6, 6\).*\(2, 3, 5, 5\)"),
        (lambda x, w: nn.max_pool2d(x, 2, padding=2), "half"),
        (lambda x, w: nn.Conv2d(3, 4, (1, 2, 3)), "kernel_size"),
    ],
)
def test_bad_shapes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(V(np.ones((2, 3, 5, 5))), V(np.ones((4, 3, 3, 3))))


def test_einsum_as_a_matrix_product_at_sizes_that_use_one():
    for _ in range(300):
        roles = {c: rng.choice(["ab", "ay", "by", "aby"]) for c in "ijklm"[: rng.integers(2, 6)]}
        length = {c: rng.choice([1, 3, 9, 12]) for c in roles}
        a, b, y = ("".join(rng.permutation([c for c in roles if x in roles[c]])) for x in "aby")
        arrays = [rng.normal(size=[length[c] for c in word]) for word in (a, b)]
        spec = f"{a},{b}->{y}"
        assert_allclose(linalg.einsum(*arrays, spec), np.einsum(spec, *arrays), atol=1e-10)
