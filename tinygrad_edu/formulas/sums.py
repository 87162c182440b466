"""Sums over indices, in one canonical form: flat, with no deltas and no A⁻¹A left in them."""

from collections.abc import Iterable, Iterator
from itertools import chain, combinations, groupby, islice, permutations, product

from ..exercises import Axis
from .terms import (
    UNIT,
    Atom,
    Axes,
    Expr,
    Index,
    Table,
    Whole,
    add,
    at,
    atoms_in,
    entry,
    has,
    is_a,
    memory,
    multiply,
    of,
    remembered,
    rename,
    slots,
    unused,
)

MOST_BOUND = 6  # indices in one flat sum


def length(size: Axis) -> Expr:
    """How many values an index has. Whoever starts a derivation says how to find out."""
    return memory.get()["length"](size)


@remembered
def _delta(size: Axis) -> Table:
    return Table("delta", ((size, 0), (size, 1)), facts={"symmetric", "binary"})


def delta(i: Index, j: Index) -> Expr:
    """Kronecker's delta: 1 where i = j, and otherwise 0."""
    return entry(_delta(i[0]), (i, j))


def opened(x: Atom, taken: Iterable[Index] = ()) -> tuple[Expr, frozenset[Index]]:
    """What is under a Σ, and the indices that it runs over, which are none of those `taken`."""
    (body,) = x.table.parts
    indices = list(x.at)
    for size, _ in body.axes[len(indices) :]:
        indices.append(unused(size, [*taken, *indices]))
    return at(body, tuple(indices)), frozenset(indices[len(x.at) :])


def total(expr: Expr, bound: Iterable[Index]) -> Expr:
    """The sum of an expression over some indices."""
    bound = frozenset(bound) - {UNIT}
    return _total(expr, bound) if bound and expr.number else expr


@remembered
def _total(expr: Expr, bound: frozenset[Index]) -> Expr:
    for x, e in expr.powers.items():
        if e != 1 or x.free.isdisjoint(bound):
            continue
        rest = expr / of(x)
        if is_a(x, "delta"):
            i, j = sorted(x.at, key=lambda i: i not in bound)
            return total(rename(rest, {i: j}), bound - {i})
        if x.head == "add" and any(is_a(y, "delta") for term in x.args for y in term.powers):
            return add(*(total(rest * term, bound) for term in x.args))
        if is_a(x, "sum") and len(bound) + len(x.table.parts[0].axes) - len(x.at) <= MOST_BOUND:
            body, more = opened(x, expr.free | bound)
            return total(rest * body, bound | more)
    for i in sorted(bound):
        inside = expr.where(lambda x, i=i: i in x.free)  # type: ignore[misc]
        y = inside.atom
        if not inside.powers:
            return total(expr * length(i[0]), bound - {i})
        if y and y.table and y.at.count(i) == 1 and (k := y.at.index(i)) in y.table.sums:
            y.table.used.add(k)
            return total(expr / inside * y.table.sums[k], bound - {i})
    if shorter := _without_an_inverse(expr, bound):
        return shorter
    # Factors that share no summed index are summed apart.
    inside, linked = parts(expr, bound)[0]
    return packed(inside, linked) * total(expr / inside, bound - linked)


def parts(expr: Expr, bound: frozenset[Index]) -> list[tuple[Expr, frozenset[Index]]]:
    """The factors that have summed indices, in groups that those indices hold together."""
    found, left = [], set(bound & expr.free)
    while left:
        linked = {min(left)}
        for x in [*expr.powers] * len(bound):
            linked |= x.free & bound if x.free & linked else set()
        found.append((expr.where(lambda x, linked=linked: x.free & linked), frozenset(linked)))  # type: ignore[misc]
        left -= linked
    return found


def inner_sums(body: Expr, bound: frozenset[Index]) -> Iterator[tuple[Expr, frozenset[Index]]]:
    """Each way to do part of a sum first: the factors that it takes, and over which indices."""
    for count in range(1, min(len(bound), 3) + 1):
        for some in map(frozenset, combinations(sorted(bound), count)):
            if len(found := parts(body, some)) == 1:
                yield found[0]


@remembered
def _table(head: str, body: Whole, rank: int, symmetric: bool) -> Table:
    return Table(head, body.axes[:rank], (body,), facts={"symmetric"} if symmetric else set())


