"""What formulas are made of: one typical entry of an array, in index notation.

An `Expr` is a number times powers of `Atom`s. An atom is an entry of a `Table`, such as X[n, i];
a bracketed sum of terms; or a function, such as exp, of expressions. Equal things are built only
once, so they can be compared with `is`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from fractions import Fraction
from functools import wraps
from itertools import count
from typing import Any, NamedTuple, TypeVar, cast

from ..exercises import Axis
from ..ops import Function

Number = Any  # an int where it can be, for speed, and otherwise a Fraction
Index = tuple[Axis, int]  # the size that it runs over, and a tag to tell it from others
Axes = tuple[Index, ...]
UNIT: Index = ((-1, 0), 0)  # stands at every axis of length 1, and is never summed over
HALF = Fraction(1, 2)
F = TypeVar("F", bound=Function)

memory: ContextVar[dict[Any, Any]] = ContextVar("memory")  # of one derivation
_serials = count()


def remembered(function: F) -> F:
    """Give the same answer for the same arguments, for the length of one derivation."""

    @wraps(function)
    def recall(*args: Any) -> Any:
        known, key = memory.get(), (function, *args)
        if (found := known.get(key)) is None:
            found = known[key] = function(*args)
        return found

    return cast(F, recall)


class Whole(NamedTuple):
    """A whole array: its typical entry, and the index that goes with each axis."""

    entry: Expr
    axes: Axes


@dataclass(eq=False)
class Table:
    """An array whose entries a formula does not look inside."""

    head: str  # "name", "line", "size", "number", "delta", "sum", "inv", or an operation's name
    axes: Axes = ()
    parts: tuple[Any, ...] = ()  # `Whole`s and settings
    name: str = ""
    math: str = ""  # in LaTeX, where that is not simply the name
    setting: Any = None  # what else an operation was given
    definition: Expr | None = None  # of an entry, at `axes`
    shown: Expr | None = None  # for a sigmoid or softmax with no label: how NumPy is to write it
    facts: set[str] = field(default_factory=set)  # as declared; or "mask", or "risky" for NaNs
    sums: dict[int, Expr] = field(default_factory=dict)  # along an axis, where that is known
    used: set[str | int] = field(default_factory=set)  # which of those the algebra has asked for
    age: int = field(default_factory=lambda: next(_serials))

    @property
    def meaning(self) -> Whole:
        assert self.definition
        return Whole(self.definition, self.axes)

    def define(self, definition: Expr) -> Table:
        self.definition = definition
        self.facts |= {"vanishes"} if any(map(may_vanish, definition.powers)) else set()
        return self

    @property
    def entry(self) -> Expr:
        return entry(self, self.axes)


@dataclass(eq=False, slots=True)
class Atom:
    head: str  # "entry", "add", "group" for the base of a root, or an operation's name
    args: tuple[Expr, ...]
    table: Any  # of an entry
    at: Axes
    free: frozenset[Index]
    tables: frozenset[Table]  # all that it mentions, under its sums too
    size: int
    outline: int  # the same for atoms that differ only in indices and numbers
    serial: int


@dataclass(eq=False, slots=True)
class Expr:
    number: Number
    powers: dict[Atom, Number]
    free: frozenset[Index]
    tables: frozenset[Table]
    size: int
    outline: int
    serial: int

    def __mul__(self, other: Expr | Number) -> Expr:
        if not isinstance(other, Expr):
            return _expr(_exact(self.number * other), *self.powers.items()) if other else number(0)
        return product(self.number * other.number, [*self.powers.items(), *other.powers.items()])

    def __truediv__(self, other: Expr) -> Expr:
        return self * other**-1

    def __neg__(self) -> Expr:
        return self * -1

    def __add__(self, other: Expr) -> Expr:
        return add(self, other)

    def __sub__(self, other: Expr) -> Expr:
        return add(self, -other)

    def __pow__(self, n: Number) -> Expr:
        if (self.number == 0 and n < 0) or abs(n) * _bits(self.number) > 400:
            return product(1, [(_atom("group", (self,), None, ()), n)], settle=False)
        if n.denominator == 1:
            powers = [(x, e * n) for x, e in self.powers.items()]
            return product(Fraction(self.number) ** int(n), powers)
        x, e = next(iter(self.powers.items()), (None, 0))  # the root of x**2 is not x
        if x and self.number == 1 == len(self.powers) and (e.numerator % 2 or is_positive(x)):
            return product(1, [(x, e * n)])
        return self if self is number(1) else product(1, [(_atom("group", (self,), None, ()), n)])

    @property
    def bare(self) -> Expr:
        """Without its number."""
        return _expr(1, *self.powers.items())

    @property
    def first(self) -> Atom:
        return next(iter(self.powers))

    @property
    def atom(self) -> Atom | None:
        """The one atom of which this is a multiple, if it is."""
        return self.first if [*self.powers.values()] == [1] else None

    @property
    def terms(self) -> list[Expr]:
        x = self.atom
        return [term * self.number for term in x.args] if x and x.head == "add" else [self]

    def where(self, test: Callable[[Atom], object]) -> Expr:
        """The product of the factors that pass a test."""
        return _expr(1, *[pair for pair in self.powers.items() if test(pair[0])])


def _exact(x: Number) -> Number:
    return x.numerator if x.denominator == 1 else x  # integers are ten times quicker


def _bits(x: Number) -> int:
    return max(abs(x.numerator), x.denominator).bit_length() - 1


@remembered
def _expr(n: Number, *powers: tuple[Atom, Number]) -> Expr:
    atoms = [x for x, _ in powers]
    free = frozenset().union(*[x.free for x in atoms])
    tables = frozenset().union(*[x.tables for x in atoms])
    size = sum([x.size + (e != 1) + 1 for x, e in powers]) + (abs(n) != 1) + _bits(n) // 50
    outline = hash(tuple(sorted([hash((x.outline, e)) for x, e in powers])))
    return Expr(n, dict(powers), free, tables, size, outline, next(_serials))


@remembered
def _atom(head: str, args: tuple[Expr, ...], table: Table | None, at: Axes) -> Atom:
    inside = [*args, *[x.entry for x in table.parts if type(x) is Whole]] if table else args
    if table and table.head in ("name", "line"):
        inside = ()
    free = frozenset(at).union(*[x.free for x in args]) - {UNIT}
    tables = frozenset([table] if table else []).union(*[x.tables for x in inside])
    outline = hash((head, table and table.age, *sorted([x.outline for x in args])))
    size = 1 + sum([x.size for x in inside])
    return Atom(head, args, table, at, free, tables, size, outline, next(_serials))


def number(x: Number) -> Expr:
    return _expr(_exact(x))


def of(atom: Atom, n: Number = 1) -> Expr:
    return _expr(1, (atom, n))


def has(x: Atom, fact: str) -> bool:
    if found := x.head == "entry" and fact in x.table.facts:
        x.table.used.add(fact)
    return found


def is_a(x: Atom | None, *heads: str) -> bool:
    """Whether x is an entry of a table with one of these heads."""
    return x is not None and x.head == "entry" and x.table.head in heads


TESTS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "logical_not"}
TESTS |= {"logical_and", "logical_or", "logical_xor"}


def is_mask(x: Atom) -> bool:
    return x.head in TESTS or has(x, "mask")


def may_vanish(x: Atom) -> bool:
    """Whether x may be 0 over a whole region, as a mask is. It must never be divided by."""
    if x.head in ("add", "group"):
        return any(may_vanish(y) for term in x.args for y in term.powers)
    return is_mask(x) or bool(x.table and x.table.facts & {"binary", "signs", "vanishes"})


def is_positive(x: Atom) -> bool:
    """Whether x is above 0 for certain."""
    if x.head in ("add", "group"):
        squares = [t.number > 0 and all(e % 2 == 0 for e in t.powers.values()) for t in x.args]
        sure = [t.number > 0 and all(map(is_positive, t.powers)) for t in x.args]
        return any(sure) and all(a or b for a, b in zip(squares, sure))
    return x.head in ("exp", "cosh") or has(x, "positive")


def rectified(x: Atom) -> Expr | None:
    """The z, if x is max(z, 0) or a name for that."""
    y = x.table.definition.atom if x.table and x.table.definition else x
    if y and y.head in ("relu", "maximum") and len(inner := [z for z in y.args if z.number]) == 1:
        return at(Whole(inner[0], x.table.axes), x.at) if x.table else inner[0]
    return None


def product(n: Number, factors: Iterable[tuple[Atom, Number]], settle: bool = True) -> Expr:
    """n times powers of atoms, with like ones collected and what is known of them used."""
    powers: dict[Atom, Number] = {}
    for x, e in factors:
        powers[x] = powers.get(x, 0) + e
    more = []
    for x, e in [*powers.items()] if settle and n else ():
        if x.head == "entry" and not x.table.facts:
            continue
        inner = x.args[0] if x.args else None
        if e > 1 and (is_mask(x) or has(x, "binary")):
            powers[x] = 1
        elif e.denominator == 1 and e not in (0, 1) and has(x, "signs"):
            powers[x] = e % 2
        elif inner is None or not e:
            continue
        elif e % 2 == 0 if x.head == "abs" else x.head == "group" and e.denominator == 1:
            if inner.number and abs(e) * _bits(inner.number) <= 400:
                more.append(inner ** powers.pop(x))
        elif x.head == "logical_not" and inner.atom and e > 0 < powers.get(inner.atom, 0):
            return number(0)
        elif x.head in ("greater", "less") and e > 0:  # relu(z)*(z > 0) is relu(z)
            above = (x.args[0] - x.args[1]) * (1 if x.head == "greater" else -1)
            powers[x] *= not any(n > 0 and rectified(y) is above for y, n in powers.items())
        elif x.head == "sign" and e == 1 and inner.atom and powers.get(inner.atom, 0) >= 1:
            powers[x], powers[inner.atom] = 0, powers[inner.atom] - 1
            more.append(call("abs", inner) * (1 / Fraction(inner.number)))
    kept = sorted([(x, _exact(e)) for x, e in powers.items() if e], key=lambda p: p[0].serial)
    result = _expr(_exact(n), *kept) if n else number(0)
    for factor in more:
        result *= factor
    return result


def multiply(factors: Iterable[Expr]) -> Expr:
    result = number(1)
    for x in factors:
        result *= x
    return result


def add(*exprs: Expr) -> Expr:
    """A sum. Its oldest term is scaled to 1, so that all its multiples share one atom."""
    amounts: dict[Expr, Number] = {}
    for term in (term for x in exprs for term in x.terms):
        amounts[term.bare] = amounts.get(term.bare, 0) + term.number
    terms = sorted([x for x, n in amounts.items() if n], key=lambda x: x.serial)
    if len(terms) < 2:
        return terms[0] * amounts[terms[0]] if terms else number(0)
    scale = amounts[terms[0]]
    scaled = tuple([x * (Fraction(amounts[x]) / scale) for x in terms])
    return of(_atom("add", scaled, None, ())) * scale


def call(name: str, *args: Expr) -> Expr:
    """An elementwise operation of the rule table, applied."""
    x = args[0]
    inner = x.atom
    if name == "exp" and x.powers and _bits(x.number) < 10:  # exp(-z) is a power of exp(z)
        if inner and inner.head == "log":
            return inner.args[0] ** x.number
        return of(_atom(name, (x.bare,), None, ()), x.number)
    if name in ("abs", "sign") and x.number > 0 and all(map(is_positive, x.powers)):
        return x if name == "abs" else number(1)
    if name == "logical_not" and inner and inner.head == name:
        return inner.args[0]
    if name == "where" and (args[1] is args[2] or not x.powers):
        return args[1] if x.number else args[2]
    return of(_atom(name, args, None, ()))


def above(x: Expr) -> Expr:
    """x > 0 as a book has it, such as z > 0 or t*z < 1."""
    left = add(*(term for term in x.terms if term.number > 0 and term.powers))
    if left.powers:
        return call("greater", left, left - x)
    limit = add(*(term for term in x.terms if not term.powers))
    return call("less", limit - x, limit)


def entry(table: Table, at: Axes) -> Expr:
    if "symmetric" in table.facts:
        table.used.add("symmetric")
        at = (*at[:-2], *sorted(at[-2:]))
    return (
        number(1) if table.head == "delta" and at[0] == at[1] else of(_atom("entry", (), table, at))
    )


def rebuilt(x: Atom, args: Iterable[Expr]) -> Expr:
    """A sum or function like x, of other expressions."""
    return add(*args) if x.head in ("add", "group") else call(x.head, *args)


def rename(expr: Expr, to: Mapping[Index, Index]) -> Expr:
    """The expression with other indices. Those under a sum are its own, and stay."""
    pairs = sorted([(i, to[i]) for i in expr.free if to.get(i, i) != i])
    return _rename(expr, *pairs) if pairs else expr


@remembered
def _rename(expr: Expr, *pairs: tuple[Index, Index]) -> Expr:
    to, result = dict(pairs), number(expr.number)
    for x, e in expr.powers.items():
        if x.free.isdisjoint(to):
            result *= of(x, e)
        elif x.head == "entry":
            result *= entry(x.table, tuple([to.get(i, i) for i in x.at])) ** e
        else:
            result *= rebuilt(x, [rename(arg, to) for arg in x.args]) ** e
    return result


def at(whole: Whole, indices: Axes) -> Expr:
    """An array's entry at these indices."""
    return rename(whole.entry, dict(zip(whole.axes, indices)))


def slots(indices: Iterable[Index]) -> Axes:
    """The indices that an array with such axes uses for its own typical entry."""
    return tuple([i if i == UNIT else (i[0], k) for k, i in enumerate(indices)])


def unused(size: Axis, taken: Iterable[Index]) -> Index:
    tags = {tag for _, tag in taken}
    return size, next(tag for tag in count(20) if tag not in tags)


def atoms_in(expr: Expr) -> list[Atom]:
    """Every atom in the expression, once for each use, and not going behind names."""
    found = list(expr.powers)
    for x in found:  # grows as we go
        parts = () if not x.table or is_a(x, "name", "line") else x.table.parts
        for inner in (*x.args, *[part.entry for part in parts if type(part) is Whole]):
            found += inner.powers
    return found
