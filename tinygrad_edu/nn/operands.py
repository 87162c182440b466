"""What goes into a layer or a loss, and what comes out: Values or plain data, in either float."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..engine import Value, as_value, raw, tracing

Data = Value | ArrayLike


def as_float_value(x: Data) -> Value:
    """x as a node that holds floats, since unsigned integers wrap round when subtracted."""
    node = as_value(x)
    return node if node.dtype.kind == "f" else node.astype(np.float64)


def no_wider(x: Data, dtype: np.dtype[Any]) -> Value:
    """x as a node that will not turn a float32 model's arithmetic into float64."""
    node = as_value(x)
    return node if np.promote_types(node.dtype, dtype) == dtype else node.astype(dtype)


def like_inputs(result: Value, *inputs: Data | None) -> Any:
    """The result as plain numbers, if nothing but plain numbers went into it."""
    if result.differentiable or tracing.get() or any(isinstance(x, Value) for x in inputs):
        return result
    return raw(result).copy()
