"""`explain`: the chain rule, one step to a row."""

import re
from dataclasses import dataclass

from ..engine import (
    Node,
    Value,
    between,
    by_age,
    require_values,
    seed_for,
    written_inputs,
    youngest_first,
)
from ..notation import Table, summary
from .derivation import bounded_history
from .no_path import made_afterwards, why_zero
from .steps import Step, Steps

MOST_ROWS = 300
HEADINGS = ("gradient", "incoming * local", "numbers", "contribution")


@dataclass(repr=False)
class Explanation(Table):
    """A table of the backward pass, for a terminal or a notebook. `steps` holds its numbers."""

    steps: list[Step]
    rows: list[tuple[str, str, str, str]]
    notes: list[str]
    _has_header = True

    def _rows(self) -> list[list[str]]:
        return [list(row) for row in (HEADINGS, *self.rows)] if self.rows else []

    def _notes(self) -> list[str]:
        return self.notes


def explain(output: Value, wrt: Value) -> Explanation:
    """The backward pass from `output` to `wrt`, step by step, in symbols and numbers.

    The steps run from one labelled Value to the next. If there are no labels in between, each
    operation is a step.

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
    require_values(output, wrt)
    if not made_afterwards(output, wrt):
        seed_for(output, None)  # refuses an array, and says what to do
    forward = bounded_history(output)
    path = between(youngest_first(output), [wrt])
    if not path:
        return Explanation([], [], [f"The gradient is 0: {why_zero(output, wrt, forward)}"])

    written = _as_written(output, forward)
    by_label = any(node.label for node in path if node is not output and node is not wrt)
    shown = {
        node
        for node in forward
        if node.label or (not by_label and node in written and node in path)
    }
    if len(shown & path.keys()) > MOST_ROWS:
        raise ValueError(
            f"that is over {MOST_ROWS} steps: label a few Values, to step between them"
        )
    walk = Steps(output, shown | {wrt})
    on_path = [node for node in walk.order if node in path]
    steps = [
        s for node in on_path if node is not wrt for s in walk.leaving(node) if s.parent in path
    ]

    def d(top: Node, bottom: Node) -> str:
        return f"d{walk.name(top)}/d{walk.name(bottom)}"

    rows = [(d(output, output), "", "", "1")]
    for node in on_path[1:]:
        arriving = [step for step in steps if step.parent is node]
        for step in arriving:
            title = d(output, node) if len(arriving) == 1 else f"  via {walk.name(step.node)}"
            rows.append((title, *_working(step, d(output, step.node), d(step.node, node), walk.g)))
        if len(arriving) > 1:
            addends = " + ".join(summary(step.contribution) for step in arriving).replace(
                "+ -", "- "
            )
            rows.append(
                (d(output, node), "the sum of those", addends, summary(walk.gradients[node]))
            )

    notes = []
    if len(steps) == len(on_path) - 1 > 1 and all(s.local is not None for s in steps):
        notes.append(
            f"Chain: {d(output, wrt)} = {' * '.join(d(s.node, s.parent) for s in steps[::-1])}"
        )
    if unnamed := [node for node in walk.symbols.names if not node.label]:
        notes.append(
            "Names: " + "; ".join(_describe(node, walk) for node in sorted(unnamed, key=by_age))
        )
    return Explanation(steps, rows, notes)


def _working(step: Step, incoming: str, local: str, g: str) -> tuple[str, str, str]:
    result = summary(step.contribution)
    if step.local is None:
        rule = re.sub(rf"\b{g}\b", lambda _: f"({incoming})", step.formula)
        return rule or f"{incoming} through {local}", "", result
    symbols = f"{incoming} * {_tight(step.formula or local)}"
    arriving = summary(step.incoming)
    numbers = f"{_tight(arriving) if step.node.ndim else arriving} * {_tight(summary(step.local))}"
    return symbols, numbers, result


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


def _as_written(output: Node, forward: list[Node]) -> set[Node]:
    """The nodes that the user made, leaving out the insides of functions such as `var`."""
    found = {output}
    for node in reversed(forward):
        if node in found and node.call:
            found.update(x for x in written_inputs(node.call) if isinstance(x, Node))
    return found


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
