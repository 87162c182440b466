"""Mistakes undone in the claim: in its result, or in what it is given."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from ...engine import Node, as_written, history
from ...ops import Array
from ..answers import Claim, Said
from ..trials import Trial
from .fitting import Guess
from .wording import place

Getter = Callable[[Trial], Array]


class Repairs:
    """The guesses for one claim. Each gives the claim as it would be without that mistake."""

    def __init__(self, claim: Claim, first: Trial, said: Callable[[Trial], Said]) -> None:
        self.claim, self.first, self.said = claim, first, said
        self.given = cache(claim.given)
        given = self.given(first).items()
        self.arrays: dict[str, Any] = {
            name: x for name, x in given if isinstance(x, np.ndarray | np.generic)
        }

    def guess(self, words: str, repaired: Callable[[Trial], Said]) -> Guess:
        return Guess(words, lambda x: [result := repaired(x), self.claim.truth(x, result)])

    def of_result(self) -> Iterator[Guess]:
        yield self.guess("", self.said)
        if isinstance(said := self.said(self.first), BaseException):
            return
        have, want, truth = said.shape, self.claim.truth(self.first, said).shape, self.claim.truth

        def repaired(words: str, repair: Callable[..., Array]) -> Guess:
            return self.guess(words, lambda x: np.reshape(repair(self.said(x)), want))

        if len(have) == 2 and have[::-1] == want:
            yield repaired("it is the transpose of the gradient", np.transpose)
        if have != want and np.prod(have) == np.prod(want):
            yield repaired(f"the numbers are right, but the shape must be {want}", np.asarray)
        for axes in (x for n in range(len(have)) for x in combinations(range(len(have)), n + 1)):
            left = [n for i, n in enumerate(have) if i not in axes and n != 1]
            if left == [n for n in want if n != 1] and np.prod(have) > np.prod(want):
                where = f"axis {axes[0]}" if len(axes) == 1 else f"axes {axes}"
                words = f"a sum over the batch is missing (over {where})"
                yield repaired(words, partial(np.sum, axis=axes))
        could_sum = any(x.ndim for x in self.arrays.values())
        if want and not have and could_sum and self.first.is_gradient:
            words = "it sums over the entries, where each needs its own slope"
            yield Guess(words, lambda x: (self.said(x), truth(x).sum()), may_be_zero=True)
        if want and have == want:
            yield repaired("its entries are in reverse order", np.flip)
        if (
            len(want) == 2
            and len({*want}) == 1
            and not self.first.is_gradient
            and have in (want, want[:1])
        ):
            words = "it has only the diagonal, and misses how each entry depends on the others"
            spread = np.eye(want[0]) if have == want else 1
            yield Guess(words, lambda x: (self.said(x), spread * np.diag(truth(x))))

    def of_factors(self) -> Iterator[Guess]:
        def scaled(get: Getter, power: int, trial: Trial) -> Array:
            return np.multiply(self.said(trial), get(trial) ** power)  # type: ignore[arg-type]

        if not isinstance(said := self.said(self.first), BaseException):
            for name, get in self.alike(said, or_smaller=True).items():
                yield self.guess(f"a factor is missing: {name}", partial(scaled, get, 1))
                yield self.guess(f"it has an extra factor: {name}", partial(scaled, get, -1))

    def of_arguments(self) -> Iterator[Guess]:
        def swapped(words: str, swaps: Mapping[str, Getter]) -> Guess:
            def repaired(trial: Trial) -> Said:
                return self.claim.say(trial, {name: get(trial) for name, get in swaps.items()})

            return self.guess(words, repaired)

        def changed(words: str, name: str, change: Callable[[Array], Array]) -> Guess:
            words = f"{words} of {name} is missing, or is one too many"
            return swapped(words, {name: lambda trial: change(self.given(trial)[name])})

        for name in (name for name, x in self.arrays.items() if x.ndim > 1):
            yield changed("a transpose", name, np.matrix_transpose)
        instead = {name: self.instead(name) for name in self.given(self.first)}
        for name, others in instead.items():
            for other, get in others.items():
                words = f"it uses {name} where {other} belongs"
                yield swapped(words + self._kin(name, other), {name: get})
                # In a loop, the same slip is made at each step: h2 for h1, h3 for h2 and so on.
                alike = {x: instead[x].get(_likewise(name, other, x)) for x in instead}
                if len(swaps := {x: get for x, get in alike.items() if get}) > 1:
                    yield swapped(f"{words}, and likewise at each step", swaps)
        for name, x in self.arrays.items():
            for axes in [(-1,), (-2, -1)][: x.ndim]:
                yield changed("a flip", name, partial(np.flip, axis=axes))

    @cached_property
    def _known(self) -> dict[str, Getter]:
        """All that a student could have written down: labels first, then other forward results."""
        first, source = self.first, self.claim.source
        labels = {name: keys[0] for name, keys in source.labels.items() if keys[0] in first.named}
        known: dict[str, Getter] = {name: partial(Trial.value, key=labels[name]) for name in labels}
        if source.question.upstream:
            known[source.question.upstream] = lambda trial: trial.seed
        visible = {x for x in as_written(first.root) if x.op and not x.label}
        for i, x in [pair for pair in enumerate(first.nodes) if pair[1] in visible][:40]:
            known.setdefault(place(x), partial(lambda i, at: at.nodes[i].numbers, i))
        return {name: get for name, get in known.items() if not isinstance(get(first), list)}

    def alike(self, x: Array, or_smaller: bool = False) -> dict[str, Getter]:
        """What is known that has x's shape and kind, or else one that broadcasts to it."""

        def fits(y: Array) -> bool:
            if (np.asarray(y).dtype.kind in "iu") != (np.asarray(x).dtype.kind in "iu"):
                return False
            spreads = all(n in (1, m) for n, m in zip(np.shape(y)[::-1], np.shape(x)[::-1]))
            return np.shape(y) == np.shape(x) or (or_smaller and spreads and y.ndim <= x.ndim)

        return {name: get for name, get in self._known.items() if fits(get(self.first))}

    def instead(self, name: str) -> dict[str, Getter]:
        """What might belong where a name is used."""
        first, answer, x = self.first, self.claim.answer, self.arrays.get(name)
        if name in answer.constants or x is None:
            return {}
        found: dict[str, Getter] = {}
        if first.is_gradient and name in (*answer.gradients, *answer.upstream):
            for label, (key, *_) in self.claim.source.labels.items():
                node = first.named.get(key)
                usable = isinstance(node, Node) and node in first.order and node.shape == x.shape
                if usable and node is not first.named[self.claim.key]:
                    found[f"d{label}"] = partial(Trial.grad, key=key)
        return {other: get for other, get in (found | self.alike(x)).items() if other != name}

    def _kin(self, name: str, other: str) -> str:
        keys = self.claim.answer.values.get(name, ""), self.claim.source.labels.get(other, [""])[0]
        used, right = map(self.first.named.get, keys)
        if not (isinstance(used, Node) and isinstance(right, Node)):
            return ""
        if right in set(history(used)):
            return ": an output in place of its input"
        return ": an input in place of its output" * (used in set(history(right)))


def _likewise(used: str, right: str, name: str) -> str:
    """What is to `name` as `right` is to `used`: for h2, h1 and h3, it is h2."""
    a, b, c = (re.fullmatch(r"(\D+)(\d+)", x) for x in (used, right, name))
    return f"{b[1]}{int(c[2]) + int(b[2]) - int(a[2])}" if a and b and c and a[1] == c[1] else ""
