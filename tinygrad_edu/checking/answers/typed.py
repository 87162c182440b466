"""A typed answer. Python's parser reads it, and the few lines of `_value` work it out.

The text never reaches `eval`: only arithmetic, indexing and the calls in vocabulary.py mean
anything here.
"""

import ast
import math
import operator
import re
import unicodedata
import warnings
from collections.abc import Container, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ...naming import identifier, nearest
from ...ops import Function, Tensor
from . import vocabulary as words
from .vocabulary import CONSTANTS, FUNCTIONS, TYPES, array

LONGEST, DEEPEST = 10_000, 100  # characters; operations inside one another
MOST_ENTRIES = 250_000  # in one array, or ten times the largest that the question itself has

FORM = "type it as NumPy, as in X.T @ (y - t)/len(X) or exp(-z)*y*(1 - y)^2"
SPELLINGS = {"[−–—‐‑]": "-", "[×·⋅∙⊙∘∗]": "*", "[÷∕]": "/", "≥": ">=", "≤": "<=", "≠": "!="}
SPELLINGS |= {r"ᵀ|\^?⊤": ".T", "²": "**2", "³": "**3", "√": "sqrt", "[\u200b-\u200d\ufeff`]": ""}
SPELLINGS |= {r"\^\s*T\b": ".T", r"\^": "**", r"\blambda\b": "lambda_", "∂": "d"}
SPELLINGS |= {r"(?<=[\w)\]])\.\s*$": ""}  # a full stop
OPERATORS: dict[type, Function] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: operator.pow, ast.MatMult: operator.matmul, ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod, ast.BitAnd: operator.and_, ast.BitOr: operator.or_,
    ast.USub: operator.neg, ast.UAdd: lambda x: x, ast.Invert: operator.invert,
    ast.Not: np.logical_not, ast.And: np.logical_and, ast.Or: np.logical_or, ast.Lt: operator.lt,
    ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}  # fmt: skip
KEEP_MASKS = (
    operator.mul,
    operator.and_,
    operator.or_,
    operator.invert,
)  # the rest count True as 1
ATTRIBUTES = ("T", "mT", "shape", "size", "ndim")
PLAIN = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Subscript, ast.Slice)
PLAIN += (ast.Tuple, ast.List, ast.Load, *OPERATORS)  # type: ignore[assignment]


class Refused(TypeError, ValueError):
    """An answer that is no answer, or that is past a limit."""


