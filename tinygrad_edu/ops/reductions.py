"""Operations along an axis. `axis` is None, for all of them, or a tuple counted from the front."""

import math
from functools import partial
from typing import Any

import numpy as np

from .elementwise import off_zero
from .op import Array, Op, Operand, primitive
from .shapes import broadcast

Axis = tuple[int, ...] | None
along = partial(primitive, along=True)


def line_up(reduced: Operand, x: Operand, axis: Axis) -> Operand:
    """Give a reduction of x its lost axes back, with length 1, so that it broadcasts against x."""
    if axis is None or reduced.ndim in (0, x.ndim) or axis == tuple(range(len(axis))):
        return reduced  # broadcasting lines these up already
    return reduced.reshape([1 if i in axis else n for i, n in enumerate(x.shape)])


def how_many(x: Any, axis: Axis) -> np.floating:
    """How many entries of x go into each entry of its reduction, in x's kind of float."""
    n = math.prod(x.shape if axis is None else [x.shape[i] for i in axis])
    return np.float32(n) if x.dtype == np.float32 else np.float64(n)


# An operation and not a bare number, so that a graph knows which of its numbers are sizes.
count = along("count", how_many, about_shape=True)


def _sum_rule(g: Operand, y: Operand, x: Operand, axis: Axis, keepdims: bool) -> Operand:
    return broadcast(line_up(g, x, axis), x.shape)


def _mean_rule(g: Operand, y: Operand, x: Operand, axis: Axis, keepdims: bool) -> Operand:
    return broadcast(line_up(g / count(x, axis), x, axis), x.shape)


def share_among(winners: Operand, g: Operand, axis: Axis) -> Operand:
    """Those that tie for a maximum or minimum share its gradient equally."""
    return line_up(g, winners, axis) * winners / winners.sum(axis=axis, keepdims=True)


def _max_rule(g: Operand, y: Operand, x: Operand, axis: Axis, keepdims: bool) -> Operand:
    return share_among(x == x.max(axis=axis, keepdims=True), g, axis)


def _min_rule(g: Operand, y: Operand, x: Operand, axis: Axis, keepdims: bool) -> Operand:
    return share_among(x == x.min(axis=axis, keepdims=True), g, axis)


def _first_max_rule(g: Operand, y: Operand, x: Operand, axis: Axis, keepdims: bool) -> Operand:
    # Number the places downwards. Of those that tie, the first then has the highest number.
    shape = [n if axis is None or i in axis else 1 for i, n in enumerate(x.shape)]
    n = math.prod(shape)
    countdown = np.arange(n, 0, -1).astype(np.min_scalar_type(n)).reshape(shape)
    ranks = (x == line_up(y, x, axis)) * countdown
    return line_up(g, x, axis) * (ranks == ranks.max(axis=axis, keepdims=True))


def products_of_others(x: Array, axis: int) -> Array:
    """For each entry, the product of the rest. Dividing the whole product by it fails at a zero."""
    x = np.moveaxis(x, axis, 0)
    before, after = np.ones_like(x), np.ones_like(x)
    before[1:], after[:-1] = x[:-1].cumprod(0), x[:0:-1].cumprod(0)[::-1]
    return np.moveaxis(before * after, 0, axis)


def _others_rule(g: Operand, y: Operand, x: Operand, axis: int) -> Operand:
    same = np.eye(x.shape[axis], dtype=bool)
    g, x = np.moveaxis(g, axis, -1)[..., None], np.moveaxis(x, axis, -1)[..., None, :]
    without_two = others(np.where(same, 1, x), x.ndim - 1)
    return np.moveaxis(np.where(same, 0, g * without_two).sum(-2), -1, axis)


def _norm_rule(g: Operand, y: Operand, x: Operand, axis: Axis, keepdims: bool) -> Operand:
    return x * line_up(g / off_zero(y), x, axis)


