"""Written expressions, and the ways to put arrays together in NumPy and in LaTeX at once."""

from collections.abc import Sequence
from typing import NamedTuple

from ..notation import Binds, Code
from .terms import UNIT, Axes, Number

BRACKETS = r"\left({}\right)"


class Form(NamedTuple):
    """An expression as it is written."""

    text: Code
    math: Code | None  # in LaTeX; None where matrix notation has no way to say it
    ink: float  # one for each name, number and operation
    axes: Axes = ()  # of the array that the text gives
    mask: bool = False  # NumPy will not negate such an array, and adds two with "or"
    chain: bool = False  # is a bare product of matrices
    scale: Number = 1  # a number that has yet to be written in front


def ink(form: Form) -> float:
    return form.ink


def real(axes: Axes) -> Axes:
    return tuple([i for i in axes if i != UNIT])


def listed(items: Sequence[object]) -> str:
    return str(items[0]) if len(items) == 1 else f"({', '.join(map(str, items))})"


def in_math(tex: str | None, *forms: Form, binds: Binds = Binds.ATOM, hold: int = 0) -> Code | None:
    """LaTeX with the forms at #0, #1, each in brackets unless it binds as tightly as `hold`."""
    for i, form in enumerate(forms):
        if tex and f"#{i}" in tex:
            if form.math is None:
                return None
            inner = form.math.within(hold, BRACKETS)
            raised = f"#{i}^" in tex and ("^" in inner or "'" in inner) and inner[-1] not in ")]|"
            tex = tex.replace(f"#{i}", f"{{{inner}}}" if raised else inner)
    return Code(tex, binds) if tex else None


def joint(forms: Sequence[Form]) -> Axes:
    """The axes that some arrays broadcast to."""
    rank = max([len(form.axes) for form in forms])
    return tuple(map(max, zip(*[(UNIT,) * (rank - len(x.axes)) + x.axes for x in forms])))


def alike(forms: Sequence[Form]) -> bool:
    """Whether they combine entry by entry with no broadcasting, except of single numbers."""
    return len({form.axes for form in forms if real(form.axes)}) < 2


def applied(text: str, tex: str | None, cost: float, axes: Axes, *forms: Form) -> Form:
    """Some NumPy, with the forms at {0}, {1}; and the same in LaTeX, if that can be."""
    hold = Binds.ATOM if tex and "^" in tex else 0
    math = forms[0].math if tex == "#0" else in_math(tex, *forms, hold=hold)
    code = Code(text.format(*[form.text for form in forms]))
    return Form(code, math, cost + sum([form.ink for form in forms]), axes)


def linear(text: str, tex: str | None, cost: float, axes: Axes, form: Form) -> Form:
    """`applied`, for what only moves or adds up the entries of one array."""
    mask = form.mask and not text.startswith(("np.sum", "np.mean", "np.trace"))
    return applied(text, tex, cost, axes, form)._replace(mask=mask, scale=form.scale)


def transposed(form: Form) -> Form:
    text, axes = "{0:tight}.T" if len(form.axes) == 2 else "{0:tight}.mT", form.axes
    turned = linear(text, r"#0^{\top}", 1 + (form.ink > 2) / 10, (*axes[:-2], *axes[:-3:-1]), form)
    return turned._replace(math=turned.math and Code(turned.math, Binds.POWER))


def placed(form: Form, axes: Axes) -> Form:
    """The array, turned and given axes of length 1 until it broadcasts to these axes."""
    own, kept = form.axes, real(form.axes)

    def fits(own: Axes) -> bool:
        return len(own) <= len(axes) and all(i in (j, UNIT) for i, j in zip(own[::-1], axes[::-1]))

    if fits(own):
        return form
    if len(own) > 1 and fits((*own[:-2], *own[:-3:-1])):
        return transposed(form)
    if own != kept:
        text = "{0:tight}.ravel()" if len(kept) == 1 else "np.squeeze({0})"
        if own == (UNIT, *kept) and not form.mask:  # a batch of one
            text = "np.sum({0}, axis=0)"
        return placed(linear(text, "#0" if len(kept) < 2 else None, 1.5, kept, form), axes)
    if (order := tuple([i for i in axes if i in own])) != own:
        text = f"{{0:tight}}.transpose{(*map(own.index, order),)}"
        turned = transposed(form) if len(own) == 2 else linear(text, None, len(own), order, form)
        return placed(turned, axes)
    wide = tuple([i if i in own else UNIT for i in axes[axes.index(own[0]) :]])
    key = ", ".join("None" if i == UNIT else ":" for i in wide)
    return linear(f"{{0:tight}}[{key}]", "#0", 1 + len(wide), wide, form)


def matmul(a: Form, b: Form) -> Form:
    # A @ (B @ x) is A @ B @ x, and needs no brackets.
    regroups = b.chain and (len(a.axes) == 2 or len(a.axes) == 1 == len(b.axes))
    holds = [Binds.PRODUCT if ok else Binds.POWER for ok in (a.chain, regroups)]
    left = f"(1.0*{a.text:tight})" if a.mask and b.mask else a.text.within(holds[0])
    text = Code(f"{left} @ {b.text.within(holds[1])}", Binds.PRODUCT)
    first = a if a.axes[1:] else transposed(a._replace(axes=(UNIT, UNIT)))  # vectors are columns
    sides = [x.math and x.math.within(Binds.POWER - 2 * x.chain, BRACKETS) for x in (first, b)]
    tex = Code(rf"{sides[0]} \, {sides[1]}", Binds.PRODUCT) if all(sides) else None
    stack = joint([x._replace(axes=x.axes[:-2]) for x in (a, b)])
    axes = (*stack, *a.axes[-2:-1], *b.axes[1:][-1:])
    return Form(
        text, tex, a.ink + b.ink + 1, axes, False, bool(axes) > bool(stack), a.scale * b.scale
    )


def quotient(above: list[Form], below: list[Form]) -> str | None:
    """Factors above and below a line, in LaTeX."""

    def row(forms: list[Form], alone: bool = True) -> str:
        text, seen = "", False
        for form in forms:
            assert form.math
            array, bare = bool(real(form.axes)), form.chain and form is forms[-1] and not seen
            hold = 0 if alone and len(forms) == 1 else Binds.PRODUCT if bare else Binds.POWER
            piece = form.math.within(hold, BRACKETS)
            # Side by side, two arrays would mean a matrix product.
            gap = r" \odot " if seen and array else r" \cdot " if piece[0].isdigit() else r" \, "
            gap = " " if gap == r" \, " and piece.startswith(r"\left(") else gap
            text, seen = text + gap * bool(text) + piece, seen or array
        return text or "1"

    if not all(form.math for form in above + below) or not alike(above + below):
        return None
    if not below:
        return row(above, False)
    small = [form for form in above if not form.axes and form.ink < 2 and not form.chain]
    large = [form for form in above if all(form is not x for x in small)]
    tall = any(x.chain or x.ink > 8 or r"\frac" in str(x.math) for x in large)
    if tall and not any(x.axes or x.ink > 3 for x in below):
        front = Code(rf"\frac{{{row(small)}}}{{{row(below)}}}")  # better than a tall fraction
        return row([Form(front, front, 1), *large], False)
    return rf"\frac{{{row(above)}}}{{{row(below)}}}"
