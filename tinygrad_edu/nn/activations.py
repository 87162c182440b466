"""Activation functions as layers. A Value gives a Value, and a plain array a plain array."""

import numpy as np

from ..engine import Value
from ..ops import elementwise
from .module import Module
from .operands import Data, as_float_value, like_inputs


class Activation(Module):
    """A layer with no parameters. A subclass gives its `function` of a Value."""

    def __init__(self, *inputs: object) -> None:
        if inputs:
            name = type(self).__name__
            raise TypeError(f"{name} is a layer, to be made and then called: nn.{name}()(z)")

    def function(self, z: Value) -> Value:
        raise NotImplementedError

    def forward(self, z: Data) -> Value:
        return like_inputs(self.function(as_float_value(z)), z)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={x!r}" for name, x in vars(self).items())
        return f"{type(self).__name__}({settings})"


class Sigmoid(Activation):
    """The logistic function, 1/(1 + exp(-z)).

    >>> Sigmoid()([-800, 0, 800])
    array([0. , 0.5, 1. ])
    """

    def function(self, z: Value) -> Value:
        return z.sigmoid()


class Tanh(Activation):
    """The hyperbolic tangent: a sigmoid stretched to run from -1 to 1.

    >>> Tanh()([-800, 0, 800])
    array([-1.,  0.,  1.])
    """

    def function(self, z: Value) -> Value:
        return z.tanh()


class ReLU(Activation):
    """max(z, 0), with slope 0 at 0.

    >>> ReLU()([-2, 0, 3])
    array([0., 0., 3.])
    """

    def function(self, z: Value) -> Value:
        return z.relu()


class LeakyReLU(Activation):
    """ReLU with a small slope below zero, so that a unit cannot die.

    >>> LeakyReLU(0.1)([-2, 3])
    array([-0.2,  3. ])
    """

    def __init__(self, negative_slope: float = 0.01) -> None:
        self.negative_slope = float(negative_slope)

    def function(self, z: Value) -> Value:
        return elementwise.where(z > 0, z, self.negative_slope * z)


class Softplus(Activation):
    """log(1 + exp(z)): a smooth ReLU.

    >>> Softplus()([-800, 800])
    array([  0., 800.])
    """

    def function(self, z: Value) -> Value:
        return z.softplus()


class Softmax(Activation):
    """Logits turned into probabilities along the axis `dim`. `cross_entropy` has this built in.

    >>> Softmax()(np.log([1, 3]))
    array([0.25, 0.75])
    """

    def __init__(self, dim: int = -1) -> None:
        if not isinstance(dim, int | np.integer):
            raise TypeError("Softmax takes an axis, and is then called: nn.Softmax(dim=-1)(z)")
        self.dim = int(dim)

    def function(self, z: Value) -> Value:
        return z.softmax(self.dim)
