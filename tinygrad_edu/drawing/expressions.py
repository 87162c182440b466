"""How a node was computed, as a line of text: `w*x + b`."""

import re
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from ..engine import Call, Node, written_inputs
from ..notation import OPERATORS, Binds, Code, infix, negated, subscript, summary
from ..ops import Array, Verbatim, elementwise, shapes

WIDTH = 150  # an expression longer than this leaves its hidden parts out
LEFT_OUT = "□"  # not "…", which means something else in an index
MOST_OPERANDS = 6
LONGEST_NAME = 40

INFIX = OPERATORS | {np.floor_divide: "//", np.remainder: "%"}
del INFIX[np.bitwise_xor]  # in a picture, ^ is a power


def shortened(name: str) -> str:
    """A name that fits on a card. Its end is kept too, since that may be all that sets it apart."""
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 11]}…{name[-10:]}"


def is_silent(node: Node) -> bool:
    """Whether a node only hands on its input, gradient and all, and so needs no card."""
    return bool((op := node.op) and op.passes and 0 in op.ruled and not op.composite)


def expression(
    node: Node, names: Mapping[Node, str], readings: Mapping[Node, str] | None = None
) -> str:
    """A result in terms of the named nodes, with the others written out if that fits on a card.

    >>> from tinygrad_edu import Value
    >>> z = Value(0.7)
    >>> expression(1 / (1 + (-z).exp()), {z: "z"})
    '1/(1 + exp(-z))'
    """
    room = WIDTH // 2  # how many hidden calls may be written out; each takes some of the line

    def write(x: object) -> Code:
        nonlocal room
        if not isinstance(x, Node):
            text = _setting(x)
            return Code(text, Binds.SIGN if text.startswith("-") else Binds.ATOM)
        named = x in names and x is not node
        if text := names[x] if named else (readings or {}).get(x, ""):  # it may be "a + b"
            return Code(text, Binds.COMPARISON if re.search(r"[-+*/@ ]", text) else Binds.ATOM)
        if (call := x.call) is None or call.op.about_shape:
            return Code(_array(x.numbers)) if x.numbers.ndim else write(x.numbers)
        if room <= 0 and x is not node:
            room = -1
            return Code(LEFT_OUT)
        room -= 1
        return write(call.inputs[0]) if is_silent(x) else _form(call, write)

    text = write(node)
    if room < 0 or len(text) > WIDTH:
        room = 0
        text = write(node)
    return str(text)


def _form(call: Call, write: Callable[[object], Code]) -> Code:
    """One call, as it would be typed."""
    op, given = call.op, written_inputs(call)
    if op.builtin and op.forward in INFIX:  # a user's "add" is not our +
        return infix(INFIX[op.forward], write(given[0]), write(given[1]))
    if op is elementwise.negative:
        return negated(write(given[0]))
    if op is shapes.transpose and given[1] == (1, 0):
        return Code(f"{write(given[0]):tight}.T")
    if op is shapes.index:
        key = [write(x) if isinstance(x, Node) else x for x in given[1:]]
        return Code(f"{write(given[0]):tight}[{subscript(key)}]")

    if op.composite and op.name.startswith("at."):  # v.at[key].set(x) is recorded as (v, x, *key)
        key = [write(x) if isinstance(x, Node) else x for x in given[2:]]
        return Code(f"{write(given[0]):tight}.at[{subscript(key)}]{op.name[2:]}({write(given[1])})")

    if op is shapes.windows:
        sizes, axes, steps = (x[0] if len(x) == 1 else x for x in call.args[1:])
        along = f", axis={axes}" * (np.ndim(call.args[0]) > 1)
        stride = f", stride={steps}" * (max(call.args[3]) > 1)
        return Code(f"windows({write(given[0])}, {sizes}{along}{stride})")

    axis, keepdims = None, False
    if op.variadic:
        axis, given = given[0] or None, given[1:]
    elif op.along:
        axis, keepdims, given = given[1], any(given[2:]), given[:1]
    parts: list[str] = [write(x) for x in given[:MOST_OPERANDS]]
    if len(given) > MOST_OPERANDS:
        parts.append("…")
    if axis is not None and call.output.ndim + np.ndim(call.args[0]) > 1:
        parts.append(f"axis={axis[0] if isinstance(axis, tuple) and len(axis) == 1 else axis}")
    if keepdims:
        parts.append("keepdims=True")
    return Code(f"{shortened(op.name)}({', '.join(parts)})")


def _array(x: Array) -> str:
    """An array that has no card. The rows of p[np.arange(n), labels] need none."""
    counts = x.dtype.kind in "iu" and np.array_equal(x, np.arange(len(x)))
    return f"arange({len(x)})" if counts else LEFT_OUT


def _setting(x: object) -> str:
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
