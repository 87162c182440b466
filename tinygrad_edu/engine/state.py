"""What the engine is doing just now. Context variables keep each thread's answer separate."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Trace:
    """A run that must hold for other numbers too, because it will be compiled or printed."""

    symbolic: bool  # False when the run is only for its numbers
    name: str = "jit"
    # For each backward pass: all its gradients, and the nodes that must come out finite.
    watched: list[Any] = field(default_factory=list)
    resizable: list[Any] = field(default_factory=list)  # nodes, like x[mask], whose shape may vary


recording: ContextVar[bool] = ContextVar("recording", default=True)
transforming: ContextVar[bool] = ContextVar("transforming", default=False)
# Inside a transform, the warnings of its many passes wait here, so that only one need be given.
complaints: ContextVar[list[str] | None] = ContextVar("complaints", default=None)
tracing: ContextVar[Trace | None] = ContextVar("tracing", default=None)


class setting:
    """Give a context variable a value for the length of a `with` block."""

    def __init__(self, variable: ContextVar[Any], value: Any) -> None:
        self.variable, self.value = variable, value

    def __enter__(self) -> None:
        self.token = self.variable.set(self.value)

    def __exit__(self, *error: object) -> None:
        self.variable.reset(self.token)


@contextmanager
def no_grad() -> Iterator[None]:
    """Compute without recording a graph, in this thread, inside a `with` block.

    >>> from tinygrad_edu import Value, no_grad
    >>> x = Value(3.0)
    >>> with no_grad():
    ...     c = x * x
    >>> (c * x).backward()  # c is just the number 9 here
    >>> print(x.grad)
    9.0
    """
    with setting(recording, False):
        yield


def refuse_in_jit(what: str, way_out: str) -> None:
    """Stop anything that would fix today's numbers in code that runs again on other numbers."""
    if (trace := tracing.get()) is not None:
        raise TypeError(
            f"{what} inside {trace.name} would hold for today's numbers only: {way_out}"
        )
