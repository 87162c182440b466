"""What can be declared of an input: its sizes, then its facts, as in "n,k one-hot"."""

import keyword
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from ..ops import Array, Shape


def _sums_to_1(x: Array) -> bool:
    return x.ndim > 0 and bool((x >= 0).all() and np.allclose(x.sum(-1), 1))


def _is_square(x: Array) -> bool:
    return x.ndim > 1 and x.shape[-1] == x.shape[-2]


def _is_symmetric(x: Array) -> bool:
    return _is_square(x) and np.allclose(x, x.mT, atol=1e-9 * abs(1.0 * x).max(initial=0))


# Each fact, and the test of whether it is true of an array.
FACTS: dict[str, Callable[[Array], bool | np.bool_]] = {
    "positive": lambda x: (x > 0).all(),
    "unit": lambda x: ((x >= 0) & (x <= 1)).all(),
    "binary": lambda x: np.isin(x, [0, 1]).all(),
    "signs": lambda x: np.isin(x, [-1, 1]).all(),
    "one-hot": lambda x: _sums_to_1(x) and np.isin(x, [0, 1]).all(),
    "simplex": _sums_to_1,
    "labels": lambda x: ((x == np.round(x)) & (x >= 0)).all(),
    "symmetric": _is_symmetric,
    "spd": lambda x: _is_symmetric(x) and (np.linalg.eigvalsh(1.0 * x) > 0).all(),
    "invertible": lambda x: _is_square(x) and (np.linalg.cond(1.0 * x) < 1e14).all(),
}
IMPLIES = {"spd": {"symmetric", "invertible"}, "one-hot": {"binary", "simplex"}}
OF_MATRICES = {"symmetric", "spd", "invertible"}
LISTED = ", ".join(FACTS).replace("labels", "labels:k")
LARGEST = 1000  # the length of an axis of an exercise


@dataclass(frozen=True)
class Declared:
    """An input's sizes and facts. `facts` includes those that follow from the ones `written`."""

    sizes: tuple[str | int, ...] = ()
    written: tuple[str, ...] = ()
    classes: str | int | None = None  # the k of "labels:k"

    @property
    def facts(self) -> set[str]:
        return {x for fact in self.written for x in (fact, *IMPLIES.get(fact, ()))}

    @property
    def is_discrete(self) -> bool:
        """Whether its entries take only a few values, so that it cannot be nudged."""
        return not self.facts.isdisjoint({"binary", "signs", "labels"})

    def shape(self, sizes: Mapping[str, int]) -> Shape:
        return tuple(sizes[n] if isinstance(n, str) else n for n in self.sizes)

    def broken_by(self, x: Array) -> list[str]:
        """The facts that are not true of an array."""
        broken = [fact for fact in self.written if not FACTS[fact](np.asarray(x))]
        beyond = isinstance(self.classes, int) and np.any(x >= self.classes)
        return broken + [f"labels:{self.classes}"] * bool(beyond)

    def draw(
        self, sizes: Mapping[str, int], rng: np.random.Generator, scale: float = 1, step: float = 0
    ) -> Array:
        """Random numbers of which the facts are true: of about that `scale`, where it is free.

        With a `step` they are multiples of it and not zero, for working by hand.
        """
        for _ in range(200):
            x = self._attempt(self.shape(sizes), sizes, rng, scale, step)
            well_posed = "invertible" not in self.facts or (np.linalg.cond(x) < 30).all()
            if well_posed and not self.broken_by(x):
                return x
        raise ValueError(f"found no numbers that are {' and '.join(self.written)}: drop one fact")

    def _attempt(
        self, shape: Shape, sizes: Mapping[str, int], rng: np.random.Generator, scale: float,
        step: float,
    ) -> Array:  # fmt: skip
        facts = self.facts

        def among(count: int, shape: Shape) -> Array:
            """Whole numbers below `count`, in which each occurs if there is room."""
            if rng.random() < 0.25 and not step:
                return rng.integers(count, size=shape)
            each = np.resize(rng.permutation(count), shape)
            return rng.permutation(each.ravel()).reshape(shape)

        if self.classes is not None:
            return among(
                sizes[self.classes] if isinstance(self.classes, str) else self.classes, shape
            )
        if "one-hot" in facts:
            return np.eye(shape[-1])[among(shape[-1], shape[:-1])]
        if "simplex" in facts:
            if not step:
                return rng.dirichlet(np.full(shape[-1], 2 / scale), shape[:-1])
            total = 10 ** int(np.ceil(np.log10(shape[-1] + 1)))  # tenths, while there are enough
            even = np.full(shape[-1], 1 / shape[-1])
            return (1 + rng.multinomial(total - shape[-1], even, shape[:-1])) / total
        x = scale * rng.standard_normal(shape)
        if step:
            x = np.sign(x) * step * rng.integers(1, max(int(2 * scale / step), 2) + 1, shape)
        if facts & {"binary", "signs"}:
            x = among(2, shape) * 1.0 if "binary" in facts else among(2, shape) * 2.0 - 1
        elif "unit" in facts:
            x = rng.integers(1, 10, shape) / 10 if step else 0.01 + 0.98 / (1 + np.exp(-x))
        elif "positive" in facts:
            x = abs(x) if step else scale * np.exp(rng.uniform(-1.2, 1, shape))
        if "symmetric" in facts:
            x = np.triu(x) + np.triu(x, 1).mT
        if "spd" in facts and "unit" not in facts:  # a heavy enough diagonal sees to it
            eye = np.eye(shape[-1])
            x = x * (1 - eye) + eye * abs(x).sum(-1, keepdims=True)
        elif "invertible" in facts and not step and len(facts) == 1:
            u, _, vt = np.linalg.svd(x)
            x = scale * (u * rng.uniform(0.6, 1.8, shape[:-1])[..., None, :]) @ vt
        return np.asarray(x)


