"""How a node was computed, as a line of text: `w*x + b`."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..engine.node import Call, Node, raw
from .numbers import number
from .view import operands

WIDTH = 44  # an expression longer than this leaves its hidden parts as "…"
MOST_OPERANDS = 6

# How tightly each form binds, as in Python. An operand that binds more loosely needs brackets.
COMPARISON, OR, AND, SUM, PRODUCT, SIGN, POWER, ATOM = range(8)
INFIX = {
    "add": (" + ", SUM), "subtract": (" - ", SUM), "multiply": ("*", PRODUCT),
    "divide": ("/", PRODUCT), "matmul": (" @ ", PRODUCT), "floor_divide": ("//", PRODUCT),
    "remainder": (" % ", PRODUCT), "power": ("**", POWER),
    "bitwise_and": (" & ", AND), "bitwise_or": (" | ", OR),
    "less": (" < ", COMPARISON), "less_equal": (" <= ", COMPARISON),
    "greater": (" > ", COMPARISON), "greater_equal": (" >= ", COMPARISON),
    "equal": (" == ", COMPARISON), "not_equal": (" != ", COMPARISON),
}  # fmt: skip
ALONG_AN_AXIS = {
    "sum", "mean", "max", "min", "norm", "cumsum", "softmax", "log_softmax", "logsumexp",
}  # fmt: skip


def expression(call: Call, names: Mapping[Node, str]) -> str:
    """A call in terms of the named nodes, with the others written out if that fits on a line.

    >>> from tinygrad_edu import Value
    >>> z = Value(0.7)
    >>> expression((1 / (1 + (-z).exp())).call, {z: "z"})
    '1/(1 + exp(-z))'
    """
    room = WIDTH // 2  # how many hidden calls may be written out; each takes some of the line

    def write(x: Any, needed: int) -> str:
        nonlocal room
        if not isinstance(x, Node):
            text = _setting(x)
            binds = SIGN if text.startswith("-") else ATOM
        elif x in names:
            text = names[x]
            binds = COMPARISON if re.search(r"[-+*/@ ]", text) else ATOM  # a label such as "a + b"
        elif (inner := x.call) is None:
            return "…" if raw(x).ndim else write(raw(x), needed)
        elif room <= 0:
            room = -1
            return "…"
        else:
            room -= 1
            text, binds = _form(inner, write)
        return text if binds >= needed else f"({text})"

    text = _form(call, write)[0]
    if room < 0 or len(text) > WIDTH:
        room = 0
        text = _form(call, write)[0]
    return text


def _form(call: Call, write: Any) -> tuple[str, int]:
    """One call as text, and how tightly that text binds."""
    op, given = call.op, operands(call)
    name = op.name if op.builtin and not op.composite else ""  # a user's "add" is not our +
    if name in INFIX:
        sign, binds = INFIX[name]
        left = ATOM if binds == POWER else binds + (binds == COMPARISON)
        return write(given[0], left) + sign + write(given[1], binds + 1), binds
    if name == "negative":
        return "-" + write(given[0], POWER), SIGN
    if name in ("identity", "recall"):
        return write(given[0], ATOM), ATOM
    if name == "transpose" and given[1] == (1, 0):
        return write(given[0], ATOM) + ".T", ATOM
    if name == "index":
        key = ", ".join(write(part, COMPARISON) for part in given[1:])
        return f"{write(given[0], ATOM)}[{key or '()'}]", ATOM

    axis: Any = None
    if name in ("stack", "concatenate"):
        axis, given = given[0] or None, given[1:]
    elif name in ALONG_AN_AXIS:
        axis, given = given[1], given[:1]
    parts = [write(x, COMPARISON) for x in given[:MOST_OPERANDS]]
    if len(given) > MOST_OPERANDS:
        parts.append("…")
    if axis is not None and call.output.ndim + np.ndim(call.args[0]) > 1:
        parts.append(f"axis={axis[0] if isinstance(axis, tuple) and len(axis) == 1 else axis}")
    return f"{op.name}({', '.join(parts)})", ATOM


def _setting(x: Any) -> str:
    if isinstance(x, slice):
        ends = ["" if end is None else str(end) for end in (x.start, x.stop, x.step)]
        return ":".join(ends if ends[2] else ends[:2])
    if isinstance(x, float | np.floating):
        return number(x).replace("−", "-")
    if isinstance(x, int | np.generic | np.dtype | tuple | str | None):
        return str(x)
    # A user's Op may take any object, and its repr may hold an address that differs on each run.
    return "..." if x is ... else getattr(x, "__name__", type(x).__name__)


def typeset(text: str, names: Iterable[str]) -> str:
    """Python's notation as a textbook would print it. The names in it stay as typed.

    >>> typeset("-y*(1 - y)*x-ray**2", ["y", "x-ray"])
    '−y(1 − y)·x-ray²'
    """
    typed = sorted((name for name in names if re.search(r"[-*]|np\.", name)), key=len, reverse=True)
    signs = {"**2": "²", "**3": "³", "**": "^", "*(": "(", "*": "·", "-": "−", "np.": ""}
    signs |= {name: name for name in typed}
    patterns = [*map(re.escape, typed), r"\*\*[23](?![\w.])", r"\*\*"]
    # y(1 − y) needs no dot. But loss(a + b) would look like a call, and a/b(c) is ambiguous.
    if not re.search(r"[/@%]|\*\*(?![23]\b)", text):
        patterns.append(r"(?<=(?<![\w.])\w)\*\(|(?<=\))\*\(")
    return re.sub("|".join([*patterns, r"\*|-|\bnp\."]), lambda match: signs[match[0]], text)
