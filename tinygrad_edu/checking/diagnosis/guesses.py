"""Trying the guesses in turn, and putting the one that fits into words."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, combinations, islice
from typing import Any

import numpy as np

from ...engine import Node, users
from ...ops import reductions
from ..answers import Claim, Stopped
from ..trials import LARGE, FromGraph, Side, Trial, is_variable, sides
from .backward import Backward
from .fitting import Guess, fit
from .repairs import Repairs
from .wording import off_by, place, written

EFFORT = 100_000  # guesses times nodes: a large graph gets fewer guesses


def diagnose(claim: Claim, counterexample: Trial) -> list[str]:
    """The mistake in words, or "" if no experiment finds it; then anything else worth saying."""
    try:
        return _by_guessing(claim, counterexample) or _by_region(claim) or ["", *_epsilon(claim)]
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


def _guesses(claim: Claim, trials: list[Trial], said: Callable[[Trial], Any]) -> Iterator[Guess]:
    repairs = Repairs(claim, trials, said)
    yield Guess("", lambda trial: (said(trial), claim.truth(trial, said(trial))))
    yield from repairs.of_shape()

    def made(kind: str) -> Iterator[Guess]:
        """Mistakes in the backward pass are the same for every student, so they are kept."""
        if not trials[0].is_gradient or trials[0].named[claim.key] not in trials[0].order:
            return
        name = kind, claim.key, trials[0]
        for guess in claim.source.kept(
            name, lambda: [*getattr(Backward(claim.key, trials), kind)()]
        ):

            def both(trial: Trial, guess: Guess = guess) -> list[Any]:
                return [said(trial) / claim.scale(trial, claim.key), *guess.sides(trial)]

            if not isinstance(said(trials[0]), BaseException):
                yield guess._replace(sides=both)

    yield from chain(made("slopes"), repairs.of_terms(), repairs.of_arguments(), made("paths"))
    yield from chain(made("rules"), repairs.of_steps(), repairs.of_factors())


def _by_guessing(claim: Claim, counterexample: Trial) -> list[str]:
    said, typical = cache(claim.say), claim.source.typical(claim.key)
    fewest, best = np.inf, []
    for first, *others in _settings(claim, counterexample):
        effort = max(EFFORT // len(first[0].nodes), 10) if first[0].work <= LARGE else 20
        for guess in islice(_guesses(claim, first, said), effort):
            if (found := fit(guess, first, typical)) is None:
                continue
            # A guess is bound to the steps of its own trials, so elsewhere it is found by its words.
            fits = [found]
            for trials in others:
                twins = (
                    x
                    for x in _guesses(claim, trials, said)
                    if (x.words, x.kind) == (guess.words, guess.kind)
                )
                again = (fit(x, trials, typical) for x in islice(twins, 4))
                fits.append(next((x for x in again if x is not None), None))  # type: ignore[arg-type]
            if any(x is None for x in fits):
                continue
            faults, lines = _in_words(claim, guess, fits, [x[0] for x in (first, *others)])
            if faults == 1:  # one mistake explains it: look no further
                return lines
            if 0 < faults < fewest:
                fewest, best = faults, lines
    return best


def _in_words(
    claim: Claim, guess: Guess, fits: list[Any], trials: list[Trial]
) -> tuple[float, list[str]]:
    """How many mistakes a fit amounts to, and what they are."""
    if isinstance(claim.source, FromGraph):  # speak of today's sizes
        fits, trials = fits[-1:], trials[-1:]
    sums = [x for x in trials[0].nodes if x.op in (reductions.total, reductions.mean) and x.size]
    lengths = [n for x in sums for n in (*x.args[0].shape, x.args[0].size // x.size)]
    if len(trials) > 1 and np.allclose(fits, fits[0]):
        lengths = []  # a factor that stays put as the sizes change is no size

    def off(i: int) -> str | None:
        factors = [float(x[i]) for x in fits]
        if not all(factors):
            return None if any(factors) else "absent"
        factors = [1 / x for x in factors] if guess.kind == "term" else factors
        return off_by(factors, [x.point.sizes for x in trials], lengths, claim.source.name)

    faults = [off(i) for i in range(len(fits[0]))]
    if None in faults or not any([*faults, guess.words * (not guess.kind)]):
        return 0, []
    if not guess.kind:
        text = ". Besides that, ".join(filter(None, [guess.words, faults[0]]))
        return bool(guess.words) + bool(faults[0]), [text, *filter(None, [guess.aside])]
    rest, own = map(str, faults)
    if not own or rest == own or (guess.kind == "term" and rest == "absent"):
        if guess.kind == "path" and rest == "absent" and not own:
            return 1.5, [f"it keeps only one path: {guess.rest}"]
        return 0, []  # some other guess has the fault in its second part
    if guess.kind == "path":
        text = f"it misses a path: {guess.words}"
        text = text if own == "absent" else f"one path is wrong: in {guess.words}, {own}"
        if rest == "absent":
            return 2, [f"it keeps only one path: {guess.rest}. Besides that, {own}"]
        if rest:
            return 2, [f"{text}. Besides that, {rest.replace('it is', 'the rest is')}"]
        return 1, [text, guess.aside or "The rest is right."]
    other = f"the other term, {guess.words}," if guess.rest else f"the term {guess.words}"
    text = f"{other} {_predicate(own)}"
    if rest:
        return 2, [f"{guess.rest or 'the rest'} {_predicate(rest)}; {text}"]
    return 1, [f"{guess.rest} is right; {text}" if guess.rest else f"{text}; the rest is right"]


def _predicate(fault: str) -> str:
    fault = fault.replace("the sign is flipped", "has the wrong sign").replace("it is", "is")
    return fault.replace("absent", "does not belong")


def _by_region(claim: Claim) -> list[str]:
    """If the claim is right except on some side of a clip, a kink or an `if`, say which."""
    if claim.source.work > LARGE:
        return []
    right: list[dict[Side, Node]] = []
    wrong: list[tuple[Trial, dict[Side, Node]]] = []
    for trial in claim.source.trials():
        if not (found := claim.source.kept(("sides", trial), lambda: sides(trial), trial.work)):  # noqa: B023
            continue
        if (verdict := claim.is_wrong(trial)) is False:
            right.append(found)
        elif verdict:
            wrong.append((trial, found))
    suspects = {side: (x, found[side]) for x, found in wrong for side in found if side[1] != "add"}
    suspects = {
        side: x for side, x in suspects.items() if sum(side in y for y in right) <= len(right) / 10
    }
    few = [*suspects][:12] if len(right) > 2 else []
    for chosen in chain(*(combinations(few, count) for count in (1, 2))):
        if all(found.keys() & set(chosen) for _, found in wrong):
            regions, names = zip(*(_region(side, *suspects[side]) for side in chosen))
            names = " and ".join(dict.fromkeys(filter(None, names)))  # type: ignore[assignment]
            return [
                f"it is right except where {' or '.join(regions)}"
                + f": look at {names}" * bool(names)
            ]
    return []


def _region(side: Side, trial: Trial, kink: Node) -> tuple[str, str]:
    """A side as an inequality, and the call that makes it matter, unless that is a comparison."""
    a, b = (*kink.inputs, 0)[:2]
    if kink.dtype == bool:
        return f"{written(a)} {'>' if side[2] else '<'} {written(b)}", ""
    following, outer = users(trial.nodes), kink
    for _ in range(2):  # np.clip is a maximum and then a minimum
        if outer.op and not outer.op.composite and len(following[outer]) == 1:
            (outer,) = following[outer]
    if outer.op and outer.op.composite:
        a, kink = outer.inputs[1], outer
    return f"{written(a)} {'>' if side[2] else '<'} {written(b)}", place(kink, spelt=True)


def _epsilon(claim: Claim) -> list[str]:
    trials = [
        x for x in claim.source.generic(claim.source.size_sets[0]) if claim.is_wrong(x) is not None
    ]
    gaps = [claim.compare(trial) for trial in trials]
    close = gaps and all(
        gap is not None and abs(gap).max() <= 1000 * tolerance.max() for gap, tolerance in gaps
    )
    return ["It is close at ordinary points. Does it leave out an epsilon or a clip?"] * bool(close)
