"""Imports point one way, and a folder keeps its private names to itself."""

import ast
from pathlib import Path

import pytest

import tinygrad_edu

PACKAGE = Path(tinygrad_edu.__file__).parent

# From the ground up. A folder or file imports only from the floors below its own.
FLOORS = [
    "ops",
    "data trees notation init",
    "numpy_api",
    "engine",
    "naming optim",
    "transforms format1",
    "compiler nn exercises",
    "formulas diagnostics",
    "checking drawing plot",
    "testing",
    "__init__ __main__",
]
FLOOR = {part: i for i, parts in enumerate(FLOORS) for part in parts.split()}


def modules(part):
    """Each of a part's files, as how many dots lead from it to the package, and its syntax."""
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        yield len(path.relative_to(PACKAGE).parts), [*ast.walk(ast.parse(path.read_bytes()))]


def test_every_part_has_a_floor():
    parts = {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}
    assert {part.removesuffix(".py") for part in parts} == set(FLOOR)


@pytest.mark.parametrize("part", FLOOR)
def test_imports_point_down(part):
    for dots, nodes in modules(part):
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and node.level == dots:
                for alias in node.names:
                    home = (node.module or alias.name).split(".")[0]
                    assert FLOOR[home] < FLOOR[part], ast.unparse(node)
                    assert not alias.name.startswith("_"), ast.unparse(node)


@pytest.mark.parametrize("part", [part for part in FLOOR if part != "engine"])
def test_only_the_engine_sees_inside_a_node(part):
    node = tinygrad_edu.engine.Node
    private = {name for name in vars(node) if name.startswith("_") and not name.endswith("__")}
    used = {
        x.attr
        for _, nodes in modules(part)
        for x in nodes
        if isinstance(x, ast.Attribute) and ast.unparse(x.value) != "self"
    }
    assert used & private == set()
