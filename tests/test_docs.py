"""The manual is true: its snippets run, its links lead somewhere, its table matches the code.

Run this file as a script to rewrite the table of operations.
"""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import ops
from tinygrad_edu.engine import backpropagate
from tinygrad_edu.numpy_api import dispatch

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENGINE = ROOT / "docs" / "engine.md"
OPERATIONS = ROOT / "docs" / "operations.md"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_and_links(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text = page.read_text(encoding="utf-8")
    # A blank line before each closing fence tells doctest where the output ends.
    examples = doctest.DocTestParser().get_doctest(
        text.replace("\n```", "\n\n```"), {}, page.name, None, 0
    )
    assert doctest.DocTestRunner().run(examples).failed == 0
    for link in re.findall(r"\]\(([^)#:]+)[#)]", re.sub(r"(?s)```.*?```|`.*?`", "", text)):
        assert (page.parent / link).exists(), link


def test_the_manual_quotes_the_real_loop():
    assert inspect.getsource(backpropagate).partition("\n")[2] in ENGINE.read_text(encoding="utf-8")


def operations_page():
    def listed(functions):
        homes = {f: "linalg." * (f is not getattr(np, f.__name__, None)) for f in functions}
        homes[np.lib.stride_tricks.sliding_window_view] = ""
        return ", ".join(sorted(f"`{homes[f]}{f.__name__}`" for f in functions))

    def primitives(module):
        found = {op for op in vars(module).values() if isinstance(op, tg.Op) and any(op.rules)}
        rules = {op: next(filter(None, op.rules)) for op in found}
        names = [op.name for op, rule in rules.items() if rule.__module__ == module.__name__]
        path = Path(module.__file__).relative_to(ROOT).as_posix()
        return f"| [{Path(path).name}](../{path}) | `{'`, `'.join(sorted(names))}` |"

    rows = map(primitives, [ops.elementwise, ops.reductions, ops.shapes, ops.linalg])
    by_hand = OPERATIONS.read_text(encoding="utf-8").partition("-->")[0]
    sections = [
        "## NumPy's functions",
        listed({*dispatch.UFUNCS, *dispatch.FUNCTIONS}),
        f"From `scipy.special`: `{'`, `'.join(sorted(dispatch.SPECIAL))}`.",
        "These have no gradient, and answer with plain numbers and arrays:",
        listed(dispatch.ABOUT_SHAPE | dispatch.ABOUT_NUMBERS),
        "## The rules",
        "Every gradient above comes from these primitives. Each file has their rules beside them.",
        "\n".join(["| File | Primitives |", "|---|---|", *rows, ""]),
    ]
    return "\n\n".join([by_hand + "-->", *sections])


def test_the_table_of_operations_is_current():
    assert OPERATIONS.read_text(encoding="utf-8") == operations_page()


def public_things():
    for name in tg.__all__:
        thing = getattr(tg, name)
        if not inspect.ismodule(thing):
            yield name, thing
            continue
        for inner, x in vars(thing).items():
            ours = getattr(x, "__module__", "").startswith(thing.__name__)
            if ours and callable(x) and not inner.startswith("_"):
                yield f"{name}.{inner}", x


def test_every_public_name_has_an_example():
    assert [name for name, thing in public_things() if ">>>" not in (thing.__doc__ or "")] == []


def test_importing_loads_numpy_alone():
    loaded = "import sys, tinygrad_edu; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", loaded], capture_output=True, check=True)
    heavy = {b"sympy", b"hypothesis", b"matplotlib", b"graphviz", b"pygraphviz"}
    assert heavy.isdisjoint(modules.stdout.split())


def test_the_tour_fits_a_screen_and_an_ascii_pipe(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = [sys.executable, "-W", "error::RuntimeWarning", "-m", "tinygrad_edu"]
    tour = subprocess.run(command, capture_output=True, check=True, cwd=tmp_path, text=True)
    for result in ("dE/dw = -x*(t - y)", "dy/dz = y*(1 - y)", "(70, 100, 80)", "neuron.svg"):
        assert result in tour.stdout
    assert tour.stdout.rstrip().endswith("(150, 50, 100)")
    assert tour.stdout.count("\n") <= 24
    assert tour.stderr == ""
    assert "y(1 − y)" in (tmp_path / "neuron.svg").read_text(encoding="utf-8")


if __name__ == "__main__":
    OPERATIONS.write_text(operations_page(), encoding="utf-8")
