"""`derive`: a derivation's results as formulas, with all that they rest on."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, overload

import numpy as np

from ..engine import Node, Value
from ..exercises import Assume, Exercise
from ..naming import Symbols
from ..notation import ascii_only, is_typeset, summary
from ..ops import Op
from .constants import FIXED
from .derivation import Attempt, Derivation, Key
from .formula import Formula, Formulas
from .glossary import Facts
from .no_path import why_zero
from .quantities import TODAY
from .script import Script, Slope, typeset
from .terms import Whole, atoms_in
from .working import lines_of

NAME = re.compile(r"'[^']*'|(?<![\w.])([A-Za-z_]\w*)(?!\w|=[^=])")  # not text, nor a keyword
IN_WORDS = {
    "positive": "{} is positive",
    "binary": "each entry of {} is 0 or 1",
    "signs": "each entry of {} is -1 or 1",
    "symmetric": "{} is symmetric",
    "invertible": "{} is invertible",
}


@overload
def derive(
    output: Value | Exercise,
    wrt: Key,
    order: int = 1,
    *,
    upstream: str | None = None,
    assume: Assume = None,
) -> Formula: ...
@overload
def derive(
    output: Value | Exercise,
    wrt: list[Any] | tuple[Key, ...],
    order: int = 1,
    *,
    upstream: str | None = None,
    assume: Assume = None,
) -> Formulas: ...
def derive(
    output: Value | Exercise,
    wrt: Any,
    order: int = 1,
    *,
    upstream: str | None = None,
    assume: Assume = None,
) -> Formula | Formulas:
    """The derivative of a graph's output, or an exercise's, as a formula in its labels.

    `wrt` is a Value or its label, or a list of them. An array output is differentiated entry by
    entry, or from one vector to another as a Jacobian; with `upstream="dout"` it gets a gradient
    of that name instead, as a layer does. `order=2` on a vector gives the Hessian. `assume` gives
    facts about a graph's arrays, as in {"A": "symmetric"}. The graph may have 2,000 nodes.

    >>> import numpy as np, tinygrad_edu as tg
    >>> z = tg.Value(0.3)
    >>> y = 1 / (1 + np.exp(-z))
    >>> tg.label(y=y, z=z)
    >>> print(tg.derive(y, z))
    dy/dz = y*(1 - y)
    """
    formulas = answer(Derivation(output, wrt, order, upstream, assume))
    return Formulas(formulas) if isinstance(wrt, list | tuple) else formulas[0]


def answer(question: Derivation, symbols: Symbols | None = None) -> list[Formula]:
    """`symbols` has any names that are in use already."""
    found = [*_formulas(question, question.best, symbols)]
    # Algebra that is true on paper can overflow or cancel. Then the long form is the right one.
    if not _agree(found, question):
        long = [*_formulas(question, question.attempt([], plainly=True), symbols)]
        return long if _agree(long, question) else found
    return found


def _formulas(question: Derivation, attempt: Attempt, symbols: Symbols | None) -> Iterator[Formula]:
    facts, working, results, _ = attempt
    study, backward, n = question.study, question.backward, question.order
    theirs: dict[Node, Node] = {copy: node for node, copy in reversed(study.copies.items())}
    with working.open():
        script = Script(working, symbols := symbols or question.symbols(), results)
        top, top_math = question.top(symbols)
        for x, node, whole, shape in zip(question.by, backward.results, results, backward.shapes):
            text = script.numpy(whole, exact=not backward.entrywise and bool(whole.entry.number))
            lines = script.lines(whole)
            everything = " ".join([text, *lines.values()])
            words = set(NAME.findall(everything))
            if "picked" in words - symbols.taken:
                raise ValueError(
                    "a formula here would fix how many entries a mask picks today: in place of "
                    "x[mask] use np.where(mask, x, 0), and mask.sum() to count them"
                )
            used = {y: name for y, name in symbols.names.items() if name in words}
            values = {name: _numbers(y, name, everything) for y, name in used.items()}
            values |= {k: size for k, size in working.quantities.letters.items() if k in words}
            shown = [study.root] * (not question.upstream) + [x, *used]
            legend = {symbols.name(y): symbols.legend(y) for y in shown if symbols.legend(y)}
            for mark, name in script.settings.items():
                if name in words and isinstance(op := working.reader.settings[mark], Op):
                    values[name], legend[name] = op.forward, f"the operation {op.name!a}"
                elif name in words:
                    values[name], legend[name] = op, "a setting"
            if node is None:
                legend["0"] = ascii_only(why_zero(study, x))
            rank = len(shape) - x.ndim * n * (not backward.entrywise)
            slope = Slope(top_math, typeset(x, symbols), (rank, x.ndim), n, backward.entrywise)
            conditions = [
                *_given(question, facts, script),
                *_fixed(question, script, whole, everything, used),
            ]
            yield Formula(
                title=f"d{top}/d{symbols.name(x)}"
                if n == 1
                else f"d{n}{top}/d{symbols.name(x)}^{n}",
                wrt=symbols.name(x),
                order=n,
                upstream=question.upstream,
                text=text.replace(TODAY, ""),
                lines={name: line.replace(TODAY, "") for name, line in lines.items()},
                values=values,
                nodes={name: theirs[y] for y, name in used.items() if y in theirs},
                legend=legend,
                shape=shape,
                dtype=x.dtype,
                _indexed=partial(script.indexed, whole),
                _latex=partial(script.latex, slope, whole),
                _typeset={symbols.name(y) for y in shown if _is_a_symbol(y.label)},
                assumes=list(dict.fromkeys(words.replace(TODAY, "") for words in conditions)),
                notes=study.notes,
            )


def _given(question: Derivation, facts: Facts, script: Script) -> Iterator[str]:
    """The facts that were used, and the branches that were taken."""
    study, family, reader = question.study, question.family, script.working.reader
    for node, fact in facts:
        name = script.symbols.name(node)
        if isinstance(fact, str):
            yield IN_WORDS[fact].format(name)
        elif node.ndim == 2:
            yield f"each {('column', 'row')[fact]} of {name} sums to 1"
        else:
            yield f"{name} sums to 1" + f" along dimension {fact + 1}" * (node.ndim > 1)
    yield from (f"the unlabelled array is {x}" for x in study.readings.values() if not family)
    for test, outcome in study.branches:
        whole = reader.tables[test].meaning if test in reader.tables else reader.whole(test)
        words = script.math.form(*whole).text.replace("np.", "")
        yield f"the branch on which {words} is {str(outcome).lower()}"
    if family and not study.branches and family.has_other_paths:
        yield "the branch that the function took at the numbers tried"


def _fixed(
    question: Derivation, script: Script, whole: Whole, text: str, used: Mapping[Node, str]
) -> Iterator[str]:
    """The numbers in a formula that may have been computed from something, out of our sight."""
    family, reader = question.family, script.working.reader
    exprs = [whole.entry, *(t.meaning.entry for t in lines_of([whole.entry]))]
    outlines = {x.outline for expr in exprs for x in atoms_in(expr)}
    yield from (words for outline, words in reader.conditions.items() if outline in outlines)
    path = {node for grads in question.backward.passes[:1] for node in grads}
    for node, x in ((node, x) for node, numbers in reader.fixed.items() for x in numbers):
        shows = re.search(rf"(?<![\w.]){re.escape(summary(abs(x), 17)[:6])}(?!\.)", text)
        if shows or (node in path and node.op and node.op.name not in ("add", "subtract")):
            yield FIXED.format(summary(x, 6))
    constants = [name for x, name in used.items() if not x.label and not x.differentiable]
    yield from map(FIXED.format, constants)
    if family and (fixed := family.base.sizes if TODAY in text or constants else family.fixed):
        yield ", ".join(f"{name} = {family.base.sizes[name]}" for name in fixed)
    elif TODAY in text:
        yield "the present sizes"


def _agree(formulas: list[Formula], question: Derivation) -> bool:
    """Whether the text gives the engine's own gradient, wherever that has a value."""
    for formula, gradient in zip(formulas, question.backward.results):
        wanted = np.broadcast_to(0 if gradient is None else gradient.numbers, formula.shape)
        known, slack = np.isfinite(wanted), np.finfo(formula.dtype).eps ** (1 / 3)
        scale = np.abs(wanted[known]).max(initial=1e-3)
        with suppress(np.linalg.LinAlgError):  # a book's form may need an inverse that is not there
            found = np.asarray(formula.evaluate())
            if not np.allclose(found[known], wanted[known], slack, slack * scale):
                return False
    return True


def _is_a_symbol(label: str) -> bool:
    """Whether a label is set in LaTeX just as it was typed, as θ is, and so needs no legend."""
    return is_typeset(label) or (label.isidentifier() and bool(re.fullmatch("[!-~Α-ω]+", label)))


def _numbers(node: Node, name: str, text: str) -> Any:
    """Integers could overflow where the graph used floats. An index must stay an integer."""
    as_index = re.search(rf"\[[^\]]*\b{name}\b|\]\[|[~&|^]|bitwise|invert", text)
    return node.numbers.astype(float) if node.dtype.kind in "iu" and not as_index else node.numbers
