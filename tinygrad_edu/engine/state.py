"""What the engine is doing just now. Context variables keep each thread's answer separate."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from typing import Any

tick = count().__next__  # the engine's clock: 0, 1, 2 and so on


@dataclass
class Trace:
    """A run that must hold for other numbers too: it will be compiled, batched or printed."""

    symbolic: bool  # False when the run is only for its numbers
    name: str = "jit"
    varies: Callable[[Any], bool] = lambda node: True  # whether a node's numbers will be others
    # For each backward pass: all its gradients, and the nodes that must come out finite.
    watched: list[Any] = field(default_factory=list)
    resizable: list[Any] = field(default_factory=list)  # nodes, like x[mask], whose shape may vary
    identities: set[Any] = field(default_factory=set)  # the nodes that Jacobians start from
    rebound: bool = False  # whether `h += x` has made a new Value, where NumPy changes the array
    texts: list[str] = field(default_factory=list)  # today's numbers, as f"{E:.3f}" wrote them


recording: ContextVar[bool] = ContextVar("recording", default=True)
paused_at: ContextVar[int] = ContextVar("paused_at", default=0)  # when `no_grad` began
transforming: ContextVar[bool] = ContextVar("transforming", default=False)
# Inside a transform, the warnings of its many passes wait here, so that only one need be given.
complaints: ContextVar[list[str] | None] = ContextVar("complaints", default=None)
tracing: ContextVar[Trace | None] = ContextVar("tracing", default=None)
keeps_every_call = tracing.get  # even under `no_grad`, since the calls will be made again


class setting:
    """Give a context variable a value for the length of a `with` block."""

    def __init__(self, variable: ContextVar[Any], value: object) -> None:
        self.variable, self.value = variable, value

    def __enter__(self) -> None:
        self.token = self.variable.set(self.value)

    def __exit__(self, *error: object) -> None:
        self.variable.reset(self.token)


@contextmanager
def no_grad() -> Iterator[None]:
    """Compute without recording a graph, in this thread, inside a `with` block.

    There `p -= step` moves the leaf p, as do `+=`, `*=` and `/=`.

    >>> from tinygrad_edu import Value, no_grad
    >>> x = Value(3.0)
    >>> with no_grad():
    ...     c = x * x
    >>> (c * x).backward()  # c is just the number 9 here
    >>> print(x.grad)
    9.0
    """
    start = tick() if recording.get() else paused_at.get()
    with setting(paused_at, start), setting(recording, False):
        yield


def leaving(node: object, what: str, way_out: str) -> None:
    """Call before a node's numbers leave the graph; with None, before anything else of the kind.

    It stops whatever would fix today's numbers in a run that must hold for others.
    """
    if (trace := tracing.get()) is not None and (node is None or trace.varies(node)):
        raise TypeError(
            f"{what} inside {trace.name} would hold for today's numbers only: {way_out}"
        )
