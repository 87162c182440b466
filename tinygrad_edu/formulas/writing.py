"""What every notation shares: the order of terms and factors, signs, fractions and functions."""

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction

from ..notation import Binds, Code, escape, infix, spell
from ..ops import TABLE
from .forms import BRACKETS, Form, alike, applied, in_math, joint, quotient, real
from .regrouping import guarded
from .terms import HALF, Atom, Axes, Expr, Number, atoms_in, is_a, is_mask, of

RELATIONS = {"less": "<", "greater": ">", "equal": "=", "not_equal": r"\neq"}
RELATIONS |= {"less_equal": r"\leq", "greater_equal": r"\geq", "logical_or": r"\vee"}
OPPOSITES = {"less": "greater_equal", "greater": "less_equal", "equal": "not_equal"}
OPPOSITES |= {b: a for a, b in OPPOSITES.items()}
WORDS = {x: rf"\{x}" for x in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "log", "exp", "det")}
WORDS |= {"maximum": r"\max", "minimum": r"\min", "heaviside": "H", "sigmoid": r"\sigma"}
SHAPES = {name: rf"\left[#0 {sign} #1\right]" for name, sign in RELATIONS.items()}
SHAPES |= {"abs": r"\left|#0\right|", "logical_not": r"\left(1 - #0\right)", "power": "#0^{#1}"}
SHAPES |= {"relu": r"\max\left(#0, 0\right)"}

Factor = tuple[Atom, Form, Number]  # what it is sorted by, how it is written, and its exponent
Arrangement = tuple[Number, list[Form], list[Form]]  # a number, and what is above and below a line


def _place(x: Atom) -> tuple[object, ...]:
    """Inputs first, then each output beside its slope, as in x*y*(1 - y)*(t - y)."""
    inside = [y for term in x.args for y in term.powers] if x.head == "add" else [x]
    named = [y.table for y in inside if is_a(y, "name")]
    unnamed = any(y.table and y.table.shown for y in inside)
    late = any(y.table and not is_a(y, "name", "size", "number") for y in inside) > unnamed
    latest = max([t.age for t in named if t.definition], default=-math.inf)
    latest = math.inf if unnamed or (x.args and x.head != "add") else latest
    kind = 0 if is_a(x, "number", "size") else 1 if x.table else 3 if x.head == "add" else 2
    oldest = min([t.age for t in named], default=0)
    return (
        late,
        bool(x.free),
        latest,
        kind,
        len(inside),
        len(x.free),
        oldest,
        x.table.age if x.table else x.serial,
    )


def _rank(term: Expr, whole: Atom) -> tuple[object, ...]:
    """The order of terms: 1 - y, y - t, A + A.T, and np.diag(p) - np.outer(p, p)."""
    diagonal = any(is_a(x, "delta") for x in term.powers) > any(
        t.head == "sum" for t in whole.tables
    )
    computed = any(t.definition or t.head not in ("name", "size") for t in term.tables)
    degree = sum(term.powers.values()) * (term.tables == whole.tables)
    turned = sum(list(x.at) != sorted(x.at, key=lambda i: i[1]) for x in term.powers)
    return bool(term.powers), not diagonal, not computed, degree, turned, term.serial


def first_sum(expr: Expr) -> Atom | None:
    return next((x for x, e in expr.powers.items() if e == 1 and is_a(x, "sum")), None)


