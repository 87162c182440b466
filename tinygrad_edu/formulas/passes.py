"""Backward passes whose graphs are fit to be read: true at any numbers, not only today's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

import numpy as np

from ..engine import (
    Node,
    Order,
    Pieces,
    Trace,
    Value,
    as_nodes,
    as_value,
    between,
    filled,
    fit,
    history,
    new,
    recording,
    setting,
    shares_of,
    tick,
    tracing,
    youngest_first,
)
from ..exercises import Sizes
from ..ops import Shape, reductions, shapes
from ..ops.elementwise import relu
from ..transforms import Batched

MOST_NODES = 2000
SHORT = 12  # a vector up to this long may be written out entry by entry


@contextmanager
def symbolically() -> Iterator[None]:
    """As under jit, a user's rule may not look at the numbers, or a branch would be baked in."""
    with setting(recording, True), setting(tracing, Trace(symbolic=True, name="a formula")):
        yield


def bounded_history(*roots: Node, limit: int = MOST_NODES) -> list[Node]:
    nodes = history(*roots, limit=limit)
    if len(nodes) > limit:
        raise ValueError(
            f"this graph is too large for a formula (the limit is {limit:,} nodes): take one "
            "case or one layer of it, write its loops as array operations, or ask for a lower order"
        )
    return nodes


def is_entrywise(node: Any) -> bool:
    """Whether each entry of the node depends on the matching entries of its inputs alone."""
    if node.op.builtin:
        return bool(node.op.elementwise or node.op.composite)
    if any(np.ndim(x) > node.ndim for x in node.args if isinstance(x, np.ndarray)):
        return False
    # A user's operation is, if its rules treat the incoming gradient entry by entry.
    g = new(Value, node.numbers)
    shares = {i: as_value(x) for i, x in shares_of(node, g, set(node.call.nodes)).items()}
    return all(
        share.shape == g.shape
        and all(n in (1, m) for n, m in zip(node.inputs[i].shape[::-1], g.shape[::-1]))
        and all(x is g or is_entrywise(x) for x in between(youngest_first(share), [g]))
        for i, share in shares.items()
    )


def has_ties(node: Any) -> bool:
    """Whether two entries compete for a maximum, apart from a ReLU's zeros, which pass nothing."""
    (x, axis), source = node.args[:2], node.inputs[0]
    tied = (x == reductions.line_up(node.numbers, x, axis)).sum(axis) != 1
    while source.op and (source.op.rearranges or source.op.composite) and source.call.nodes:
        source = source.call.nodes[0]
    return bool(np.any(tied & ((node.numbers != 0).reshape(tied.shape) | (source.op is not relu))))


def slopes(
    order: Order, seed: Any, entrywise: bool = False, only: int | None = None
) -> dict[Node, Any]:
    """Each node's gradient, as a node. `only` follows just that input of the first.

    With `entrywise`, broadcasting is left as it is, which keeps one slope for each output entry.
    """
    arrived: dict[Node, list[Any]] = {node: [] for node in order}
    grads: dict[Node, Any] = {}
    for node in order:
        if arrived[node] or not grads:
            g = grads[node] = _joined(arrived[node][::-1], node) if grads else seed
            shares = shares_of(node, g, order) if node.op else {}
            if node.op is reductions.first_max and shares and not has_ties(node):
                shares = {0: reductions.largest.rules[0](g, *as_nodes(node))}  # it reads better
            for i, share in reversed(shares.items()):
                if only in (None, i) or len(grads) > 1:
                    share = share if entrywise else fit(share, node.args[i], node.op)  # type: ignore[arg-type]
                    plain = not isinstance(share, Pieces | Batched)
                    arrived[node.inputs[i]].append(as_value(share) if plain else share)
    return grads


def _joined(shares: list[Any], node: Node) -> Any:
    """The sum of a node's shares. Pieces that lie side by side are simply put so."""
    pieces = [piece for share in shares if type(share) is Pieces for piece in share.pieces]
    whole = [share for share in shares if type(share) is not Pieces]
    if pieces:
        tiled = _side_by_side(pieces, node.shape)
        whole += (
            [shapes.scatter(g, node.shape, *key) for g, key in pieces] if tiled is None else [tiled]
        )
    return sum(whole[1:], whole[0])


