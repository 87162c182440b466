"""An autograd mini-framework that shows its work.

>>> import tinygrad_edu as tg
>>> w = tg.Value(3.0, label="w")
>>> (w**2).backward()
>>> print(w.grad)
6.0
"""

from importlib import import_module
from typing import TYPE_CHECKING

from . import format1  # noqa: F401  (so that old pickles open)
from .engine import Value, gradients, no_grad
from .naming import label
from .ops import Op
from .transforms import grad, hessian, jacobian, jvp, value_and_grad, vjp, vmap

# The rest load on first use, since SymPy, Hypothesis and matplotlib are slow to import.
_HOMES = {
    "exercise": "exercises",
    "Exercise": "exercises",
    "derive": "formulas",
    "explain": "formulas",
    "Formula": "formulas",
    "draw": "drawing",
    "Drawing": "drawing",
    "check": "checking",
    "gradcheck": "checking",
    "mark": "checking",
    "jit": "compiler",
    "curvature": "diagnostics",
    "init_report": "diagnostics",
}
_MODULES = ("init", "nn", "optim", "plot", "testing")

if TYPE_CHECKING:  # what editors and type checkers see
    from . import init, nn, optim, plot, testing
    from .checking import check, gradcheck, mark
    from .compiler import jit
    from .diagnostics import curvature, init_report
    from .drawing import Drawing, draw
    from .exercises import Exercise, exercise
    from .formulas import Formula, derive, explain
else:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f".{name}", __name__)
        if name in _HOMES:
            globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
            return globals()[name]
        raise AttributeError(
            f"tinygrad_edu has no {name!r}. The tensor is Value; its functions are NumPy's own, as "
            "in np.exp(v), or methods, as in v.softmax() and v.relu()"
        )

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Drawing", "Exercise", "Formula", "Op", "Value", "check", "curvature", "derive", "draw",
    "exercise", "explain", "grad", "gradcheck", "gradients", "hessian", "init", "init_report",
    "jacobian", "jit", "jvp", "label", "mark", "nn", "no_grad", "optim", "plot", "testing",
    "value_and_grad", "vjp", "vmap",
]  # fmt: skip
