"""Expressions entry by entry, with a Σ for each sum, as a lecture writes them."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, count

from ..exercises import Axis
from ..notation import Binds, Code, escape
from .forms import BRACKETS, Form
from .layout import Layout
from .quantities import TODAY
from .terms import UNIT, Atom, Axes, Index, Number, Table, Whole, at
from .wholes import Cut, Span
from .writing import RELATIONS, Writer

SIGNS = {r"\neq": "≠", r"\leq": "≤", r"\geq": "≥", r"\vee": "or"}
WORDS = {"maximum": "max", "minimum": "min", "heaviside": "H", "sigmoid": "σ", "argsort": "order"}


IN_INDICES = {"·": r"\cdot ", "⌊": r"\lfloor ", "⌋": r"\rfloor ", " mod ": r" \bmod "}


def _plain(text: str, tex: str, binds: Binds = Binds.ATOM) -> Form:
    return Form(Code(text, binds), Code(tex, binds), 1)


class Indexed(Writer):
    """`cases` is the size that is lettered n. The letters in `taken` mean something else."""

    times = " "

    def __init__(self, layout: Layout, cases: Axis | None, taken: Iterable[str]) -> None:
        super().__init__(layout.written, layout.decimals)
        self.layout, self.cases, self.busy = layout, cases, set(taken)
        self.letters: dict[Index, str] = {UNIT: ""}

    def index(self, size: Axis, text: str) -> Index:
        index = next((i for i, x in self.letters.items() if (i[0], x) == (size, text)), None)
        self.letters[index or (size, 1000 + len(self.letters))] = text
        return index or (size, 999 + len(self.letters))

    def fresh(self, axes: Iterable[Index], first: str = "") -> Axes:
        """A letter that is not in use for each of the axes."""
        found = []
        for i in axes:
            spare = chain(
                first, "n" * (i[0] == self.cases), "ijklmpqrsabcuv", (f"i{k}" for k in count(1))
            )
            letter = "" if i == UNIT else next(x for x in spare if x not in self.busy)
            self.busy.add(letter)
            found.append(self.index(i[0], letter) if letter else UNIT)
        return tuple(found)

    def release(self, indices: Iterable[Index]) -> None:
        self.busy -= {self.letters[i] for i in indices}

    def subscripted(self, base: Form, indices: Sequence[Index]) -> Form:
        texts = [self.letters[i] for i in indices if i != UNIT]
        if not texts:
            return base
        simple = all(len(x) == 1 and x.isalpha() for x in texts)
        below = "".join(texts) if simple else ",".join(texts).replace(" ", "").replace("*", "")
        below = below.replace("mod", " mod ")
        text = f"{base.text:tight}_{below if simple or len(below) == 1 else f'({below})'}"
        tex = base.math.within(Binds.ATOM, BRACKETS) if base.math else ""
        for sign, word in IN_INDICES.items():
            below = below.replace(sign, word)
        if tex.startswith(r"\left(\frac{\partial"):  # an entry of a gradient
            top, bottom = str(base.math).rsplit(r"\partial ", 1)
            return _plain(text, rf"{top}\partial {self.under(bottom[:-1], indices)}}}")
        if re.fullmatch(r"[^_^]*_\{[^^]*\}", tex):  # a name that has a subscript already
            return _plain(text, f"{tex[:-1]},{below}}}")
        return _plain(text, f"{{{tex}}}_{{{below}}}" if "_" in tex else f"{tex}_{{{below}}}")

    def under(self, tex: str, indices: Sequence[Index]) -> str:
        return str(self.subscripted(_plain("", tex), indices).math)

    def over(self, sign: str, tex: str, indices: Axes, body: Form) -> Form:
        """A Σ or a maximum. It reaches to the end of its product."""
        assert body.math
        letters = [self.letters[i] for i in indices if i != UNIT]
        self.release(indices)
        text = "".join(f"{sign}_{x} " for x in letters) + body.text.within(Binds.PRODUCT)
        tex = f"{tex}_{{{','.join(letters)}}} " * bool(letters) + body.math.within(
            Binds.PRODUCT, BRACKETS
        )
        return _plain(text, tex, Binds.PRODUCT)._replace(chain=True, scale=body.scale)

    def function(self, name: str, forms: list[Form]) -> Form:
        found, texts = super().function(name, forms), [form.text for form in forms]
        if name in RELATIONS:
            text = Code(f"[{texts[0]} {SIGNS.get(RELATIONS[name], RELATIONS[name])} {texts[1]}]")
        elif name == "where":
            a, b = (x.within(Binds.POWER) for x in texts[1:])
            rest = f" + (1 - {texts[0]}) {b}" * (b != "0")
            text = Code(f"{texts[0]} {a}{rest}", Binds.SUM if rest else Binds.PRODUCT)
        elif name == "power":
            text = Code(f"{texts[0]:tight}^{texts[1]:tight}", Binds.POWER)
        else:
            special = {"abs": "|{}|", "logical_not": "(1 - {})", "relu": "max({}, 0)"}
            text = Code(special.get(name, WORDS.get(name, name) + "({})").format(", ".join(texts)))
        return found._replace(text=text)

    def power(self, base: Form, e: Number) -> Form:
        found = super().power(base, e)
        if found.text.startswith("np.sqrt"):
            return found._replace(text=Code(f"√{base.text:tight}", Binds.POWER))
        raised = {1: "", 2: "²", 3: "³"}.get(e, f"^{e}" if e.denominator == 1 else f"^({e})")  # type: ignore[call-overload]
        return (
            found._replace(text=Code(f"{base.text:tight}{raised}", Binds.POWER)) if raised else base
        )

    def _of(self, whole: Whole, texts: Sequence[str]) -> Form:
        indices = (UNIT if i == UNIT else self.index(i[0], x) for i, x in zip(whole.axes, texts))
        return self.form(at(whole, (*indices,)), ())

    def _as_matrix(self, whole: Whole) -> Form:
        """A whole array: in matrix notation if that can be, or else with a dot for each index."""
        form = self.layout.exact(*whole)
        if (
            form.math is None
            or any(t.shown or t.head == "size" for t in whole.entry.tables)
            or "np." in form.text.replace("np.linalg.inv", "")
        ):
            return self._of(whole, ["·"] * len(whole.axes))
        text = (
            form.text.replace(" @ ", " ")
            .replace(".T", "ᵀ")
            .replace("np.linalg.", "")
            .replace("*", " ⊙ " if "odot" in form.math else " ")
        )
        return Form(Code(text, form.text.binds), form.math, 1)

    def _called(self, name: str, forms: Sequence[Form]) -> Form:
        inside = (
            ", ".join(form.text for form in forms),
            ", ".join(form.math or "" for form in forms),
        )
        tex = {"sigmoid": r"\sigma", "det": r"\det"}.get(name) or escape(name)
        return _plain(
            f"{WORDS.get(name, name)}({inside[0]})", tex + BRACKETS.replace("{}", inside[1])
        )

    def entry(self, x: Atom, axes: Axes, sign: Number = 1) -> Form:
        table, here = x.table, [self.letters.get(i, "·") for i in x.at]
        first = table.parts[0] if table.parts else None
        if "sigmoid" in table.facts and table not in self.layout.names:
            return self._called("sigmoid", [self._of(first, here)])
        if "softmax" in table.facts and table not in self.layout.names:
            row = ["·" if k in table.setting else letter for k, letter in enumerate(here)]
            inner = self._as_matrix(first) if set(row) == {"·"} else self._of(first, row)
            return self.subscripted(
                self._called("softmax", [inner]), [x.at[k] for k in table.setting]
            )
        if table in self.layout.names:
            text, tex = self.layout.names[table]
            return self.subscripted(Form(text, tex, 1), x.at)
        match table.head:
            case "size" | "number":
                text = (
                    table.name.replace("np.", "")
                    .replace(TODAY, "")
                    .replace("pi", "π")
                    .replace("*", " ")
                )
                return _plain(
                    table.math if table.parts else text,
                    table.math,
                    self.layout.entry(x, ()).text.binds,
                )
            case "sum":
                body = table.parts[0]
                bound = self.fresh(body.axes[len(x.at) :])
                return self.over("Σ", r"\sum", bound, self.bare(at(body, x.at + bound) * sign, ()))
            case "delta":
                return self.subscripted(
                    _plain("δ", r"\delta"), sorted(x.at, key=self.letters.__getitem__)
                )
            case "one_hot":
                return self._equal(self._of(first, here), here[-1])
            case "arange":
                return _plain(here[0], here[0])
            case "inv":
                inner = self._as_matrix(first)
                tex = f"{{{inner.math.within(Binds.ATOM, BRACKETS)}}}^{{-1}}"  # type: ignore[union-attr]
                return self.subscripted(_plain(f"{inner.text:tight}⁻¹", tex, Binds.POWER), x.at)
            case "max" | "min" | "first_max":
                along = range(len(first.axes)) if table.setting is None else table.setting
                bound = self.fresh([first.axes[k] for k in along], "abuv" if len(along) > 1 else "")
                texts = list(here)
                for k, i in sorted(zip(along, bound)):  # without keepdims, it has no place yet
                    texts[k : k + (len(here) == len(first.axes))] = [self.letters[i]]
                word = table.head[-3:]
                return self.over(word, rf"\{word}", bound, self._of(first, texts))
            case "cumsum":
                (i,) = self.fresh([first.axes[table.setting]])
                texts = [self.letters[i] if k == table.setting else y for k, y in enumerate(here)]
                body = self._of(first, texts)
                self.release([i])
                limit = self.index(i[0], f"{{{self.letters[i]}≤{here[table.setting]}}}")
                found = self.over("Σ", r"\sum", (limit,), body)
                return found._replace(math=Code(found.math.replace("≤", r" \leq "), Binds.PRODUCT))  # type: ignore[union-attr]
            case "windows" | "overlap_add":
                return self._windowed(table, here)
            case "index" | "scatter" if found := self._cut(table, here):
                return found
            case "concatenate" | "stack":
                k, joined = table.setting, table.head == "concatenate"
                parts = [
                    self._of(part, [*here[:k], *"·" * joined, *here[k + 1 :]])
                    for part in table.parts
                ]
                text, tex = (", ".join(form[n] or "" for form in parts) for n in (0, 1))  # type: ignore[misc]
                return self.subscripted(
                    _plain(f"[{text}]", rf"\left[{tex}\right]"), x.at[k : k + 1]
                )
            case "array":
                return self.subscripted(_plain(table.setting, escape(table.setting)), x.at)
            case "logabsdet":
                inner = self._called("det", [self._as_matrix(first)])
                return self.function("log", [self.function("abs", [inner])])
        name = {
            "call": table.setting,
            "reshape": "vec" if len(x.at) == 1 else "fold",
            "scatter": "put",
            "index": "pick",
        }.get(table.head, table.head)
        arrays = [
            part
            for part in table.parts
            if not any(t.head == "size" for t in part.entry.tables if not part.axes)
        ]
        arrays = arrays[:1] if table.head in ("reshape", "scatter") else arrays
        return self.subscripted(self._called(name, [*map(self._as_matrix, arrays)]), x.at)

    def _equal(self, a: Form, b: str) -> Form:
        b = b.replace("*", "")
        return _plain(f"[{a.text} = {b}]", rf"\left[{a.math} = {b}\right]")

    def _windowed(self, table: Table, here: list[str]) -> Form:
        axes, steps, array, tiled = table.setting
        texts = here[: len(array.axes)]
        if table.head == "windows":
            for axis, step, within in zip(axes, steps, here[len(array.axes) :]):
                start, whole = texts[axis], within.partition(" mod ")[0]
                parts = [whole] if start == f"⌊{whole}/{step}⌋" else [_scaled(step, start), within]
                texts[axis] = " + ".join(filter(None, parts)) or "0"
            return self._of(array, texts)
        if tiled:  # each entry is in just one window
            for axis, step in zip(axes, steps):
                texts[axis] = f"⌊{here[axis]}/{step}⌋"
                texts.append(f"{here[axis]} mod {step}")
            return self._of(array, texts)
        # Entry i gets a share from place a of the window that starts at i - a.
        within = self.fresh(array.axes[len(here) :], "abuv")
        for axis, step, i in zip(axes, steps, within):
            start = " - ".join(filter(None, [texts[axis], self.letters[i]]))
            texts[axis] = start if step == 1 else f"({start})/{step}"
        body = self._of(array, texts + [self.letters[i] for i in within])
        return self.over("Σ", r"\sum", within, body)

    def _cut(self, table: Table, here: list[str]) -> Form | None:
        """A slice moves an index along, and a list of positions looks one up."""
        cut: Cut = table.setting
        array, lists = cut.array, [part for part in cut.parts if type(part) is Whole]
        if any(type(x) is bool for x in cut.parts) or any(
            self.layout.exact(*x).mask for x in lists
        ):
            return None
        rank = max((len(part.axes) for part in lists), default=0)
        if lists and (
            table.head == "scatter" or type(cut.parts[0]) is not Whole and len(lists) > 1
        ):
            return None
        left, texts, tests = list(here), [], []
        block: list[str] = []
        for part in cut.parts:
            if table.head == "index" and type(part) is Whole:
                block, left = block or left[:rank], left[rank * (not block) :]
                looked_up = self._of(part, block[rank - len(part.axes) :])
                texts.append(looked_up.text.replace(",", ";"))
            elif type(part) is Span:
                start, step = part.start.replace(TODAY, ""), part.step or "1"
                letter = left.pop(0) or "0"
                if step[0] == "-":
                    texts.append(f"{start or 'last'} - {_scaled(step[1:], letter)}")
                elif table.head == "index":
                    texts.append(
                        " + ".join(filter(None, [_scaled(step, letter), start])).replace(
                            "+ -", "- "
                        )
                    )
                else:
                    moved = (
                        f"{letter} - {f'({start})' if set(start) & set(' -') else start}"
                        if start
                        else letter
                    )
                    texts.append(moved if step == "1" else f"({moved})/{step}")
            elif (part is None) == (table.head == "index"):  # the result has this axis alone
                letter = left.pop(0)
                tests += (
                    []
                    if part is None
                    else [
                        self._equal(_plain(letter or "0", letter or "0"), part.replace(TODAY, ""))
                    ]
                )
            else:
                texts.append("" if part is None else part.replace(TODAY, ""))
        found = self._of(array, texts + left)
        for test in tests:
            found = _plain(
                f"{test.text} {found.text.within(Binds.PRODUCT)}",
                rf"{test.math} \, {found.math.within(Binds.PRODUCT, BRACKETS)}",
                Binds.PRODUCT,
            )  # type: ignore[union-attr]
        return found


def _scaled(step: object, letter: str) -> str:
    return (
        letter
        if str(step) == "1" or not letter
        else f"{step}*({letter})"
        if " " in letter
        else f"{step}*{letter}"
    )
