"""Layers for images, which are shaped (cases, channels, height, width). The cases may be left out.

There is no new calculus here. Both layers cut the image into windows: a convolution then takes
each window's dot product with each filter, and pooling takes each window's maximum.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from ..engine import Value, as_value
from ..init import Seed, shape_for, xavier_uniform
from ..numpy_api import composed, sliding
from ..ops import Function, Operand, Shape, linalg, reductions, shapes
from .layers import Weighted
from .module import Module
from .operands import Data, as_float_value, like_inputs, no_wider

Size = int | Sequence[int]  # one number for both, or (height, width)


def conv2d(
    input: Data,
    weight: Data,
    bias: Data | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Value:
    """Slide filters, shaped (filters, channels, height, width), over images. None is flipped.

    `padding` is the number of zeros on each side, or "valid" for none, or "same" to keep the size.

    >>> conv2d([[[1, 2, 4], [3, 5, 9]]], [[[[-1, 1]]]])  # each pixel, less the one on its left
    array([[[1., 2.],
            [2., 4.]]])
    """
    w = as_float_value(weight)
    x = as_value(input) if isinstance(input, Value) else no_wider(input, w.dtype)
    b = [] if bias is None else [as_float_value(bias)]
    if w.ndim != 4 or x.ndim not in (3, 4) or x.shape[-3] != w.shape[1] * groups or len(w) % groups:
        raise ValueError(
            f"conv2d has an input of shape {x.shape} and a weight of shape {w.shape}. They must be "
            "(cases, channels, height, width) and (filters, channels, height, width), with the "
            "same channels"
            + (f" in each of {groups} groups" if groups != 1 else "")
            + ": for grey images, X[:, None] adds the one channel"
        )
    if b and b[0].shape != (len(w),):
        raise ValueError(
            f"conv2d has a bias of shape {b[0].shape} and a weight of shape {w.shape}: give one "
            "bias for each filter"
        )
    settings = _unusual(stride=(stride, 1), padding=(padding, 0), dilation=(dilation, 1))
    z = _convolve(x, w, *b, **settings, **_unusual(groups=(groups, 1)))
    return like_inputs(z, input, weight, bias)


@partial(composed, "conv2d")
def _convolve(
    x: Value,
    w: Value,
    b: Value | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Value:
    steps, gaps = _pair("stride", stride), _pair("dilation", dilation)
    spans = tuple(gap * (n - 1) + 1 for gap, n in zip(gaps, w.shape[2:]))
    patches = _windows(x, spans, steps, _margins(padding, spans, steps), 0, f"weight {w.shape}")
    if gaps != (1, 1):
        patches = patches[..., :: gaps[0], :: gaps[1]]
    n = "n" * (x.ndim - 3)
    if groups == 1:
        z = linalg.einsum(patches, w, f"{n}chwij,fcij->{n}fhw")
    else:
        patches = patches.reshape(*x.shape[:-3], groups, w.shape[1], *patches.shape[-4:])
        z = linalg.einsum(patches, w.reshape(groups, -1, *w.shape[1:]), f"{n}gchwij,gfcij->{n}gfhw")
        z = z.reshape(*x.shape[:-3], len(w), *z.shape[-2:])
    return z if b is None else z + b[:, None, None]


def max_pool2d(
    input: Data, kernel_size: Size, stride: Size | None = None, padding: Size = 0
) -> Value:
    """The largest entry of each window. By default the windows lie side by side.

    Of entries that tie, the first in reading order gets all of the gradient, as in PyTorch.

    >>> max_pool2d([[[1, 2, 0, 0], [4, 3, 0, 7]]], 2)
    array([[[4., 7.]]])
    """
    x = as_float_value(input)
    if x.ndim not in (3, 4):
        raise ValueError(
            f"max_pool2d needs shape (cases, channels, height, width), not {x.shape}: for grey "
            "images, X[:, None] adds the one channel"
        )
    settings = _unusual(stride=(stride, None), padding=(padding, 0))
    return like_inputs(_pool(x, _pair("kernel_size", kernel_size), **settings), input)


@partial(composed, "max_pool2d")
def _pool(x: Value, sizes: Shape, stride: Size | None = None, padding: Size = 0) -> Value:
    steps = sizes if stride is None else _pair("stride", stride)
    widths = _pair("padding", padding, least=0)
    if any(2 * width > size for width, size in zip(widths, sizes)):
        raise ValueError(f"padding {widths} is over half of the kernel, {sizes}: use less")
    patches = _windows(x, sizes, steps, [(n, n) for n in widths], -np.inf, f"kernel {sizes}")
    return reductions.first_max(patches, (x.ndim, x.ndim + 1), False)


def _windows(
    x: Value, sizes: Shape, steps: Shape, margins: list[Shape], fill: float, what: str
) -> Value:
    """The windows of a padded image, shaped (..., rows of windows, columns of windows, *sizes)."""
    padded = sliding.pad_with(fill, cast(Operand, x), [(0, 0)] * (x.ndim - 2) + [*margins])
    if any(size > n for size, n in zip(sizes, padded.shape[-2:])):
        raise ValueError(
            f"the {what} covers {sizes} pixels, but an input of shape {x.shape} has only "
            f"{padded.shape[-2:]} with its padding: use a smaller kernel, or more padding"
        )
    return shapes.windows(padded, sizes, (x.ndim - 2, x.ndim - 1), steps)


def _pair(name: str, given: Size | str, least: int = 1) -> Shape:
    both: list[Any] = [*given] if isinstance(given, tuple | list | np.ndarray) else [given]
    if len(both) not in (1, 2) or not all(
        isinstance(n, int | np.integer) and n >= least for n in both
    ):
        raise ValueError(
            f"{name} is a whole number of at least {least}, or a pair of them for height and "
            f"width, not {given!r:.40}"
        )
    return int(both[0]), int(both[-1])


def _margins(padding: Size | str, spans: Shape, steps: Shape) -> list[Shape]:
    """The zeros above and below an image, then those to its left and right."""
    if not isinstance(padding, str):
        return [(n, n) for n in _pair("padding", padding, least=0)]
    if padding != "valid" and (padding != "same" or steps != (1, 1)):
        raise ValueError(
            f'padding is a number, a pair, "valid" or, with stride 1, "same": got {padding!r:.20} '
            f"with stride {steps}"
        )
    return [((n - 1) // 2, n // 2) if padding == "same" else (0, 0) for n in spans]


def _unusual(**settings: tuple[object, object]) -> dict[str, object]:
    """Of pairs (setting, its default), the settings that are worth showing."""
    return {
        name: given
        for name, (given, usual) in settings.items()
        if type(given) is np.ndarray or given not in (usual, (usual, usual))
    }


def _shown(layer: Module, *sizes: object, **settings: tuple[object, object]) -> str:
    named = [f"{name}={x!r}" for name, x in _unusual(**settings).items()]
    return f"{type(layer).__name__}({', '.join([*map(str, sizes), *named])})"


class Conv2d(Weighted):
    """`conv2d`, with filters and biases to be learnt. `init`, `rng` and `dtype` are as for Linear.

    The fans that `init` is given count the kernel's pixels: a 3×3 layer from 8 channels to 16 has
    a fan-in of 72 and a fan-out of 144.

    >>> layer = Conv2d(1, 8, 3, stride=2, padding=1, rng=0)
    >>> layer.weight.shape, layer(np.ones((5, 1, 28, 28))).shape
    ((8, 1, 3, 3), (5, 8, 14, 14))
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        init: Function = xavier_uniform,
        rng: Seed = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        self.out_channels, self.in_channels = shape_for(in_channels, out_channels)
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(f"groups must divide {in_channels} and {out_channels}: got {groups}")
        self.kernel_size, self.groups = _pair("kernel_size", kernel_size), groups
        self.stride, self.dilation = _pair("stride", stride), _pair("dilation", dilation)
        _margins(padding, self.kernel_size, self.stride)  # raises now, and not at the first call
        self.padding = padding if isinstance(padding, str) else _pair("padding", padding, least=0)
        shape = out_channels, in_channels // groups, *self.kernel_size
        super().__init__(shape, bias, init, rng, dtype)

    def forward(self, x: Data) -> Value:
        x = no_wider(x, self.weight.dtype)
        return conv2d(
            x, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups
        )

    def __repr__(self) -> str:
        return _shown(
            self,
            *(self.in_channels, self.out_channels, self.kernel_size),
            stride=(self.stride, 1),
            padding=(self.padding, 0),
            dilation=(self.dilation, 1),
            groups=(self.groups, 1),
            bias=(self.bias is not None, True),
        )


