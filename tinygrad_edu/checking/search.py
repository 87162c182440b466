"""Hypothesis, asked one question: what are the simplest bytes for which this is true?"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from random import Random
from tempfile import TemporaryDirectory
from threading import RLock

from hypothesis import Phase, Verbosity, configuration, find, settings
from hypothesis.errors import NoSuchExample
from hypothesis.strategies import binary

DRAWS = 120
SHRINKS = 120  # a count and not a time, so that the answer is the same on every machine

_one_at_a_time = RLock()


class _Enough(BaseException):
    """Ends the search. Hypothesis would take an `Exception` for one more bug to shrink."""


@contextmanager
def _leaving_no_files() -> Iterator[None]:
    """Hypothesis keeps a cache in `.hypothesis/`, even with its database off."""
    with _one_at_a_time, TemporaryDirectory() as scratch:
        home = configuration.storage_directory(intent_to_write=False)
        configuration.set_hypothesis_home_dir(scratch)
        try:
            yield
        finally:  # older versions of Hypothesis give the path itself
            configuration.set_hypothesis_home_dir(getattr(home, "path", home))  # type: ignore[arg-type]


def simplest(length: int, holds: Callable[[bytes], object]) -> bytes | None:
    """The simplest bytes of that length for which `holds` was found true, if any."""
    answers: dict[bytes, bool] = {}
    found: list[bytes] = []
    shrinks = 0

    def condition(spelling: bytes) -> bool:
        nonlocal shrinks
        if spelling not in answers:
            shrinks += bool(found)
            if shrinks > SHRINKS:
                raise _Enough
            answers[spelling] = bool(holds(spelling))
            if answers[spelling]:
                found.append(spelling)
        return answers[spelling]

    def search() -> None:
        options = settings(
            settings.get_profile("default"),  # whatever profile the user's tests have loaded
            max_examples=DRAWS,
            phases=[Phase.generate, Phase.shrink],
            verbosity=Verbosity.quiet,
            database=None,
            deadline=None,
        )
        with suppress(NoSuchExample, _Enough):
            spellings = binary(min_size=length, max_size=length)
            find(spellings, condition, settings=options, random=Random(0))

    # Hypothesis refuses to run inside one of its own tests, but each thread starts afresh.
    with _leaving_no_files(), ThreadPoolExecutor(1) as thread:
        thread.submit(copy_context().run, search).result()
    return min(found, default=None)
