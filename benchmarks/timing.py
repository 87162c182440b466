"""Timing steps against each other, fairly, on a machine whose speed drifts.

Each library has a process of its own. They take turns, so that a slow minute slows them all.
"""

import gc
import multiprocessing
import time
import timeit
from functools import cache

import numpy as np

TURNS, BATCH_SECONDS = 9, 0.03
PAUSE = 0.15  # seconds, for the last library's worker threads to stop spinning
current = {}  # in a library's process, the step that it times


def turn(step):
    """Seconds per call, in the fastest of three batches of calls. A slow step gets one call."""
    once = timeit.timeit(step, gc.enable, number=1)  # timeit would turn the collector off
    if once > 0.5:
        return once
    number = max(1, int(BATCH_SECONDS / once))
    return min(timeit.repeat(step, gc.enable, repeat=3, number=number)) / number


def take_turns(timers):
    """Each timer's best answer. Other work on the machine can only add to a time."""
    rounds = [[timer() for timer in timers.values()] for _ in range(TURNS)]
    return dict(zip(timers, map(min, zip(*rounds))))


def arrays(result):
    if isinstance(result, list | tuple):
        return [x for part in result for x in arrays(part)]
    return [np.array(np.asarray(result), float)]


def _start(make, args):
    current["step"] = make(*args)
    start = time.perf_counter()
    result = current["step"]()
    return time.perf_counter() - start, arrays(result)


def _turn():
    time.sleep(PAUSE)
    return turn(current["step"])


@cache
def _process(library):
    return multiprocessing.get_context("spawn").Pool(1)


def compare(make, libraries, *args):
    """Seconds for a call of the step `make(library, *args)`, and for its first call, by library.

    All must give the same result.
    """
    firsts = {x: _process(x).apply(_start, (make, (x, *args))) for x in libraries}
    expected, *others = (result for _, result in firsts.values())
    for result in others:
        for ours, theirs in zip(result, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-9 * np.abs(theirs).max())
    times = take_turns({x: lambda x=x: _process(x).apply(_turn) for x in libraries})
    return times, {x: seconds for x, (seconds, _) in firsts.items()}


def row(*cells):
    """Print a row of a Markdown table."""

    def text(x):
        return (
            x
            if isinstance(x, str)
            else f"{x:,.0f}"
            if x >= 100
            else f"{x:.2g}"
            if x < 1
            else f"{x:.3g}"
        )

    print("| " + " | ".join(map(text, cells)) + " |", flush=True)


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    print("|---" + "|--:" * (len(columns) - 1) + "|")
