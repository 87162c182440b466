"""Places and factors, in a student's terms."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import combinations, permutations

import numpy as np

from ...engine import Node
from ...exercises import pattern
from ...notation import OPERATORS, Binds, Code, infix, literal, negated, subscript
from ...ops import Verbatim, elementwise, shapes
from ..report import factor_in_words

Sizes = Mapping[str, int]
NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?:e[-+]\d+)?")


def written(x: object, spelt: bool = False, depth: int = 7) -> Code:
    """A node by its label, or as the expression that made it if it has none or is `spelt`."""
    if not isinstance(x, Node):
        if isinstance(x, float):
            return Code(f"{x:.6g}", Binds.SIGN if x < 0 else Binds.ATOM)
        return Code(x) if isinstance(x, Verbatim) else literal(x)
    if x.label and not (spelt and x.op):
        return Code(x.label)
    if pattern(x) in ("arange", "eye"):
        return Code(f"np.{pattern(x)}({max(x.shape)})")
    if not (op := x.op) or not depth:
        return written(x.numbers.item()) if not x.op and x.size == 1 else Code("...")
    if (op.passes and not op.composite) or op in (elementwise.astype, shapes.broadcast):
        return written(x.inputs[0], depth=depth)
    parts = [y if isinstance(y, slice) else written(y, depth=depth - 1) for y in x.inputs]
    first: Code = parts[0]  # type: ignore[assignment]
    if op.forward in OPERATORS:
        return infix(OPERATORS[op.forward], first, parts[1])  # type: ignore[arg-type]
    if op is elementwise.negative:
        return negated(first)
    if op is shapes.index:
        return Code(f"{first:tight}[{subscript(parts[1:])}]")
    if op is shapes.transpose and x.ndim <= 2:
        return Code(f"{first:tight}.T")
    if op is shapes.reshape:
        return Code(f"{first:tight}.reshape(...)")
    if op.about_shape:
        return Code(f"{first:tight}.size")
    if op.along:
        axis = x.inputs[1]
        axis = axis[0] if isinstance(axis, tuple) and len(axis) == 1 else axis
        return Code(f"{first:tight}.{op.name}({'' if axis is None else f'axis={axis}'})")
    prefix = "np." * (op.builtin and hasattr(np, op.name))
    if op.variadic:
        return Code(f"np.{op.name}([{', '.join(map(str, parts[1:4]))}{', ...' * bool(parts[4:])}])")
    return Code(f"{prefix}{op.name}({', '.join(map(str, parts[op.composite :]))})")


def place(x: Node, spelt: bool = False) -> str:
    """`written`, but never much longer than a line."""
    texts = (written(x, spelt, depth) for depth in range(7, 0, -1))
    text = next((text for text in texts if len(text) <= 60), written(x, spelt, 1))
    return "an unlabelled array" if text == "..." else str(text)


def family(words: str) -> str:
    """What the words for a place have in common at every size, and in each turn of a loop."""
    return re.sub(r"\[[^\]]*\]|\d[\d.]*", "", words)


def in_sizes(numbers: Sequence[float], sizes: Sequence[Sizes]) -> str | None:
    """A formula in the sizes, such as 2*n or sqrt(d), that gives each number at its own sizes."""
    single = {name: np.array([its[name] for its in sizes], float) for name in sizes[0]}
    forms = single | {f"{a}*{b}": single[a] * single[b] for a, b in combinations(single, 2)}
    for x, n in single.items():
        forms |= {f"sqrt({x})": np.sqrt(n), f"{x}**2": n**2, f"({x} - 1)": n - 1}
        forms |= {f"{x}/({x} - 1)": n / (n - 1)}
    forms |= {f"{a}/{b}": single[a] / single[b] for a, b in permutations(single, 2)}
    for text, n in forms.items():
        rest = np.divide(numbers, n)
        times = Fraction(rest[0] if np.isfinite(rest[0]) else 0).limit_denominator(1000)
        if times > 0 and np.allclose(rest, float(times), 1e-5, 0):
            top, bottom = times.numerator, times.denominator
            return f"{top}*" * (top > 1) + text + f"/{bottom}" * (bottom > 1)
    return None


def merged(texts: Sequence[str], sizes: Sequence[Sizes]) -> str:
    """One text for several that differ only in their numbers, which must then be sizes."""
    columns = zip(*(NUMBER.findall(text) for text in texts))

    def letters(found: re.Match[str]) -> str:
        numbers = [float(x) for x in next(columns, [found[0]])]
        if len({*numbers}) == 1 or 0 in numbers:
            return found[0]
        text = in_sizes(numbers, sizes) or f"1/({in_sizes([1 / x for x in numbers], sizes)})"
        return (
            "..."
            if "None" in text
            else text
            if re.fullmatch(r"\w+(\(\w+\))?", text)
            else f"({text})"
        )

    return NUMBER.sub(letters, texts[0])


def off_by(
    factors: Sequence[float], sizes: Sequence[Sizes], lengths: Sequence[int], E: str
) -> str | None:
    """How a claim is wrong if it is these multiples of the truth, each at its own sizes.

    "" if it is right, and None if no formula in the sizes gives those multiples.
    """
    if np.allclose(factors, factors[0], 1e-7, 0):
        return factor_in_words(factors[0], lengths if len(factors) == 1 else (), E)
    ways = [("large", "a sum", "a mean", 1), ("small", "a mean", "a sum", -1)]
    for how, taken, meant, power in ways[:: 1 if np.abs(factors).prod() > 1 else -1]:
        if text := in_sizes([(x * np.sign(factors[0])) ** power for x in factors], sizes):
            hint = f" ({taken} where {E} takes {meant}?)" * (text in sizes[0] and bool(lengths))
            return (
                "the sign is flipped, and " * (factors[0] < 0)
                + f"it is {text} times too {how}{hint}"
            )
    return None
