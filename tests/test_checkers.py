"""The checkers, checked: they catch every planted fault, and accuse nothing that is right."""

from collections import Counter

import numpy as np
import pytest
from catalogue import CASES, Case
from random_graphs import random_graph

import tinygrad_edu as tg
from tinygrad_edu.engine.graph import youngest_first
from tinygrad_edu.ops import TABLE
from tinygrad_edu.ops.shapes import Piece


def scaled(rule, factor):
    def times(share):
        if isinstance(share, Piece):
            return Piece(factor * share.g, share.key)
        if isinstance(share, list):
            return [None if x is None else factor * x for x in share]
        return factor * share

    return lambda *args: times(rule(*args))


def swapped(rule, i, j):
    def faulty(*args):
        args = list(args)
        args[i], args[j] = args[j], args[i]
        return rule(*args)

    return faulty


# The catalogue's forward passes make none of these in float64.
INNER = [
    Case("ops['astype'](a, np.dtype(float))", "3"),
    Case("ops['cofactor'](a)", "33", "invertible"),
    Case("ops['nonzero'](a, True)", "3"),
    Case("ops['off_zero'](a)", "3"),
    Case("ops['overlap_add'](a, (4,), (0,), (1,))", "32"),
    Case("ops['recall'](a, a.detach())", "3"),
]
SQUARE = (3, 3, 3, 3)  # so that swapped operands still fit, and only the numbers give them away


def uses():
    """For each rule, the simplest call that runs it on arrays, and that use of the operation."""
    found = {}
    for case in [*CASES, *INNER]:
        arrays = case.arrays(np.random.default_rng(0), SQUARE)
        order = youngest_first(case.function(*map(tg.Value, arrays)))
        calls = [node.call for node in order if node.call]
        for call in calls if any(x.ndim for x in arrays) else []:
            if call.op.name == "where" and np.ptp(1 * call.args[0]) == 0:
                continue  # a branch that is never taken cannot show its fault
            alike = len({np.shape(call.args[i]) for i in call.parents}) == 1
            cost = (
                len(calls),
                -len(call.parents),
                not alike,
                -min(np.ndim(call.args[i]) for i in call.parents or [0]),
            )
            for i in [0] if call.op.variadic else call.parents:
                if call.op.name in TABLE and not call.op.composite:
                    found.setdefault((call.op.name, i), []).append((cost, case, arrays, call))
    return {key: min(options, key=lambda x: x[0])[1:] for key, options in found.items()}


def faults(rule, i, call):
    yield "sign", scaled(rule, -1)
    yield "scale", scaled(rule, 1.001)
    if call.op.variadic:
        return
    # Counting g and y as 0 and 1: exchange two operands, or the output and this operand.
    pairs = [(1, 2 + i), *([[2 + k for k in call.parents]] if len(call.parents) == 2 else [])]
    args = [np.cos(1 + np.arange(np.size(call.output))).reshape(np.shape(call.output))]
    args += [call.output, *call.args]
    for a, b in pairs:
        if call.op.elementwise or np.shape(args[a]) == np.shape(args[b]):
            with np.errstate(all="ignore"):
                right, wrong = rule(*args), swapped(rule, a, b)(*args)
            if (
                not isinstance(right, Piece)
                and np.isfinite(wrong).all()
                and not np.allclose(right, wrong)
            ):
                yield "swap", swapped(rule, a, b)


def plant_faults():
    """The verdict on each fault, by operation, rule and kind."""
    verdicts = []
    for (name, i), (case, arrays, call) in uses().items():
        op = TABLE[name]
        rules = op.rules
        assert tg.gradcheck(case.function, *arrays), case
        for kind, faulty in list(faults(rules[i], i, call)):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(op, "rules", (*rules[:i], faulty, *rules[i + 1 :]))
                verdicts.append((name, i, kind, tg.gradcheck(case.function, *arrays).verdict))
    return verdicts


def test_a_fault_planted_in_any_rule_is_caught():
    verdicts = plant_faults()
    every_rule = {(op.name, i) for op in TABLE.values() for i, rule in enumerate(op.rules) if rule}
    every_rule -= {("side", 0), ("spike", 0)}  # zero, but for a NaN that test_state.py looks for
    assert {(name, i) for name, i, _, _ in verdicts} == every_rule
    assert {("divide", 0, "swap"), ("matmul", 1, "swap")} <= {row[:3] for row in verdicts}
    assert [row for row in verdicts if row[3] != "fail"] == []


def test_gradcheck_accuses_none_of_a_thousand_right_programs():
    verdicts = Counter(tg.gradcheck(f, *x).verdict for f, x in map(random_graph, range(1000)))
    assert verdicts["fail"] == 0 and verdicts["inconclusive"] <= 10


def test_gradcheck_catches_a_small_fault_in_a_whole_program():
    off = tg.Op("off", lambda x: x, lambda g, y, x: 1.001 * g)
    for f, inputs in map(random_graph, range(100)):
        matters = np.abs(tg.grad(f)(*inputs)).max() > 1e-6
        report = tg.gradcheck(lambda x, *rest, f=f: f(off(x), *rest), *inputs)
        assert report.verdict == "fail" or not matters, f.source


def mark_random_graph(seed, factor=1):
    """Mark a claim that owes nothing to the engine: complex steps through plain NumPy."""
    f, inputs = random_graph(seed)
    leaves = [tg.Value(x, label=f"x{i}") for i, x in enumerate(inputs)]

    def claim(x0, x1=None, x2=None):
        steps = 1e-30j * np.eye(x0.size).reshape(-1, *x0.shape)
        slopes = [f(x0 + step, *[x1, x2][: len(inputs) - 1]).imag / 1e-30 for step in steps]
        return factor * np.reshape(slopes, x0.shape)

    return tg.check(f(*leaves), {leaves[0]: claim})


@pytest.mark.parametrize("seed", range(10))
def test_check_marks_random_programs(seed):
    assert mark_random_graph(seed)
    assert mark_random_graph(seed, 1.001).findings[0].mistake == "it is 1.001 times too large"
