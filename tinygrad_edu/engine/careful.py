"""A second, slower backward pass, run only when the first met a NaN or an infinity.

In floating point 0 * inf is NaN, and that spoils gradients that plainly exist: the branch of a
`where` that was not taken still sends back 0 times its slope. Calling every 0 * inf zero would be
worse, because `sqrt(x)**2` at 0 would get slope 0 when it has slope 1. So this pass keeps, beside
each gradient, a mask of the entries that are *live*: those that the output really depends on.
Dead entries contribute exactly 0; live ones keep whatever the arithmetic gives them.
"""

from collections.abc import Container
from typing import Any

import numpy as np

from ..ops import Array, elementwise, shapes
from .graph import Order
from .node import Call, Node, raw
from .shares import Pieces, add, as_nodes, fit, run_rules, shares_of


class CarefulStep:
    """Runs each node's rules for the backward loop."""

    def __init__(self, order: Order, seed: Any) -> None:
        root = next(iter(order))
        # A zero in a fixed seed, as in one row of a Jacobian, asks to leave that output out.
        varies = isinstance(seed, Node) and seed.differentiable
        self.live: dict[Node, Any] = {root: 1.0 * ((raw(seed) != 0) | varies)}
        self.overflowed = _overflowed(order)
        self.began: dict[Node, Node] = {}  # for a spoilt gradient, the node that spoilt it

    def __call__(self, node: Node, g: Any, wanted: Container[Node]) -> dict[int, Any]:
        call: Any = node.call
        positions = [i for i in call.parents if call.inputs[i] in wanted]
        live = self.live.pop(node)
        live = (live.assemble() if type(live) is Pieces else live) != 0
        if call.op is shapes.index or call.op.variadic:  # these only move entries about
            masks = run_rules(call.op, positions, 1.0 * live, call.output, *call.args)
            shares = shares_of(node, g, wanted)
        else:
            masks, shares = self._live_shares(node, call, positions, g, live)
        spoilt = not _finite(g).all()
        for mask, (i, share) in zip(masks, shares.items()):
            parent, mask = call.inputs[i], fit(mask, call.args[i], call.op)
            self.live[parent] = add(self.live.get(parent), mask)
            if not _finite(g if type(share) is shapes.Piece else share).all():
                self.began.setdefault(parent, self.began.get(node, node) if spoilt else node)
        return shares

    def _live_shares(
        self, node: Node, call: Call, positions: list[int], g: Any, live: Array
    ) -> tuple[list[Array], dict[int, Any]]:
        op = call.op
        y, *args = as_nodes(node) if isinstance(g, Node) else (call.output, *call.args)
        if not op.elementwise and not live.all():
            # A matrix product mixes entries, so a dead NaN must go before the rule sees it.
            args = [_without_dead_nans(x, call, i, live) for i, x in enumerate(args)]
            y = np.where(live | _finite(y), y, 1)[()]
        # log(-4) is NaN, yet its rule gives a plausible -1/4. No value means no slope.
        undefined = op.elementwise and np.isnan(call.output)
        for x in call.args if op.elementwise else ():
            if isinstance(x, float | np.floating | np.ndarray):
                undefined = undefined & ~np.isnan(x)

        masks, shares = [], {}
        for i, share in zip(positions, run_rules(op, positions, g, y, *args)):
            mask = _reached(call, i, live)
            if op.elementwise and call.inputs[i] in self.overflowed:
                # 1/(1 + exp(800)): the slope falls faster than the exponential grew.
                flat = np.isinf(call.args[i]) & np.isfinite(call.output) & (raw(share) == 0)
                mask = mask & ~flat
            if np.any(undefined):
                share = share * np.where(undefined, np.nan, 1)
            if not mask.all():
                share = elementwise.where(mask, share, 0)
            masks.append(1.0 * np.broadcast_to(mask, np.shape(share)))
            shares[i] = share
        return masks, shares


def _finite(x: Any) -> Any:
    return np.isfinite(raw(x))


def _reached(call: Call, i: int, live: Array) -> Any:
    """Which entries of rule i's result belong to the live entries of the output."""
    op = call.op
    mask = live if op.elementwise else _probe(call, i, live)
    if op.selects:
        (slope,) = run_rules(op, [i], np.ones_like(call.output), call.output, *call.args)
        mask = mask & ((slope != 0) | (op.elementwise and np.isnan(call.output)))
    return mask


def _probe(call: Call, i: int, live: Array) -> Any:
    """Find a rule's wiring by sending NaNs through it as a dye, at harmless inputs."""
    op, rng = call.op, np.random.default_rng(0)
    if live.all() or not live.any():
        return live.any()
    args = [
        rng.uniform(0.3, 0.7, np.shape(x)) if j < len(op.rules) and op.rules[j] else x
        for j, x in enumerate(call.args)
    ]
    try:
        y = op.forward(*args)
        dyed, dyeable = (
            np.isnan(run_rules(op, [i], np.where(dye, np.nan, 0), y, *args)[0])
            for dye in (live, np.ones_like(live))
        )
    except (ValueError, ArithmeticError):  # not harmless for this operation after all
        return np.True_
    return dyed | ~dyeable  # when in doubt an entry is live: at worst that gives a NaN


def _without_dead_nans(x: Any, call: Call, i: int, live: Array) -> Any:
    if i >= len(call.op.rules) or call.op.rules[i] is None or _finite(x).all():
        return x
    used = fit(1.0 * _reached(call, i, live), np.asarray(call.args[i]), call.op) != 0
    return np.where(used | _finite(x), x, 1)[()]


def _overflowed(order: Order) -> set[Node]:
    """The nodes whose infinities are exponentials too large to hold, and not poles like 1/0."""
    found: set[Node] = set()
    for node in reversed(order):
        call = node.call
        if call is None or not call.op.builtin or not np.isinf(call.output).any():
            continue
        op, args = call.op, call.args
        infinite = [call.inputs[i] for i in call.parents if np.isinf(args[i]).any()]
        grows: bool | np.bool_ = op.exponential or op.polynomial
        if op is elementwise.power:
            grows = np.all(args[0] != 0) and (not infinite or np.all(args[1] >= 1))
        elif op is elementwise.divide:
            grows = np.all(args[1] != 0)
        if grows and all(x in found or x.call is None for x in infinite):
            found.add(node)
    return found
