"""Losses. Each gives the "mean" or the "sum" of its terms, or with "none" the terms themselves.

None of them broadcasts: a column of outputs against a row of targets is an error here, where
plain subtraction would pair every output with every target.
"""

import numpy as np

from ..engine import Value, as_value, raw, tracing, warn
from ..ops import Function, Op, elementwise, reductions
from .operands import Data, as_float_value, like_inputs, no_wider


def mse_loss(output: Data, target: Data, reduction: str = "mean") -> Value:
    """Squared error. The lecture's E is `mse_loss(y, t, reduction="sum") / 2`.

    >>> print(mse_loss([1, 2], [1, 5]), mse_loss([1, 2], [1, 5], reduction="sum") / 2)
    4.5 4.5
    """
    y, t = _paired(output, target)
    return like_inputs(_reduce((t - y) ** 2, reduction), output, target)


def binary_cross_entropy_with_logits(logits: Data, target: Data, reduction: str = "mean") -> Value:
    """The logistic loss, -t log y - (1 - t) log(1 - y) for y = sigmoid(z), taken from z itself.

    Targets lie between 0 and 1. The slope of each term is y - t.

    >>> binary_cross_entropy_with_logits([0, 800], [1, 0], reduction="none").round(3).tolist()
    [0.693, 800.0]
    """
    z, t = _paired(logits, target)
    _warn_if_squashed(z, elementwise.sigmoid)
    t = _require(
        t,
        lambda t: (t >= 0) & (t <= 1),
        "the logistic loss needs targets from 0 to 1; turn labels -1 and 1 into (t + 1) / 2",
    )
    return like_inputs(_reduce(z.softplus() - t * z, reduction), logits, target)


def cross_entropy(logits: Data, target: Data, reduction: str = "mean") -> Value:
    """Softmax cross-entropy, with the classes along the last axis of the logits.

    The target is one class number for each case, or probabilities shaped like the logits.

    >>> print(cross_entropy([[900, 0]], [1]), cross_entropy([[900, 0]], [[0.5, 0.5]]))
    900.0 450.0
    """
    z, t = as_float_value(logits), as_value(target)
    if not z.ndim or z.shape[-1] < 2:
        raise ValueError(
            f"cross_entropy needs a logit for each of two or more classes, not shape {z.shape}: "
            "for a single logit use binary_cross_entropy_with_logits"
        )
    _warn_if_squashed(z, reductions.softmax)
    if t.shape == z.shape[:-1]:
        losses = reductions.cross_entropy(z, _class_numbers(t))
    elif t.shape == z.shape:
        t = _require(
            no_wider(t, z.dtype),
            lambda t: (t >= 0) & (abs(t.sum(axis=-1, keepdims=True) - 1) < 0.011),
            "a target shaped like the logits holds probabilities, none negative and adding up to "
            "1 for each case; or pass one class number for each case",
        )
        losses = -elementwise.weigh(t, z.log_softmax()).sum(axis=-1)
    else:
        raise ValueError(
            f"logits of shape {z.shape} need class numbers of shape {z.shape[:-1]}, or "
            f"probabilities of shape {z.shape}, but the target has shape {t.shape}: reshape it, "
            "or check that both hold the same cases"
        )
    return like_inputs(_reduce(losses, reduction), logits, target)


def _paired(output: Data, target: Data) -> tuple[Value, Value]:
    y = as_float_value(output)
    t = no_wider(target, y.dtype)
    if y.shape != t.shape:
        way_out = f"reshape the target to {y.shape}" if y.size == t.size else "give each output one"
        raise ValueError(
            f"the output has shape {y.shape} but the target has shape {t.shape}, and a loss pairs "
            f"them one to one: {way_out}"
        )
    return y, t


def _class_numbers(labels: Value) -> Value:
    if labels.dtype.kind == "f":
        labels = _require(
            labels,
            lambda t: (t == np.floor(t)) & (abs(t) < np.inf),
            "class numbers are whole numbers; probabilities need the shape of the logits",
        )
    return labels if labels.dtype.kind in "iu" else labels.astype(np.int64)


def _require(target: Value, is_valid: Function, rule: str) -> Value:
    """The target, once its numbers have passed a test."""
    numbers = raw(target)
    valid = is_valid(numbers)
    if not valid.all():
        raise ValueError(f"{rule} (found {numbers[~valid].flat[0]:g})")
    if trace := tracing.get():  # later targets are tested too: a NaN here ends the compiled run
        trace.watched.append(({}, [np.where(is_valid(target), 0.0, np.nan)]))
    return target


def _warn_if_squashed(logits: Value, squash: Op) -> None:
    if logits.call is not None and logits.call.op is squash:
        warn(
            f"this loss applies {squash.name} itself, and its input has been through one already: "
            f"pass the logits, from before the {squash.name}",
            UserWarning,
        )


def _reduce(losses: Value, reduction: str) -> Value:
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    if reduction != "mean":
        raise ValueError(f'reduction is "mean", "sum" or "none", not {reduction!r}')
    if not losses.size:
        raise ValueError("there are no cases to take the mean of: the batch is empty")
    return losses.mean()
