"""Expressions entry by entry, with a Σ for each sum, as a lecture writes them."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, count

from ..exercises import Axis
from ..notation import Binds, Code, escape
from .forms import BRACKETS, Form
from .layout import Layout
from .quantities import TODAY
from .terms import UNIT, Atom, Axes, Index, Number, Table, Whole, at, number
from .wholes import Cut, Span
from .writing import RELATIONS, Writer

SIGNS = {r"\neq": "≠", r"\leq": "≤", r"\geq": "≥", r"\vee": "or"}
WORDS = {"maximum": "max", "minimum": "min", "heaviside": "H", "sigmoid": "σ", "argsort": "order"}
WORDS |= {"scatter": "put", "index": "pick"}


IN_INDICES = {"·": r"\cdot ", "⌊": r"\lfloor ", "⌋": r"\rfloor ", " mod ": r" \bmod "}
IN_INDICES |= {"≤": r" \leq ", "≠": r" \neq ", "end": r"\mathrm{end}"}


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
        below = _in_tex(below)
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
        tex = f"{tex}_{{{_in_tex(','.join(letters))}}} " * bool(letters) + body.math.within(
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
            text = Code(
                texts[0] + f" {a}" * (a != "1") + rest, Binds.SUM if rest else Binds.PRODUCT
            )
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
        raised = {1: "", 2: "²", 3: "³"}.get(e, f"^{e}" if e.denominator == 1 else f"^({e})")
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
        tex = {"sigmoid": r"\sigma", "det": r"\det"}.get(name) or escape(WORDS.get(name, name))
        return _plain(
            f"{WORDS.get(name, name)}({inside[0]})", tex + BRACKETS.replace("{}", inside[1])
        )

    def entry(self, x: Atom, axes: Axes, sign: Number = 1) -> Form:
        table, here = x.table, [self.letters.get(i, "·") for i in x.at]
        first: Whole = table.parts[0] if table.parts else Whole(number(0), ())
        if table in self.layout.names:
            return self.subscripted(Form(*self.layout.names[table], 1), x.at)
        match "sigmoid" if "sigmoid" in table.facts else "softmax" if table.shown else table.head:
            case "sigmoid":
                return self._called("sigmoid", [self._of(first, here)])
            case "softmax":
                row = ["·" if k in table.setting else letter for k, letter in enumerate(here)]
                inner = self._as_matrix(first) if set(row) == {"·"} else self._of(first, row)
                picked = [x.at[k] for k in table.setting]
                return self.subscripted(self._called("softmax", [inner]), picked)
            case "size" | "number":
                text = re.sub(f"np\\.|{TODAY}", "", table.name).replace("pi", "π").replace("*", " ")
                binds = self.layout.entry(x, ()).text.binds
                return _plain(table.math if table.parts else text, table.math, binds)
            case "sum":
                bound = self.fresh(first.axes[len(x.at) :])
                return self.over("Σ", r"\sum", bound, self.bare(at(first, x.at + bound) * sign, ()))
            case "delta":
                return self.subscripted(
                    _plain("δ", r"\delta"), sorted(x.at, key=self.letters.__getitem__)
                )
            case "one_hot":
                return _equal(self._of(first, here), here[-1])
            case "tri":
                sides = [_plain(letter, letter) for letter in reversed(here)]
                return self.function("less" if table.setting else "less_equal", sides)
            case "arange":
                return _plain(here[0], here[0])
            case "inv":
                inner = self._as_matrix(first)
                tex = f"{{{_tex(inner, Binds.ATOM)}}}^{{-1}}"
                return self.subscripted(_plain(f"{inner.text:tight}⁻¹", tex, Binds.POWER), x.at)
            case "max" | "min" | "first_max" | "prod":
                along = range(len(first.axes)) if table.setting is None else table.setting
                bound = self.fresh([first.axes[k] for k in along], "abuv" * (len(along) > 1))
                texts = list(here)
                for k, i in sorted(zip(along, bound)):  # without keepdims, it has no place yet
                    texts[k : k + (len(here) == len(first.axes))] = [self.letters[i]]
                word = table.head.removeprefix("first_")
                return self.over(
                    word.replace("prod", "Π"), rf"\{word}", bound, self._of(first, texts)
                )
            case "cumsum" | "others":
                k, (i,) = table.setting, self.fresh([first.axes[table.setting]])
                body = self._of(first, [*here[:k], self.letters[i], *here[k + 1 :]])
                self.release([i])
                word, tex, test = (
                    ("Σ", r"\sum", "≤") if table.head == "cumsum" else ("Π", r"\prod", "≠")
                )
                limit = self.index(i[0], f"{{{self.letters[i] or 0}{test}{here[k] or 0}}}")
                return self.over(word, tex, (limit,), body)
            case "windows" | "overlap_add":
                return self._windowed(table, here)
            case "index" | "scatter" if found := self._cut(table, here):
                return found
            case "concatenate" | "stack":
                k, dot = table.setting, "·" * (table.head == "concatenate")
                parts = [self._of(part, [*here[:k], *dot, *here[k + 1 :]]) for part in table.parts]
                text, tex = ", ".join(y.text for y in parts), ", ".join(map(_tex, parts))
                return self.subscripted(
                    _plain(f"[{text}]", rf"\left[{tex}\right]"), x.at[k : k + 1]
                )
            case "array":
                return self.subscripted(_plain(table.setting, escape(table.setting)), x.at)
            case "logabsdet":
                inner = self._called("det", [self._as_matrix(first)])
                return self.function("log", [self.function("abs", [inner])])
        words = {"call": table.setting, "reshape": "vec" if len(x.at) == 1 else "fold"}
        arrays = table.parts[:1] if table.head in ("reshape", "scatter") else table.parts
        called = self._called(words.get(table.head, table.head), [*map(self._as_matrix, arrays)])
        return self.subscripted(called, x.at)

    def _windowed(self, table: Table, here: list[str]) -> Form:
        axes, steps, array, tiled = table.setting
        texts = here[: len(array.axes)]
        if table.head == "windows":
            for axis, step, place in zip(axes, steps, here[len(array.axes) :]):
                whole = place.partition(" mod ")[0]
                undone = texts[axis] == f"⌊{whole}/{step}⌋"
                texts[axis] = whole if undone else _moved(texts[axis], step, place)
            return self._of(array, texts)
        if tiled:  # each entry is in just one window
            for axis, step in zip(axes, steps):
                texts[axis] = f"⌊{_tight(here[axis])}/{step}⌋"
                texts.append(f"{_tight(here[axis])} mod {step}")
            return self._of(array, texts)
        # Entry i gets a share from place a of the window that starts at i - a.
        within = self.fresh(array.axes[len(here) :], "abuv")
        for axis, step, i in zip(axes, steps, within):
            texts[axis] = _moved_back(texts[axis], step, self.letters[i])
        body = self._of(array, texts + [self.letters[i] for i in within])
        return self.over("Σ", r"\sum", within, body)

    def _cut(self, table: Table, here: list[str]) -> Form | None:
        """A slice moves an index along, and a list of positions looks one up."""
        cut: Cut = table.setting
        picks, lists = table.head == "index", [x for x in cut.parts if type(x) is Whole]
        if bool in map(type, cut.parts) or any(self.layout.exact(*x).mask for x in lists):
            return None
        if lists and not (picks and (len(lists) == 1 or type(cut.parts[0]) is Whole)):
            return None
        rank = max((len(part.axes) for part in lists), default=0)
        left, texts, tests = list(here), [], []
        block: list[str] = []
        for part in cut.parts:
            if type(part) is Whole:
                block, left = block or left[:rank], left[rank * (not block) :]
                texts.append(self._of(part, block[rank - len(part.axes) :]).text.replace(",", ";"))
            elif type(part) is Span:
                start, step = part.start.replace(TODAY, ""), part.step or "1"
                start = re.sub("^-", "end - ", start) or "end - 1" * (step[0] == "-")
                texts.append(
                    (_moved if picks or step == "-1" else _moved_back)(left.pop(0), step, start)
                )
            elif (part is None) != picks:  # the array has this axis, and the result does not
                texts.append(re.sub("^-", "end - ", (part or "").replace(TODAY, "")))
            elif (letter := left.pop(0)) and part is not None:
                place = re.sub("^-", "end - ", part.replace(TODAY, ""))
                tests.append(_equal(_plain(letter, letter), place))
        found = self.joined(1, [*tests, self._of(cut.array, texts + left)], [])
        if picks or found.text.binds != Binds.SUM:
            return found
        return _plain(f"({found.text})", _tex(found, Binds.ATOM))  # out of range, it is all 0


def _tex(form: Form, binds: int = 0) -> str:
    assert form.math
    return form.math.within(binds, BRACKETS)


def _equal(a: Form, b: str) -> Form:
    return _plain(f"[{a.text} = {b}]", rf"\left[{a.math} = {_in_tex(b)}\right]")


def _in_tex(index: str) -> str:
    return re.sub("|".join(IN_INDICES), lambda match: IN_INDICES[match[0]], index)


def _tight(index: str) -> str:
    return f"({index})" if " " in index else index or "0"


def _moved(index: str, step: object, start: str) -> str:
    """The index start + step*index, with plain numbers added up.

    >>> _moved("i - 1", 1, "1"), _moved("i", 2, "a"), _moved("i + 1", -1, "end - 1")
    ('i', '2i + a', 'end - 1 - (i + 1)')
    """
    size = str(step).lstrip("-")
    scaled = (
        index if size == "1" else size + (_tight(index) if index[:1] > "9" else f"({index or 0})")
    )
    if str(step)[0] == "-":
        return f"{start} - {_tight(scaled)}"
    text = " + ".join(filter(None, [scaled, start])).replace("+ -", "- ") or "0"
    if found := re.fullmatch(r"([^()]*?)((?:(?:^| [+-] )\d+)+)", text):
        n = sum(map(int, re.findall(r"[+-]?\d+", found[2].replace(" ", ""))))
        return found[1] + f" {'-' if n < 0 else '+'} {abs(n)}" * bool(n) if found[1] else str(n)
    return text


def _moved_back(index: str, step: object, start: str) -> str:
    text = _moved(index, 1, f"-{_tight(start)}" * bool(start))
    return text if str(step) == "1" else f"{_tight(text)}/{_tight(str(step))}"