def parse(name: str, text: object, with_sizes: bool = True) -> Declared:
    """An input's declaration, or with no sizes what `assume` says of it.

    >>> parse("t", "n, 3 one-hot")
    Declared(sizes=('n', 3), written=('one-hot',), classes=None)
    """
    if not isinstance(text, str):
        raise TypeError(
            f'{name} is declared by a string, such as "n,d" or "n binary" ("" for one number), '
            f"not {text!r:.40}"
        )
    said = f'{name}="{text}"'
    words = re.sub(r"\s*([,:])\s*", r"\1", text).split()
    sizes: tuple[str | int, ...] = ()
    if not with_sizes:
        words = [fact for word in words for fact in word.split(",") if fact]
    elif words and ("," in words[0] or not _resembles_a_fact(words[0])):
        sizes = tuple(_size(said, part) for part in words.pop(0).rstrip(",").split(","))
    written, classes = [], None
    for word in words:
        fact, colon, count = word.partition(":")
        if fact not in FACTS or (fact == "labels") != bool(colon):
            close = _resembles_a_fact(word).replace("labels", "labels:k")
            hint = f"Did you mean {close}?" if close else "Join sizes with commas."
            raise ValueError(f"{said}: {word!r} is not a fact. {hint} The facts are {LISTED}")
        written.append(fact)
        classes = _size(said, count) if colon else classes
    declared = Declared(sizes, tuple(dict.fromkeys(written)), classes)
    _require_consistent(said, declared, with_sizes)
    return declared


def _resembles_a_fact(word: str) -> str:
    word = word.partition(":")[0].lower()
    close = get_close_matches(word, FACTS, 1, 0.75 if len(word) > 2 else 1)
    return close[0] if close else ""


def _size(said: str, text: str) -> str | int:
    if text.isdecimal() and 0 < int(text) <= LARGEST:
        return int(text)
    if text in FACTS:
        raise ValueError(f"{said}: put a space, and no comma, between the sizes and {text}")
    if not text.isidentifier() or keyword.iskeyword(text) or text in ("np", "rng"):
        raise ValueError(
            f"{said}: {text!r} is not a size. A size is a name, such as n, or a number from 1 to "
            f"{LARGEST:,}"
        )
    return text


def _require_consistent(said: str, declared: Declared, with_sizes: bool) -> None:
    written, sizes = set(declared.written), declared.sizes
    ranges = written - OF_MATRICES - {"positive", "unit"}
    bounded = written & {"positive", "unit"} and ranges & {"signs", "labels"}
    if (len(ranges) > 1 and "one-hot" not in ranges) or bounded:
        raise ValueError(f"{said}: these facts do not go together. Keep one")
    if with_sizes and written & OF_MATRICES and (len(sizes) < 2 or sizes[-1] != sizes[-2]):
        raise ValueError(f'{said}: that fact needs a square matrix, as in "d,d"')
    if with_sizes and "simplex" in declared.facts and not sizes:
        raise ValueError(f'{said}: that fact needs an axis of classes, as in "k one-hot"')
