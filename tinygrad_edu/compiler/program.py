"""A graph as a list of steps, simplified as it is read. Nothing here knows any derivative."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ops import Array, Function, Op, Shape
from ..ops.elementwise import add, divide, maximum, multiply, negative, power, relu, subtract
from ..ops.linalg import einsum, matmul
from ..ops.reductions import Axis, how_many, mean, total
from ..ops.shapes import broadcast, index, reshape, scatter, stack, transpose

DType = np.dtype[np.generic]
Term = Any  # what a step is given: another Step, a number, or a setting such as an axis


def _cheap(name: str, forward: Function) -> Op:
    op = Op(name, forward)
    op.builtin = True
    return op


# The same results as `@`, `.sum`, `.transpose` and `[]`, by calls that take NumPy less time.
dot = _cheap("dot", lambda a, b: a.dot(b))
vdot = _cheap("vdot", lambda a, b: np.vdot(a, b))
flipped = _cheap("flipped", lambda x: x.T)
flipped.rearranges = True
take = _cheap("take", lambda x, rows: x.take(rows, 0))

LONGEST_LITERAL = 1000  # entries of a constant array that the source spells out


@dataclass(slots=True, eq=False)
class Step:
    """One NumPy call; or, with no `op`, something that the program is given."""

    op: Op | None
    args: tuple[Term, ...]  # other Steps, numbers and settings
    shape: Shape
    dtype: DType
    name: str = ""
    data: Any = None  # of an array that is a constant
    backward: bool = False
    diagonal: bool = False  # the identity that a Jacobian starts from, or a multiple of its columns
    gradient_of: "Step | None" = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def made_by(x: object, op: Op) -> bool:
    return type(x) is Step and x.op is op


def _is_number(x: object) -> bool:
    return type(x) is not Step and isinstance(x, (int, float, np.number))


def _is_a_power_of_two(x: float) -> bool:
    """If so, multiplying by it changes no digit, and may be done at any point."""
    return 1e-9 < abs(x) < 1e9 and abs(math.frexp(x)[0]) == 0.5


def _scaled_diagonal(step: Step) -> int | None:
    """Which operand is diagonal, if all that the step does is to scale its columns."""
    if step.op in (multiply, divide, negative):
        for i, x in enumerate(step.args if step.op is multiply else step.args[:1]):
            others = [getattr(y, "shape", ()) for j, y in enumerate(step.args) if j != i]
            in_a_row = all(shape[:-1] in ((), (1,)) for shape in others)
            if type(x) is Step and x.diagonal and x.dtype == step.dtype and in_a_row:
                return i
    return None


class Program:
    """Steps in an order that they can run in. Asked for the same step twice, it makes one."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.seen: dict[object, Step] = {}
        self.ones: dict[object, Step] = {}
        self.backward = False

    def given(self, shape: Shape, dtype: DType, name: str, data: Array | None = None) -> Step:
        self.steps.append(Step(None, (), shape, dtype, name, data))
        return self.steps[-1]

    def constant(self, data: Array, name: str = "") -> Term:
        """A step for an array that never changes. A single number stands for itself."""
        return self.given(data.shape, data.dtype, name, data) if data.ndim else data[()]

    def step(self, op: Op, args: tuple[Term, ...], shape: Shape, dtype: DType) -> Term:
        """A step for op(*args), or whatever simpler thing has the same value."""
        if op.builtin:
            simpler = (self._entrywise if op.elementwise else self._arrays)(op, args, shape, dtype)
            if simpler is None and math.prod(shape) <= LONGEST_LITERAL and not op.rearranges:
                simpler = self._folded(op, args, dtype)
            if simpler is not None:
                return simpler
        key = (op, *[x if type(x) is Step else (repr(x) if op.builtin else id(x)) for x in args])
        if op is multiply or op is add:
            key = (op, frozenset(key[1:]))  # type: ignore[assignment]
        if (step := self.seen.get(key)) is None:
            step = self.seen[key] = Step(op, args, shape, dtype, backward=self.backward)
            step.diagonal = len(shape) == 2 and _scaled_diagonal(step) is not None
            self.steps.append(step)
        return step

    def _folded(self, op: Op, args: tuple[Term, ...], dtype: DType) -> Term:
        """The result itself, if all the operands are constants."""
        for x in args:
            if type(x) is Step and (x.data is None or x.diagonal):
                return None
        numbers = op.forward(*[x.data if type(x) is Step else x for x in args])
        return self.constant(np.asarray(numbers, dtype))

    def _entrywise(self, op: Op, args: tuple[Term, ...], shape: Shape, dtype: DType) -> Term:
        if shape and any(made_by(x, broadcast) for x in args):
            # Work on the small thing, and broadcast afterwards if that is still needed.
            args = tuple(x.args[0] if made_by(x, broadcast) else x for x in args)
            small = np.broadcast_shapes(*(x.shape for x in args if type(x) is Step))
            return self.step(broadcast, (self.step(op, args, small, dtype), shape), shape, dtype)
        if dtype.kind != "f" or {x.dtype for x in args if type(x) is Step} != {dtype}:
            return None

        def again(op: Op, *args: Term) -> Term:
            return self.step(op, args, shape, dtype)

        a, b = args[0], args[-1]
        if op is multiply and _is_number(b):
            return again(multiply, b, a)  # so that a number, if there is one, comes first
        if op is multiply and _is_number(a):
            if a in (1, -1):
                return b if a == 1 else again(negative, b)
            if made_by(b, negative):
                return again(multiply, -a, b.args[0])
            if made_by(b, multiply) and _is_number(c := b.args[0]) and 1e-9 < abs(a * c) < 1e9:
                exact = _is_a_power_of_two(a) or _is_a_power_of_two(c)
                return again(multiply, a * c, b.args[1]) if exact else None
        elif op is negative:
            if made_by(a, negative):
                return a.args[0]
            if made_by(a, multiply) and _is_number(a.args[0]):
                return again(multiply, -a.args[0], a.args[1])
        elif (op is power or op is divide) and _is_number(b) and b == 1:
            return a
        elif op is divide and shape and _is_number(b) and _is_a_power_of_two(b):
            return again(multiply, 1 / b, a)
        elif op is power and _is_number(b) and b == 2:
            return again(multiply, a, a)
        elif op is add and made_by(b, negative):
            return again(subtract, a, b.args[0])
        elif op is relu and shape:
            return again(maximum, a, 0.0)  # a ufunc, which can work in place
        return None

    def _arrays(self, op: Op, args: tuple[Term, ...], shape: Shape, dtype: DType) -> Term:
        x = args[0]
        if op in (reshape, broadcast) and getattr(x, "shape", ()) == shape:
            return x
        if op in (reshape, transpose, index, broadcast) and not any(
            type(k) is Step for k in args[1:]
        ):
            number = x.args[0] if made_by(x, broadcast) else x if op is not broadcast else None
            if _is_number(number):
                return self.step(broadcast, (number, shape), shape, dtype)
        if op is index and made_by(x, stack) and x.args[0] == 0 and len(args) == 2:
            part = x.args[1:][args[1]] if type(args[1]) is int else None
            return part if getattr(part, "dtype", None) is dtype else None
        if op is index and len(args) == 2 and type(rows := args[1]) is Step and type(x) is Step:
            by_rows = rows.shape and rows.dtype == np.intp
            return self.step(take, args, shape, dtype) if by_rows else None
        if op is dot and x.diagonal and len(shape) == 2 and args[1].dtype == dtype:
            return self._scale_rows(x, args[1])
        if op is transpose and list(args[1]) == sorted(args[1]):
            return x
        if op is transpose and args[1] == (1, 0):
            return self._flip(x)
        if op is matmul and len(x.shape) <= 2 and len(args[1].shape) <= 2:
            return self.step(dot, args, shape, dtype)
        if op is einsum and type(x) is Step is type(args[1]):
            return self._as_matmul(args[:2], args[2], shape, dtype)
        if op in (total, mean) and type(x) is Step and x.dtype.kind == "f":
            if op is mean:
                summed = self.step(total, args, shape, dtype)
                return self.step(divide, (summed, float(how_many(x, args[1]))), shape, dtype)
            return self._total(x, args[1], shape)
        return None

    def _flip(self, x: Step) -> Term:
        if made_by(x, flipped):
            return x.args[0]
        if made_by(x, dot) and made_by(x.args[0], flipped):  # (a.T @ b).T is b.T @ a
            return self.step(dot, tuple(map(self._flip, x.args[::-1])), x.shape[::-1], x.dtype)
        return self.step(flipped, (x,), x.shape[::-1], x.dtype)

    def _scale_rows(self, diagonal: Step, x: Step) -> Step:
        """diagonal @ x, with no matrix product."""
        while diagonal.op:
            i = _scaled_diagonal(diagonal)
            args = [
                self.step(reshape, (y, (y.size, 1)), (y.size, 1), y.dtype)
                if j != i and type(y) is Step and y.shape
                else y
                for j, y in enumerate(diagonal.args)
            ]
            op, diagonal, args[i] = diagonal.op, args[i], x  # type: ignore[index]
            x = self.step(op, tuple(args), x.shape, x.dtype)
        return x

    def _as_matmul(self, operands: tuple[Step, ...], spec: str, shape: Shape, dtype: DType) -> Term:
        """An einsum that multiplies matrices, or stacks of them, as `@`, which can use a buffer."""
        *words, result = spec.replace("->", ",").split(",")
        summed = "".join(set(words[0]) - set(result))
        if len(result) < 2 or len(summed) != 1:
            return None
        factors = []
        for letters in (result[:-1] + summed, result[:-2] + summed + result[-1]):  # ik, then kj
            for x, word in zip(operands, words):
                if set(word) == set(letters):
                    axes = tuple(map(word.index, letters))
                    turned = tuple(x.shape[i] for i in axes)
                    factors.append(self.step(transpose, (x, axes), turned, x.dtype))
        return self.step(matmul, tuple(factors), shape, dtype) if len(factors) == 2 else None

    def _total(self, x: Step, axis: Axis, shape: Shape) -> Term:
        """Sums as dot products, which start faster and need no temporary."""
        alike = all(type(a) is Step and (a.shape, a.dtype) == (x.shape, x.dtype) for a in x.args)
        if x.op is multiply and alike and x.shape and not shape:
            return self.step(dot if len(x.shape) == 1 else vdot, x.args, (), x.dtype)
        if axis is None and len(x.shape) == 1:
            axis = (0,)
        last = len(x.shape) - 1
        if (
            not axis
            or axis not in ((last,), (last - 1,))
            or not 0 < (n := x.shape[axis[0]]) <= 4096
        ):
            return None  # a long sum is more accurate NumPy's way
        if (n, x.dtype) not in self.ones:
            self.ones[n, x.dtype] = self.given((n,), x.dtype, f"ones{n}", np.ones(n, x.dtype))
        ones, kept = self.ones[n, x.dtype], x.shape[: axis[0]] + x.shape[axis[0] + 1 :]
        summed = self.step(matmul, (x, ones) if axis[0] == last else (ones, x), kept, x.dtype)
        return self.step(reshape, (summed, shape), shape, x.dtype)

    def needed_for(self, results: list[Term]) -> list[Step]:
        """The steps without which there would be no such results."""
        needed = {x for x in results if type(x) is Step}
        for step in reversed(self.steps):
            if step in needed:
                needed.update([x for x in step.args if type(x) is Step])
        return [step for step in self.steps if step in needed]

    def worth_checking(self, results: list[Term]) -> list[Term]:
        """Enough of the results to tell whether all are finite.

        Sums and products hand on every NaN and infinity. So a finite result vouches for what it was
        made from, and for any other sum or product of those things.
        """
        hand_on = (add, subtract, multiply, negative, dot, vdot, flipped)
        vouched: set[Step] = set()
        chosen = []

        def follows(x: Term, depth: int) -> bool:
            if type(x) is not Step:
                return bool(np.isfinite(x))
            if x in vouched or x in self.ones.values():
                return True
            return depth > 0 and x.op in hand_on and all(follows(arg, depth - 1) for arg in x.args)

        for result in results:
            while made_by(result, scatter) or made_by(result, broadcast):
                result = result.args[0]  # fewer entries, and the rest are zeros or copies
            if type(result) is not Step:
                chosen += [] if np.isfinite(result) else [result]
            elif not (result.shape and follows(result, 2)):
                chosen.append(result)
                waiting = [result] if result.shape else []
                for x in waiting:
                    if x not in vouched and x.size:
                        vouched.add(x)
                        waiting += [arg for arg in x.args if type(arg) is Step and x.op in hand_on]
        return chosen
