"""Where each step's result goes: into the next expression, over an operand, or into a buffer."""

import operator
from collections import Counter

import numpy as np

from ..ops.elementwise import astype
from ..ops.shapes import broadcast, index
from .program import Step, dot, flipped

UFUNCS: dict[object, np.ufunc] = {
    operator.add: np.add, operator.sub: np.subtract, operator.mul: np.multiply,
    operator.truediv: np.divide, operator.pow: np.power, operator.neg: np.negative,
    operator.matmul: np.matmul, dot.forward: np.matmul,
}  # fmt: skip

WORTH_REUSING = 256  # entries; below this, allocating costs less than the `out=` argument
WORTH_KEEPING = 8192  # entries; above this, fresh memory from the system is slow to touch
LONGEST_EXPRESSION = 5  # operations


def ufunc_of(step: Step) -> np.ufunc | None:
    """The function that does this step and accepts `out=`, if there is one."""
    forward = step.op.forward if step.op and step.op.builtin else None
    return forward if isinstance(forward, np.ufunc) else UFUNCS.get(forward)


def _may_be_a_view(step: Step) -> bool:
    """Whether a step's result may share the memory of its first operand."""
    if step.op is index:  # picking by an array makes a copy
        return not any(type(x) is Step and x.shape for x in step.args[1:])
    return bool(
        step.op and step.op.rearranges and not step.op.variadic and step.op is not broadcast
    )


class Memory:
    """The plan for a list of steps. `results` go to the caller; `checked` are only looked at."""

    def __init__(self, steps: list[Step], results: list[Step], checked: list[Step]) -> None:
        self.inline = _inline(steps, {*results, *checked})
        self.over: dict[Step, Step] = {}  # the operand that a step overwrites
        self.buffer: dict[Step, int] = {}
        self.buffers: list[Step] = []  # one step for each, to give its shape and type
        self.owner: dict[Step, Step] = {}  # whose memory a step's result is in
        for step in steps:
            base = step.args[0] if _may_be_a_view(step) else None
            self.owner[step] = self.owner[base] if type(base) is Step else step
        large = [x for x in steps if x.shape and x.size >= WORTH_REUSING and ufunc_of(x)]
        if large:
            self._reuse(steps, large, results, checked)

    def _reuse(
        self, steps: list[Step], large: list[Step], results: list[Step], checked: list[Step]
    ) -> None:
        # An inlined step runs when the statement that holds it does.
        when = {step: i for i, step in enumerate(steps)}
        last_use = dict.fromkeys((self.owner[x] for x in (*results, *checked)), len(steps))
        for step in reversed(steps):
            for x in step.args:
                if type(x) is Step:
                    when[x] = when[step] if x in self.inline else when[x]
                    last_use[self.owner[x]] = max(last_use.get(self.owner[x], 0), when[step])

        for step in large:
            for x in step.args if step.op and step.op.elementwise else ():
                ours = type(x) is Step and x.op and self.owner[x] is x and x not in self.inline
                if ours and (x.shape, x.dtype, last_use[x]) == (step.shape, step.dtype, when[step]):
                    self.over[step] = x
                    break

        # What is returned must outlive the call, so only the rest can use buffers that are kept.
        successor = {x: step for step, x in self.over.items()}
        returned = {self.owner[x] for x in results}
        free_after: list[int] = []
        for step in large:
            last = step
            while last in successor:
                last = successor[last]
            if step in self.over or last in returned or step.size < WORTH_KEEPING:
                continue
            if len(step.shape) > 3:  # images and windows are stored in an order of their own
                continue
            for k, like in enumerate(self.buffers):
                if free_after[k] < when[step] and (like.shape, like.dtype) == (
                    step.shape,
                    step.dtype,
                ):
                    break
            else:
                k = len(self.buffers)
                self.buffers.append(step)
                free_after.append(0)
            self.buffer[step], free_after[k] = k, last_use[last]


def _inline(steps: list[Step], kept: set[Step]) -> set[Step]:
    """Small, nameless steps that are used once need no line of their own."""
    uses = Counter(x for step in steps for x in step.args if type(x) is Step)
    lengths: dict[Step, int] = {}
    for step in steps:
        if step.op is None or step.name or step.gradient_of or step in kept:
            continue
        small = (
            not step.shape or step.size < WORTH_REUSING or _may_be_a_view(step) or step.op is astype
        )
        length = 1 + sum([lengths.get(x, 0) for x in step.args if type(x) is Step])
        free = step.op is flipped and length == 1  # `X.T` costs nothing to repeat
        if small and (uses[step] == 1 or free) and length < LONGEST_EXPRESSION:
            lengths[step] = length
    return set(lengths)
