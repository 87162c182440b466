"""A question about a graph or an exercise: build its gradient as a graph, and read that."""

import keyword
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ..engine import Node, Value, history, require_values
from ..exercises import Assume, Exercise, Family, Run, Study
from ..naming import Symbols
from ..notation import symbol
from ..ops import elementwise
from .glossary import Facts
from .no_path import made_afterwards
from .passes import Backward, bounded_history, measured, spelt_out
from .quantities import Quantities
from .script import typeset
from .terms import Whole, number
from .working import Working

Key = Node | str
USEFUL = "positive", "binary", "signs", "symmetric", "invertible"


class Attempt(NamedTuple):
    facts: Facts  # those that it used
    working: Working
    results: list[Whole]
    ink: float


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
        found: Facts = [*self.study.targets.items()]
        signed = any(x.op is elementwise.absolute for x in self.nodes)  # what "positive" is for
        for node, declared in self.study.facts.items():
            found += [(node, node.ndim - 1)] * ("simplex" in declared.facts)
            found += [(node, x) for x in USEFUL[not signed :] if x in declared.facts]
        return found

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

    def attempt(self, facts: Facts, plainly: bool = False) -> Attempt:
        """The results, using these facts. `plainly` leaves them as the rules made them."""
        first_order = self.order == 1 and not self.backward.seeds and not self.backward.entrywise
        working = self.read(facts, "errors" * first_order, plainly)
        with working.open():
            zero, grads = Whole(number(0), ()), self.backward.results
            results = working.settle([zero if x is None else working.result(x) for x in grads])
            used = [(x, fact) for x, fact in facts if fact in working.reader.name(x).used]
            return Attempt(used, working, results, working.ink([x.entry for x in results]))

    @cached_property
    def best(self) -> Attempt:
        """The results, resting on no fact that does not make them shorter."""
        best = self.attempt(self.facts())
        if best.facts and (without := self.attempt([])).ink <= best.ink + 0.01:
            return without
        for dropped in best.facts if 1 < len(best.facts) <= 6 else ():
            fewer = [
                (x, fact) for x, fact in best.facts if x is not dropped[0] or fact != dropped[1]
            ]
            if fewer and (found := self.attempt(fewer)).ink <= best.ink + 0.01:
                best = found
        return best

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
