"""A table and a few sentences, laid out for a terminal or for a notebook."""

from html import escape
from textwrap import fill


class Report:
    """A subclass gives the `_rows` of its table and the `_notes` that follow it."""

    _has_header = False  # a table with a header holds numbers, and is set flush right

    def _rows(self) -> list[list[str]]:
        raise NotImplementedError

    def _notes(self) -> list[str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows)]
        pad = str.rjust if self._has_header else str.ljust
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(pad, row[1:], widths[1:])]).rstrip()
            for row in rows
        ]
        return "\n".join(lines + [fill(note, 88, subsequent_indent="  ") for note in self._notes()])

    def _repr_html_(self) -> str:
        side = "right" if self._has_header else "left"
        html = "<table>"
        for i, row in enumerate(self._rows()):
            tag = "th" if self._has_header and i == 0 else "td"
            cells = (f'<{tag} style="text-align: {side}">{escape(x)}</{tag}>' for x in row)
            html += f"<tr>{''.join(cells)}</tr>"
        return html + "</table>" + "".join(f"<p>{escape(note)}</p>" for note in self._notes())
