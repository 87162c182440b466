"""A question about a graph or an exercise: build its gradient as a graph, and read that."""

import keyword
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ..engine import Node, Value, history, require_values
from ..exercises import Assume, Exercise, Family, Run, Study
from ..naming import Symbols
from ..notation import symbol
from ..ops import elementwise
from .no_path import made_afterwards
from .passes import Backward, bounded_history, measured, spelt_out
from .quantities import Quantities
from .script import typeset
from .terms import Whole, number
from .working import Working

Key = Node | str
Facts = dict[Node, list[Any]]  # for each node, words; or the axis along which it sums to 1
Attempt = tuple[Facts, Working, list[Whole]]
USEFUL = "positive", "binary", "signs", "symmetric", "invertible"


class Derivation:
    """A question about a graph or an exercise, with the graph of its answer."""

    def __init__(
        self, source: Value | Exercise, wrt: Any, order: int, upstream: str | None, assume: Assume
    ) -> None:
        self.keys = list(wrt) if isinstance(wrt, list | tuple) else [wrt]
        self.order, self.upstream = order, upstream
        require_question(source, self.keys, order, upstream)
        self.family = Family(source) if isinstance(source, Exercise) else None
        given: Any = self.family.base if self.family else source
        bounded_history(given.output if self.family else given)
        self.study, self.by, self.backward, self.nodes = self._build(given, assume)
        if upstream in {x.label for x in self.study.nodes} | {*getattr(source, "sizes", ())}:
            raise ValueError(f"{upstream} is a name in the graph already: choose another upstream")
        self.spelt_out = spelt_out(self.nodes)
        grads = [pair for grads in self.backward.passes for pair in grads.items()]
        self.sizes = measured(self.nodes, grads, self.spelt_out, self.backward.seeds)
        for node, declared in self.study.facts.items():
            if declared.facts & {"symmetric", "invertible"}:
                self.sizes.tie(*self.sizes.of(node)[-2:])

    def _build(
        self, given: Value | Run, assume: Assume = None
    ) -> tuple[Study, list[Node], Backward, list[Node]]:
        study = Study(given, assume)
        by = [study.find(key) for key in self.keys]
        require_values(study.root, *by)
        for x, key in zip(by, self.keys):
            if x not in set(study.nodes) and (advice := made_afterwards(given, key)):  # type: ignore[arg-type]
                raise ValueError(advice)
        backward = Backward(study.root, by, self.order, bool(self.upstream))
        ends = [x for x in (*backward.results, backward.upstream) if x is not None]
        return study, by, backward, history(*study.nodes, *by, *ends)

    def facts(self) -> Facts:
        """What is known of the inputs, in the terms that the algebra uses."""
        found: Facts = {x: [axis] for x, axis in self.study.targets.items()}
        signed = any(x.op is elementwise.absolute for x in self.nodes)
        for node, declared in self.study.facts.items():
            words = declared.facts - (set() if signed else {"positive"})  # of no other use
            found[node] = [node.ndim - 1] * ("simplex" in words) + [x for x in USEFUL if x in words]
        return {node: facts for node, facts in found.items() if facts}

    def read(self, facts: Facts, lines: str, plainly: bool = False) -> Working:
        study, seed = self.study, self.backward.upstream
        quantities = Quantities(
            self.nodes, self.sizes, self.family, lambda run: self._build(run)[3]
        )
        named = (
            {x for x in study.nodes if x.label}
            | {*self.by}
            | ({seed} if seed is not None else set())
        )
        working = Working(quantities, named, facts, self.spelt_out)
        working.search.enabled = not plainly
        working.layout.diagonals = any(y.size < 3000 for _, y in self.backward.seeds)
        with working.open():
            working.forward(history(*study.nodes, *self.by), study.root)
            working.backward(self.nodes, self.backward.passes, lines)
        return working

    def attempt(
        self, facts: Facts, plainly: bool = False
    ) -> tuple[float, Facts, Working, list[Whole]]:
        first_order = self.order == 1 and not self.backward.seeds and not self.backward.entrywise
        working = self.read(facts, "errors" * first_order, plainly)
        with working.open():
            results = [
                Whole(number(0), ()) if x is None else working.result(x)
                for x in self.backward.results
            ]
            results = working.settle(results)
            return working.ink([x.entry for x in results]), facts, working, results

    @cached_property
    def best(self) -> Attempt:
        """The results, resting on no fact that does not make them shorter."""
        known = [(node, fact) for node, facts in self.facts().items() for fact in facts]

        def using(pairs: list[tuple[Node, Any]]) -> tuple[float, Facts, Working, list[Whole]]:
            return self.attempt({x: [f for y, f in pairs if y is x] for x, _ in pairs})

        best = using(known)
        tables = best[2].reader.tables
        known = [(x, fact) for x, fact in known if x in tables and fact in tables[x].used]
        best = (best[0], {x: [f for y, f in known if y is x] for x, _ in known}, *best[2:])
        if known and (without := using([]))[0] <= best[0] + 0.01:
            return without[1:]
        for dropped in known if 1 < len(known) <= 6 else ():
            fewer = [pair for pair in known if pair is not dropped]
            if fewer and (found := using(fewer))[0] <= best[0] + 0.01:
                known, best = fewer, found
        return best[1:]

    def symbols(self) -> Symbols:
        seed = self.backward.upstream
        if seed is None:
            symbols = Symbols([*self.by, *self.study.nodes])
            symbols.name(self.study.root, "f")
            return symbols
        seed.label = str(self.upstream)
        return Symbols([*self.by, *self.study.nodes, seed])

    def top(self, symbols: Symbols) -> tuple[str, str]:
        """What is differentiated, as text and in LaTeX. Behind a layer, that is some loss."""
        if self.upstream:
            name = next((x for x in ("L", "E", "J") if x not in symbols.taken), "Loss")
            return name, symbol(name)
        return symbols.name(self.study.root), typeset(self.study.root, symbols)


def require_question(source: object, keys: Sequence[object], order: int, upstream: object) -> None:
    if type(order) is not int or order < 1:
        raise ValueError(f"order is how many times to differentiate: 1, 2 and so on, not {order!r}")
    if not keys:
        raise ValueError("the list of what to differentiate by is empty: name at least one")
    if isinstance(source, Exercise):
        if not all(isinstance(key, str) for key in keys):
            raise TypeError('an exercise makes its own Values, so name one: derive(f, "w")')
    elif callable(source):
        raise TypeError("a function needs its inputs declared first: decorate it with @exercise")
    else:
        require_values(source)
    if upstream is not None:
        good = isinstance(upstream, str) and upstream.isidentifier() and upstream.isascii()
        if not good or keyword.iskeyword(str(upstream)) or upstream == "np" or order > 1:
            raise ValueError(
                'upstream names the incoming gradient, as in "dout", and goes with order 1'
            )