def _side_by_side(pieces: Sequence[shapes.Piece], shape: Shape) -> Any:
    at: dict[Any, Any] = {}
    axes = set()
    for g, key in pieces:
        full = [part is ... or (type(part) is slice and part == slice(None)) for part in key]
        if full.count(False) != 1 or type(part := key[k := full.index(False)]) not in (int, slice):
            return None
        axes.add(axis := k + (len(shape) - len(key)) * any(x is ... for x in key[:k]))
        place = range(shape[axis])[part]
        at[place] = at[place] + g if place in at else g
    if len(axes) > 1 or len(at) < 2 or len(set(map(type, at))) > 1:
        return None
    if type(place) is int:
        zero = filled(cast(Value, g), 0)
        fits = shape[axis] <= max(SHORT, len(at))
        return np.stack([at.get(i, zero) for i in range(shape[axis])], axis) if fits else None
    spans = sorted(at, key=lambda span: span.start)
    tiles = [i for span in spans for i in span] == list(range(shape[axis]))
    return np.concatenate([at[span] for span in spans], axis) if tiles else None


def spelt_out(nodes: Iterable[Node]) -> dict[Node, list[Node]]:
    """For each user's operation that can be run on Values, the built-in ones that it comes to."""
    found = {}
    for node in nodes:
        if not node.op or node.op.builtin or node.op.template:
            continue
        start = tick()
        with symbolically(), suppress(Exception):  # it was written for arrays, and may use anything
            result = node.op.forward(*node.inputs)
            inside = history(result, stop={x for x in node.inputs if isinstance(x, Node)})
            alike = np.array_equal(result.numbers, node.numbers, equal_nan=True)
            if alike and all(x.op.builtin for x in inside if x.op and x.serial > start):
                found[node] = inside
    return found


def measured(
    nodes: Iterable[Node],
    grads: Iterable[tuple[Node, Node]],
    spelt: Mapping[Node, list[Node]],
    seeds: Iterable[tuple[Node, Node]] = (),
) -> Sizes:
    """The sizes of a graph and its gradients. A gradient has those of its node."""
    sizes = Sizes([*nodes, *(x for inside in spelt.values() for x in inside)])
    for a, b in [*grads, *((node, inside[-1]) for node, inside in spelt.items()), *seeds]:
        for i, j, n, m in zip(*(x[::-1] for x in (sizes.of(a), sizes.of(b), a.shape, b.shape))):
            if n == m:
                sizes.tie(i, j)
    return sizes


class Backward:
    """The graph of some derivatives of an output.

    `results` has one node for each of `by`, or None where no path leads to it. `passes` holds the
    gradient of every node, for each pass that was made.
    """

    def __init__(self, output: Node, by: list[Node], order: int, upstream: bool) -> None:
        self.passes: list[dict[Node, Any]] = []
        self.upstream = new(Value, np.ones(output.shape)[()]) if upstream else None
        self.results: list[Node | None] = []
        self.shapes: list[Shape] = []
        self.entrywise = False
        self.seeds: list[tuple[Node, Node]] = []  # each stack of unit vectors, and its output
        vectors = order == 1 and all(x.ndim == 1 for x in (output, *by))  # these give a Jacobian
        single = upstream or (output.size == 1 and not vectors)
        with symbolically():
            path = between(youngest_first(output), by)
            if single:
                first = self._pass(path, self.upstream if upstream else filled(output, 1))  # type: ignore[arg-type]
            else:
                self.entrywise = all(x in set(by) or is_entrywise(x) for x in path)
            for x in by:
                shape = output.shape * (not single) + x.shape * order
                self.shapes.append(output.shape if self.entrywise else shape)
                if single:
                    result, left = first.get(x), order - 1
                else:
                    result, left = output, order
                for _ in range(left):
                    result = None if result is None else self._again(result, x, shape)
                self.results.append(result)

    def _pass(self, path: Order, seed: Any) -> dict[Node, Any]:
        grads = slopes(path, seed, self.entrywise)
        self.passes.append({x: getattr(g, "cases", g) for x, g in grads.items()})
        return self.passes[-1]

    def _again(self, y: Any, x: Node, shape: Shape) -> Any:
        bounded_history(y, limit=4 * MOST_NODES)
        path = between(youngest_first(y), [x])
        if self.entrywise or not y.ndim:
            return self._pass(path, filled(y, 1)).get(x)
        if y.ndim > 1 or x.ndim > 1 or len(shape) > 2:
            raise ValueError(
                f"this derivative has shape {shape} and no matrix form: derive one number, such as "
                'the loss, give upstream="dout" for a backward pass, or use jacobian or hessian'
            )
        # A row for each output: the seed is a stack of unit vectors, which is Kronecker's delta.
        self.seeds.append((as_value(np.eye(len(y))), y))
        return self._pass(path, Batched(self.seeds[-1][0])).get(x)
