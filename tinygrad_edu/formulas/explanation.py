"""`explain`: the chain rule, one step to a row."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..engine import (
    Node,
    Order,
    Value,
    as_written,
    between,
    by_age,
    require_values,
    written_inputs,
    youngest_first,
)
from ..exercises import Assume, Exercise, Study
from ..naming import find, outdated
from ..notation import Table, beside, grid, is_small, summary
from ..ops import Array
from .derivation import Derivation, require_question
from .handout import handout
from .no_path import made_afterwards, why_zero
from .passes import bounded_history
from .steps import Step, Steps

MOST_ROWS = 300
HEADINGS = ("gradient", "incoming * local", "numbers", "contribution")
UPSTREAM = 1.0, -1.0, 2.0, 0.5, -2.0, 3.0, -0.5  # all ones would hide what softmax's rule does


@dataclass(repr=False)
class Explanation(Table):
    """A table of the backward pass, for a terminal or a notebook. `steps` holds its numbers."""

    steps: list[Step]
    rows: list[tuple[str, str, str, str]]
    notes: list[str]
    _question: Callable[[], Derivation]
    _has_header = True

    def _rows(self) -> list[list[str]]:
        return [list(row) for row in (HEADINGS, *self.rows)] if self.rows else []

    def _notes(self) -> list[str]:
        return self.notes

    @cached_property
    def latex(self) -> str:
        """The whole derivation in symbols, forward and then backward, without dollar signs."""
        return handout(self._question())


def explain(
    output: Value | Exercise, wrt: Any, *, upstream: str | None = None, assume: Assume = None
) -> Explanation:
    """The backward pass from `output` to `wrt`, step by step, in symbols and numbers.

    The steps run from one labelled Value to the next. If there are no labels in between, each
    operation is a step. The arguments are those of `derive`, and an exercise's numbers are those
    of its `.example(rng=0)`.

    >>> import tinygrad_edu as tg
    >>> w, x, t = tg.Value(0.5), tg.Value(2.0), tg.Value(3.0)
    >>> y = w * x
    >>> E = (t - y) ** 2 / 2
    >>> tg.label(w=w, x=x, t=t, y=y, E=E)
    >>> print(tg.explain(E, w))
    gradient  incoming * local    numbers   contribution
    dE/dE                                   1
    dE/dy     dE/dE * (-(t - y))  1 * (-2)  -2
    dE/dw     dE/dy * x           -2 * 2    -4
    Chain: dE/dw = dy/dw * dE/dy
    """
    keys = list(wrt) if isinstance(wrt, list | tuple) else [wrt]
    require_question(output, keys, 1, upstream)
    root = output.example(rng=0) if isinstance(output, Exercise) else output
    forward = bounded_history(root)
    by = [find(forward, key) for key in keys]
    require_values(root, *by)
    advice = {x: made_afterwards(root, x) for x in by}
    if root.size != 1 and not upstream and not any(advice.values()):
        raise ValueError(
            f"the output has shape {root.shape}, and a gradient needs one number: take its .sum(), "
            'or name its incoming gradient, as in upstream="dout"'
        )
    path = between(youngest_first(root), by)
    notes = []
    for x in (x for x in by if x not in path):
        study = Study(root)
        zero = f"The gradient{f' for {x.label}' * (len(by) > 1)} is 0: "
        notes.append(
            f"No steps: {advice[x]}" if advice[x] else zero + why_zero(study, study.find(x))
        )
    steps, rows, more = _table(root, forward, path, by, upstream) if path else ([], [], [])
    notes += more + outdated(forward)
    return Explanation(steps, rows, notes, lambda: Derivation(output, wrt, 1, upstream, assume))


def _table(
    root: Value, forward: list[Node], path: Order, by: list[Node], upstream: str | None
) -> tuple[list[Step], list[tuple[str, str, str, str]], list[str]]:
    written, ends = set(as_written(root)), {root, *by}
    by_label = upstream or any(node.label for node in path if node not in ends)
    shown = {x for x in forward if x.label or (not by_label and x in written and x in path)}
    if len(shown & path.keys()) > MOST_ROWS:
        raise ValueError(
            f"that is over {MOST_ROWS} steps: label a few Values, to step between them"
        )
    seed = np.resize(UPSTREAM, root.shape) if upstream else 1.0
    walk = Steps(root, shown | (path.keys() & by), seed)
    on_path = [node for node in walk.order if node in path]
    steps = [step for node in on_path for step in walk.leaving(node) if step.parent in path]
    loss = walk.symbols.like("L") if upstream else walk.name(root)

    def d(node: Node, top: Node | None = None) -> str:
        return f"d{loss if top is None else walk.name(top)}/d{walk.name(node)}"

    rows = [(d(root), upstream or "", "", grid(seed))]
    for node in on_path[1:]:
        arriving = [step for step in steps if step.parent is node]
        for step in arriving:
            title = d(node) if len(arriving) == 1 else f"  via {walk.name(step.node)}"
            rows.append((title, *_working(step, d(step.node), d(node, step.node), walk.g)))
        if len(arriving) > 1:
            addends = [part for step in arriving for part in (" + ", _number(step.contribution))]
            numbers = beside(*addends[1:]).replace("+ -", "- ")
            rows.append((d(node), "the sum of those", numbers, grid(walk.gradients[node])))

    notes = []
    chain = len(by) == 1 and not upstream and all(step.local is not None for step in steps)
    if chain and len(steps) == len(on_path) - 1 > 1:
        notes.append(f"Chain: {d(by[0])} = {' * '.join(d(s.parent, s.node) for s in steps[::-1])}")
    if unnamed := sorted([node for node in walk.symbols.names if not node.label], key=by_age):
        notes.append("Names: " + "; ".join(_describe(node, walk) for node in unnamed))
    return steps, rows, notes


def _number(x: Array) -> str:
    return grid(x) if not np.ndim(x) or is_small(np.shape(x)) else f"({summary(x)})"


def _working(step: Step, incoming: str, local: str, g: str) -> tuple[str, str, str]:
    result = grid(step.contribution)
    if step.local is None:
        alone = rf"(?:(?<=\()|(?<=, )){g}(?=[,)])"  # as a whole argument it needs no brackets
        rule = re.sub(
            rf"({alone})|\b{g}\b", lambda m: incoming if m[1] else f"({incoming})", step.formula
        )
        return rule or f"{incoming} through {local}", "", result
    second = _number(step.local)
    numbers = beside(_number(step.incoming), " * ", f"({second})" if second[0] == "-" else second)
    return f"{incoming} * {_tight(step.formula or local)}", numbers, result


def _tight(text: str) -> str:
    """The text, in parentheses if it could not safely follow an operator."""
    outside, removed = text, 1
    while removed:  # take out brackets, innermost first
        outside, removed = re.subn(r"\([^()]*\)|\[[^\[\]]*\]", "_", outside)
    return (
        f"({text})"
        if text.startswith("-") or re.search(" ([-+@<>=!&|]|to|of) ?", outside)
        else text
    )


def _describe(node: Node, walk: Steps) -> str:
    if node.call is None:
        return f"{walk.name(node)} = {summary(node.numbers)}"
    known = walk.symbols.names
    inputs = [
        walk.name(x) if x in known else summary(x.numbers) if isinstance(x, Node) else str(x)
        for x in written_inputs(node.call)
        if isinstance(x, Node | int | float) and not isinstance(x, bool)
    ]
    return f"{walk.name(node)} = {node.call.op.name}({', '.join(inputs)})"
