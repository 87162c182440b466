"""An einsum of two arrays, run as the matrix product that it nearly always is.

In "bqd,bkd->bqk", b counts the matrices of a stack, q the rows, k the columns, and d is summed
over. So the work is to line the axes up that way, call `@`, and put the result's axes in order.
There is no calculus here, only speed. `jit` copies these functions into the code that it writes.
"""

from typing import Any

import numpy as np

from .op import Array, Shape

Layout = tuple[list[int], list[int], bool]  # an order of axes, a shape, and whether to transpose
Plan = tuple[Layout, Layout, bool, list[int], list[int]]


def is_backwards(word: str, first: str, second: str, length: dict[str, int]) -> bool:
    """Whether to store a matrix transposed, so that copying it runs along a long, close axis."""
    if not first or not second:
        return False
    if length[word[-1]] < 8:  # as short as a filter's
        return length[first[-1]] > length[second[-1]]
    return word[-1] in first


def entries(letters: str, length: dict[str, int]) -> int:
    return int(np.prod([length[c] for c in letters]))


def layout_of(word: str, stack: str, first: str, second: str, length: dict[str, int]) -> Layout:
    """How to see an array with these letters as a stack of matrices, `first` by `second`."""
    if turned := is_backwards(word, first, second, length):
        first, second = second, first
    shape = [entries(letters, length) for letters in (*stack, first, second)]
    return [word.index(c) for c in stack + first + second], shape, turned


def plan_product(spec: str, left: Shape, right: Shape) -> Plan | None:
    """How to run an einsum on arrays of these shapes, or None if `np.einsum` does as well."""
    a, b, y = spec.replace("->", ",").split(",")
    length = dict(zip(a + b, left + right))
    stack = "".join(c for c in y if c in a and c in b)
    rows, columns = "".join(c for c in a if c not in b), "".join(c for c in b if c not in a)
    summed = "".join(c for c in a if c not in y)
    terms, each = entries(summed, length), entries(rows + columns, length)
    if terms == 1 or each == 1 or terms * entries(y, length) < 1000:
        return None  # an outer product, a row of dot products, or next to no work
    swapped = is_backwards(y, rows, columns, length)
    made = stack + (columns + rows if swapped else rows + columns)
    return (
        layout_of(a, stack, rows, summed, length),
        layout_of(b, stack, summed, columns, length),
        swapped,
        [length[c] for c in made],
        [made.index(c) for c in y],
    )


def planned(key: tuple[str, Shape, Shape], plans: dict[Any, Any] = {}) -> Plan | None:  # noqa: B006
    """`plan_product`, remembered. The default argument is the memory, so compiled code has one."""
    if (plan := plans.get(key, False)) is False:
        if len(plans) > 1000:
            plans.clear()
        plan = plans[key] = plan_product(*key)
    return plan


def as_matrices(x: Array, order: list[int], shape: list[int], turned: bool) -> Array:
    x = x.transpose(order).reshape(shape)
    return x.mT if turned else x


def contract(a: Array, b: Array, spec: str) -> Array:
    """The same as `np.einsum(spec, a, b)`."""
    if not (plan := planned((spec, a.shape, b.shape))):
        return np.einsum(spec, a, b)
    left, right, swapped, shape, order = plan
    a, b = as_matrices(a, *left), as_matrices(b, *right)
    return (b.mT @ a.mT if swapped else a @ b).reshape(shape).transpose(order)
