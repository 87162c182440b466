"""Numbers and tables, short enough to read, for a terminal or a notebook."""

import math
from html import escape
from itertools import zip_longest
from textwrap import fill

import numpy as np
from numpy.typing import ArrayLike

from ..ops import Array, Shape


def ascii_only(text: str) -> str:
    """The text, safe for any pipe: other characters become escapes."""
    return text.encode("ascii", "backslashreplace").decode()


def summary(x: ArrayLike, digits: int = 4, most: int = 4) -> str:
    """A number, an array of up to `most` entries in full, or what matters most about a larger one.

    >>> summary(-0.668187), summary([1.0, 2.5]), summary(np.arange(12)), summary([np.nan] * 12)
    ('-0.6682', '[1, 2.5]', '0 to 11', '12 of 12 NaN')
    """
    x = np.asarray(x)
    if x.ndim == 0:
        return _number(x[()], digits)
    if x.size == 0:
        return "empty"
    if x.size <= most:
        return f"[{', '.join(summary(row, digits, most) for row in x)}]"
    if x.dtype == bool:
        return f"{x.sum():,} of {x.size:,} True"
    if nans := np.isnan(x).sum():
        return f"{nans:,} of {x.size:,} NaN"
    low, high = _number(x.min(), digits), _number(x.max(), digits)
    return f"all {low}" if low == high else f"{low} to {high}"


def _number(x: Array, digits: int) -> str:
    if x.dtype.kind in "biu":
        return str(x)
    if 10 ** (digits - 1) <= abs(x) < 1e6:
        return f"{x:.0f}"
    text = f"{x + 0:.{digits}g}"  # adding 0 turns -0.0 into 0
    while text in ("1", "-1") and abs(x) != 1:  # beside y = 1, a slope y*(1 - y) should be 0
        digits += 1
        text = f"{x:.{digits}g}"
    for python, book in (("e+0", "e"), ("e+", "e"), ("e-0", "e-"), ("nan", "NaN")):
        text = text.replace(python, book)
    return text


def is_small(shape: Shape, most: int = 16, side: int = 6) -> bool:
    """Whether an array has at most `most` entries, in at most `side` rows and columns."""
    return 0 < math.prod(shape) <= most and max([math.prod(shape[:-1]), *shape[-1:]]) <= side


def grid(x: ArrayLike) -> str:
    """A number, a small array in rows and columns, or one line about a larger array.

    >>> print(grid([[1, -2.5], [0.99999, 4]]))
    [[      1, -2.5],
     [0.99999,    4]]
    >>> grid(np.arange(40).reshape(8, 5)), grid(np.ones(9))
    ('8x5 entries, from 0 to 39', '9 entries, all 1')
    """
    x = np.asarray(x)
    if not x.ndim or not x.size:
        return summary(x)
    if not is_small(x.shape):
        text = summary(x)
        return f"{'x'.join(map(str, x.shape))} entries, {'from ' * (' to ' in text)}{text}"
    cells: Array = np.array([summary(entry) for entry in x.flat]).reshape(-1, x.shape[-1])
    cells = np.strings.rjust(cells, np.strings.str_len(cells).max(axis=0)).reshape(x.shape)
    text = np.array2string(cells, 1000, separator=", ", formatter={"all": str}, threshold=1000)
    return "\n".join(filter(None, text.split("\n")))


def beside(*blocks: str) -> str:
    """Pieces of text of one or more lines each, side by side and level at the top.

    >>> print(beside("2 * ", grid([[1, 2], [3, 4]]), " = ", grid([[2, 4], [6, 8]])))
    2 * [[1, 2], = [[2, 4],
         [3, 4]]    [6, 8]]
    """
    widths = list(map(_width, blocks))
    rows = zip_longest(*(block.split("\n") for block in blocks), fillvalue="")
    return "\n".join("".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _width(block: str) -> int:
    return max(map(len, block.split("\n")))


class Table:
    """A subclass gives the `_rows` of its table and the `_notes` that follow it.

    A cell may have several lines, as `grid` gives.
    """

    _has_header = False
    _flush_right = False

    def _rows(self) -> list[list[str]]:
        raise NotImplementedError

    def _notes(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        rows = [[ascii_only(cell) for cell in row] for row in self._rows()]
        widths = [max(map(_width, column)) for column in zip(*rows)]
        lines = []
        for row in rows:
            blocks = []
            for i, (cell, width) in enumerate(zip(row, widths)):
                spare = " " * (width - _width(cell))
                blocks += [spare, cell, "  "] if self._flush_right and i else [cell, spare, "  "]
            lines.append(beside(*blocks))
        notes = [fill(ascii_only(note), 88, subsequent_indent="  ") for note in self._notes()]
        return "\n".join(lines + notes)

    def _repr_html_(self) -> str:
        side = "right" if self._flush_right else "left"
        style = f"text-align: {side}; vertical-align: top; white-space: pre"
        # The lines of a cell stay aligned only in a font whose letters are all one width.
        block = "; text-align: left; font-family: monospace"
        html = "<table>"
        for i, row in enumerate(self._rows()):
            tag = "th" if self._has_header and i == 0 else "td"
            styles = (style + block if "\n" in x else style for x in row)
            cells = (f'<{tag} style="{css}">{escape(x)}</{tag}>' for css, x in zip(styles, row))
            html += f"<tr>{''.join(cells)}</tr>"
        html += "</table>" + "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        # These classes keep a notebook from reading a $ in a label as the start of some LaTeX.
        return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
