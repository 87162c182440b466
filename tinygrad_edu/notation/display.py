"""Numbers and tables, short enough to read, for a terminal or a notebook."""

from html import escape
from textwrap import fill
from typing import Any

import numpy as np


def ascii_only(text: str) -> str:
    """The text, safe for any pipe: other characters become escapes."""
    return text.encode("ascii", "backslashreplace").decode()


def summary(x: Any, digits: int = 4, most: int = 4) -> str:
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


def _number(x: Any, digits: int) -> str:
    if x.dtype.kind in "biu":
        return str(x)
    if 10 ** (digits - 1) <= abs(x) < 1e6:
        return f"{x:.0f}"
    text = f"{x + 0:.{digits}g}"  # adding 0 turns -0.0 into 0
    for python, book in (("e+0", "e"), ("e+", "e"), ("e-0", "e-"), ("nan", "NaN")):
        text = text.replace(python, book)
    return text


class Table:
    """A subclass gives the `_rows` of its table and the `_notes` that follow it."""

    _has_header = False
    _flush_right = False

    def _rows(self) -> list[list[str]]:
        raise NotImplementedError

    def _notes(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        rows = [[ascii_only(cell) for cell in row] for row in self._rows()]
        widths = [max(map(len, column)) for column in zip(*rows)]
        pad = str.rjust if self._flush_right else str.ljust
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(pad, row[1:], widths[1:])]).rstrip()
            for row in rows
        ]
        notes = [fill(ascii_only(note), 88, subsequent_indent="  ") for note in self._notes()]
        return "\n".join(lines + notes)

    def _repr_html_(self) -> str:
        style = f"text-align: {'right' if self._flush_right else 'left'}; white-space: pre"
        html = "<table>"
        for i, row in enumerate(self._rows()):
            tag = "th" if self._has_header and i == 0 else "td"
            cells = (f'<{tag} style="{style}">{escape(x)}</{tag}>' for x in row)
            html += f"<tr>{''.join(cells)}</tr>"
        html += "</table>" + "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        # These classes keep a notebook from reading a $ in a label as the start of some LaTeX.
        return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'