class Typed:
    """A formula, with any named lines that it uses. `names` are what it needs from outside.

    >>> formula = Typed.read("dE/dw = 2*x^2 − exp(0)")
    >>> formula.names, float(formula({"x": 3.0}))
    (['x'], 17.0)
    """

    def __init__(
        self, text: str, lines: Mapping[str, str], functions: Mapping[str, Function] = {}
    ) -> None:
        self.functions = functions
        self.names: list[str] = []
        self.lines: dict[str, ast.expr] = {}
        for name, line in [*lines.items(), ("", text)]:
            tree = _parsed(line)
            self._vet(tree, 0)
            self.lines[name] = tree

    @classmethod
    def read(
        cls, text: str, output: str = "", labels: Container[str] = (), results: Sequence[str] = ()
    ) -> "Typed":
        """Text as people type it. `dE/dz` may stand for `dz`, if E is the output and z a label.

        Its value is that of the last line, or else of the lines named in `results`.
        """
        if len(text) > LONGEST:
            raise Refused(f"an answer may have {LONGEST:,} characters, and this has {len(text):,}")
        text = re.sub(r"#.*", "", text)
        for typed, meant in SPELLINGS.items():
            text = re.sub(typed, meant, text)
        first, *where = re.split(
            r"(?<!\S)where\s(?!\s*\()", unicodedata.normalize("NFKC", text), maxsplit=1
        )
        steps = _statements("".join(where)) + _statements(first)
        if not any(line for _, line in steps):
            steps = [("", "...")]  # a blank is as a placeholder left in
        if any(re.search(r"\\|[_*]\s*\{|\$", line) for _, line in steps):
            raise Refused(f"this looks like LaTeX: {FORM}")

        def gradients(line: str) -> str:
            def short(found: re.Match[str]) -> str:
                is_one = found[1] in labels and f"d{found[1]}" not in labels
                return f"d_{found[1]}" if is_one and f"d{output}" not in labels else found[0]

            return re.sub(rf"\bd{re.escape(output)}\s*/\s*d(\w+)", short, line)

        defined = [name for name, _ in steps]
        if len(results) > 1 and set(results) <= set(defined):  # dx = ...; dW = ...
            steps.append(("", ", ".join(results)))
        lines = {gradients(name): gradients(line) for name, line in steps[:-1]}
        if len(lines) < len(steps) - 1 or not all(name.isidentifier() for name in lines):
            raise Refused("give each line but the last a name of its own, as in delta = y - t")
        return cls(gradients(steps[-1][1]), lines)

    def _vet(self, node: ast.AST, depth: int) -> None:
        """Refuse all that is not allowed, and note the names that are used."""
        inside: Sequence[ast.AST] = []
        if depth > DEEPEST:
            raise Refused(f"an answer may be nested {DEEPEST} deep: name some of its parts")
        if isinstance(node, ast.Name):
            if node.id not in (*self.lines, *self.names):
                self.names.append(node.id)
        elif isinstance(node, ast.Call):
            name, owner = self._callee(node)
            inside = [*owner, *node.args, *(key.value for key in node.keywords)]
            if name == "einsum" and node.args and isinstance(node.args[0], ast.Constant):
                inside = inside[1:]
            if bad := [key.arg or "**" for key in node.keywords if key.arg not in words.KEYWORDS]:
                raise Refused(f"{name} cannot be given {bad[0]}= here")
        elif isinstance(node, ast.Attribute) and _numpy_name(node) in (*CONSTANTS, *TYPES):
            pass
        elif isinstance(node, ast.Attribute) and node.attr in ATTRIBUTES:
            inside = [node.value]
        elif isinstance(node, ast.Constant):
            x = node.value
            if not (isinstance(x, int | float) or x is None or x is ... or x in words.WORDS):
                raise Refused(f"{x!r:.40} is not a number: {FORM}")
        elif isinstance(node, PLAIN) and type(getattr(node, "op", ast.Add())) in OPERATORS:
            inside = [*ast.iter_child_nodes(node)]
        else:
            raise Refused(f"{ast.unparse(node) or 'that'!r:.60} is not arithmetic: {FORM}")
        for child in inside:
            self._vet(child, depth + 1)

    def _callee(self, call: ast.Call) -> tuple[str, list[ast.expr]]:
        """The function's name, and what it is a method of, if anything."""
        f, owner = call.func, list[ast.expr]()
        if isinstance(f, ast.Name) and f.id in self.functions:
            return f.id, []
        if isinstance(f, ast.Name):
            name = identifier(f.id)
            if name in ("max", "min") and len(call.args) == 2:  # as on paper: max(0, z)
                name += "imum"
        elif isinstance(f, ast.Attribute):
            name, owner = (full, []) if (full := _numpy_name(f)) else (f.attr, [f.value])
        else:
            raise Refused(f"write * between {ast.unparse(f):.40} and the bracket after it")
        name = words.SYNONYMS.get(name, name)
        if name not in FUNCTIONS:
            close = nearest(name, FUNCTIONS)
            hint = f"If it is a factor, write {name}*(...)." if isinstance(f, ast.Name) else ""
            hint = close if close.startswith("Did") and len(name) > 2 else hint
            raise Refused(f"{name:.40} is not one of the functions that an answer may use. {hint}")
        return name, owner

    def __call__(self, values: Mapping[str, Any]) -> Any:
        scope = dict(values)
        largest = max((x.size for x in values.values() if hasattr(x, "size")), default=0)
        self._limit = max(MOST_ENTRIES, 10 * largest)
        self._allowance = 40.0 * self._limit
        for name, tree in self.lines.items():
            scope[name] = self._value(tree, scope)
        return scope[""]

    def _spend(self, entries: float) -> None:
        self._allowance -= entries
        if not entries <= self._limit or self._allowance < 0:
            raise Refused(
                f"an answer may make arrays of {self._limit:,} entries, and 40 times that in all"
            )

    def _value(self, node: Any, scope: Mapping[str, Any]) -> Any:
        def of(child: ast.expr | None) -> Any:
            return child and self._value(child, scope)

        match node:
            case ast.Name():
                return scope[node.id]
            case ast.Constant():
                return node.value
            case ast.BinOp():
                return self._operate(OPERATORS[type(node.op)], of(node.left), of(node.right))
            case ast.UnaryOp():
                return self._operate(OPERATORS[type(node.op)], of(node.operand))
            case ast.BoolOp():
                op = OPERATORS[type(node.op)]
                return reduce(lambda a, b: self._operate(op, a, b), map(of, node.values))
            case ast.Compare():
                sides = [of(x) for x in (node.left, *node.comparators)]
                tests = map(
                    self._operate, (OPERATORS[type(op)] for op in node.ops), sides, sides[1:]
                )
                return reduce(lambda a, b: self._operate(operator.and_, a, b), tests)
            case ast.IfExp():
                return self._call("where", [of(node.test), of(node.body), of(node.orelse)], {})
            case ast.Attribute() if name := _numpy_name(node):
                return (CONSTANTS | TYPES)[name]
            case ast.Attribute():
                return getattr(array(of(node.value)), node.attr)
            case ast.Slice():
                return slice(of(node.lower), of(node.upper), of(node.step))
            case ast.Subscript():
                return self._pick(of(node.value), of(node.slice))
            case ast.Call():
                name, owner = self._callee(node)
                args = [of(x) for x in (*owner, *node.args)]
                if owner and name in ("reshape", "transpose") and len(args) > 2:
                    args[1:] = [tuple(args[1:])]
                return self._call(name, args, {key.arg: of(key.value) for key in node.keywords})
        items = [of(x) for x in node.elts]
        self._spend(_entries(items))
        return items if isinstance(node, ast.List) else tuple(items)

    def _operate(self, op: Function, *args: Any) -> Any:
        if op is operator.add and all(isinstance(x, tuple) for x in args):  # two shapes
            self._spend(_entries(args))
            return op(*args)
        if all(type(x) in (int, float) for x in args) and op not in KEEP_MASKS[1:]:
            # In floats, or a tower of powers would run for ever.
            result = op(*map(np.float64, args)).item()
            if math.isinf(result) and op in (operator.pow, operator.mul) and 0 not in args:
                raise Refused("a number in the answer is too large: the limit is about 1e308")
            whole = op is not operator.truediv and all(type(x) is int for x in args)
            return int(result) if whole and abs(result) < 2**53 and result % 1 == 0 else result
        if any(x is ... for x in args):
            return ...
        operands = [x if type(x) in (int, float) else array(x) for x in args]
        for i, x in enumerate(operands):
            kind = getattr(x, "dtype", np.dtype(float)).kind
            if (kind == "b" and op not in KEEP_MASKS) or (kind in "iu" and op is operator.pow):
                operands[i] = x * 1.0
        size = words.product_size if op is operator.matmul else words.broadcast_size
        self._spend(size(*operands))
        return op(*operands)

    def _pick(self, x: Any, key: Any) -> Any:
        if isinstance(x, list | tuple) and isinstance(key, int | slice):
            return x[key]
        x, parts = array(x), key if isinstance(key, tuple) else (key,)
        lists = [array(part) for part in parts if np.ndim(part)]
        if lists := [part for part in lists if part.dtype != bool]:
            self._spend(
                words.broadcast_size(*lists)
                * x.size
                / max(min(x.shape, default=1), 1) ** len(lists)
            )
        return x[key]

    def _call(self, name: str, args: list[Any], keywords: dict[Any, Any]) -> Any:
        if name in self.functions:
            return self.functions[name](*args, **keywords)
        f = FUNCTIONS[name]
        if isinstance(f, np.ufunc):
            args = [x if isinstance(x, Tensor) else array(x) for x in args]
            if len(args) != f.nin:
                raise Refused(f"{name} takes {f.nin} argument{'s' * (f.nin > 1)}")
        array(0, keywords.get("dtype"))
        sizes = [x for key, x in keywords.items() if key != "dtype"]
        self._spend(words.size_of_call(name, [*args, *sizes]))
        result = f(*args, **keywords)
        self._spend(_entries(result))  # a view costs nothing until it is used
        return result


