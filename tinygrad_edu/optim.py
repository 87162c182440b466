"""Optimisers: rules for turning gradients into steps. They take the same steps as PyTorch's.

>>> from tinygrad_edu import Value, optim
>>> w = Value(0.0)
>>> optimiser = optim.SGD([w], lr=0.25)
>>> for _ in range(3):
...     optimiser.zero_grad()
...     ((w - 8) ** 2).backward()
...     optimiser.step()
>>> print(w.data)
7.0
"""

import math
from collections.abc import Iterable
from numbers import Real

import numpy as np

from .data import as_array
from .engine import Value, leaving, raw, take_step
from .ops import Array

__all__ = ["SGD", "Adam", "Optimizer"]


class Optimizer:
    """What all optimisers share. A subclass says, in `change`, how far one parameter moves.

    `lr` may be set between steps.

    >>> class SignDescent(Optimizer):
    ...     def change(self, p, g):
    ...         return -self.lr * np.sign(g)
    >>> w = Value([1.0, 1.0])
    >>> SignDescent([w], lr=0.5).step([[30, -0.1]])
    >>> w.data
    array([0.5, 1.5])
    """

    def __init__(self, params: Iterable[Value], lr: float) -> None:
        if isinstance(params, Value) or callable(params):
            raise TypeError("an optimiser takes a list of Values: [w], or model.parameters()")
        self.params = list(params)
        if not self.params:
            raise ValueError("there are no parameters to learn: wrap each weight in Value(...)")
        for i, p in enumerate(self.params):
            if not isinstance(p, Value):
                raise TypeError(
                    f"parameter {i} is a {type(p).__name__}: pass a list of Values, such as "
                    "model.parameters()"
                )
            if p.call is not None or not p.differentiable:
                raise TypeError(
                    f"parameter {i} is the result of a computation, and only a leaf can be "
                    "learnt. Do the arithmetic first: Value(0.1 * a), not 0.1 * Value(a)"
                )
        self.lr = lr

    @property
    def lr(self) -> float:
        """The learning rate."""
        return self._lr

    @lr.setter
    def lr(self, lr: float) -> None:
        self._lr = _setting("lr", lr)

    def change(self, p: Value, g: Array) -> Array:
        """What to add to p, given its gradient g. g must be left as it is."""
        raise NotImplementedError

    def zero_grad(self) -> None:
        """Clear every parameter's `.grad`."""
        for p in self.params:
            p.grad = None

    def step(self, grads: Iterable[object] | None = None) -> None:
        """Move each parameter once, by its `.grad` or by a list with one gradient for each.

        A gradient is applied once: a parameter with no new one stays where it is.

        >>> w = Value(1.0)
        >>> SGD([w], lr=0.25).step([2.0])
        >>> print(w.data)
        0.5
        """
        leaving(None, "an optimiser's step", "return the gradients, and call step(grads) outside")
        for p, g in (self._unspent() if grads is None else self._given(grads)).items():
            moved = self.change(p, g)
            if type(self) in (SGD, Adam):  # a new array, which we may as well use
                moved += p.current()
            else:  # it may be one that the subclass keeps, such as its velocity
                moved = moved + p.current()
            take_step(p, np.asarray(moved, p.numbers.dtype))

    # Both of these are keyed by parameter, so one that is listed twice still moves once.

    def _unspent(self) -> dict[Value, Array]:
        unspent = (p for p in self.params if p.standing != "spent")
        held = {p: g for p in unspent if (g := p.held_grad) is not None}  # `.grad` would copy
        if not held:
            raise RuntimeError(
                "no parameter has a gradient that has not been applied already: before each "
                "step(), compute E afresh from this optimiser's parameters and call E.backward()"
            )
        return held

    def _given(self, grads: object) -> dict[Value, Array]:
        if not isinstance(grads, Iterable) or isinstance(grads, Value | dict):
            raise TypeError(
                f"step takes nothing, or a list of gradients, not a {type(grads).__name__}: "
                "call E.backward() and then step(), or step(gradients(E, params))"
            )
        grads = list(grads)
        if len(grads) != len(self.params):
            raise ValueError(
                f"got {len(grads)} gradients for {len(self.params)} parameters: give one for "
                "each, in the same order"
            )
        given = {}
        for i, (p, g) in enumerate(zip(self.params, grads)):
            if g is not None:
                g = given[p] = as_array(raw(g)).astype(p.dtype, copy=False)
                if g.shape != p.shape:
                    raise ValueError(
                        f"gradient {i} has shape {g.shape} but its parameter has {p.shape}: give "
                        "the gradients in the order of the parameters"
                    )
        return given


class SGD(Optimizer):
    """Gradient descent: v = momentum * v + g, then p = p - lr * v.

    >>> w = Value(0.0)
    >>> optimiser = SGD([w], lr=1, momentum=0.5)
    >>> for _ in range(3):
    ...     optimiser.step([1.0])
    >>> print(w.data)  # steps of 1, 1.5 and 1.75
    -4.25
    """

    def __init__(self, params: Iterable[Value], lr: float = 1e-3, momentum: float = 0) -> None:
        super().__init__(params, lr)
        self.momentum = _setting("momentum", momentum, below=1)
        self.velocity: dict[Value, Array] = {}

    def change(self, p: Value, g: Array) -> Array:
        if not self.momentum:
            return -self.lr * g
        if p not in self.velocity:
            self.velocity[p] = np.zeros_like(g)
        v = self.velocity[p]
        v *= self.momentum
        v += g
        return -self.lr * v


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015): p = p - lr * m / (sqrt(v) + eps).

    m and v are running means of g and g**2, so a step is about `lr` long at any scale of g.

    >>> w = Value([0.0, 0.0])
    >>> Adam([w], lr=0.1).step([[1000, -0.01]])
    >>> w.data.round(3)
    array([-0.1,  0.1])
    """

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        super().__init__(params, lr)
        if np.shape(betas) != (2,):
            raise TypeError(f"betas is a pair of numbers, such as (0.9, 0.999), not {betas!r}")
        self.betas = [_setting("each of betas", beta, below=1) for beta in betas]
        self.eps = _setting("eps", eps)
        self.moments: dict[Value, tuple[Array, Array, int]] = {}  # m, v and the steps so far

    def change(self, p: Value, g: Array) -> Array:
        m, v, steps = self.moments.get(p) or (np.zeros_like(g), np.zeros_like(g), 0)
        steps += 1
        self.moments[p] = m, v, steps
        beta1, beta2 = self.betas
        work = np.empty_like(m)  # one array serves every line below: new ones cost more than sums

        m *= beta1
        m += np.multiply(g, 1 - beta1, out=work)
        v *= beta2
        np.square(g, out=work)
        v += np.multiply(work, 1 - beta2, out=work)

        # m and v began at zero, so they are too small by these factors. Correcting lr and eps
        # instead comes to the same, and takes no pass over the arrays.
        m_short, root_v_short = 1 - beta1**steps, math.sqrt(1 - beta2**steps)
        np.sqrt(v, out=work)
        work += self.eps * root_v_short
        np.divide(m, work, out=work)
        work *= -self.lr * root_v_short / m_short
        return work


def _setting(name: str, x: object, below: float = math.inf) -> float:
    """x as a Python float, which unlike np.float64 leaves float32 arrays as they are."""
    if not isinstance(x, Real) or not 0 <= float(x) < below:
        limit = "or more" if below == math.inf else f"or more, and below {below}"
        raise ValueError(f"{name} must be a number, 0 {limit}; got {x!r}")
    return float(x)