class MaxPool2d(Module):
    """`max_pool2d` as a layer.

    >>> MaxPool2d(2)(np.ones((5, 8, 28, 28))).shape
    (5, 8, 14, 14)
    """

    _symbol = "p"

    def __init__(self, kernel_size: Size, stride: Size | None = None, padding: Size = 0) -> None:
        self.kernel_size = _pair("kernel_size", kernel_size)
        self.stride = None if stride is None else _pair("stride", stride)
        self.padding = _pair("padding", padding, least=0)

    def forward(self, x: Data) -> Value:
        return max_pool2d(x, self.kernel_size, self.stride, self.padding)

    def __repr__(self) -> str:
        return _shown(self, self.kernel_size, stride=(self.stride, None), padding=(self.padding, 0))


class Flatten(Module):
    """Join a run of axes into one. By default that turns each case into a row, for Linear.

    >>> Flatten()(np.ones((5, 8, 2, 2))).shape
    (5, 32)
    """

    _symbol = "f"

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        if not isinstance(start_dim, int | np.integer):
            raise TypeError("Flatten is a layer, to be made and then called: nn.Flatten()(x)")
        self.start_dim, self.end_dim = int(start_dim), int(end_dim)

    def forward(self, input: Data) -> Value:
        x = as_value(input)
        first, last = (normalize_axis_index(i, x.ndim) for i in (self.start_dim, self.end_dim))
        if first > last:
            raise ValueError(f"{self!r} ends before it starts, for shape {x.shape}: swap its axes")
        joined = math.prod(x.shape[first : last + 1])
        return like_inputs(x.reshape(*x.shape[:first], joined, *x.shape[last + 1 :]), input)

    def __repr__(self) -> str:
        return _shown(self, start_dim=(self.start_dim, 1), end_dim=(self.end_dim, -1))
