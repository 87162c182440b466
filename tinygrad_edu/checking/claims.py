"""A claimed gradient: finding what its names mean, and deciding whether it is wrong at a point."""

import inspect
from collections.abc import Callable, Mapping
from types import CodeType
from typing import Any

import numpy as np

from ..engine.data import as_array
from ..engine.graph import history
from ..engine.node import Node, raw
from .points import Points
from .replay import Graph, Run
from .report import listing

RELATIVE = 1e-6  # two numbers that are this close agree


def labelled(graph: Graph, name: str) -> Node:
    """The one node with this label."""
    found = [x for x in graph.nodes if x.label == name]
    way_out = "name a Value by making it a default, as in `lambda a=my_value: ...`"
    if len(found) > 1:
        raise ValueError(
            f"{len(found)} Values in the graph are labelled {name!r}: relabel one, or {way_out}"
        )
    if not found:
        labels = list(dict.fromkeys(x.label for x in graph.nodes if x.label))
        odd = f" Where a label is no Python name, {way_out}." * any(
            not x.isidentifier() for x in labels
        )
        raise ValueError(
            f"nothing in the graph is labelled {name!r}. "
            + (f"Its labels are {listing(labels, 40)}." if labels else "It has no labels.")
            + " Call label(locals()) once E is computed, and wrap in Value(...) any plain number, "
            "or any array that NumPy works on before it meets a Value." + odd
        )
    return found[0]


def _node_for(graph: Graph, x: Any) -> Node | None:
    """The node that is this Value, or that copies this array."""
    return next((n for n in graph.nodes if n is x or getattr(n, "source", n) is x), None)


class Claim:
    """A function of labelled numbers that is said to be the gradient of one node."""

    def __init__(self, graph: Graph, key: Any, formula: Callable[..., Any]) -> None:
        node = labelled(graph, key) if isinstance(key, str) else key
        if not isinstance(node, Node) or not node.differentiable:
            raise TypeError(
                "a claim is about a Value, or its label. Plain arrays and masks are constants and "
                "have no gradient: wrap them in Value(...) before computing with them"
            )
        if node not in graph.users:
            raise ValueError(
                f"E was not computed from {node.label or 'that Value'}: make the claim about the "
                "very Value that went into E"
            )
        if not callable(formula):
            raise TypeError(
                "a claim is a function of labels, not its numbers at one point: write it as "
                "{w: lambda x, t, y: ...}"
            )
        self.graph, self.node, self.formula = graph, node, formula
        self.arguments: dict[str, Node] = {}
        labels = {x.label for x in graph.nodes}
        self._signature = inspect.signature(formula)
        for name, parameter in self._signature.parameters.items():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise TypeError(f"a claim names each label that it needs: spell out {parameter}")
            if (given := _node_for(graph, parameter.default)) is not None:
                self.arguments[name] = given
            elif name in labels or parameter.default is parameter.empty:
                self.arguments[name] = labelled(graph, name)
        self.typical = 1.0  # the usual size of the true gradient; see `calibrate`
        self.returned: Any = None

    def say(self, run: Run, swaps: Mapping[str, Any] = {}) -> Any:
        """What the claim gives at a point: an array, or the error that it raised."""
        values = {name: run.value(x) for name, x in self.arguments.items()} | dict(swaps)
        bound = self._signature.bind_partial()
        bound.arguments.update({name: x.copy() for name, x in values.items()})
        bound.apply_defaults()
        try:
            self.returned = self.formula(*bound.args, **bound.kwargs)
        except (ValueError, IndexError, ArithmeticError) as error:  # shapes that do not fit
            return error
        if self.returned is None:
            raise TypeError("a claim returned None: return the gradient")
        return as_array(raw(self.returned)).astype(float)

    def captured(self) -> list[Node]:
        """The graph's Values and arrays that the claim reads from outside, at today's numbers."""
        seen = list(history(self.returned)) if isinstance(self.returned, Node) else []
        if inspect.isfunction(self.formula):
            codes = [self.formula.__code__]
            for code in codes:
                codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
            seen += [self.formula.__globals__.get(n) for code in codes for n in code.co_names]  # type: ignore[misc]
            seen += inspect.getclosurevars(self.formula).nonlocals.values()
        found = (_node_for(self.graph, x) for x in seen)
        return list(dict.fromkeys(x for x in found if x is not None))

    def calibrate(self, runs: list[Run]) -> None:
        """Learn the gradient's usual size, so that a tiny one is held to a tiny tolerance."""
        rng, sizes, shaky = np.random.default_rng(0), [], 0
        for run in runs:
            truth, shaken = run.grad(self.node), self.graph.run(run.point, rng)
            if shaken and 0 < (size := abs(truth).max(initial=0)) < np.inf:
                sizes.append(size)
                shaky += abs(shaken.grad(self.node) - truth).max() > size / 100
        if 4 * shaky < len(sizes):
            self.typical = float(np.median(sizes))
        elif runs:  # It is zero but for round-off, which is left over from larger gradients.
            every = [abs(runs[0].grad(x)).max(initial=0) for x in self.graph.calls]
            self.typical = max((float(size) for size in every if size < np.inf), default=1)

    def tolerance(self, truth: Any) -> Any:
        # Far below its usual size, a gradient is all round-off in any formula with 1 - y in it.
        return RELATIVE * abs(truth) + 1e-12 * self.typical

    def gap(self, run: Run) -> Any:
        """The claim less the truth, entry by entry; infinite if they cannot be compared."""
        said, truth = self.say(run), run.grad(self.node)
        if isinstance(said, Exception) or said.shape not in (truth.shape, ()):
            return np.full(truth.shape, np.inf)
        return np.where(np.isfinite(said), said - truth, np.inf)

    def is_close(self, run: Run) -> bool:
        """Whether the claim is within 0.1% at a point."""
        return bool(np.all(abs(self.gap(run)) <= 1000 * self.tolerance(run.grad(self.node))))

    def _differs(self, run: Run) -> Any:
        return abs(self.gap(run)) > self.tolerance(run.grad(self.node))

    def is_wrong(self, points: Points, run: Run) -> bool | None:
        """Whether this point is a counterexample. None if it shows nothing either way."""
        truth = run.grad(self.node)
        if not np.isfinite(truth).all():
            return None
        gap = self.gap(run)
        wrong = abs(gap) > self.tolerance(truth)
        if not wrong.any():
            return False
        if not np.isfinite(gap).all() and run.saturated():
            return None

        # Round-off is not a mistake. It shows itself by changing when the last digits do.
        rng, noise = np.random.default_rng(0), np.zeros(gap.shape)
        for _ in range(3):
            if (shaken := self.graph.run(run.point, rng)) is None:
                return None
            again = self.gap(shaken)
            noise = np.maximum(noise, np.where(again == gap, 0, abs(again - gap)))
        wrong = wrong & (abs(gap) > 2 * noise)
        if not wrong.any():
            return False if abs(gap).max() <= 1e-9 * self.typical else None

        # Nor is a convention at a kink, or 0/0 at one point. A mistake is there close by as well.
        for _ in range(3):
            nearby = self.graph.run(points.nudged(run.point, rng, 1e-4))
            if nearby is None or not (wrong := wrong & self._differs(nearby)).any():
                return None
        return True
