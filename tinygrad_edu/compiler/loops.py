"""Turning the many small products of an unrolled loop into a few large ones.

A recurrent network multiplies each input by the same weights, and adds up a product for each step
to get their gradient. NumPy does either far sooner in one call.
"""

from collections import Counter, defaultdict

from ..ops import Op, Shape
from ..ops.elementwise import add
from ..ops.linalg import matmul, outer
from ..ops.shapes import concatenate, index, stack
from .program import Program, Step, dot, flipped, made_by

FEWEST = 4  # products that are worth merging
MOST_ENTRIES = 4_000_000  # to be copied into the operands of one merged product


def merge_loops(program: Program, results: list[object]) -> None:
    """Rewrite the program's steps in place."""
    steps = program.needed_for(results)
    if sum(step.op is dot or step.op is outer for step in steps) >= FEWEST:
        merger = _Merger(steps, results)
        merger.merge_sums()
        merger.merge_rows()
        program.steps = [x for step in program.steps for x in (*merger.before[step], step)]


class _Merger:
    def __init__(self, steps: list[Step], results: list[object]) -> None:
        self.steps = steps
        used = [*results, *(x for step in steps for x in step.args)]
        self.uses = Counter(x for x in used if type(x) is Step)
        self.before: dict[Step, list[Step]] = defaultdict(list)  # the new steps that each needs
        self.made: dict[object, Step] = {}

    def _new(self, user: Step, op: Op, args: tuple[object, ...], shape: Shape) -> Step:
        if (op, args) not in self.made:
            self.made[op, args] = Step(op, args, shape, user.dtype, backward=user.backward)
            self.before[user].append(self.made[op, args])
        return self.made[op, args]

    def merge_rows(self) -> None:
        """X[i] @ W, for most i, is (X @ W)[i]."""
        groups = defaultdict(list)
        for step in self.steps:
            if step.op is dot and made_by(row := step.args[0], index) and _is_a_row(row):
                groups[row.args[0], step.args[1]].append(step)
        for (X, W), products in groups.items():
            covered = sum(step.args[0].size for step in products)
            if len(products) >= FEWEST and X.size / 2 <= covered and len(W.shape) == 2:
                whole = self._new(products[0], matmul, (X, W), (*X.shape[:-1], W.shape[1]))
                for step in products:
                    step.op, step.args = index, (whole, *step.args[0].args[1:])

    def merge_sums(self) -> None:
        """a1.T @ b1 + a2.T @ b2 + ... is A.T @ B, where A holds all the a's rows and B the b's."""
        sums = [step for step in self.steps if step.op is add and len(step.shape) == 2]
        parts = {x for step in sums for x in step.args if self._only_feeds(x, step)}
        for whole in (step for step in sums if step not in parts):
            terms, waiting = [], [whole]
            while waiting:
                x = waiting.pop()
                if x is whole or (made_by(x, add) and x in parts):
                    waiting += x.args
                else:
                    terms.append(x)
            pairs = {x: pair for x in terms if x in parts and (pair := _factors(x))}
            kinds = {x.op for x in pairs}
            size = sum(a.size + b.size for a, b in pairs.values())
            if len(pairs) >= FEWEST and len(kinds) == 1 and size <= MOST_ENTRIES:
                A, B = (self._joined(whole, xs) for xs in zip(*pairs.values()))
                op, args = dot, (self._new(whole, flipped, (A,), A.shape[::-1]), B)
                for term in (x for x in terms if x not in pairs):  # such as a weight decay
                    op, args = add, (self._new(whole, op, args, whole.shape), term)
                whole.op, whole.args = op, args

    def _only_feeds(self, x: object, total: Step) -> bool:
        alike = type(x) is Step and (x.shape, x.dtype) == (total.shape, total.dtype)
        return alike and self.uses[x] == 1  # type: ignore[index]

    def _joined(self, user: Step, parts: tuple[Step, ...]) -> Step:
        if len(parts[0].shape) == 1:
            return self._new(user, stack, (0, *parts), (len(parts), parts[0].size))
        shape = sum(x.shape[0] for x in parts), parts[0].shape[1]
        return self._new(user, concatenate, (0, *parts), shape)


def _is_a_row(step: Step) -> bool:
    """Whether an index only fixes axes before the last, as X[i] and X[:, i] do."""
    X, *key = step.args
    fixed = [i for i, part in enumerate(key) if type(part) is int]
    rest_whole = all(type(part) is int or part == slice(None) for part in key)
    return rest_whole and bool(fixed) and fixed[-1] < len(X.shape) - 1


def _factors(step: Step) -> tuple[Step, Step] | None:
    """a and b, if the step is a.T @ b or the outer product of two vectors."""
    if step.op is outer:
        a, b = step.args
    elif step.op is dot and made_by(step.args[0], flipped):
        a, b = step.args[0].args[0], step.args[1]
    else:
        return None
    return (a, b) if a.dtype == b.dtype == step.dtype else None