def _entries(x: object) -> int:
    return sum(map(_entries, x)) if isinstance(x, list | tuple) else getattr(x, "size", 1)


def _numpy_name(node: ast.expr) -> str:
    """What follows `np.`, for an attribute that is one of NumPy's."""
    path: list[str] = []
    while isinstance(node, ast.Attribute):
        path.insert(0, node.attr)
        node = node.value
    is_numpy = isinstance(node, ast.Name) and node.id in ("np", "numpy", "math")
    return ".".join(path) if is_numpy else ""


def _statements(text: str) -> list[tuple[str, str]]:
    """Each `name = expression`, which may run over several lines. The name may be missing."""
    found: list[list[str]] = []
    for line in filter(None, map(str.strip, re.split(r"[\n\r;]", text))):
        last = found[-1][1] if found else ""
        is_open = sum(map(last.count, "([")) > sum(map(last.count, ")]"))
        named = re.fullmatch(r"([^=<>!(]+(?:\([^=()]*\))?)=(?!=)(.*)", line)
        if named and not is_open:
            found.append([named[1].strip(), named[2]])
        elif found and (is_open or last.strip()[-1:] in "+-*/@," or line[0] in "+-*/@."):
            found[-1][1] += f" {line}"
        else:
            found.append(["", line.removeprefix("return ")])
    return [(name, " ".join(line.split())) for name, line in found]


def _parsed(text: str) -> ast.expr:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.strip(), mode="eval").body
    except (RecursionError, MemoryError):
        raise Refused(f"an answer may be nested {DEEPEST} deep: name some of its parts") from None
    except (SyntaxError, ValueError) as error:
        why = getattr(error, "msg", str(error)).partition(". Perhaps")[0]
        joined = re.search(r"(?<![\w.])\d+(?!e-?\d)[^\W\d]|[\w)] +\w|\)\w", text)
        hint = "Write * for each product, and " if joined else "Mend it, and "
        if re.search(r"\s=\s", text):
            hint = "Give only the last of the things that are equal, and "
        raise Refused(f"syntax error in {text!r:.60}: {why}. {hint}{FORM}") from None
