"""Operations that move entries about. Each rule moves the gradient back the same way."""

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from .op import primitive


class Piece(NamedTuple):
    """A gradient that is zero except at `key`, where it is `g`.

    Indexing returns this in place of a full array of mostly zeros. Otherwise a loop over the n
    rows of a matrix would cost n whole matrices.
    """

    g: Any
    key: tuple[Any, ...]


def add_at(total: Any, key: tuple[Any, ...], g: Any) -> Any:
    """Add g to total[key], counting an index that occurs twice as twice."""
    if not any(isinstance(part, np.ndarray) for part in key):
        total[key] += g
    elif len(key) == 1 and total.ndim == 2 and key[0].dtype.kind == "i":
        # Whole rows, as in an embedding. NumPy is several times faster given one flat index.
        places = key[0].astype(np.intp)[..., None] * total.shape[1] + np.arange(total.shape[1])
        np.add.at(total.reshape(-1), places.ravel(), np.ravel(g))
    else:
        np.add.at(total, key, g)
    return total


def _concatenate_rule(g: Any, y: Any, axis: int, *parts: Any) -> list[Any]:
    ends = accumulate((part.shape[axis] for part in parts), initial=0)
    return [None, *(g[(slice(None),) * axis + (slice(*span),)] for span in pairwise(ends))]


reshape = primitive(
    "reshape",
    lambda x, shape: x.reshape(shape),
    lambda g, y, x, shape: g.reshape(x.shape),
)
transpose = primitive(
    "transpose",
    lambda x, axes: x.transpose(axes),
    lambda g, y, x, axes: g.transpose([axes.index(i) for i in range(x.ndim)]),
)
broadcast = primitive(
    "broadcast_to",
    lambda x, shape: np.full(shape, x),
    lambda g, y, x, shape: g,  # the backward loop undoes broadcasting, for every operation
)
index = primitive(
    "index",
    lambda x, *key: x[key],
    lambda g, y, x, *key: Piece(g, key),
)
scatter = primitive(
    "scatter",
    lambda x, shape, *key: add_at(np.zeros(shape, x.dtype), key, x),
    lambda g, y, x, shape, *key: index(g, *key),
)
concatenate = primitive(
    "concatenate",
    lambda axis, *parts: np.concatenate(parts, axis),
    _concatenate_rule,
    variadic=True,
)
stack = primitive(
    "stack",
    lambda axis, *parts: np.stack(parts, axis),
    lambda g, y, axis, *parts: [None, *np.moveaxis(g, axis, 0)],
    variadic=True,
)
argsort = primitive("argsort", lambda x, axis: np.argsort(x, axis=axis, kind="stable"))
