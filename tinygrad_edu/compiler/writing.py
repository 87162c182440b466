"""A program as the source of a Python module."""

import builtins
from collections.abc import Iterable
from copy import copy
from typing import Any

import numpy as np

from ..naming import Identifiers
from ..notation import OPERATORS, Code, literal
from ..ops import elementwise, shapes
from ..trees import Tree
from .loops import merge_loops
from .memory import Memory, ufunc_of
from .program import LONGEST_LITERAL, Program, Step, Term, dot, vdot
from .spelling import as_numpy, expression, helpers, number, typed

HEADINGS = "# forward", "# backward"


class Writer:
    """Writes a module. To run, that also needs `extras`: user operations, and large constants."""

    def __init__(
        self, program: Program, results: list[Term], checked: list[Term], resizable: list[Term]
    ) -> None:
        resizable = [x for x in resizable if type(x) is Step and x.shape and _may_resize(x)]
        checked = self.checked = program.worth_checking(checked)
        merge_loops(program, results + checked + resizable)
        steps = self.steps = program.needed_for(results + checked + resizable)
        kept = [x for x in results if type(x) is Step] + [x for x in steps if _may_resize(x)]
        self.memory = Memory(steps, kept, [x for x in checked if type(x) is Step])
        self.floats = sum(not x.shape for x in steps) > 30 and all(
            x.dtype != np.float32 for x in steps
        )
        self.functions: dict[str, str] = {}
        for op in dict.fromkeys(x.op for x in steps if x.op and x.op.builtin):
            helpers(op.forward, self.functions)
        self.names = Identifiers(x.name for x in steps if x.name)
        self.names.taken |= {"math", "work", *self.functions, *dir(builtins)}
        self.code: dict[Step, Code] = {}
        self.extras: dict[str, object] = {}
        self.constants: list[str] = []
        self.body: list[str] = []
        self.handed_out: set[Step] = set()

    def module(self, name: str, given: list[tuple[str, Tree]], result: Tree) -> str:
        """`given` pairs each parameter's name with a nest that has a Step for each array."""
        self.entry = self.names.like("f" if name == "lambda" else name)
        parameters = [self._parameter(hint, nest) for hint, nest in given]
        self._statements()
        self._check()
        self.body.append(f"return {self._result(result)}")
        imports = "import numpy as np"
        if any("math." in line for line in self.body):
            imports = f"import math\n\n{imports}"
        if buffers := [f"np.empty({x.shape}, np.{x.dtype})" for x in self.memory.buffers]:
            self.constants.append(f"work = [{', '.join(buffers)}]  # reused by every call")
        main = "\n    ".join([f"def {self.entry}({', '.join(parameters)}):", *self.body])
        top = "\n\n".join(filter(None, [imports, "\n".join(self.constants)]))
        return (
            "\n\n\n".join([top, *self.functions.values(), main]).replace("\n    \n", "\n\n") + "\n"
        )

    def _variable(self, step: Step, hint: str = "") -> Code:
        hint = step.name or hint
        return Code(self.names.of_label(hint) if hint else self.names.numbered("v"))

    def _parameter(self, hint: str, nest: Tree) -> str:
        """A name for an argument, and the lines that unpack it."""
        if type(nest) is Step:
            name = self.code[nest] = self._variable(nest, hint)
            if not nest.shape:
                as_python = self.floats and nest.dtype == float
                self.body.append(
                    f"{name} = {f'float({name})' if as_python else typed(name, nest.dtype)}"
                )
            return name
        name = Code(self.names.like(hint))
        if isinstance(nest, list | tuple | dict) and nest:
            line = len(self.body)
            keys = list(nest) if isinstance(nest, dict) else range(len(nest))
            parts = [
                self._parameter(k if isinstance(k, str) else f"{name}_{k}", nest[k]) for k in keys
            ]
            source = f"{name}.values()" if isinstance(nest, dict) else name
            self.body.insert(
                line, f"{', '.join(parts) if parts[1:] else f'[{parts[0]}]'} = {source}"
            )
        return name

    def _extra(self, hint: str, thing: object) -> Code:
        for name, known in self.extras.items():
            if known is thing:
                return Code(name)
        name = self.names.of_label(hint)
        self.extras[name] = thing
        return Code(name)

    def _constant(self, step: Step) -> None:
        data = step.data
        name = self.code[step] = self._extra(step.name or "c", data)
        if data.size and data.ndim and (data == 1).all():
            self.constants.append(f"{name} = np.ones({data.shape}, np.{data.dtype})")
        elif step.diagonal:
            self.constants.append(f"{name} = np.eye({len(data)}, dtype=np.{data.dtype})")
        elif data.ndim == 1 and data.dtype == int and (data == np.arange(data.size)).all():
            self.constants.append(f"{name} = np.arange({data.size})")
        elif data.size <= LONGEST_LITERAL:
            self.constants.append(f"{name} = {literal(data)}")
        else:
            self.constants.append(
                f"# {name} is a constant {data.dtype} array of shape {data.shape}"
            )

    def _operand(self, x: Term, step: Step) -> Code:
        if type(x) is Step:
            return self.code[x]
        plain = (step.op and (step.op.builtin or step.op.template)) or isinstance(
            x, int | float | np.number | None
        )
        return number(x, step) if plain else self._extra("setting", x)

    def _statements(self) -> None:
        for step in self.steps:
            if step.gradient_of and not step.name:
                step.name = f"d_{self.code.get(step.gradient_of, step.gradient_of.name)}"
        over = self.memory.over
        heirs = {x: step for step, x in over.items()}
        heading = ""
        for step in self.steps:
            if step.op is None:
                if step not in self.code:
                    self._constant(step)
                continue
            codes = [self._operand(x, step) for x in step.args]
            if step in self.memory.inline:
                self.code[step] = self._expression(step, codes)
                continue
            if heading != HEADINGS[step.backward]:
                heading = HEADINGS[step.backward]
                self.body += ["", heading] if self.body else [heading]
            if step in over and step.name == over[step].name:
                name = self.code[over[step]]
            else:
                # `z = X.dot(W)`, then `z += b`: a result takes the name that it is going to earn.
                chain = [step]
                while not chain[-1].name and chain[-1] in heirs:
                    chain.append(heirs[chain[-1]])
                step.name = chain[-1].name
                name = self._variable(step)
                for link in chain:
                    link.name = step.name
            self.code[step] = name
            self.body.append(self._statement(step, name, codes))
            if _may_resize(step):
                self.body.append(f"if np.shape({name}) != {step.shape}:")
                self.body.append('    raise ValueError("this code was written for another shape")')

    def _expression(self, step: Step, codes: list[Code]) -> Code:
        op: Any = step.op
        if op.builtin:
            return expression(step, codes, self.floats)
        codes = as_numpy(step, codes)
        if op.template:
            return Code(op.template.format(*codes))
        call = f"{self._extra(op.name, op.forward)}({', '.join(codes)})"
        return Code(f"np.array({call}, np.{step.dtype})[()]")

    def _statement(self, step: Step, name: str, codes: list[Code]) -> str:
        op: Any = step.op
        if step in self.memory.over:
            out: str = self.code[self.memory.over[step]]
            if op in (elementwise.add, elementwise.multiply) and codes[1] == out:
                codes = codes[::-1]
            if name == out == codes[0] and op.forward in OPERATORS and step.dtype.kind == "f":
                return f"{name} {OPERATORS[op.forward]}= {codes[1]}"
        elif step in self.memory.buffer:
            out = f"work[{self.memory.buffer[step]}]"
        elif op is dot and step.size > 10_000:  # `.dot` would first fill its result with zeros
            return f"{name} = {codes[0]:tight} @ {codes[1]:tight}"
        else:
            return f"{name} = {self._expression(step, codes)}"
        ufunc: Any = ufunc_of(step)
        call = f"np.{ufunc.__name__}({', '.join(codes)}, out={out})"
        return call if name == out else f"{name} = {call}"

    def _check(self) -> None:
        sizes = [
            f"np.vdot({c}, {c})" if len(x.shape) > 1 else f"{c}.dot({c})" if x.shape else c
            for x in self.checked
            for c in [self.code[x] if type(x) is Step else literal(x)]
        ]
        if sizes:
            total = " + ".join(sizes) if len(sizes) < 20 else f"sum([{', '.join(sizes)}])"
            self.body += ["", f"if not math.isfinite({total}):"]
            self.body.append(
                '    raise FloatingPointError("a NaN or infinity: this needs more care")'
            )

    def _result(self, x: Tree) -> str:
        if type(x) is Step:
            if not x.shape:
                scalar = not self.floats and (x.op in (None, vdot) or ufunc_of(x))
                return self.code[x] if scalar else typed(self.code[x], x.dtype)
            # Each result is the caller's own: not an argument, a constant or another result.
            owner = self.memory.owner[x]
            shared = owner.op is None or owner in self.handed_out
            self.handed_out.add(owner)
            return f"{self.code[x]}.copy()" if shared else self.code[x]
        if isinstance(x, dict):
            text = _joined("{", (f"{self._result(k)}: {self._result(x[k])}" for k in x), "}")
            if type(x) is dict:
                return text
            empty = copy(x)  # so that an OrderedDict or a defaultdict stays one
            empty.clear()
            return f"{self._extra('empty', empty)} | {text}"
        if hasattr(x, "_fields"):
            return _joined(f"{self._extra(type(x).__name__, type(x))}(", map(self._result, x), ")")
        if isinstance(x, list):
            return _joined("[", map(self._result, x), "]")
        if isinstance(x, tuple):
            return _joined("(", map(self._result, x), ",)" if len(x) == 1 else ")")
        if isinstance(x, np.number | np.bool_):
            return typed(literal(x), x.dtype)
        return (
            repr(x)
            if isinstance(x, str)
            else literal(x)
            if isinstance(x, int | float | None)
            else self._extra("key", x)
        )


def _joined(opening: str, items: Iterable[str], closing: str) -> str:
    return opening + ", ".join(items) + closing


def _may_resize(step: Step) -> bool:
    """Whether the shape of the step's result depends on the numbers, as that of x[mask] does."""
    if step.op is shapes.index:
        return any(type(x) is Step and x.dtype == bool for x in step.args[1:])
    return step.op is not None and not step.op.builtin
