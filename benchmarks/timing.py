"""Timing steps against each other, fairly, on a machine whose speed drifts.

Each library has a process of its own. They take turns, so that a slow minute slows them all.
"""

import gc
import multiprocessing
import time
import timeit
import tracemalloc
from contextlib import ExitStack

import numpy as np

TURNS, BATCH_SECONDS = 12, 0.04
PAUSE = 0.15  # seconds, for the last library's worker threads to stop spinning
current = {}  # in a library's process, the step that it times


def turn(step):
    """Seconds per call, in the fastest of three batches of calls."""
    number = max(1, int(BATCH_SECONDS / (timeit.timeit(step, number=3) / 3)))
    return min(timeit.repeat(step, gc.enable, repeat=3, number=number)) / number  # collector on


def take_turns(timers):
    """Each timer's best answer. Other work on the machine can only add to a time."""
    rounds = [[timer() for timer in timers.values()] for _ in range(TURNS)]
    return dict(zip(timers, map(min, zip(*rounds))))


def arrays(result):
    if isinstance(result, list | tuple):
        return [x for part in result for x in arrays(part)]
    return [] if result is None else [np.array(result, float)]


def _start(make, args):
    current["step"] = make(*args)
    time.sleep(PAUSE)
    start = time.perf_counter()
    result = current["step"]()
    return {"first": time.perf_counter() - start, "result": arrays(result)}


def _turn():
    time.sleep(PAUSE)
    return turn(current["step"])


def _peak(make, args):
    """The most memory held during a second call, together with whatever the first one kept."""
    step = make(*args)
    tracemalloc.start()
    step()
    gc.collect()
    tracemalloc.reset_peak()
    step()
    return tracemalloc.get_traced_memory()[1]


def compare(make, arguments, weigh=()):
    """Measure the step `make(*args)` for each name and args. All must give the first's result."""
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        pools = {name: stack.enter_context(spawn.Pool(1)) for name in arguments}
        found = {name: pools[name].apply(_start, (make, arguments[name])) for name in pools}
        expected, *others = (x["result"] for x in found.values())
        for result in others:
            for ours, theirs in zip(result, expected, strict=True):
                np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())
        times = take_turns({name: lambda p=pool: p.apply(_turn) for name, pool in pools.items()})
        for name, x in found.items():
            x["time"] = times[name]
            x["peak"] = pools[name].apply(_peak, (make, arguments[name])) if name in weigh else 0
    return found
