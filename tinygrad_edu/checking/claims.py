"""A claimed gradient: running it, and deciding whether it is wrong at a point."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..data import as_array
from ..engine import Node, history, raw
from .names import gradient_named, has_numbers, labelled, node_for, outer_variables
from .points import Points
from .replay import Graph, Run

RELATIVE = 1e-6  # two numbers that are this close agree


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
                f"{graph.name} was not computed from {node.label or 'that Value'}. If you have "
                f"made it anew, as by running its cell again, compute {graph.name} again"
            )
        self.graph, self.node, self.formula = graph, node, formula
        self.arguments: dict[str, Node] = {}
        self.gradients: dict[str, Node] = {}  # parameters such as dz, for the true dE/dz
        self._defaults: dict[str, Any] = {}
        labels = {x.label for x in graph.nodes}
        self._signature = inspect.signature(formula)
        for name, parameter in self._signature.parameters.items():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise TypeError(f"a claim names each label that it needs: spell out {parameter}")
            if (given := node_for(graph, parameter.default)) is not None:
                self.arguments[name] = given
            elif name not in labels and parameter.default is not parameter.empty:
                self._defaults[name] = parameter.default
            elif name not in labels and (given := gradient_named(graph, name)) is not None:
                if given is node:
                    raise ValueError(
                        f"{name} is the very gradient that this claim must work out: start from "
                        "that of a later step"
                    )
                self.gradients[name] = given
            else:
                self.arguments[name] = labelled(graph, name, formula)
        self.typical = 1.0  # the usual size of the true gradient; see `calibrate`
        self.returned: Any = None

    def given(self, run: Run) -> dict[str, Any]:
        """The numbers for the claim's parameters at a point."""
        values = {name: run.value(x) for name, x in self.arguments.items()}
        return values | {name: run.grad(x) for name, x in self.gradients.items()}

    def say(self, run: Run, swaps: Mapping[str, Any] = {}) -> Any:
        """What the claim gives at a point: an array, or the error that it raised."""
        values = self.given(run) | dict(swaps)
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

    def captured(self) -> dict[str, Any]:
        """The Values and arrays that the claim reads from outside, and so at today's numbers."""
        variables = outer_variables(self.formula) | self._defaults
        found = {name: x for name, x in variables.items() if has_numbers(x)}
        if isinstance(self.returned, Node):  # it may have reached a Value by way of a model, say
            for x in history(self.returned, stop=self.graph.users):
                if x in self.graph.users and all(x is not seen for seen in found.values()):
                    found[x.label or "an unlabelled Value"] = x
        return found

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
