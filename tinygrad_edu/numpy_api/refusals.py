"""What a Value says when it is asked for something that would lose its gradient."""

import sys
import traceback

# Functions that turn their arguments into plain arrays first, and what to write in their place.
INSTEAD = {
    ("pandas", "dot"): "np.dot(frame, w)",
    **{("scipy", name): f"x.{name}()" for name in ("logsumexp", "softmax", "log_softmax")},
}


def no_rule(function: str, argument: str | None = None) -> TypeError:
    """The refusal of a function, such as "np.cbrt", or of one of its arguments."""
    if argument in ("dim", "keepdim"):
        return TypeError(f"{function} takes NumPy's axis= and keepdims=, not PyTorch's {argument}=")
    what = f"{function} with {argument}=" if argument else function
    return TypeError(
        f"{what} has no derivative rule: build it from other functions, give it a rule with "
        "tinygrad_edu.Op, or call it on x.data if you need no gradient"
    )


def refuse(function: str, **arguments: object) -> None:
    """Refuse arguments of a NumPy function that have no rule, unless they were left at None."""
    for name, given in arguments.items():
        if given is not None:
            raise no_rule(f"np.{function}", name)


def instead_of_an_array(ndim: int) -> str:
    """The way out for whoever wants a Value as a plain array. That depends on who is asking."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        library = frame.f_globals.get("__name__", "").partition(".")[0]
        if ours := INSTEAD.get((library, frame.f_code.co_name)):
            return f"{library} works on plain arrays, so write {ours}"
    product = "X @ w in place of X.dot(w), " if ndim else ""
    return f"Use {product}np.stack([x, y]) to join Values, or x.data for the bare numbers"
