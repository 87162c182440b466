"""One graph as a source of trials: its calls are replayed, at other numbers and sizes."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ...data import as_array, frozen
from ...engine import Node, Value, arrays, history, users
from ...exercises import Assume, Axis, Sizes, Study, pattern
from ...ops import Array, Shape, elementwise, reductions, shapes
from .inputs import fitted, read_input
from .source import Source
from .trial import Key, Point, Question, Trial, replay, wide, work_of

Literal = tuple[Node, int]  # a plain number, as a call and the position among its inputs
Reading = Mapping[Literal, tuple[str, float]]  # the size that each stands for, and to what power
SIZE_FORMS = [(1, 1), (1, -1), (2, 1), (0.5, -1), (2, -1), (1, 0.5), (1, -0.5)]  # times * n**power


class FromGraph(Source):
    """`example` is the trial at today's numbers: those that the graph was recorded on."""

    is_graph = True

    def __init__(self, output: Value, assume: Assume, question: Question) -> None:
        super().__init__(question)
        self.output, study = output, Study(output, assume)
        self.study, self.nodes, self.users = study, study.nodes, users(study.nodes)
        self.groups = Sizes(self.nodes)
        for x, declared in study.facts.items():
            if declared.facts & {"symmetric", "invertible"}:
                self.groups.tie((x.serial, x.ndim - 1), (x.serial, x.ndim - 2))
        leaves = {x: wide(x.numbers) for x in self.nodes if not x.op}
        drawn = [x for x in leaves if x.differentiable or (x.label and not self._counts_rows(x))]
        self.fixed = {x: data for x, data in leaves.items() if x not in set(drawn)}
        self.size_names: dict[Axis, str] = {}
        self.sizes: dict[str, int] = {}
        for x in sorted(leaves, key=lambda x: (not x.label, x.differentiable)):
            for k, group in enumerate(self.groups.of(x)):
                self._name_size(group, x, k)
        self.keys = {x: f"{x.label}\0{i}" for i, x in enumerate(self.nodes)}
        self.originals = {key: x for x, key in self.keys.items()}
        self.inputs = {
            self.keys[x]: read_input(x, leaves[x], study, self.users, self._size) for x in drawn
        }
        self.reading: Reading = {}
        self.size_sets, self.labels = [self.sizes], {}
        self.forks: dict[Value, bool] = {}  # the `if`s that came out otherwise in some trial
        for x in self.nodes:
            if x.label:
                self.labels.setdefault(str(x.label), []).append(self.keys[x])
        today = Point(self.sizes, {key: x.exact() for key, x in self.inputs.items()}, seed=1)
        self.example = self._run(today)  # type: ignore[assignment]
        self.work = self.example.work

    def keeping(self, kept: list[Node]) -> "FromGraph":
        """The same, with some arrays kept at today's numbers."""
        inputs = {key: x for key, x in self.inputs.items() if self.originals[key] not in set(kept)}
        return self.variant(inputs=inputs, fixed=self.fixed | {x: wide(x.numbers) for x in kept})

    def trials(self) -> Iterator[Trial]:
        on_branch = (x for x in super().trials() if not self._forks(x))
        return chain(on_branch, [self.example] * bool(np.isfinite(self.example.root.numbers).all()))

    def generic(self, sizes: Mapping[str, int]) -> list[Trial]:
        return [x for x in super().generic(sizes) if not self._forks(x)]

    def nearby(self, trial: Trial) -> Iterator[Trial | None]:
        # On the far side of an `if`, this graph is not the program.
        near = super().nearby(trial)
        return (None if self._forks(trial) or not x or self._forks(x) else x for x in near)

    def _forks(self, trial: Trial) -> bool:
        turned = {
            x: was for x, was in self.study.branches if bool(trial.value(self.keys[x])) != was
        }
        self.forks.update(turned)
        return bool(turned)

    def key_of(self, x: object) -> Key | None:
        if isinstance(x, Node) and x in self.study.copies:
            return self.keys.get(self.study.copies[x])
        sources = ((getattr(old, "source", None), new) for old, new in self.study.copies.items())
        return next(
            (self.keys.get(new) for its, new in sources if its is x and x is not None), None
        )

    def outside(self, label: str) -> Array | None:
        """A labelled array that the graph never saw."""
        scope = getattr(self.example.root.label, "scope", None)
        for name, x in arrays.labelled():
            if name == label and scope in (None, getattr(name, "scope", scope)):
                return frozen(wide(as_array(x).copy()))
        return None

    def one_hot_advice(self, name: str, x: Array) -> str:
        """If an array from outside is the one-hot form of a label, how to write it so."""
        for y, n in ((y, x.shape[-1]) for y in self.nodes if y.label and x.ndim):
            if (
                y.dtype.kind in "iu"
                and y.ndim
                and np.array_equal(x, reductions.one_hot(y.numbers, n))
            ):
                return (
                    f"{name} is not part of {self.name}'s graph: take {y.label} as a parameter, "
                    f"and write np.eye({n})[{y.label}] for {name}"
                )
        return ""

    # Running

    def _run(self, point: Point) -> Trial | None:
        given = self.fixed | {self.originals[key]: x for key, x in point.numbers.items()}
        resized = point.sizes != self.sizes
        if resized:
            for x, data in self.fixed.items():
                given[x] = self._regrown(x, data, self._shape(x, point.sizes))

        def settings(node: Node, inputs: list[Any]) -> None:
            if node.op is elementwise.truncate and node in self.study.readings:
                # `1 - t` held integers because t did. It need not once t is redrawn.
                inputs[1] = np.dtype(float) if (inputs[0].numbers % 1).any() else inputs[1]
            elif not resized:
                return
            elif node.op in (shapes.reshape, shapes.broadcast, shapes.scatter):
                inputs[1] = self._shape(node, point.sizes)
            elif node.op is reductions.one_hot:
                inputs[1] = self._shape(node, point.sizes)[-1]
            for i in range(len(inputs)) if self.reading else ():
                if (node, i) in self.reading:
                    name, power = self.reading[node, i]
                    inputs[i] = inputs[i] * (point.sizes[name] / self.sizes[name]) ** power

        copies = replay(self.nodes, given, settings)
        # The length of x[x > 0] may have been built into a later step.
        if any(x.shape != copies[x].shape for x in self._masked):
            return None
        root, named = copies[self.study.root], {self.keys[x]: y for x, y in copies.items()}
        return Trial(self.question, point, [*copies.values()], root, named)

    @cached_property
    def _masked(self) -> list[Node]:
        picks = (x for x in self.nodes if x.op is shapes.index)
        return [x for x in picks if any(getattr(y, "dtype", None) == bool for y in x.inputs[1:])]  # noqa: E721

    def _regrown(self, x: Node, data: Array, shape: Shape) -> Array:
        if shape != x.shape and pattern(x) == "eye":
            return np.eye(shape[0], dtype=data.dtype)
        if shape != x.shape and (pattern(x) == "arange" or self._counts_rows(x)):
            return np.arange(np.prod(shape)).reshape(shape)
        return fitted(data, shape)

    @cached_property
    def unlabelled(self) -> list[Node]:
        """The fixed arrays that hold data, and do not just count rows or pick out windows."""
        picks = {shapes.index, shapes.scatter}
        found = (x for x in self.fixed if x.ndim and not x.label and pattern(x) != "arange")
        return [
            x
            for x in found
            if x.dtype.kind != "i" or x.ndim == 1 or {y.op for y in self.users[x]} - picks
        ]

    def _counts_rows(self, x: Node) -> bool:
        """Whether x is the `np.arange(n)` of `p[np.arange(n), labels]`, which is not data."""
        uses = self.users[x]
        return (
            bool(uses)
            and all(y.op is shapes.index and len(y.inputs) > 2 for y in uses)
            and all(y.inputs[1] is x and isinstance(y.inputs[-1], Node) for y in uses)
            and np.array_equal(x.numbers.ravel(), np.arange(x.size))
        )

    # Sizes

    def _name_size(self, group: Axis, x: Node, k: int) -> None:
        if group not in self.size_names:
            label = x.label or "an unlabelled array"
            name = f"{label}.shape[{k}]" if k else f"len({label})"
            name += f" #{len(self.sizes)}" * (name in self.sizes)
            self.size_names[group], self.sizes[name] = name, x.shape[k]

    def _size(self, axis: Axis) -> str | int:
        if name := self.size_names.get(self.groups.group(axis)):
            return name
        return next(x.shape[axis[1]] for x in self.nodes if x.serial == axis[0])

    def _names(self, x: Node) -> list[str]:
        return [self.size_names.get(group, "") for group in self.groups.of(x)]

    def _shape(self, x: Node, sizes: Mapping[str, int]) -> Shape:
        return tuple(sizes.get(name, n) for name, n in zip(self._names(x), x.shape))

    def _summed(self, x: Node) -> list[str]:
        """The sizes that a call adds up over."""
        inputs = x.call.nodes if x.op and not x.op.elementwise and not x.op.rearranges else []  # type: ignore[union-attr]
        return [name for y in inputs for name in self._names(y) if name not in self._names(x)]

    @cached_property
    def _design(self) -> set[str]:
        """The sizes that parameters have, which are not those of a batch."""
        return {name for x in self.nodes if x.is_leaf for name in self._names(x)}

    @cached_property
    def free(self) -> list[str]:
        """The sizes that can change.

        A length of 1 in a parameter, as in a column, is part of the design. It counts as a size
        only if the graph takes a mean over it alone, which would otherwise be pointless.
        """
        built_in = {self.size_names.get(group) for group in self.groups.built_in}
        design = {*self._design}
        for x in self.nodes:
            averages = x.op in (reductions.mean, reductions.count) and np.size(x.args[0]) == x.size
            design -= {*self._summed(x)[:1]} if averages else set()
        design -= {names[0] for (x, i), (names, _) in self.literals.items() if x.inputs[i] == 1}
        names = [name for name, n in self.sizes.items() if n > 1 or (n and name not in design)]
        return [name for name in names if name not in built_in]

    @cached_property
    def literals(self) -> dict[Literal, tuple[list[str], float]]:
        """The plain numbers that may be sizes, as in `/ (2*len(X))`: which, and to what power."""
        found = {}
        for x in (x for x in self.nodes if x.op in (elementwise.multiply, elementwise.divide)):
            for i, number in enumerate(x.inputs):
                for times, power in () if isinstance(number, Node) else SIZE_FORMS:
                    names = [
                        a
                        for a, n in self.sizes.items()
                        if n and np.isclose(abs(number), times * n**power)
                    ]
                    divides = (power > 0) == (x.op is elementwise.divide and i == 1)
                    if names := [a for a in names if self._may_be(a, x, number, divides)]:
                        found[x, i] = self._likeliest(x, names), power
                        break
        return found

    def _may_be(self, name: str, x: Node, number: float, divides: bool) -> bool:
        """A size of 1 could be behind any number, so it must be the batch that is divided by."""
        if self.sizes[name] > 1:
            return abs(number) != 1
        if number == 1:
            return x.op is elementwise.divide and x.inputs[1] is number
        return divides and name.startswith("len(") and name not in self._design and x.size == 1

    def _likeliest(self, x: Node, names: list[str]) -> list[str]:
        """Of several equal sizes, a divisor is taken for the batch in the nearest sum."""
        for y in history(x, limit=3)[::-1]:
            if summed := [name for name in dict.fromkeys(self._summed(y)) if name in names]:
                return [name for name in summed if name not in self._design] or summed
        return [name for name in self._names(x) if name in names] or names

    def readings(self, sizes: Mapping[str, int]) -> list[Reading]:
        """The ways in which plain numbers could follow a change to these sizes, likeliest first."""
        changed = {name for name, n in sizes.items() if n != self.sizes[name]}
        every = {
            place: (names[0], power)
            for place, (names, power) in self.literals.items()
            if names[0] in changed and all(sizes[name] == sizes[names[0]] for name in names)
        }
        sure = {place: its for place, its in every.items() if self.sizes[its[0]] == 1}
        ways = [every, sure, *(sure | {place: its} for place, its in [*every.items()][:4])]
        return [way for i, way in enumerate(ways) if way not in ways[:i]]

    def at(self, sizes: Mapping[str, int]) -> list["FromGraph"]:
        """The graph at other sizes, in each reading."""
        work = work_of(self._shape(x, sizes) for x in self.nodes)
        return self.kept(
            ("at", *sizes.values()),
            lambda: [
                self.variant(size_sets=[sizes], reading=x, work=work) for x in self.readings(sizes)
            ],
            work=1,
        )

    def smaller(self, sizes: Mapping[str, int]) -> list[str]:
        doubtful = {name for names, _ in self.literals.values() for name in names}
        doubtful |= {name for x in self.fixed if not pattern(x) for name in self._names(x)}
        return [name for name in self.free if name not in doubtful and self.sizes[name] > 8]
