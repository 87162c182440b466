"""The plainest layer that has weights, and two ways to chain layers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..data import as_array
from ..engine import Value
from ..init import Seed, shape_for, xavier_uniform
from ..naming import Found
from ..ops import Function, Shape
from .activations import Tanh
from .module import Module
from .operands import Data, no_wider


class Weighted(Module):
    """A layer with a bias for each unit, and weights shaped (units, inputs, *kernel)."""

    _symbol = "z"

    def __init__(
        self, shape: Shape, bias: bool, init: Function, rng: Seed, dtype: DTypeLike
    ) -> None:
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise TypeError(f"a layer's dtype is np.float64 or np.float32, not {np.dtype(dtype)}")
        if not callable(init):
            raise TypeError(f"init is a function, such as init.he_normal, not {init!r:.40}")
        # With a kernel, each input reaches each unit once for every pixel of it.
        fan_out, fan_in = (n * math.prod(shape[2:]) for n in shape[:2])
        rows = as_array(init(fan_in, fan_out, rng=np.random.default_rng(rng)))
        if rows.shape != (fan_out, fan_in):
            raise ValueError(
                f"init returned shape {rows.shape}: it must return one row for each unit, "
                f"(fan_out, fan_in) = {fan_out, fan_in}"
            )
        self.weight = Value(rows[: shape[0]].reshape(shape).astype(dtype))
        self.bias = Value(np.zeros(shape[0], dtype)) if bias else None


class Linear(Weighted):
    """z = x @ W.T + b, for one case x or for a matrix with one case in each row.

    `weight` has one row per unit, as in PyTorch. It starts as `init(in_features, out_features,
    rng=generator)`, and `bias` starts at zero. Inputs are brought to the layer's `dtype`.

    >>> layer = Linear(3, 2, rng=0)
    >>> layer.weight.shape, layer(np.ones((5, 3))).shape
    ((2, 3), (5, 2))
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        init: Function = xavier_uniform,
        rng: Seed = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        self.out_features, self.in_features = shape = shape_for(in_features, out_features)
        super().__init__(shape, bias, init, rng, dtype)

    def forward(self, x: Data) -> Value:
        x = no_wider(x, self.weight.dtype)
        if x.shape[-1:] != self.weight.shape[1:]:
            n = self.weight.shape[1]
            raise ValueError(
                f"{self!r} needs {n} numbers for each case, along the last axis, but its input "
                f"has shape {x.shape}: reshape it to (cases, {n}), or change the layer's size"
            )
        z = x @ self.weight.T
        return z if self.bias is None else z + self.bias

    def __repr__(self) -> str:
        bias = ", bias=False" if self.bias is None else ""
        return f"Linear({self.in_features}, {self.out_features}{bias})"


class Sequential(Module):
    """Layers, or plain functions, applied one after another. Index or slice it to reach them.

    For formulas and pictures, the results are labelled z1, h1, z2 and so on, until you name them.

    >>> model = Sequential(Linear(2, 3), Tanh(), Linear(3, 1))
    >>> model[:2]([0.5, 1.0]).shape  # the hidden units
    (3,)
    """

    _numbers: tuple[int, ...] = ()

    def __init__(self, *layers: Function) -> None:
        for layer in layers:
            if isinstance(layer, type):
                raise TypeError(f"{layer.__name__} is a class: make a layer, {layer.__name__}()")
            if not callable(layer):
                raise TypeError(
                    f"a {type(layer).__name__} is not a layer: pass layers or functions one by "
                    "one, or a list of them as Sequential(*layers)"
                )
        self.layers = list(layers)

    def forward(self, x: Data) -> Any:
        depth = 0
        for layer in self.layers:
            x = layer(x)
            depth += isinstance(layer, Weighted)
            if isinstance(x, Value) and not x.label:
                x.label = Found(f"{getattr(layer, '_symbol', 'h')}{depth}")
        return x

    def _members(self) -> dict[str, Any]:
        others = {name: x for name, x in vars(self).items() if name != "layers"}
        layers = vars(self).get("layers", [])
        return {str(self._number(i)): layer for i, layer in enumerate(layers)} | others

    def _number(self, i: int) -> int:
        """What the layer at this position is called. In a slice, it is what the whole calls it."""
        kept = self._numbers
        return kept[i] if i < len(kept) else max(kept, default=-1) + 1 + i - len(kept)

    def __getitem__(self, key: int | slice) -> Any:
        if not isinstance(key, slice):
            return self.layers[key]
        part = Sequential()
        part.layers.extend(self.layers[key])  # added afterwards, so that they keep their labels
        part._numbers = tuple(map(self._number, range(len(self))[key]))
        return part

    def __iter__(self) -> Iterator[Function]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)


class MLP(Sequential):
    """Linear layers of the given sizes, with an activation between each and the next.

    The last layer has none: it gives the logits that the losses expect. With ReLU, choose
    `init=init.he_normal`.

    >>> MLP([784, 30, 10], rng=0)
    MLP(
      (0): Linear(784, 30)
      (1): Tanh()
      (2): Linear(30, 10)
    )
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: Function = Tanh,
        *,
        init: Function = xavier_uniform,
        rng: Seed = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        if np.ndim(sizes) != 1 or len(sizes) < 2:
            raise ValueError("MLP takes a list of sizes from input to output: MLP([784, 30, 10])")
        if not callable(activation):
            raise TypeError(f"activation is a layer, such as nn.ReLU, not {activation!r:.40}")
        rng = np.random.default_rng(rng)  # one stream for all, or equal layers would be twins
        layers: list[Function] = []
        for n_in, n_out in pairwise(sizes):
            layers.append(Linear(n_in, n_out, init=init, rng=rng, dtype=dtype))
            layers.append(activation() if isinstance(activation, type) else activation)
        super().__init__(*layers[:-1])
