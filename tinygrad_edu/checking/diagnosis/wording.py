"""Places and factors, in a student's terms."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import combinations, permutations

import numpy as np

from ...engine import Node
from ...notation import OPERATORS, Binds, Code, infix, literal, negated, subscript
from ...ops import Verbatim, elementwise, shapes
from ..report import factor_in_words

METHODS = ("sigmoid", "relu", "softplus", "softmax", "log_softmax", "logsumexp", "cross_entropy")


def written(x: object, spelt: bool = False, depth: int = 7) -> Code:
    """A node by its label, or else as the expression that made it. If `spelt`, always the latter."""
    if not isinstance(x, Node):
        if isinstance(x, float):
            return Code(f"{x:.6g}", Binds.SIGN if x < 0 else Binds.ATOM)
        return Code(x) if isinstance(x, Verbatim) else literal(x)
    if x.label and not (spelt and x.op):
        return Code(x.label)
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
    if op is shapes.transpose and x.ndim == 2:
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


def off_by(
    factors: Sequence[float], sizes: Sequence[Mapping[str, int]], lengths: Sequence[int], E: str
) -> str | None:
    """How a claim is wrong if it is these multiples of the truth, each at its own sizes.

    "" if it is right, and None if no formula in the sizes gives those multiples.
    """
    if np.allclose(factors, factors[0], 1e-7, 0):
        return factor_in_words(factors[0], lengths, E)
    forms = {name: [its[name] for its in sizes] for name in sizes[0]}
    single = {name: np.array(values, float) for name, values in forms.items()}
    every = single | {f"{a}*{b}": single[a] * single[b] for a, b in combinations(single, 2)}
    every |= {f"{a}/{b}": single[a] / single[b] for a, b in permutations(single, 2)}
    for name, n in single.items():
        every |= {
            f"sqrt({name})": np.sqrt(n),
            f"{name}**2": n**2,
            f"{name}/({name} - 1)": n / (n - 1),
        }
    every["*".join(single)] = np.prod([*single.values()], 0)
    for text, n in every.items():
        for power, how in ((1, "large"), (-1, "small")):
            rest = np.abs(factors) ** power / n
            if not np.allclose(rest, rest[0], 1e-7, 0) or np.ptp(np.sign(factors)):
                continue
            times = Fraction(rest[0]).limit_denominator(1000)
            if not np.isclose(float(times), rest[0], 1e-7, 0):
                continue
            top, bottom = times.numerator, times.denominator
            text = f"{top}*" * (top > 1) + text + f"/{bottom}" * (bottom > 1)
            words = "the sign is flipped, and " * (factors[0] < 0) + f"it is {text} times too {how}"
            if text in single and lengths:
                sums = ("a sum", "a mean") if power > 0 else ("a mean", "a sum")
                words += f" ({sums[0]} where {E} takes {sums[1]}?)"
            return words
    return None