@remembered
def packed(body: Expr, bound: frozenset[Index]) -> Expr:
    """A sum as an entry of a table. Of all ways to letter it, the same one is always chosen."""

    def role(i: Index) -> tuple[bool, list[tuple[int, int]], Axis]:
        holders = [x for x in body.powers if i in x.free]
        placed = [x for x in holders if x.table and "symmetric" not in x.table.facts]
        places = [(x.outline, x.at.index(i) if x in placed else -1) for x in holders]
        return i in bound, sorted(places), i[0]

    alike = [permutations(group) for _, group in groupby(sorted(body.free, key=role), role)]
    orders = [tuple(chain(*each)) for each in islice(product(*alike), 24)]
    forms = [(rename(body, dict(zip(order, slots(order)))), order) for order in orders]
    best, order = min(forms, key=lambda form: form[0].bare.serial)
    rank = len(order) - len(bound)
    symmetric = rank == 2 and any(form is best and other[0] != order[0] for form, other in forms)
    table = _table("sum", Whole(best.bare, slots(order)), rank, symmetric)
    return entry(table, order[:rank]) * best.number


def inverse(matrix: Expr, axes: Axes) -> Expr:
    """The entry at `axes` of the inverse of the matrix whose entry there is given."""
    *stack, i, j = axes
    if i == UNIT:
        return matrix**-1
    scalar = matrix.where(lambda x: x.free.isdisjoint([i, j])) * matrix.number
    matrix /= scalar
    x = matrix.atom
    if x and is_a(x, "inv") and set(x.at[-2:]) == {i, j}:
        return at(x.table.parts[0], x.at) / scalar
    if x and is_a(x, "sum") and not stack and (steps := _chain(x, i, j)):
        indices = [k for _, k in steps[:-1]]  # (AB)⁻¹ = B⁻¹A⁻¹, if both are square
        ends = zip([i, *indices], [*indices, j])
        turned = multiply(
            rename(inverse(m, (a, b)), {a: b, b: a}) for (m, _), (a, b) in zip(steps, ends)
        )
        return total(rename(turned, {i: j, j: i}), indices) / scalar
    # The inverse of a transpose is the transpose of the inverse: keep one table for both.
    own = slots(axes)
    forms = [(rename(matrix, dict(zip(order, own))), order) for order in (axes, (*stack, j, i))]
    best, order = min(forms, key=lambda form: (_is_turned(form[0]), form[0].bare.serial))
    table = _table("inv", Whole(best, own), len(own), forms[0][0] is forms[1][0])
    return entry(table, order) / scalar


def _is_turned(matrix: Expr) -> int:
    return sum(list(x.at) != sorted(x.at, key=lambda i: i[1]) for x in atoms_in(matrix))


def _chain(x: Atom, i: Index, j: Index) -> list[tuple[Expr, Index]]:
    """A product of matrices that are known to be invertible, each with its second index."""
    body, _ = opened(x, [i, j])
    steps, left = [], dict(body.powers)
    while i != j:
        here = [y for y in left if i in y.free]
        if len(here) != 1 or left.pop(here[0]) != 1 or len(here[0].free) != 2:
            return []
        if not has(here[0], "invertible"):
            return []
        (i,) = here[0].free - {i}
        steps.append((of(here[0]), i))
    return [] if left else steps


def _without_an_inverse(expr: Expr, bound: frozenset[Index]) -> Expr | None:
    for x in (x for x, e in expr.powers.items() if e == 1 and is_a(x, "inv")):
        rest = expr / of(x)
        for k in (k for k in (-2, -1) if x.at[k] in bound and x.at[-2] != x.at[-1]):
            b, i = x.at[k], x.at[-3 - k]
            others = bound - x.free
            choices = [(rest.where(lambda y, b=b: b in y.free), frozenset[Index]())]  # type: ignore[misc]
            for inside, over in choices + list(inner_sums(rest, others)):
                ends = inside.free - over - {b, *x.at[:-2]}
                if len(ends) != 1 or b in (rest / inside).free:
                    continue
                (j,) = ends
                matrix = at(x.table.parts[0], (*x.at[:-2], *((b, j) if k == -1 else (j, b))))
                found = packed(inside, over) if over else inside
                if found.bare is matrix.bare:
                    return total(rest / inside * found / matrix * delta(i, j), bound - over - {b})
    return None


def on_the_diagonal(expr: Expr) -> Expr:
    """A term in which each delta has made its two indices one, in all the other factors."""
    for x in expr.powers:
        if is_a(x, "delta"):
            return rename(expr / of(x), {x.at[1]: x.at[0]}) * of(x)
    return expr


def natural(expr: Expr) -> Axes:
    """An order for an expression's indices: that of the largest array in it."""
    orders = sorted((x.at for x in expr.powers), key=len, reverse=True)
    return (*dict.fromkeys(i for at in (*orders, sorted(expr.free)) for i in at if i != UNIT),)
