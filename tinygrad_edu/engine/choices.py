"""Whether a test chose a Value that was there already, or only looked at it.

To the graph, `max(0, m)` and `assert m > 0` are the same: each asks whether m > 0, and leaves m as
it was. Only the statement that made the test tells them apart, so that is read.
"""

import ast
import linecache
import sys
import traceback
import warnings
from functools import lru_cache
from itertools import islice
from types import CodeType
from typing import NamedTuple

from .messages import PACKAGE

HANDS_ON = ast.Return, ast.Yield, ast.Lambda, ast.IfExp, ast.comprehension
PICKS = {"max", "min", "sorted"}


class Site(NamedTuple):
    """An instruction in the user's code."""

    code: CodeType
    offset: int

    @classmethod
    def here(cls) -> "Site":
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if frame.f_globals.get("__name__", "").partition(".")[0] not in (PACKAGE, "numpy"):
                break
        return cls(frame.f_code, frame.f_lasti)

    def statement(self) -> ast.stmt | None:
        """The innermost statement around it, if its source can be read."""
        line, _, column, _ = next(islice(self.code.co_positions(), self.offset // 2, None))
        around = [
            x
            for x in _statements("".join(linecache.getlines(self.code.co_filename)))
            if (x.lineno, x.col_offset)
            <= (line or 0, column or 0)
            < (x.end_lineno, x.end_col_offset)
        ]
        return around[-1] if around else None

    def may_choose(self, label: str) -> bool:
        """Whether a test here may have picked the Value with that label. In doubt, it may."""
        statement = self.statement()
        if statement is None or isinstance(statement, ast.Assert):
            return statement is None
        parts = [*ast.walk(statement)]
        if any(isinstance(x, HANDS_ON) for x in parts) or _names(statement) & PICKS:
            return True
        stored = {ast.unparse(x) for x in parts if isinstance(getattr(x, "ctx", None), ast.Store)}
        if not stored:  # print(E > 0), or `if E < 0.01: break`
            return False
        # `if E < best: best = E.item()` asks about E by name, and neither replaces nor passes it.
        if not isinstance(statement, ast.If) or label not in _names(statement.test) - stored:
            return True
        given = [x.value for x in parts if isinstance(x, ast.Assign)]
        return any(ast.unparse(x) == label for y in given for x in getattr(y, "elts", [y]))


def _names(tree: ast.AST) -> set[str]:
    return {x.id for x in ast.walk(tree) if isinstance(x, ast.Name)}


@lru_cache(8)
def _statements(source: str) -> list[ast.stmt]:
    """Outer ones first."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return [x for x in ast.walk(ast.parse(source)) if isinstance(x, ast.stmt)]
    except SyntaxError:
        return []
