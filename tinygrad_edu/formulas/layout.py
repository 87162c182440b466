"""From indices back to matrices: an expression as NumPy, with `@`, `outer`, `diag` and `mean`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from string import ascii_lowercase

from ..notation import Binds, Code
from .forms import Form, applied, in_math, ink, linear, listed, matmul, placed, real, transposed
from .regrouping import guarded
from .sums import length, natural, opened, parts, total
from .terms import (
    HALF,
    UNIT,
    Atom,
    Axes,
    Expr,
    Index,
    Number,
    Table,
    at,
    is_a,
    multiply,
    number,
    of,
    rename,
)
from .writing import Arrangement, Factor, Writer, first_sum

Bound = frozenset[Index]
DIAG = "np.diag({0})", r"\mathrm{diag}\left(#0\right)"
WORDS = re.compile(r"np\.[\w.]+|\.\w+|\w+=?|\[|:")


def _letters(*words: Axes) -> str:
    """The first argument of an einsum."""
    order = list(dict.fromkeys(i for word in words for i in word))
    *inputs, result = ("".join(ascii_lowercase[order.index(i)] for i in word) for word in words)
    return f"'{','.join(inputs)}->{result}'"


class Layout(Writer):
    """Writes expressions as NumPy. `names` has the text and LaTeX for each table with a name."""

    solves = False  # whether the user calls solve, and not inv
    diagonals = False  # whether to scale rows by np.diag, as books do in a Jacobian

    def __init__(self, written: Mapping[int, list[Expr]]) -> None:
        super().__init__(written)
        self.names: Mapping[Table, tuple[Code, Code]] = {}
        self._forms: dict[tuple[Expr, Axes], Form] = {}
        self._arranged: dict[tuple[Expr, Axes], Arrangement] = {}
        self._entries: dict[tuple[Atom, Axes, Number], Form] = {}

    def with_names(self, names: Mapping[Table, tuple[Code, Code]]) -> "Layout":
        other = Layout(self.written)
        other.names, other.decimals = names, self.decimals
        other.solves, other.diagonals = self.solves, self.diagonals
        return other

    def form(self, expr: Expr, axes: Axes) -> Form:
        if (expr, axes) not in self._forms:
            self._forms[expr, axes] = super().form(expr, axes)
        return self._forms[expr, axes]

    def exact(self, expr: Expr, axes: Axes, bare: bool = False) -> Form:
        """The expression as an array with just these axes."""
        form = self.bare(expr, axes) if bare else self.form(expr, axes)
        if form.axes == axes:
            return form
        if form.axes and real(form.axes) == real(axes):
            key = ", ".join(["None"] * (len(axes) - len(form.axes)))
            return linear(f"{{0:tight}}[{key}]", "#0", 2, axes, form)
        lengths = [self.form(number(1) if i == UNIT else length(i[0]), ()) for i in axes]
        shape, cost = listed([x.text for x in lengths]), 1 + sum(map(ink, lengths))
        if form.text in ("0", "1"):
            text = f"np.{'ones' if form.text == '1' else 'zeros'}({shape})"
            return linear(text, rf"\mathbf{{{form.text}}}", cost - 1, axes, form)
        ones = in_math(r"#0 \, \mathbf{1}", form, binds=Binds.PRODUCT, hold=Binds.PRODUCT)
        filled = linear(f"np.full({shape}, {{0}})", None, cost, axes, form)
        return filled._replace(math=None if form.axes else ones)

    def entry(self, x: Atom, axes: Axes, sign: Number = 1) -> Form:
        if (x, axes, sign) not in self._entries:
            summed = is_a(x, "sum")
            forms = self._sums(x, axes, sign) if summed else [placed(self._array(x, axes), axes)]
            self._entries[x, axes, sign] = _best(forms, x, axes)
        return self._entries[x, axes, sign]

    def _array(self, x: Atom, axes: Axes) -> Form:
        table, own = x.table, x.at
        if "symmetric" in table.facts:
            own = (*own[:-2], *sorted(own[-2:], key=lambda i: axes.index(i) if i in axes else 0))
        if table.shown and self.names and table not in self.names:  # LaTeX needs no line for it
            name = r"\mathrm{softmax}" if table.setting else r"\sigma"
            tex = name + r"\left(#0\right)" if table.setting in ((), (len(own) - 1,)) else None
            form = applied("_", tex, 0, own, self.exact(*table.parts[0]))
        elif table.head in ("name", "line"):
            form = Form(*self.names.get(table, (Code("_"), Code("_"))), 1, own)
        elif table.head == "delta":
            form = applied("np.eye({0})", "I", 1, own, self.form(length(own[0][0]), ()))
        elif table.head == "inv":
            form = applied("np.linalg.inv({0})", "#0^{-1}", 1, own, self.exact(*table.parts[0]))
        else:
            cost = max(len(WORDS.findall(re.sub(r"\{[^}]*\}", "", table.name))), 1)
            form = applied(
                table.name, table.math, cost, own, *(self.exact(*x) for x in table.parts)
            )
            if table.head in ("size", "number"):  # it may be n - 1, say
                loose = set(re.sub(r"\(.*\)", "", form.text))
                binds = (
                    Binds.SUM if " " in loose else Binds.PRODUCT if loose & {*"*/"} else Binds.ATOM
                )
                form = Form(Code(form.text, binds), Code(table.math or "_", binds), form.ink)
        form = form._replace(mask="mask" in table.facts)
        if (kept := (*dict.fromkeys(real(own)),)) == real(own):
            return form
        if len(own) == 2:  # an index that occurs twice picks a diagonal
            return linear(*DIAG, 1, kept, form)
        return linear(f"np.einsum({_letters(own, kept)}, {{0}})", None, len(own), kept, form)

    def factors(self, expr: Expr, axes: Axes) -> list[Factor]:
        """Some factors go together, as a sum and 1/n do in a mean."""
        found: list[Factor] = []
        for x, e in [pair for pair in expr.powers.items() if is_a(pair[0], "sum")]:
            body, bound = opened(x, axes)
            count = multiply(length(i[0]) for i in bound)
            level = all(y.free == body.free for y in body.powers)
            divided = all(expr.powers.get(y, 0) / e <= -n for y, n in count.powers.items())
            if abs(e) == HALF and {*body.powers.values()} == {2} and body.free == bound:
                inner = self.form(multiply(map(of, body.powers)), natural(body))
                norm = applied("np.linalg.norm({0})", r"\left\Vert #0 \right\Vert", 1, (), inner)
                found, expr = [*found, (x, norm, int(2 * e))], expr / of(x, e)
            elif level and divided and e.denominator == 1 == count.number:
                sign = expr.number if x is first_sum(expr) else 1
                means = self._reductions("mean", body * sign, bound, axes)
                found.append((x, _best(means, x, axes), e))
                expr *= count**e / of(x, e) * sign
        sizes = expr.where(lambda x: is_a(x, "size") and expr.powers[x] == -1 and x.table.parts)
        for named in self.names if len(sizes.powers) > 1 else ():
            if (
                named.head == "name"
                and multiply(length(i[0]) for i in real(named.axes)) is sizes**-1
            ):
                size = Form(Code(f"{self.names[named][0]}.size"), self.form(sizes**-1, ()).math, 2)
                return [
                    *found,
                    (sizes.first, size, -1),
                    *super().factors(expr / sizes, axes),
                ]
        return found + super().factors(expr, axes)

    def arranged(self, expr: Expr, axes: Axes) -> Arrangement:
        if (expr, axes) not in self._arranged:
            options = list(self._arrangements(expr, axes))
            best = min(options, key=lambda x: self.joined(*x).ink) if options[1:] else options[0]
            self._arranged[expr, axes] = best
        return self._arranged[expr, axes]

    def _arrangements(self, expr: Expr, axes: Axes) -> Iterator[Arrangement]:
        """A product factor by factor, and with some of its arrays written as one."""
        arrays, own = expr.where(lambda x: x.free), tuple([i for i in axes if i in expr.free])
        groups = list(self._matrices(expr, axes)) if axes[1:] and len(arrays.powers) > 1 else []
        both = [x for x in _on_top(arrays) if is_a(x, "name", "line") and len(x.free) == 2]
        turned = {x.at == axes[::-1] for x in both if "symmetric" not in x.table.facts}
        several = arrays.atom is None or arrays.atom.head != "entry"
        if several and own and own != axes[len(axes) - len(own) :]:  # widen it as a whole
            groups.insert(0, (arrays, placed(self.bare(arrays, own), axes)))
        elif several and len(own) == 2 == len(axes) and False not in turned:
            plain = super().arranged(expr, axes)
            if turned or self.joined(*plain).text.count(".T") > 1:  # turn it as a whole
                n, *sides = super().arranged(arrays, axes[::-1])
                groups.append((arrays, transposed(self.joined(1, *sides))._replace(scale=n)))
        for inside, form in groups:
            stand_in = Table("line", form.axes).entry
            self._entries[stand_in.first, axes, 1] = form
            yield super().arranged(expr / inside * stand_in, axes)
        if not (groups and len(own) == 2 and turned == {True}):
            yield super().arranged(expr, axes)

    def _matrices(self, expr: Expr, axes: Axes) -> Iterator[tuple[Expr, Form]]:
        """Groups of factors that have a word of their own, such as two vectors' outer product."""
        i, j = axes[-2:]
        u, v = expr.where(lambda x: x.free == {i}), expr.where(lambda x: x.free == {j})
        eye = expr.where(lambda x: is_a(x, "delta") and x.free == {i, j})
        matrix = expr.where(lambda x: j in x.free)
        if eye.powers and (u.powers or v.powers):
            yield eye * u * v, self._diagonal(u * rename(v, {j: i}), i, j)
        elif u.powers and v.powers:
            a, b = self.exact(u, (i,), True), self.exact(v, (j,), True)
            outer = applied("np.outer({0}, {1})", None, 1, (i, j), a, b)
            tex = matmul(a._replace(axes=(i, UNIT)), transposed(b._replace(axes=(j, UNIT)))).math
            yield u * v, outer._replace(math=tex, scale=a.scale * b.scale, mask=a.mask and b.mask)
            yield u * v, matmul(self.exact(u, (i, UNIT), True), self.exact(v, (UNIT, j), True))
        elif u.powers and self.diagonals and len(axes) == 2 and is_a(matrix.atom, "name"):
            yield u * matrix, matmul(self._diagonal(u, i, i), self.exact(matrix, axes, True))
        elif u.powers and not (u.atom and u.atom.table) and u is not expr.where(lambda x: x.free):
            yield u, self.bare(u, axes)

    def _diagonal(self, vector: Expr, i: Index, j: Index) -> Form:
        welcome = self.diagonals and i == j  # books would rather multiply by it than broadcast
        return linear(*DIAG, -1 if welcome else 1, (i, j), self.exact(vector, (i,), True))

    def _sums(self, x: Atom, axes: Axes, sign: Number) -> list[Form]:
        """The ways to write a Σ: as a product of matrices, or else an einsum; and as np.sum."""
        body, bound = opened(x, axes)
        body, out = guarded(body * sign), tuple([i for i in axes if i in x.free])
        layouts = [out]
        if len(out) < 2 and any(UNIT in t.axes for t in x.tables):  # there are columns about
            layouts += [(*out, UNIT), (UNIT, *out)] if out else [(UNIT, UNIT)]
        found = [
            f
            for shape in layouts
            for b in sorted(bound)
            for f in self._products(body, bound, b, shape)
        ]
        forms = [placed(form, axes) for form in found or self._einsum(body, out)]
        return [*forms, *self._reductions("sum", body, bound, axes)]

    def _einsum(self, body: Expr, out: Axes) -> list[Form]:
        groups: dict[Bound, Expr] = {}
        for x, e in body.powers.items():
            groups[x.free] = of(x, e) * groups.get(x.free, 1)
        forms = [self.numeric(self.exact(group, natural(group))) for group in groups.values()]
        spec = _letters(*map(natural, groups.values()), out)
        text = f"np.einsum({spec}, {', '.join(f'{{{k}}}' for k in range(len(forms)))})"
        form = applied(text, None, len(spec) - 4, out, *forms)
        return [form._replace(scale=body.number)] * (len(groups) > 1)

    def _products(self, body: Expr, bound: Bound, b: Index, layout: Axes) -> Iterator[Form]:
        """The sum as a matrix product whose inner index is b."""
        inner, stack = bound - {b}, layout[:-2]
        pieces = [total(*part) for part in parts(body, inner)]
        pieces += [of(x, e) for x, e in body.powers.items() if x.free.isdisjoint(inner)]
        row, column = layout[-2:] if layout[1:] else (*layout, UNIT, UNIT)[:2]
        left = multiply(x for x in pieces if row in x.free) * body.number
        right = multiply(x for x in pieces if column in x.free)
        middle = [x for x in pieces if x.free.isdisjoint([row, column])]
        between = multiply(middle)
        splits = [(left, right * between), (left * between, right)][: 1 + bool(middle)]
        if row == column:  # a dot product
            splits = [
                (left * x, between / x)
                for x in sorted(middle, key=lambda x: x.size)
                if len(middle) < 3
            ]
            splits += [
                (left * of(y), of(y)) for y in between.powers if between is of(y, 2) and y.table
            ]
        splits += [(-a, -c) for a, c in splits if body.number < 0]
        shapes = (*layout[: -1 if layout[1:] else None], b), (*stack, b, *layout[1:][-1:])
        for pair in splits if column not in left.free else ():
            if all(b in x.free and (x.free >= {*stack} or x.free.isdisjoint(stack)) for x in pair):
                a, c = (
                    self.exact(x, shape[len(stack) * x.free.isdisjoint(stack) :], True)
                    for x, shape in zip(pair, shapes)
                )
                yield (product := matmul(a, c))
                if self.solves and (x := pair[0].atom) and is_a(x, "inv") and not stack:
                    matrix = self.exact(at(x.table.parts[0], x.at), a.axes)
                    solved = applied("np.linalg.solve({0}, {1})", None, 0.9, layout, matrix, c)
                    yield solved._replace(math=product.math, scale=product.scale)
        if (
            self.diagonals
            and between.free == {b}
            and left.free == {row, b}
            and right.free == {b, column}
        ):
            scaled = matmul(self.exact(left, (row, b), True), self._diagonal(between, b, b))
            yield matmul(scaled, self.exact(right, (b, column), True))

    def _reductions(self, name: str, body: Expr, bound: Bound, axes: Axes) -> Iterator[Form]:
        """The sum as np.sum or np.mean of the array that has every index."""
        x, own = body.atom, natural(body)
        if name == "sum" and x and len(x.at) == 2 and len(bound) == 1 and {*x.at} == bound:
            matrix = self.exact(x.table.entry * body.number, x.table.axes, True)
            yield linear("np.trace({0})", r"\mathrm{tr}\left(#0\right)", 1, (), matrix)
        # An array with more axes than any of its factors could be huge.
        cost = 1 + 20 * (len(own) > max([len(y.free) for y in body.powers]))
        out = tuple([i for i in axes if i in own])
        orders = [own, (*sorted(bound), *out), (*out, *sorted(bound))]
        orders += [own[::-1]] * (len(own) == 2)
        if len(own) == 1 and any(UNIT in t.axes for t in body.tables):  # a column, or a row
            orders += [(*own, UNIT), (UNIT, *own)]
        for order in dict.fromkeys(orders) if cost == 1 else [own]:
            inner = self.exact(body, order, True)
            along = f", axis={listed([k for k, i in enumerate(order) if i in bound])}"
            for keep in (False, True) if out else [True] * (UNIT in order and bool(axes)):
                left = tuple([UNIT if i in bound else i for i in order if keep or i not in bound])
                text = f"np.{name}({{0}}{along}{', keepdims=True' * keep})"
                yield placed(linear(text, None, cost + len(bound) + keep, left, inner), axes)
            if not out:
                yield linear(f"np.{name}({{0}})", None, cost, (), inner)


def _best(forms: Iterable[Form], x: Atom, axes: Axes) -> Form:
    """The shortest, counting the axes of length 1 that would have to be put back."""
    whole = x.free == {*real(axes)}
    return min(forms, key=lambda y: (y.ink + 3 * (whole and y.axes != axes), y.scale < 0))


def home(expr: Expr) -> Axes:
    """The axes that an expression has by nature: those of a row, say, if it is made of rows."""
    orders = [x.at for x in _on_top(expr) if len(real(x.at)) == len(expr.free)]
    fitting = (
        order for order in sorted(orders, key=len, reverse=True) if {*real(order)} == expr.free
    )
    return next(fitting, (*sorted(expr.free, key=lambda i: i[1]),))


def _on_top(expr: Expr) -> list[Atom]:
    """The atoms of an expression, through its brackets and functions but not under its sums."""
    found = list(expr.powers)
    for x in found:  # grows as we go
        found += [y for arg in x.args for y in arg.powers]
    return found
