"""Running students' functions in another process, which can be stopped.

It guards against accidents: an endless loop, `sys.exit`, a crash, printing. It is no sandbox.
The process is started afresh and not forked, so it is the same on every system and in a notebook.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np

from ...ops import Function
from .typed import Typed

TOO_SLOW = "it ran past the time limit of {:g} s: an endless loop?"


class Stopped(Exception):
    """A function that gave no answer."""


class Elsewhere:
    """The other process. It starts when first needed, and again after each time that it is lost."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.process: subprocess.Popen[bytes] | None = None

    def stand_in(self, function: Function) -> Function:
        """A function that runs this one for `seconds` in all: over there, unless it is text."""
        left, loaded_in = self.seconds, None

        def call(*args: object, **kwargs: object) -> object:
            nonlocal left, loaded_in
            if left <= 0:
                raise Stopped(TOO_SLOW.format(self.seconds))
            process = None if isinstance(function, Typed) else self._started()
            start = time.monotonic()
            try:
                if process is None:
                    return function(*args, **kwargs)
                packed, loaded_in = None if loaded_in is process else _packed(function), process
                raised, result = self._exchange((packed, args, kwargs), left)
            finally:
                left -= time.monotonic() - start
            if raised:
                raise result
            return result

        return call

    def _started(self) -> "subprocess.Popen[bytes]":
        if self.process is None:
            self.process = subprocess.Popen(
                [sys.executable, "-c", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            )
            pickle.load(self.process.stdout)  # type: ignore[arg-type]  # it is ready
        return self.process

    def _exchange(self, message: object, seconds: float) -> tuple[bool, Any]:
        process: Any = self.process
        deadline = time.monotonic() + seconds
        timer = threading.Timer(seconds, process.kill)
        timer.start()
        try:
            pickle.dump(pickle.dumps(message), process.stdin)
            process.stdin.flush()
            reply = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            reply = None
        finally:
            timer.cancel()
        if time.monotonic() >= deadline:
            self.close()
            raise Stopped(TOO_SLOW.format(self.seconds))
        if reply is None:
            self.close()
            raise Stopped("it ended the process that ran it")
        return pickle.loads(reply)

    def close(self) -> None:
        if self.process:
            with suppress(OSError), self.process:
                self.process.kill()
        self.process = None


def _packed(function: Function) -> bytes:
    """The function with its own code, since a student's file may not be importable."""
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    ours = module is None or module.__name__.partition(".")[0] in ("numpy", "tinygrad_edu")
    if ours or module.__name__ in cloudpickle.list_registry_pickle_by_value():  # type: ignore[union-attr]
        return cloudpickle.dumps(function)
    cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(function)
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def serve() -> None:
    """Answer calls until the pipe closes. Whatever a function prints or reads goes nowhere."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    function: Function = print
    reply = b""
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        packed, args, kwargs = pickle.loads(pickle.load(requests))
        try:
            function = pickle.loads(packed) if packed else function
            with np.errstate(all="ignore"):
                reply = pickle.dumps((False, function(*args, **kwargs)))
        except BaseException as error:  # sent as a built-in kind, which is sure to unpickle
            kind = next(x for x in type(error).__mro__ if x in _PORTABLE)
            text = str(error) if kind is type(error) else f"{type(error).__name__}: {error}"
            reply = pickle.dumps(
                (True, Stopped(f"it raises {text}") if kind is BaseException else kind(text))
            )


_PORTABLE = (
    *(ValueError, IndexError, ZeroDivisionError, ArithmeticError, TypeError, NameError),
    *(AttributeError, SystemExit, BaseException),
)
