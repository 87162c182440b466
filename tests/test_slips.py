"""Every right answer in the bank passes, every slip fails, and none is misnamed."""

import re

import numpy as np
import pytest
from slips import BANK, batch_norm, classifier, network

import tinygrad_edu as tg

UNNAMED = {"M = margins > 0; (M - Y)/n"}


@pytest.mark.parametrize("topic", BANK, ids=lambda topic: f"{topic[0].__name__}, {topic[1]}")
def test_the_bank(topic):
    exercise, key, right, slips, options = topic
    sheets = {i: {key: answer} for i, answer in enumerate([right, *slips])}
    first, *rows = tg.mark(exercise, sheets, **options).rows
    assert first["verdict"] == "pass", first
    for (slip, name), row in zip(slips.items(), rows, strict=True):
        assert row["verdict"] == "fail" and "result of" not in row["reason"], slip
        assert re.search("^wrong" if slip in UNNAMED else name, row["reason"]), slip


def batch_norm_along_the_wrong_axis(dxhat, xhat, std):
    mean = np.mean(dxhat * xhat, axis=1, keepdims=True)
    return (dxhat - np.mean(dxhat, axis=1, keepdims=True) - xhat * mean) / std


@pytest.mark.parametrize(
    ("exercise", "key", "claim", "name"),
    [
        (batch_norm, "x", lambda dxhat, std: (dxhat - dxhat.mean(0)) / std, "path.*var"),
        (batch_norm, "x", lambda dxhat, std: dxhat / std, "as constants"),
        (batch_norm, "x", batch_norm_along_the_wrong_axis, "axis 1.*axis 0"),
        (network, "z", lambda da: da * (da > 0), "at the incoming gradient"),
        (classifier, "Z", lambda P, y: (P + np.eye(3)[y]) / 5, "wrong sign|sign is flipped"),
    ],
)
def test_functions_on_a_graph_get_the_same_names(exercise, key, claim, name):
    E = exercise.example(rng=0, n=5, d=4, **{"k": 3} if "k" in exercise.sizes else {})
    report = tg.check(E, {key: claim}, upstream="dout" if E.ndim else None)
    assert re.search(name, report.findings[0].mistake), report
