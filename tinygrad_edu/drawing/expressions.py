"""How a node was computed, as a line of text: `w*x + b`."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..engine import Call, Node, raw
from ..notation import OPERATORS, Code, subscript, summary
from ..ops.op import Verbatim
from .view import operands, shortened

WIDTH = 50  # an expression longer than this leaves its hidden parts out
LEFT_OUT = "□"  # not "…", which means something else in an index
MOST_OPERANDS = 6

# How tightly each form binds, as in Python. An operand that binds more loosely needs brackets.
COMPARISON, OR, AND, SUM, PRODUCT, SIGN, POWER, ATOM = range(8)
BINDS = {"|": OR, "&": AND, "+": SUM, "-": SUM, "**": POWER}
BINDS |= dict.fromkeys(["*", "/", "//", "%", "@"], PRODUCT)
INFIX = OPERATORS | {np.floor_divide: "//", np.remainder: "%"}
del INFIX[np.bitwise_xor]  # in a picture, ^ is a power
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
            return _array(raw(x)) if raw(x).ndim else write(raw(x), needed)
        elif room <= 0:
            room = -1
            return LEFT_OUT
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
    if name and op.forward in INFIX:
        sign = INFIX[op.forward]
        binds = BINDS.get(sign, COMPARISON)
        sign = sign if sign in ("*", "/", "//", "**") else f" {sign} "
        left = ATOM if binds == POWER else binds + (binds == COMPARISON)
        return write(given[0], left) + sign + write(given[1], binds + 1), binds
    if name == "negative":
        return "-" + write(given[0], POWER), SIGN
    if name in ("identity", "recall"):
        return write(given[0], ATOM), ATOM
    if name == "transpose" and given[1] == (1, 0):
        return write(given[0], ATOM) + ".T", ATOM
    if name == "index":
        key = [Code(write(x, COMPARISON)) if isinstance(x, Node) else x for x in given[1:]]
        return f"{write(given[0], ATOM)}[{subscript(key)}]", ATOM

    axis: Any = None
    keepdims = False
    if name in ("stack", "concatenate"):
        axis, given = given[0] or None, given[1:]
    elif name in ALONG_AN_AXIS:
        axis, keepdims, given = given[1], any(given[2:]), given[:1]
    parts = [write(x, COMPARISON) for x in given[:MOST_OPERANDS]]
    if len(given) > MOST_OPERANDS:
        parts.append("…")
    if axis is not None and call.output.ndim + np.ndim(call.args[0]) > 1:
        parts.append(f"axis={axis[0] if isinstance(axis, tuple) and len(axis) == 1 else axis}")
    if keepdims:
        parts.append("keepdims=True")
    return f"{shortened(op.name)}({', '.join(parts)})", ATOM


def _array(x: Any) -> str:
    """An array that has no card. The rows of p[np.arange(n), labels] need none."""
    counts = x.dtype.kind in "iu" and np.array_equal(x, np.arange(len(x)))
    return f"arange({len(x)})" if counts else LEFT_OUT


def _setting(x: Any) -> str:
    if isinstance(x, str):
        return x if isinstance(x, Verbatim) else repr(shortened(x))
    if isinstance(x, float | np.floating):
        return summary(x)
    if isinstance(x, int | np.generic | np.dtype | tuple | slice | None):
        return str(x)
    # A user's Op may take any object, and its repr may hold an address that differs on each run.
    return "..." if x is ... else getattr(x, "__name__", type(x).__name__)


def typeset(text: str, names: Iterable[str]) -> str:
    """Python's notation as a textbook would print it. Names and quoted strings stay as typed.

    >>> typeset("-y*(1 - y)*x-ray**2", ["y", "x-ray"])
    '−y(1 − y)·x-ray²'
    """
    typed = sorted((name for name in names if re.search(r"[-*]|np\.", name)), key=len, reverse=True)
    signs = {"**2": "²", "**3": "³", "**": "^", "*(": "(", "*": "·", "-": "−", "np.": ""}
    patterns = [*map(re.escape, typed), r"(?<![\w'])'[^']*'", r"\*\*[23](?![\w.])", r"\*\*"]
    # y(1 − y) needs no dot. But p(g − s) would look like a call, and a/b(1 − c) is ambiguous.
    if not re.search(r"[/@%]|\*\*(?![23]\b)", text):
        patterns.append(r"(?<=(?<![\w.])\w)\*\((?=1 [-+] )|(?<=\))\*\(")
    pattern = "|".join([*patterns, r"\*|-|\bnp\."])
    return re.sub(pattern, lambda match: signs.get(match[0], match[0]), text)
