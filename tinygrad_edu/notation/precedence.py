"""Expressions as text that knows how tightly it binds, so that brackets go only where needed.

Pictures, compiled code and formulas all write their operators with this.

>>> total = infix("+", Code("a"), Code("b"))
>>> infix("*", total, negated(Code("c"))), infix("-", Code("c"), total)
('(a + b)*-c', 'c - (a + b)')
"""

from enum import IntEnum


class Binds(IntEnum):
    """Python's order of precedence, loosest first."""

    COMPARISON, OR, XOR, AND, SUM, PRODUCT, SIGN, POWER, ATOM = range(9)


SIGNS = {"|": Binds.OR, "^": Binds.XOR, "&": Binds.AND, "+": Binds.SUM, "-": Binds.SUM}
SIGNS |= dict.fromkeys(["*", "/", "//", "%", "@"], Binds.PRODUCT) | {"**": Binds.POWER}


class Code(str):
    """An expression. In a template, `{0:tight}` puts it in brackets unless it is an atom."""

    binds: Binds

    def __new__(cls, text: str, binds: Binds = Binds.ATOM) -> "Code":
        code = super().__new__(cls, text)
        code.binds = binds
        return code

    def within(self, binds: int, brackets: str = "({})") -> str:
        """The text, in brackets unless it binds at least this tightly."""
        return str(self) if self.binds >= binds else brackets.replace("{}", str(self))

    def __format__(self, spec: str) -> str:
        return self.within(Binds.ATOM) if spec == "tight" else str(self)


def infix(sign: str, a: Code, b: Code, close: str = "* / // **") -> Code:
    """`a sign b`. The signs listed in `close` get no space round them."""
    binds = SIGNS.get(sign, Binds.COMPARISON)
    left = {Binds.POWER: Binds.ATOM, Binds.COMPARISON: Binds.OR}.get(binds, binds)
    gap = "" if sign in close.split() else " "
    return Code(f"{a.within(left)}{gap}{sign}{gap}{b.within(binds + 1)}", binds)


def negated(x: Code) -> Code:
    return Code(f"-{x.within(Binds.POWER)}", Binds.SIGN)