class Writer:
    """A subclass says how to write an `entry`. `written` holds each sum that the user wrote."""

    times = "*"

    def __init__(self, written: Mapping[int, list[Expr]], decimals: bool = False) -> None:
        self.written, self.decimals = written, decimals

    def entry(self, x: Atom, axes: Axes, sign: Number = 1) -> Form:
        raise NotImplementedError

    def form(self, expr: Expr, axes: Axes) -> Form:
        """The expression as an array that broadcasts to these axes."""
        n, above, below = self.arranged(guarded(expr), axes)
        form, x = self.joined(n, above, below), expr.atom
        if x and x.head == "add" and n != 1 and (abs(n) != 1 or x.outline not in self.written):
            terms = [term * n for term in self._bracket(x, False)[1]]
            if (scale := self._bracket(x, False)[0] * n) != expr.number:
                terms = [term * (Fraction(expr.number) / scale) for term in terms]
            return min(self.sum(terms, axes, False), form, key=lambda form: form.ink)
        return form

    def bare(self, expr: Expr, axes: Axes) -> Form:
        """The same without its number, which is left in `scale`."""
        n, above, below = self.arranged(guarded(expr), axes)
        return self.joined(1, above, below)._replace(scale=n)

    def numeric(self, form: Form) -> Form:
        """As numbers, even if it is a mask, and with its scale written."""
        form = self.joined(form.scale, [form._replace(scale=1)], [])
        if form.mask and self.times == "*":
            return Form(infix("*", Code("1.0"), form.text), form.math, form.ink + 2, form.axes)
        return form

    def _bracket(self, x: Atom, flip: bool) -> tuple[Fraction, list[Expr]]:
        """The multiple of a sum that is to be written, and its terms in order."""
        order = {term.outline: k for k, term in enumerate(self.written.get(x.outline, ()))}
        terms = sorted(x.args, key=lambda t: (order.get(t.outline, 99), _rank(t, x)))
        numbers = [Fraction(term.number) for term in terms]
        if order.get(terms[0].outline) == 0:
            scale = self.written[x.outline][0].number / numbers[0]
        else:
            below, above = (n.denominator for n in numbers), (n.numerator for n in numbers)
            scale, largest = Fraction(math.lcm(*below), math.gcd(*above)), max(map(abs, numbers))
            scale = (scale if scale * largest <= 24 else 1 / largest) * (
                1 if numbers[0] > 0 else -1
            )
            scale = -scale if flip and min(numbers) < 0 < max(numbers) else scale
        return scale, [term * scale for term in terms]

    def sum(self, terms: list[Expr], axes: Axes, keep_order: bool) -> Form:
        pairs = [(term, self.form(term, axes)) for term in terms]
        # A long term may lead with a minus that comes from the user's own: -X.T @ (t - y) + lam*w.
        theirs = first_sum(terms[0]) and any(x.outline in self.written for x in atoms_in(terms[0]))
        plus = [k for k, (_, form) in enumerate(pairs) if form.text[0] != "-"]
        if plus and not (keep_order or theirs):
            pairs.insert(0, pairs.pop(plus[0]))
        (_, whole), *rest = pairs
        for term, form in rest:
            sign = "-" if form.text[0] == "-" else "+"
            form = self.form(-term, axes) if sign == "-" else form
            both = [self.numeric(whole) if form.mask else whole, form]
            tex = None
            if whole.math and form.math and alike(both):
                tex = Code(
                    f"{whole.math} {sign} {form.math.within(Binds.PRODUCT, BRACKETS)}", Binds.SUM
                )
            whole = Form(
                infix(sign, both[0].text, form.text), tex, both[0].ink + form.ink + 1, joint(both)
            )
        return whole

    def arranged(self, expr: Expr, axes: Axes) -> Arrangement:
        brackets = expr.where(lambda x: x.head == "add" and expr.powers[x].denominator == 1)
        shown = {x: self._bracket(x, False) for x in brackets.powers}
        outside = Fraction(expr.number) / math.prod(
            shown[x][0] ** e for x, e in brackets.powers.items()
        )

        def with_sign(sign: int) -> tuple[Fraction, list[Factor]]:
            found = self.factors(expr.bare / brackets * sign, axes)
            scales = [Fraction(form.scale) ** e for _, form, e in found if e.denominator == 1]
            return Fraction(outside * sign * math.prod(scales)), found

        n, found = with_sign(1)
        if n < 0 and first_sum(expr) and (other := with_sign(-1))[0] > 0:
            n, found = other  # a bracket under the Σ has taken the minus
        for x in sorted(brackets.powers, key=lambda x: not shown[x][1][0].powers):
            # -(a - b) is b - a, but -y*(1 - y) stays.
            beside = any(y.tables & x.tables for y in expr.powers if y is not x)
            if n < 0 and brackets.powers[x] == 1 and (shown[x][1][0].powers or not beside):
                turned = self._bracket(x, True)
                n, shown[x] = n * shown[x][0] / turned[0], turned
        for x, e in brackets.powers.items():
            found.append((x, self.sum(shown[x][1], axes, x.outline in self.written), e))
        sides: tuple[list[Form], list[Form]] = [], []
        for _, form, e in sorted(found, key=lambda factor: (_place(factor[0]), factor[1].text)):
            form = form._replace(scale=1) if e.denominator == 1 else form
            sides[e < 0].append(self.power(form, abs(e)))
        return n, *sides

    def factors(self, expr: Expr, axes: Axes) -> list[Factor]:
        """The factors of a product whose number is 1, or -1 for its first Σ to take in."""
        found: list[Factor] = []
        for x, e in expr.powers.items():
            if x.head == "exp":
                found.append((x, self.function("exp", [self.form(x.args[0] * e, axes)]), 1))
            elif x.head in ("add", "group"):
                found.append((x, self.form(x.args[0] if x.head == "group" else of(x), axes), e))
            elif x.table:
                found.append(
                    (x, self.entry(x, axes, expr.number if x is first_sum(expr) else 1), e)
                )
            else:
                found.append((x, self._call(x, axes), e))
        return found

    def _call(self, x: Atom, axes: Axes) -> Form:
        name, args, inner = x.head, x.args, x.args[0].atom
        sure = inner and not any("risky" in t.facts for t in inner.tables)  # NaN fails every test
        if name == "logical_not" and inner and sure and inner.head in OPPOSITES:
            name, args = OPPOSITES[inner.head], inner.args
        forms = [self.form(arg, axes) for arg in args]
        tests = len(forms) if is_mask(x) else name == "where"
        forms[tests:] = map(self.numeric, forms[tests:])
        return self.function(name, forms)._replace(mask=is_mask(x))

    def function(self, name: str, forms: list[Form]) -> Form:
        text = spell(TABLE[name].forward, [form.text for form in forms])
        text = Code(text.replace("absolute", "abs", 1)) if name == "abs" else text
        places = BRACKETS.replace("{}", ", ".join(f"#{i}" for i in range(len(forms))))
        tex, binds = SHAPES.get(name) or (WORDS.get(name) or escape(name)) + places, Binds.ATOM
        if name == "where":
            dot = r"\odot" if forms[0].axes else r"\,"
            rest = rf" + \left(1 - #0\right) {dot} #2" * (forms[2].text != "0")
            tex, binds = f"#0 {dot} #1{rest}", Binds.SUM if rest else Binds.PRODUCT
        elif name == "exp" and forms[0].ink < 6 and r"\frac" not in (forms[0].math or ""):
            tex, binds = "e^{#0}", Binds.POWER
        hold = Binds.ATOM if name == "power" else Binds.POWER if name == "where" else 0
        math = in_math(tex if alike(forms) else None, *forms, binds=binds, hold=hold)
        return Form(text, math, 1 + sum([form.ink for form in forms]), joint(forms))

    def power(self, base: Form, e: Number) -> Form:
        if e == 1:
            return base
        base = self.numeric(base)
        if e == HALF:
            return applied("np.sqrt({0})", r"\sqrt{#0}", 1, base.axes, base)
        shown = str(float(e) if e.denominator == 2 else e)
        text = infix("**", base.text, Code(shown, Binds.PRODUCT if "/" in shown else Binds.ATOM))
        entrywise = r"\odot " * (len(real(base.axes)) > 1)  # or it would be a matrix power
        tex = in_math(f"#0^{{{entrywise}{e}}}", base, binds=Binds.POWER, hold=Binds.ATOM)
        return Form(text, tex, base.ink + 2.05, base.axes)

    def _numerals(self, n: Number) -> list[list[Form]]:
        """A positive number, as what goes above and below the line."""
        p, q = n.numerator, n.denominator
        decimal = Decimal(p) / Decimal(q)
        exact = decimal.as_integer_ratio() == (p, q) and q > 2 and (self.decimals or q > 1000)
        if exact or max(p, q) >= 2**40:
            digits, _, power = (text := repr(float(decimal))).partition("e")
            tex = rf"{digits} \times " * (digits != "1") + f"10^{{{int(power or 0)}}}"
            return [[Form(Code(text), Code(tex if power else text), 1.1)], []]
        return [[Form(Code(str(x)), Code(str(x)), 1 + (x > 9) / 10)] * (x != 1) for x in (p, q)]

    def joined(self, n: Number, above: list[Form], below: list[Form]) -> Form:
        if n == 1 and len(above) == 1 and not below:
            return above[0]
        top, bottom = self._numerals(abs(n))
        if not top and (not above or (n < 0 and above[0].mask and self.times == "*")):
            top = [Form(Code("1"), Code("1"), 0.98)]
        above, below = top + above, bottom + below
        every = above + below
        # `2*X.T @ r` means the same however it is grouped; `y*X.T @ r` does not.
        lone = sum([bool(form.axes) for form in every]) <= 1
        bare = [x.chain and lone and (x is above[-1] or bool(x.axes)) for x in above]
        holds = [Binds.PRODUCT if ok else Binds.POWER for ok in bare]
        text = "-" * (n < 0) + self.times.join(x.text.within(k) for x, k in zip(above, holds))
        if below:
            under = self.times.join(form.text.within(Binds.POWER) for form in below)
            text += f"/({under})" if below[1:] else f"/{under}"
        binds = Binds.PRODUCT if every[1:] or bare[0] else Binds.SIGN if n < 0 else Binds.ATOM
        tex = quotient(above, below)
        cost = sum([form.ink + 1 for form in every]) - 1 + (n < 0 and not top)
        mask = n == 1 and all(form.mask for form in every)
        return Form(
            Code(text, binds),
            Code("-" * (n < 0) + tex, binds) if tex else None,
            cost,
            joint(every),
            mask,
        )
