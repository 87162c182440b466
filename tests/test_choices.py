"""A test made after E was computed is a branch only if it may have picked E."""

import runpy

import pytest

import tinygrad_edu as tg

START = "import tinygrad_edu as tg\nw, x, t = tg.Value(0.2), tg.Value(0.5), tg.Value(1.0)\n"


def output_of(program, folder):
    path = folder / "program.py"
    path.write_text(f"{START}{program}\ntg.label(locals())\n")
    return runpy.run_path(str(path))


@pytest.mark.parametrize(
    "after",
    [
        "assert E > 0",
        "assert (E > 0).all() and w < 1, 'negative'",
        "print(bool(E > 0), (w > 0).any())",
        "best = 1\nif E < best:\n    best = E.item()",
        "for _ in range(2):\n    E = 1 - t*w*x\n    if E < 0.95:\n        break",
        "if x > 0: print('positive')",
    ],
)
def test_a_look_is_no_branch(after, tmp_path):
    E = (variables := output_of(f"E = 1 - t*w*x\n{after}", tmp_path))["E"]
    assert tg.check(E, {variables["w"]: "-t*x"}).verdict == "pass"
    assert "branch" not in str(tg.derive(E, "w"))


@pytest.mark.parametrize(
    "program",
    [
        "E = max(0, 1 - t*w*x)",
        "E = 1 - t*w*x; assert w < 9; E = max(E, 0)",
        "a, b = 1 - t*w*x, w*w\nE = a if x > 0 else b",
        "a, b = 1 - t*w*x, w*w\nif a > b:\n    E = a\nelse:\n    E = b",
        "a, b = 1 - t*w*x, w*w\nlarger = bool(a > b)\nE = [b, a][larger]",
        "E = 1 - t*w*x\nif E < 0:\n    E = -E",
        "def f(m):\n    if m < 0:\n        return 0\n    return m\nE = f(1 - t*w*x)",
        "def f(m):\n    if m < 0:\n        m = 0*m\n    return m\nE = f(1 - t*w*x)",
        "m = 1 - t*w*x\nE = 0*w\nif m > 0:\n    E = m",
        "E = eval('max(0, 1 - t*w*x)')",
    ],
)
def test_a_choice_is_a_branch(program, tmp_path):
    E = (variables := output_of(program, tmp_path))["E"]
    assert tg.check(E, {variables["w"]: "-t*x"}).verdict == "inconclusive"
    assert "assumes the branch" in str(tg.derive(E, "w"))
