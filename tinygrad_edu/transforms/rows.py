"""Every row of a Jacobian in one backward pass: the rules are handed a stack of gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine import (
    Node,
    Order,
    around_kinks,
    as_value,
    backpropagate,
    differentiate,
    looks_finite,
    raw,
    recording,
    setting,
    tracing,
)
from ..ops import Array
from .batching import Batched

MOST_ENTRIES = 4_000_000  # held at once by the gradients of one pass; more rows take more passes


def jacobian_rows(
    output: Node, order: Order, inputs: Sequence[Node], recorded: bool = False
) -> list[Any]:
    """For each input, an array with its gradient for each entry of the output, one to a row.

    `order` is the output's backward order. With `recorded` the results are Values.
    """
    size, wanted = output.size, [x for x in inputs if x in order]
    blocks: dict[Node, list[Any]] = {x: [] for x in wanted}
    # A user's rule was written for one gradient, and may use anything.
    together = size > 1 and all([node.op.builtin for node in order if node.op])  # noqa: C419
    at_once = max(MOST_ENTRIES // max(sum([node.numbers.size for node in order]), 1), 1)
    with setting(recording, True):
        for start in range(0, size if wanted else 0, at_once):
            count = min(at_once, size - start)
            seeds = np.eye(count, size, start, output.dtype).reshape(count, *output.shape)
            found = together and _in_one_pass(order, seeds, wanted, recorded)
            for x, rows in zip(wanted, found or _row_by_row(order, seeds, wanted, recorded)):
                blocks[x].append(rows)
        return [_joined(blocks.get(x), (size, *x.shape), x.dtype) for x in inputs]


def _in_one_pass(order: Order, seeds: Array, inputs: list[Node], recorded: bool) -> list[Any]:
    """The rows; or nothing if one is not finite, as each then needs the care of its own pass."""
    step = around_kinks(order, inputs) if recorded else None
    start = as_value(seeds) if recorded else seeds
    grads = backpropagate(order, Batched(start), step)
    rows = [grads[x].cases for x in inputs]
    checked = [next(iter(order)), *rows]
    if (trace := tracing.get()) and trace.symbolic:
        trace.watched.append(({}, checked))
        if seeds.shape == (len(seeds), len(seeds)):
            trace.identities.add(start)
    elif not looks_finite(*map(raw, checked)):
        return []
    return rows


def _row_by_row(order: Order, seeds: Array, inputs: list[Node], recorded: bool) -> list[Any]:
    passes = [differentiate(order, as_value(seed) if recorded else seed, inputs) for seed in seeds]
    if len(passes) == 1:
        return [passes[0][x][None] for x in inputs]
    return [np.stack([grads[x] for grads in passes]) for x in inputs]


def _joined(blocks: list[Any] | None, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    if not blocks:
        return np.zeros(shape, dtype)
    rows = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
    return rows if isinstance(rows, Node) or rows.flags.writeable else rows.copy()
