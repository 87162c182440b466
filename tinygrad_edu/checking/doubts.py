"""What one graph cannot tell.

A graph is one run of a program. It does not show the other side of an `if`, which numbers are
sizes, or how its plain arrays are related. So a counterexample may be unfair, and a pass may be
luck. Each doubt here is put to an experiment. An exercise has none of them.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..engine import Node, raw
from .answers import Claim
from .diagnosis import written
from .report import listing
from .trials import LARGE, FromGraph, Source, Trial, label_of, suspected

AS_EXERCISE = "Write it as an exercise, with @tg.exercise, to settle it"


class Doubts:
    """The search for a counterexample to one claim, and second thoughts on how it came out."""

    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.graph = claim.source if isinstance(claim.source, FromGraph) else None

    def _on(self, source: Source) -> Claim:
        return replace(self.claim, source=source)

    def _holds(self, source: Source) -> bool:
        trial, agreed = self._on(source).search()
        return trial is None and agreed > 3

    @cached_property
    def home(self) -> FromGraph:
        """Where to try the claim: a large graph is cut down, if the claim allows."""
        graph: FromGraph = self.graph  # type: ignore[assignment]
        if graph.work <= LARGE / 10:
            return graph
        long = [name for name in graph.free if graph.sizes[name] > 8]
        long.sort(key=graph.sizes.__getitem__)  # so that a tall matrix stays tall
        sizes = graph.sizes | {name: 5 + i for i, name in enumerate(long)}
        small = {x: self._tried(x) for x in graph.at(sizes)} if long else {}
        if right := [x for x, found in small.items() if found == "right"]:
            return right[0]
        wrong = [x for x, found in small.items() if found == "wrong"]
        return wrong[0] if wrong and not self.agrees_today else graph

    def _tried(self, source: FromGraph) -> str:
        """How the claim fares in a few ordinary trials."""
        claim = self._on(source)
        trials = source.generic(source.size_sets[0])[:3]
        if any(claim.compare(trial)[0] is None for trial in trials):
            return "misfit"
        verdicts = [claim.is_wrong(trial) for trial in trials]
        return "wrong" if any(verdicts) else "right" if False in verdicts else ""

    @cached_property
    def agrees_today(self) -> bool:
        gap, tolerance = self.claim.compare(self.claim.source.example)
        if gap is not None and np.all(abs(gap) <= tolerance):
            return True
        return not self.claim.is_wrong(self.claim.source.example)

    def search(self) -> tuple[Claim, Trial | None, int]:
        """The claim as it was tried, any counterexample, and how many trials agreed."""
        claim = self._on(self.home) if self.graph else self.claim
        trial, agreed = claim.search()
        if trial and self.graph and self._plain and self._hidden:
            # Redrawing a plain array, but not what NumPy made of it, changes the function.
            careful = self._on(self._keeping(self._plain))
            if certain := careful.search()[0]:
                return careful, certain, 0
        return claim, trial, agreed

    # Is a counterexample fair?

    @cached_property
    def _plain(self) -> list[Node]:
        return [
            x
            for x in map(self.home.originals.__getitem__, self.home.inputs)
            if not x.differentiable
        ]

    @cached_property
    def _hidden(self) -> bool:
        """Whether the graph holds numbers that NumPy may have made of a plain array."""
        graph = self.home
        scalars = (x for node in graph.nodes for x in node.inputs if isinstance(x, np.number))
        return bool(graph.unlabelled) or any(map(bool, scalars))

    def _keeping(self, kept: list[Node]) -> FromGraph:
        graph: FromGraph = self.graph  # type: ignore[assignment]
        return graph.kept(("keeping", frozenset(kept)), lambda: graph.keeping(kept), work=1)

    def excuse(self) -> str:
        """Why a claim that agrees today may be right, though it disagrees at other points."""
        if not self.graph or not self.agrees_today:
            return ""
        return self._unstated_facts() or self._outside() or self._related() or self._frozen()

    def _unstated_facts(self) -> str:
        home = self.home
        facts = {
            key: suspected(home.originals[key], x, home.users) for key, x in home.inputs.items()
        }
        singles = [{key: fact} for key in facts for fact in facts[key]]
        every = {key: found[-1] for key, found in facts.items() if found}
        for assumed in [*singles[:12], *[every] * (len(every) > 1)]:
            if self._holds(home.assuming(assumed)):
                named = [(label_of(key), fact) for key, fact in assumed.items()]
                said = " and ".join(f"{label} is {fact}" for label, fact in named)
                given = ", ".join(f'"{label}": "{fact}"' for label, fact in named)
                return f"it is right if {said}, as today. If that is meant, give assume={{{given}}}"
        return ""

    def _outside(self) -> str:
        graph, redrawn = self.home, []
        for name, x in self.claim.answer.outer.items():
            if isinstance(x, np.generic) or not hasattr(type(x), "__array__"):
                if any(graph.key_of(y) is not None for y in getattr(x, "parameters", list)()):
                    redrawn.append(name)
            elif (key := graph.key_of(x)) is None:
                return graph.one_hot_advice(name, np.asarray(raw(x))) or (
                    f"{name} is not part of {graph.name}'s graph: compute it inside the claim. If "
                    f"NumPy worked on it on its way into {graph.name}, wrap it in Value(...) first"
                )
            elif graph.originals[key] not in graph.fixed:
                redrawn.append(name)
        return f"it reads {listing(redrawn)} from outside: make that a parameter" * bool(redrawn)

    def _related(self) -> str:
        """Two arrays that are related break the claim when either is redrawn alone."""
        plain = self._plain
        if not plain or not self._holds(self._keeping(plain)):
            return ""
        alone = ([y for y in plain if y is not x] for x in plain[:8])
        breaks = [x for x, kept in zip(plain, alone) if not self._holds(self._keeping(kept))]
        if len(breaks) < 2 and not self._hidden:
            return ""
        return (
            f"it holds for today's {listing(x.label for x in breaks or plain)}, but not for "
            "others. If one array was computed from another, wrap the first in Value(...), so that "
            "the graph sees it; if not, label each"
        )

    def _frozen(self) -> str:
        graph = self.home
        constants = [x for x in (*graph.fixed, *self._plain) if x not in graph.study.targets]
        if not any(x.dtype == bool or getattr(x, "origin", None) for x in constants):
            return ""
        if self._plain and self._holds(self._keeping(self._plain)):
            return ""  # it follows the Values well enough, so the fault is elsewhere
        return (
            "the graph holds a fixed mask or detached numbers, which may belong to today's point "
            "alone. Compute masks from Values, as z > 0, and not from .data"
        )

    def remarks(self) -> list[str]:
        return ["It does agree at today's numbers."] if self.graph and self.agrees_today else []

    # Is a pass luck?

    def branch(self) -> str:
        """If the graph took one side of an `if` that can go either way, words for that."""
        for test, was in self.home.forks.items() if self.graph else ():
            return (
                f"the graph holds only the branch on which {written(test, spelt=True)} is {was}. "
                f"{AS_EXERCISE}"
            )
        return ""

    def reservations(self) -> tuple[str, list[str]]:
        """A reason why no counterexample is no proof, if there is one; and the limits of a pass."""
        if not self.graph or self.branch():
            return self.branch(), []
        graph, sizes = self.home, self.home.size_sets[0]
        other = {name: 2 * n if n <= 8 else 7 for name, n in sizes.items() if name in graph.free}

        def fares(*names: str) -> set[str]:
            changed: Mapping[str, int] = {**sizes, **{name: other[name] for name in names}}
            found: set[str] = set()
            for source in self.graph.at(changed):  # type: ignore[union-attr]
                found.add(self._tried(source))
                if "right" in found:
                    return {"right"}
            return found

        literal = []
        for name in other:
            found, n = fares(name), sizes[name]
            if not found & {"wrong", "misfit"}:
                continue
            for twin in (x for x in other if x != name and n > 1 and (n <= 8 or sizes[x] == n)):
                if fares(name, twin) == {"right"}:
                    return (
                        f"it holds only because {name} is {n} and {twin} is {sizes[twin]}, so it "
                        f"may use one for the other. {AS_EXERCISE}, or choose unrelated sizes"
                    ), []
            if n < 3 and "wrong" in found:
                return (
                    f"it holds when {name} is {n}, as here, but may not when it is {other[name]}. "
                    f"{AS_EXERCISE}, or make {name} 3 or more"
                ), []
            literal.append(f"{name} = {n}")
        return "", [f"It holds for that size only: {listing(literal)}."] * bool(literal)


def conditions(source: Source) -> list[str]:
    """What the verdicts on a graph rest on."""
    if not isinstance(source, FromGraph):
        return []
    study = source.study
    notes = [*study.notes]
    for x, axis in study.targets.items():
        if drawn := source.inputs.get(source.keys[x]):
            kind = "one-hot" if drawn.is_discrete else "summing to 1"
            along = f" along axis {axis}" * (x.ndim > 1)
            notes.append(f"{x.label or 'The target'} was drawn {kind}{along}, as it is today.")
    if readings := dict.fromkeys(study.readings.values()):
        notes.append(f"Read off their numbers: plain arrays that equal {listing(readings)}.")
    for (x, i), ((name, *others), _) in source.literals.items():
        if (
            not others
            and [*source.sizes.values()].count(source.sizes[name]) > 1 < source.sizes[name] - 1
        ):
            notes.append(f"Of the equal sizes, {name} was taken to be behind the {x.inputs[i]:g}.")
    if source.unlabelled:
        notes.append("Plain arrays with no label were kept at today's numbers.")
    return [*dict.fromkeys(notes)]
