"""Trying the guesses in turn, and putting the one that fits into words."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, combinations, islice
from typing import NamedTuple

import numpy as np

from ...engine import Node, users
from ...ops import Array, reductions
from ..answers import Claim, Said, Stopped
from ..trials import LARGE, FromGraph, Side, Trial, is_variable, label_of, sides
from .backward import Backward
from .editing import Editing
from .fitting import Guess, fit
from .repairs import Repairs
from .wording import family, merged, off_by, place, written

EFFORT = 100_000  # guesses times nodes: a large graph gets fewer guesses
ABSENT = "does not belong"


class Fit(NamedTuple):
    guess: Guess
    multiples: Array
    trial: Trial  # the first of those that it fits


def diagnose(claim: Claim, counterexample: Trial) -> list[str]:
    """The mistake in words, or "" if no experiment finds it; then anything else worth saying."""
    try:
        found = _by_guessing(claim, counterexample) or _by_symmetry(claim) or _by_region(claim)
        return found or ["", *_epsilon(claim)]
    except Stopped:  # its time is up, but the verdict stands
        return [""]


def _alike(claim: Claim, trials: Sequence[Trial]) -> list[Trial]:
    """Those that ran the same steps as one in which the claim is wrong, which is put first."""
    usable = [x for x in trials if not claim.lacks(x) and is_variable(x.named.get(claim.key))]
    wrong = next((x for x in usable if claim.is_wrong(x)), None)
    if wrong is None:
        return []
    steps = [x.op and x.op.name for x in wrong.nodes]
    same = [x for x in usable if [y.op and y.op.name for y in x.nodes] == steps]
    return [wrong, *(x for x in same if x is not wrong)]


def _settings(claim: Claim, counterexample: Trial) -> Iterator[list[list[Trial]]]:
    """Sets of trials to guess in, each followed by any in which a guess must hold as well."""
    source = claim.source

    def at(sizes: Mapping[str, int]) -> list[Trial]:
        if len(found := _alike(claim, source.generic(sizes))) > 3 or source.work > LARGE:
            return found
        drawn = (source.draw(sizes, 2000 + i, "any", [1, 3, 0.3][i % 3]) for i in range(30))
        return _alike(claim, [x for x in drawn if x and not x.saturated])[:8]

    if isinstance(source, FromGraph):
        if (first := at(source.size_sets[0])) and source.size_sets[0] != source.sizes:
            yield [first, [source.example]]
        elif first:
            near = [x for x in islice(source.nearby(counterexample), 1) if x and not x.saturated]
            yield [first + near]
        return
    # Where all sizes are equal, a claim with a wrong axis or transpose at least runs.
    square = [
        x for x in source.size_sets if len({*x.values()}) == 1 < len(x) and 1 not in x.values()
    ]
    for size_sets in (source.size_sets[:3], square):
        if found := [x for x in map(at, size_sets) if x]:
            yield found


def _guesses(claim: Claim, trials: list[Trial], said: Callable[[Trial], Said]) -> Iterator[Guess]:
    """Those that are simplest to state come first."""
    first, repairs = trials[0], Repairs(claim, trials[0], said)
    yield from repairs.of_result()
    editing = Editing(repairs)
    yield from editing.of_terms()

    def beside_the_claim(guess: Guess, trial: Trial) -> list[object]:
        return [np.divide(said(trial), claim.scale(trial, claim.key)), *guess.sides(trial)]  # type: ignore[arg-type]

    runs = not isinstance(said(first), BaseException)
    if runs and first.is_gradient and first.named[claim.key] in first.order:
        # These are the same for every student, so they are kept.
        made = claim.source.kept((claim.key, first), lambda: Backward(claim.key, trials).all())
        yield from (guess._replace(sides=partial(beside_the_claim, guess)) for guess in made)
    yield from editing.of_sums()  # a transpose would mend a wrong axis too, but is not the slip
    yield from chain(repairs.of_arguments(), editing.of_steps(), repairs.of_factors())


def _by_guessing(claim: Claim, counterexample: Trial) -> list[str]:
    said, typical = cache(claim.say), claim.source.typical(claim.key, counterexample)

    def fitting(guesses: Iterable[Guess], trials: list[Trial]) -> Iterator[Fit]:
        effort = max(EFFORT // len(trials[0].nodes), 10) if trials[0].work <= LARGE else 20
        for guess in islice(guesses, effort):
            if (multiples := fit(guess, trials, typical)) is not None:
                yield Fit(guess, multiples, trials[0])

    def again(guess: Guess, trials: list[Trial]) -> Fit | None:
        """A guess is bound to the steps of its own trials, so elsewhere it goes by its words."""
        words = family(guess.words)
        twins = (x for x in _guesses(claim, trials, said) if family(x.words) == words)
        return next(fitting((x for x in twins if x.kind == guess.kind), trials), None)

    fewest, best = np.inf, []
    for first, *others in _settings(claim, counterexample):
        for found in fitting(_guesses(claim, first, said), first):
            if not _in_words(claim, [found])[0]:
                continue
            fits = [found, *filter(None, (again(found.guess, trials) for trials in others))]
            if len(fits) > len(others):
                # Of a graph, speak at today's sizes.
                faults, lines = _in_words(claim, fits[-1:] if claim.source.is_graph else fits)
                if faults == 1:  # one mistake explains it: look no further
                    return lines
                if 0 < faults < fewest:
                    fewest, best = faults, lines
    return best


def _in_words(claim: Claim, fits: list[Fit]) -> tuple[float, list[str]]:
    """How many mistakes a guess that fits amounts to, and what they are."""
    kind, sizes = fits[0].guess.kind, [x.trial.point.sizes for x in fits]
    words, name, aside = (
        merged([getattr(x.guess, field) for x in fits], sizes)
        for field in ("words", "rest", "aside")
    )
    sums = [
        x for x in fits[0].trial.nodes if x.op in (reductions.total, reductions.mean) and x.size
    ]
    lengths = [n for x in sums for n in (*x.args[0].shape, x.args[0].size // x.size)]

    def off(factors: Sequence[float]) -> str | None:
        if not all(factors):
            return None if any(factors) else ABSENT
        factors = [float(1 / x if kind == "term" else x) for x in factors]
        return off_by(factors, sizes, lengths, claim.source.name)

    faults = [off(factors) for factors in zip(*(x.multiples for x in fits))]
    rest, own = str(faults[0]), str(faults[-1])
    if None in faults:
        return 0, []
    if not kind:
        text = ". Besides that, ".join(filter(None, [words, own]))
        return bool(words) + bool(own), [text, *filter(None, [aside])]
    if kind == "path" and rest == ABSENT:
        text = f"it keeps only one path: {words}" + f". Besides that, {own}" * bool(own)
        return 1.5 + bool(own), [text]  # a path that it misses may be quicker to name
    if not own or rest in (own, ABSENT):
        return 0, []  # some other guess has the fault in its second part
    if kind == "path":
        text = f"it misses a path: {words}" if own == ABSENT else f"on one path, {words}, {own}"
        if rest:
            return 2, [f"{text}. Besides that, {rest.replace('it is', 'the rest is')}"]
        return 1, [text, aside or "The rest is right."]
    text = f"the other term, {words}," if name else f"the term {words}"
    text = f"{text} {_predicate(own)}"
    if rest:
        return 2, [f"{name or 'the rest'} {_predicate(rest)}; {text}"]
    return 1, [f"{name} is right; {text}" if name else f"{text}; the rest is right"]


def _predicate(fault: str) -> str:
    fault = fault.replace("the sign is flipped", "has the wrong sign").replace("it is", "is")
    return fault


def _by_symmetry(claim: Claim) -> list[str]:
    for key, x in claim.source.inputs.items():
        sizes = x.declared.sizes
        if len(sizes) == 2 and sizes[0] == sizes[1] and x.declared.facts <= {"invertible"}:
            trial, agreed = replace(
                claim, source=claim.source.assuming({key: "symmetric"})
            ).search()
            if agreed > 10 and not trial:
                return [f"it is right only if {label_of(key)} is symmetric: a transpose is missing"]
    return []


def _by_region(claim: Claim) -> list[str]:
    """If the claim is right except on some side of a clip, a kink or an `if`, say which."""
    source = claim.source
    right: list[set[Side]] = []
    wrong: list[set[Side]] = []
    seen: dict[Side, tuple[Trial, Node]] = {}
    trials = source.trials() if source.work <= LARGE else ()
    found = {x: source.kept(("sides", x), partial(sides, x), x.work) for x in trials}
    for trial, its in found.items():
        seen = {side: (trial, x) for side, x in its.items() if side[1] != "add"} | seen
    for trial, its in found.items() if seen else ():
        if (verdict := claim.is_wrong(trial)) is not None:
            (wrong if verdict else right).append({*its})
    if len(right) < 3 or not wrong:
        return []
    rare = [side for side in seen if sum(side in x for x in right) <= len(right) / 10]
    # A claim that is often right on a side has some other fault, such as the wrong threshold.
    bad = [x for x in rare if sum(x in y for y in right) <= sum(x in y for y in wrong) / 4]
    for chosen in chain(*(combinations(bad[:12], count) for count in (1, 2))):
        if all(x.intersection(chosen) for x in wrong):
            regions, calls = zip(*(_region(side, *seen[side]) for side in chosen))
            names = " and ".join(dict.fromkeys(filter(None, calls)))
            # An inner `if` is reached only by way of the outer ones.
            outer = [x for x in rare if x[0] < chosen[0][0] and all(x in y for y in wrong)]
            ifs = [_region(x, *seen[x])[0] for x in outer if seen[x][1].dtype == bool]
            text = f"it is right except where {' and '.join([*ifs, ' or '.join(regions)])}"
            return [text + f": look at {names}" * bool(names)]
    for side in seen:  # a branch that returns a constant has no graph in which to see its side
        if all(side in x for x in right) and not any(side in x for x in wrong):
            return [f"it is right only where {_region(side, *seen[side])[0]}"]
    return []


def _region(side: Side, trial: Trial, kink: Node) -> tuple[str, str]:
    """A side as an inequality, and the call that makes it matter, unless that is a comparison."""
    a, b = (*kink.inputs, 0)[:2]
    if kink.dtype == bool:
        return f"{written(a, a is trial.root)} {'>' if side[2] else '<'} {written(b)}", ""
    following, outer = users(trial.nodes), kink
    for _ in range(2):  # np.clip is a maximum and then a minimum
        if outer.op and not outer.op.composite and len(following[outer]) == 1:
            (outer,) = following[outer]
    if outer.op and outer.op.composite:
        a, kink = outer.inputs[1], outer
    return f"{written(a)} {'>' if side[2] else '<'} {written(b)}", place(kink, spelt=True)


def _epsilon(claim: Claim) -> list[str]:
    source = claim.source
    if not any(name == "add" for _, name, _ in sides(source.example)):
        return []
    gaps = [claim.compare(x) for x in source.generic(source.size_sets[0]) if not claim.lacks(x)]
    close = all(gap is not None and abs(gap).max() <= 1000 * most.max() for gap, most in gaps)
    return ["It is close at ordinary points. Does it leave out an epsilon or a clip?"] * close
