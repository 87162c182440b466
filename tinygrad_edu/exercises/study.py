"""A private copy of one graph, with what is known of it.

The copy holds the numbers that the graph was computed from, though its leaves may have moved on.
It is also joined up again where numbers left the graph and came back: through `detach`, `argmax`
and their like, or as `1 - t` for a plain array t.
"""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data import same
from ..engine import (
    Constant,
    Node,
    Value,
    arrays,
    as_value,
    downstream,
    history,
    new,
    origins,
    recording,
    require_values,
    setting,
)
from ..naming import find, newest, outdated
from ..ops import Array, elementwise, reductions, shapes
from .exercise import Run, examples
from .facts import Declared, parse
from .recognising import from_one, from_two
from .sizes import pattern

Assume = Mapping[Any, str] | None


class Study:
    """The graph behind a Value, or of one run of an exercise.

    root, nodes  the copy's output, and all its nodes, oldest first
    copies       for each of the user's nodes, its copy
    facts        what was declared or assumed of a node
    targets      of a softmax loss: those whose numbers sum to 1, and along which axis
    readings     for each node that was recognised by its numbers, what it was read as
    branches     each test that a Python `if` may have turned on, and how it came out
    notes        where the graph is no longer what its labels stand for
    """

    def __init__(self, source: Value | Run, assume: Assume = None) -> None:
        self.run = source if isinstance(source, Run) else None
        output = source.output if isinstance(source, Run) else source
        require_values(output)
        self._originals = history(output)
        self.notes = outdated(self._originals)
        self.copies: dict[Node, Value] = {}
        self.readings: dict[Node, str] = {}
        self._followed: set[origins.Recipe] = set()
        with setting(recording, True):
            self._copy(self._originals)
            self.root = self.copies[output]
            self.branches = self._branches()
        unused = self.run.inputs.values() if self.run else ()
        inputs = [self.copies.setdefault(x, x) for x in unused]
        tests = [test for test, _ in self.branches]
        self.nodes = [x for x in history(self.root, *tests, *inputs) if x is not self.root]
        self.nodes.insert(len([x for x in self.nodes if x.serial < self.root.serial]), self.root)
        declared = self.run.exercise.inputs if self.run else examples.get(output.serial, {})
        self.facts = {
            x: declared[x.label] for x in self.nodes if not x.call and x.label in declared
        }
        self._assume(assume or {})
        self.targets = {} if self.run else self._targets()

    def find(self, key: Node | str) -> Node:
        """The copy that a Value or a label picks. A Value from outside comes back as it is."""
        if not isinstance(key, str):
            key = find(self._originals, key)
            if isinstance(key, Node):
                return self.copies.get(key, key)
            return next((new for old, new in self.copies.items() if _source(old) is key), key)
        return find([x for x in self.nodes if x is not self.root] + [self.root], key)

    def _copy(self, nodes: list[Node]) -> None:
        then: dict[Node, Array] = {}
        for node in nodes:
            used = node.args[1:] if node.op is elementwise.recall else node.args
            for x, numbers in zip(node.inputs, used):
                first = then.setdefault(x, numbers) if isinstance(x, Node) else numbers
                if first is not numbers and not same(first, numbers):
                    raise ValueError(
                        f"{x.label or 'a leaf'} changed between two of its uses in this graph, so "
                        "no one formula fits: run the forward pass again"
                    )
        for node in nodes:
            if node in self.copies:
                continue
            call, kind = node.call, Value if node.differentiable else Constant
            if call and call.op is elementwise.recall:
                self.copies[node] = self.copies[call.inputs[0]]
                continue
            if call:
                inputs = [self.copies[x] if isinstance(x, Node) else x for x in call.inputs]
                args = [x.numbers if isinstance(x, Node) else x for x in inputs]
                copy = new(kind, call.output, call.op, (*inputs, *args), call.parents)
            else:
                joined = self._rejoined(node, nodes)
                copy = new(kind, then.get(node, node.numbers)) if joined is None else joined
            if hasattr(node, "source") and not copy.call:
                copy.source = node.source  # type: ignore[attr-defined]
            if hasattr(node, "origin") and not copy.call:
                copy.origin = node.origin  # type: ignore[attr-defined]
            copy.label, self.copies[node] = node.label, copy

    def _adopt(self, node: Node) -> Value:
        """A leaf for something from outside the graph."""
        copy = new(Value if node.is_leaf else Constant, node.current())
        copy.label = node.label
        return copy

    def _follow(self, recipe: origins.Recipe, expected: Array) -> Value | None:
        """The recipe as part of the copy, if it touches the graph and still gives those numbers."""
        copies: ChainMap[Node, Value] = ChainMap({}, self.copies)
        try:
            result: Value = recipe.follow(copies, self._adopt)
        except (LookupError, ValueError):
            return None
        touches = not set(self.copies.values()).isdisjoint(history(result))
        if not touches or not np.array_equal(result.numbers, expected, equal_nan=True):
            return None
        self.copies.update(copies.maps[0])
        self._followed.add(recipe)
        return result

    def _rejoined(self, node: Node, nodes: list[Node]) -> Value | None:
        """A constant, computed from what it came from, if that can be told."""
        if recipe := getattr(node, "origin", None):
            return self._follow(recipe, node.numbers)
        data = node.numbers
        if node.label or not hasattr(_source(node), "shape") or not data.ndim or not data.size:
            return None  # a list was typed out
        uses = {x.op for x in nodes if any(y is node for y in x.inputs[1:])}
        if pattern(node) == "arange" or shapes.index in uses:
            return None  # positions, however like some labelled array they are today
        inside = [x for x in nodes if x.label and not x.call and (self.run or not x.differentiable)]
        inside += [x for x in self.run.inputs.values() if x not in set(inside)] if self.run else []
        candidates: list[list[Any]] = [[(x.label, x) for x in inside]]
        if np.ptp(1.0 * data) > 0 and not self.run:  # equal entries could match by accident
            scope = getattr(next((x.label for x in nodes[::-1] if x.label), ""), "scope", None)
            seen = {id(_source(x)) for x in inside}
            names = {x.label for x in nodes}
            others = [(k, x) for k, x in arrays.labelled() if id(x) not in seen and k not in names]
            candidates.append([p for p in others if scope in (None, getattr(p[0], "scope", scope))])
        options = [from_one(data, group, arithmetic=not self.run) for group in candidates]
        options += [from_two(data, candidates[0] + candidates[1])] if candidates[1:] else []
        for found in map(list, options):
            if len({reading.text for reading in found}) == 1:
                text, make, sources = found[0]  # of arrays with one name, the newest
                result: Value = make(*(self._joined(as_value(t)) for t in sources))
                if data.dtype == np.float32 or reductions.cross_entropy in uses:  # class numbers
                    result = result.astype(data.dtype)
                self.readings[result] = text
                return result
        return None

    def _joined(self, node: Node) -> Value:
        return self.copies.setdefault(node, self._adopt(node))

    def _branches(self) -> list[tuple[Value, bool]]:
        oldest = self.run.start if self.run else self._originals[0].serial
        moved = max(x.changed for x in self._originals if not x.op)
        found = []
        output = self._originals[-1]
        for recipe, outcome, site in [*origins.decisions]:
            # A later test did not steer how the output was computed, but it may have picked it.
            if recipe.serial > output.serial and not site.may_choose(output.label):
                continue
            if recipe.serial > max(oldest, moved) and recipe not in self._followed:
                test = self._follow(recipe, np.array(outcome))
                if test is not None and test.call:
                    (mask, *_) = test.call.inputs
                    found.append((mask if mask.size == 1 else test, outcome))
        return found

    def _assume(self, assume: Mapping[Any, str]) -> None:
        if not isinstance(assume, Mapping):
            raise TypeError('assume takes a dict of labels and facts: assume={"A": "symmetric"}')
        if assume and self.run:
            raise TypeError('an exercise declares its facts: write them there, as in A="d,d spd"')
        elsewhere = {name for name, _ in arrays.labelled()} | {name for _, name in newest}
        for key, text in assume.items():
            name = key if isinstance(key, str) else getattr(key, "label", "") or "that array"
            declared = parse(name, text, with_sizes=False)
            if isinstance(key, str) and key in elsewhere - {x.label for x in self.nodes}:
                continue  # true or not, it has no bearing on this graph
            node = self.find(key)
            if not isinstance(node, Node):
                raise ValueError("assume names an array that is not in the graph: use its label")
            if broken := declared.broken_by(node.numbers):
                raise ValueError(
                    f"{name} is assumed to be {broken[0]}, but its numbers are not: correct them, "
                    "or drop that fact"
                )
            sizes = node.shape
            self.facts[node] = Declared(sizes, declared.written, declared.classes)

    def _targets(self) -> dict[Node, int]:
        """The usual answer, p - t, is true only of targets that sum to 1.

        An input that happens to do so gets no such favour: a target does not go into the softmax,
        and it multiplies the logarithm of what comes out.
        """
        calls = {node: node.call for node in self.nodes if node.call}
        stable = reductions.softmax, reductions.log_softmax, reductions.logsumexp
        exps = [x for x, call in calls.items() if call.op in (elementwise.exp, *stable)]
        after = downstream(self.nodes, exps)
        logs = [x for x in after if calls[x].op in (elementwise.log, *stable[1:])]
        before, targets = set(history(*exps)), {}
        for x in self.nodes if logs else ():
            data = x.numbers
            if x.call or x in before or x in self.facts or not data.size or (data < 0).any():
                continue
            for axis in range(data.ndim):  # the last axis wins, if more than one would do
                if data.shape[axis] > 1 and np.allclose(data.sum(axis), 1, 1e-6, 0):
                    targets[x] = axis
        return targets


def _source(node: Node) -> object:
    return getattr(node, "source", None)
