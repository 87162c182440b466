"""Functions of functions, in JAX's conventions: derivatives, and `vmap`."""

from .derivatives import grad, hessian, jacobian, jvp, value_and_grad, vjp
from .mapping import vmap
from .rows import jacobian_rows

__all__ = [
    "grad", "hessian", "jacobian", "jacobian_rows", "jvp", "value_and_grad", "vjp", "vmap",
]  # fmt: skip
