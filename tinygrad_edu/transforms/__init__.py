"""Functions of functions, in JAX's conventions: derivatives, and `vmap`."""

from .batching import Batched
from .derivatives import grad, hessian, jacobian, jvp, value_and_grad, vjp
from .mapping import LostUpdate, alike, vmap
from .rows import jacobian_rows

__all__ = [
    "Batched",
    "LostUpdate",
    "alike",
    "grad",
    "hessian",
    "jacobian",
    "jacobian_rows",
    "jvp",
    "value_and_grad",
    "vjp",
    "vmap",
]  # fmt: skip
