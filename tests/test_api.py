"""docs/api.md lists every public name, each with the signature that it has."""

import inspect
import re
from pathlib import Path

import numpy as np

import tinygrad_edu as tg

PAGE = Path(__file__).parent.parent / "docs" / "api.md"

# Attributes that other folders use, and users need not. The page lists all the rest.
INNER = {
    "Value": """answer apply args as_input changed current differentiable has_graph held_grad
        holding inputs is_attached is_leaf look may_learn numbers op operands parents recorded
        serial standing to_numpy""",
    "Exercise": "draw function inputs run runs sizes",
    "Formula": "dtype latex_rows nodes order shape title upstream wrt",
}


def listed():
    """The page's names and signatures. `.x` belongs to the name before it, and `(...)` repeats."""
    found, owner, before = {}, "", ""
    body = PAGE.read_text(encoding="utf-8").partition("\n## ")[2]
    for name, parameters in re.findall(r"`([\w.]+)(\(.*?\))?`", body):
        if name.startswith("."):
            name = owner + name
        else:
            owner = name
        found[name] = before = before if parameters == "(...)" else parameters
    return found


class Named(str):
    __repr__ = str.__str__


def signature(function):
    """As the page writes it: no annotations, and a default that is a function by its name."""

    def plain(p):
        named = callable(p.default) and p.default is not p.empty
        default = Named(p.default.__name__) if named else p.default
        return p.replace(annotation=p.empty, default=default)

    if inspect.isclass(function):
        if function.__init__ in (object.__init__, tg.nn.Tanh.__init__):  # both refuse arguments
            return "()"
        function = function.__init__.__get__(function)
    return str(inspect.Signature(map(plain, inspect.signature(function).parameters.values())))


def names():
    for name in tg.__all__:
        thing = getattr(tg, name)
        if inspect.ismodule(thing):
            yield from ((f"{name}.{x}", signature(getattr(thing, x))) for x in thing.__all__)
        else:  # a user is given these three, and never makes one
            yield name, "" if name in ("Drawing", "Exercise", "Formula") else signature(thing)


def attributes():
    w = tg.Value([1.0, 2.0], label="w")
    E = (w * w).sum()
    results = {
        "Value": w,
        "jit": tg.jit(np.sin),
        "Exercise": tg.exercise(w="d")(lambda w: w @ w),
        "Formula": tg.derive(E, w),
        "explain": tg.explain(E, w),
        "Drawing": tg.draw(E),
        "check": tg.check(E, {w: "2*w"}),
        "mark": tg.mark(E, {"ada": {w: "2*w"}}),
        "nn.Module": tg.nn.Module(),
        "optim.Optimizer": tg.optim.Optimizer([w], 0.1),
        "curvature": tg.curvature(E, w),
        "init_report": tg.init_report(tg.nn.Linear(2, 1), np.eye(2)),
    }
    for owner, result in results.items():
        inner = INNER.get(owner, "").split()
        for name in dir(result):
            from_numpy = result is w and (hasattr(np, name) or hasattr(np.ndarray, name))
            if not (name.startswith("_") or name in inner or (from_numpy and name != "data")):
                x = getattr(result, name)
                yield f"{owner}.{name}", signature(x) if inspect.ismethod(x) else ""


def test_the_page_is_the_interface():
    page, code = ({*map("".join, x)} for x in (listed().items(), [*names(), *attributes()]))
    assert sorted(code - page) == [], "add these to docs/api.md"
    assert sorted(page - code) == [], "take these out of docs/api.md"
