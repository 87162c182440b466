"""One node's card, as the table that Graphviz draws: its name, its value and its gradient.

An answer's box has one size whether it is filled in or blank, so a sheet is laid out as its key is.
"""

import html
import textwrap
from typing import Literal

import numpy as np

from ..data import same
from ..engine import Node
from ..notation import is_small
from ..ops import Array
from .expressions import shortened
from .numbers import ALARM, as_by_hand, as_rows, heat_map, shades, summary
from .view import View

Worksheet = bool | Literal["all", "key"]

VANISHING = 1e-6  # a gradient with no entry this large is marked
ON_A_SHEET = 100, 12  # the most entries, and rows or columns, that get a box each on a worksheet
TITLE = 50  # the most characters in a line of a definition

# Blue against orange survives colour blindness, and nothing is told by colour alone. All text sits
# on a fill of its own and lines are mid-grey, so the page behind may be light or dark.
INK, FAINT, LINE, RULE, PAPER = "#1b1f24", "#5c6570", "#7d8691", "#b4bbc3", "#ffffff"
GRADIENT, CREAM, PATH, YELLOW = "#a84300", "#fff4e5", "#d55e00", "#f7ec7e"


def card(view: View, node: Node, grad: Array | None, worksheet: Worksheet) -> str:
    """`grad` is None if it is not known yet."""
    name, label, value = view.names[node], shortened(node.label), view.value(node)
    title = f"<B>{text(name)}</B>" if label else text(name)
    if label and name != label:  # formulas tell two nodes with one label apart
        title = f"<B>{text(label)}</B> ({text(name)})"
    if node.op:
        lines = textwrap.wrap(view.definition(node), TITLE, break_long_words=False)
        title += " = " + " <BR/>".join(map(text, lines))
    original = view.originals[node]
    moved = not same(value, now := original.current())
    if worksheet or view.is_example:
        value, grad = as_by_hand(value), None if grad is None else as_by_hand(grad)

    boxed = is_small(value.shape, *ON_A_SHEET) if worksheet else is_small(value.shape)
    picked = [*view.picked.flat] if node is view.wrt and view.picked is not None else []
    # Value and gradient share their widths, so that their columns line up.
    both = [as_rows(x) for x in (value, grad) if x is not None and boxed and value.ndim]
    columns = zip(*(row for x in both for row in x))
    widths = [max(36, *(room(summary(x)) for x in column)) for column in columns]

    def numbers(x: Array, ink: str, blank: bool = False, remark: str = "") -> str:
        fill = ""
        if ink == GRADIENT and x.size and np.abs(x).max() < VANISHING:
            ink, fill, remark = INK, YELLOW, " (vanishing)" * bool(x.any())
        if not x.ndim or not x.size:
            return _box(x, ink, fill, max(76, room(summary(x) + remark)), blank, remark)
        inside = (
            _grid(x, ink, fill, widths, blank, picked) if boxed else _map(x, ink, blank, remark)
        )
        return f">{inside}"

    rows = {"shape": f">{text(str(value.shape))}"} if value.ndim else {}
    rows["value"] = numbers(value, INK, worksheet == "all" and bool(node.op))
    given = node is view.root and value.size > 1  # nothing can be worked out without it
    hidden = bool(worksheet) and worksheet != "key" and not given
    if moved:
        rows["now"] = numbers(now, INK) if now.shape == value.shape else f">{summary(now)}"
    if grad is not None:
        stale = " (stale)" * moved
        rows["grad"] = numbers(grad, GRADIENT, hidden, stale)
        if len(picked) == 1 and not boxed:
            rows["entry"] = numbers(grad.flat[picked[0]], GRADIENT, hidden)
        if not worksheet and holds_another(original, grad):
            held = summary(np.asarray(original.held_grad))
            rows[".grad"] = f' BGCOLOR="{CREAM}">{font(f"{held} (differs)", INK)}'
    elif node.differentiable:
        rows["grad"] = f' HEIGHT="23" WIDTH="76">{font("?", FAINT)}'

    cells = {
        key: f'<TD ALIGN="RIGHT"><FONT COLOR="{FAINT}" POINT-SIZE="12">{key} </FONT></TD>'
        f'<TD ALIGN="LEFT" ID="{view.ids[node]}-{key}" TOOLTIP=" "{cell}</TD>'
        for key, cell in rows.items()
    }
    span = 2
    if both and len(both[0]) > 4 and "grad" in cells:  # one below the other would be too tall
        cells["value"] += cells.pop("grad")
        span = 4
    body = f'<TR><TD COLSPAN="{span}"><FONT POINT-SIZE="14">{title}</FONT></TD></TR>'
    body += "".join(f"<TR>{row}</TR>" for row in cells.values())
    return "<" + _table(body, 'CELLPADDING="2"') + ">"