def stable_softmax(x: Operand, axis: Axis) -> Operand:
    e = np.exp(x - x.max(axis=axis, keepdims=True))  # the shift cancels, and exp cannot overflow
    return e / e.sum(axis=axis, keepdims=True)


def stable_log_softmax(x: Operand, axis: Axis) -> Operand:
    x = x - x.max(axis=axis, keepdims=True)
    return x - np.log(np.exp(x).sum(axis=axis, keepdims=True))


def stable_logsumexp(x: Operand, axis: Axis, keepdims: bool) -> Operand:
    top = x.max(axis=axis, keepdims=True, initial=-np.inf if x.dtype.kind == "f" else 0)
    top = np.where(np.isfinite(top), top, 0)
    y = top + np.log(np.exp(x - top).sum(axis=axis, keepdims=True))
    return y if keepdims else y.squeeze(axis)


def label_losses(z: Operand, labels: Operand) -> Operand:
    classes = z.shape[-1]
    if labels.size and not 0 <= labels.min() <= labels.max() < classes:
        raise ValueError(
            f"labels run from {labels.min()} to {labels.max()}, but logits for {classes} classes "
            f"need labels from 0 to {classes - 1}: renumber the labels or widen the last layer"
        )
    log_p = stable_log_softmax(z, (-1,)).reshape(-1, classes)
    return 0 - log_p[np.arange(len(log_p)), labels.ravel()].reshape(labels.shape)


# fmt: off
total     = along("sum",  lambda x, axis, keepdims: x.sum(axis=axis, keepdims=keepdims),
                  _sum_rule, polynomial=True)
mean      = along("mean", lambda x, axis, keepdims: x.mean(axis=axis, keepdims=keepdims),
                  _mean_rule, polynomial=True)
largest   = along("max",  lambda x, axis, keepdims: x.max(axis=axis, keepdims=keepdims),
                  _max_rule, selects=True)
smallest  = along("min",  lambda x, axis, keepdims: x.min(axis=axis, keepdims=keepdims),
                  _min_rule, selects=True)
# fmt: on
# The maximum as pooling takes it: at a tie the first entry gets all of the gradient.
first_max = along("first_max", largest.forward, _first_max_rule, selects=True)
norm = along(
    "norm",
    lambda x, axis, keepdims: np.sqrt((x * x).sum(axis=axis, keepdims=keepdims)),
    _norm_rule,
    magnitude=True,
)
others: Op = along("others", products_of_others, _others_rule)
product = along(  # over one axis
    "prod",
    lambda x, axis, keepdims: x.prod(axis=axis, keepdims=keepdims),
    lambda g, y, x, axis, keepdims: line_up(g, x, axis) * others(x, axis[0]),
)
cumsum = along(
    "cumsum",
    lambda x, axis: x.cumsum(axis=axis),
    lambda g, y, x, axis: np.flip(np.flip(g, axis).cumsum(axis), axis),
)
softmax = along(
    "softmax",
    stable_softmax,
    lambda g, y, x, axis: y * (g - (g * y).sum(axis=axis, keepdims=True)),
    saturates=True,
)
log_softmax = along(
    "log_softmax",
    stable_log_softmax,
    lambda g, y, x, axis: g - np.exp(y) * g.sum(axis=axis, keepdims=True),
    saturates=True,
)
logsumexp = along(
    "logsumexp",
    stable_logsumexp,
    lambda g, y, x, axis, keepdims: line_up(g, x, axis) * softmax(x, axis),
    saturates=True,
)
one_hot = primitive(
    "one_hot", lambda labels, classes: labels[..., None] == np.arange(classes), stacks=True
)
# One loss per case, with the classes along the last axis.
cross_entropy = primitive(
    "cross_entropy",
    label_losses,
    lambda g, y, z, labels: (
        g[..., None] * (softmax(z, (z.ndim - 1,)) - one_hot(labels, z.shape[-1]))
    ),
    stacks=True,
    saturates=True,
)
