"""The checkers as assertions for pytest, and Hypothesis strategies to feed them.

>>> import numpy as np
>>> from hypothesis import given
>>> from tinygrad_edu import testing
>>> @given(testing.arrays())
... def test_tanh(x):
...     testing.assert_gradients(np.tanh, x)
>>> test_tanh()
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, mutually_broadcastable_shapes

from .checking import Claims, Report, check, gradcheck
from .engine import Value
from .exercises import Assume, Exercise

__all__ = [
    "arrays", "assert_formula", "assert_gradients", "broadcastable_shapes", "matrices", "shapes",
]  # fmt: skip

Shape = tuple[int, ...]


def assert_gradients(
    f: Callable[..., Any], *inputs: Any, grad: Callable[..., Any] | None = None, order: int = 1
) -> None:
    """Raise AssertionError, with the report as its message, unless `gradcheck` passes.

    >>> assert_gradients(lambda x: x**3, 2.0, grad=lambda x: 3 * x)
    Traceback (most recent call last):
    AssertionError: gradcheck: fail
      x: fail: grad gives 6, differences give 12 (relative error 0.5)
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    _require(gradcheck(f, *inputs, grad=grad, order=order))


def assert_formula(
    E: Value | Exercise,
    claims: Claims,
    order: int = 1,
    upstream: str | None = None,
    assume: Assume = None,
) -> None:
    """Raise AssertionError, with the report as its message, unless `check` passes.

    >>> w = Value(3.0, label="w")
    >>> assert_formula(w**2, {w: lambda w: 2 * w})
    """
    __tracebackhide__ = True
    _require(check(E, claims, order, upstream, assume))


def _require(report: Report) -> None:
    __tracebackhide__ = True
    if not report:  # inconclusive too: a test that could not tell has not passed
        raise AssertionError(str(report))


def shapes(min_dims: int = 0, max_dims: int = 3, max_side: int = 4) -> st.SearchStrategy[Shape]:
    """Small shapes, none of them empty.

    >>> from hypothesis import find
    >>> find(shapes(min_dims=2), lambda shape: shape[1] > 2)
    (1, 3)
    """
    return array_shapes(min_dims=min_dims, max_dims=max_dims, max_side=max_side)


def broadcastable_shapes(
    count: int = 2, max_dims: int = 3, max_side: int = 4
) -> st.SearchStrategy[tuple[Shape, ...]]:
    """`count` shapes that broadcast together, where a backward pass most often forgets a sum.

    (n, 1) never comes with (n,), since Values warn of that pair.

    >>> from hypothesis import find
    >>> find(broadcastable_shapes(), lambda pair: pair[0] == (2,))
    ((2,), ())
    """
    drawn = mutually_broadcastable_shapes(num_shapes=count, max_dims=max_dims, max_side=max_side)
    return drawn.map(lambda found: found.input_shapes).filter(
        lambda found: not any(len(s) == 1 and s[0] > 1 and (*s, 1) in found for s in found)
    )


def arrays(
    shape: int | Shape | st.SearchStrategy[Shape] | None = None, low: float = -2, high: float = 2
) -> st.SearchStrategy[Any]:
    """Float arrays inside (low, high), whose entries keep clear of zero and of one another.

    So none sits on the kink of relu, abs or max. `shape` may be a strategy; by default, `shapes()`.

    >>> from hypothesis import find
    >>> x = find(arrays((2, 3), low=0, high=1), lambda x: True)
    >>> x.shape, len(set(x.flat)), bool(0 < x.min() < x.max() < 1)
    ((2, 3), 6, True)
    """
    if not -math.inf < low < high < math.inf:
        raise ValueError(f"low and high must be finite, with low below high, not {low} and {high}")

    def build(shape: Any, seed: int) -> Any:
        # Each entry gets a cell of the range to itself, and sits somewhere near its middle.
        rng, size = np.random.default_rng(seed), int(np.prod(shape))
        width = (high - low) / (2 * size + 20)
        middles = low + width * (np.arange(2 * size + 20) + 0.5)
        cells = rng.choice(middles[abs(middles) > width], size, replace=False)
        return (cells + width * rng.uniform(-0.3, 0.3, size)).reshape(shape)

    shape = shapes() if shape is None else shape
    chosen: Any = shape if isinstance(shape, st.SearchStrategy) else st.just(shape)
    return st.builds(build, chosen, _SEEDS)


def matrices(size: int | None = None, condition: float = 10) -> st.SearchStrategy[Any]:
    """Square matrices, 1x1 to 4x4 by default, whose condition number is at most `condition`.

    >>> from hypothesis import find
    >>> A = find(matrices(3), lambda A: True)
    >>> A.shape, bool(np.linalg.cond(A) <= 10)
    ((3, 3), True)
    """
    if not 1 <= condition < math.inf:
        raise ValueError(f"a condition number is finite and at least 1, not {condition}")

    def build(n: int, seed: int) -> Any:
        rng = np.random.default_rng(seed)
        u, _, vt = np.linalg.svd(rng.normal(size=(n, n)))
        return u * condition ** rng.uniform(-0.5, 0.5, n) @ vt

    return st.builds(build, st.integers(1, 4) if size is None else st.just(size), _SEEDS)


# Entries come from a seed. Drawn one by one they would shrink to zeros and ties, which are kinks.
_SEEDS = st.integers(0, 2**32)