def holds_another(node: Node, grad: Array) -> bool:
    """Whether a node's `.grad` is something other than this gradient, beyond rounding."""
    if (held := node.held_grad) is None:
        return False
    return held.shape != grad.shape or not np.allclose(held, grad, 1e-5, 0, equal_nan=True)


def room(words: str) -> int:
    """A width, in points, that will hold these words in any usual font."""
    widths = dict.fromkeys(" .,:()[]/·²³", 5) | dict.fromkeys("−+@<>=^∞%MWmw", 12)
    return 8 + sum(widths.get(c, 10 if c.isupper() else 8) for c in words)


def _box(x: Array, ink: str, fill: str, width: int, blank: bool, remark: str = "") -> str:
    """A cell for one number, from after `<TD` to before `</TD>`."""
    size = f' WIDTH="{width}" HEIGHT="23"'
    if blank:
        return f'{size} BORDER="1" COLOR="{LINE}" BGCOLOR="{PAPER}">'
    if not np.isfinite(x).all():
        ink, fill = PAPER, ALARM
    return size + f' BGCOLOR="{fill}"' * bool(fill) + f">{font(summary(x) + remark, ink)}"


def _grid(x: Array, ink: str, fill: str, widths: list[int], blank: bool, picked: list[int]) -> str:
    """Rows and columns, with a gap between the matrices of a stack."""
    body = ""
    for r, row in enumerate(as_rows(x)):
        if x.ndim > 2 and r and not r % x.shape[-2]:
            body += f'<TR><TD COLSPAN="{len(row)}" BORDER="0" HEIGHT="5"></TD></TR>'
        body += "<TR>"
        for i, entry in enumerate(row, r * len(row)):
            ring = f' BORDER="2" COLOR="{PATH}" CELLPADDING="1"' * (i in picked and not blank)
            box = _box(entry, ink, fill or PAPER, widths[i % len(row)], blank)
            body += f"<TD{ring}{box}</TD>"
        body += "</TR>"
    return _table(body, f'CELLBORDER="1" CELLPADDING="2" COLOR="{RULE}"')


def _map(x: Array, ink: str, blank: bool, remark: str) -> str:
    """A heat map, and below it the range that its colours stand for."""
    squares = heat_map(x)
    side = 12 if len(squares) < 6 and squares.size <= 50 else 8
    size = f'FIXEDSIZE="TRUE" WIDTH="{side}" HEIGHT="{side}"'
    body = ""
    for row in shades(np.zeros(squares.shape) if blank else squares):
        body += "<TR>" + "".join(f'<TD {size} BGCOLOR="{x}"></TD>' for x in row) + "</TR>"
    height, width = (side * n for n in squares.shape)
    size = f'ALIGN="LEFT" FIXEDSIZE="TRUE" WIDTH="{width}" HEIGHT="{height}"'
    picture = _table(body, f'{size} CELLBORDER="1" CELLPADDING="0" COLOR="{RULE}"')
    low, _, high = summary(x).partition(" to ")
    cold, hot = shades(np.array([[x.min(), x.max()]], float))[0]
    ends = [("", cold, low), ("to ", hot, high + remark)] if high else [("", cold, low + remark)]
    legend = ""
    for before, colour, words in ends:
        filled = font(before, ink) * bool(before) + font("■ ", colour) + font(words, ink)
        size = f'WIDTH="{room(before + words) + 9}" HEIGHT="23"'
        legend += f'<TD ALIGN="LEFT" {size}>{filled * (not blank)}</TD>'
    top = f'<TD ALIGN="LEFT" COLSPAN="{len(ends)}">{picture}</TD>'
    return _table(f"<TR>{top}</TR><TR>{legend}</TR>", 'CELLPADDING="0"')


def _table(body: str, look: str) -> str:
    return f'<TABLE BORDER="0" CELLSPACING="0" {look}>{body}</TABLE>'


def font(words: str, ink: str) -> str:
    return f'<FONT COLOR="{ink}">{text(words)}</FONT>'


def text(words: str) -> str:
    r"""Text that Graphviz will show as typed. It reads entities, and escapes such as \N too."""
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in words)
    return html.escape(visible, quote=False).replace("\\", "\\\\")
