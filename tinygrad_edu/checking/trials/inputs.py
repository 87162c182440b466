"""What may be drawn for each input: declared for an exercise, and read off how a graph uses it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...engine import Node
from ...exercises import Axis, Declared, Study
from ...ops import TABLE, Array, elementwise, reductions, shapes

Users = Mapping[Node, list[Node]]
LARGE = 64


@dataclass(frozen=True)
class Input:
    """The numbers that an input may take."""

    declared: Declared
    today: Array | None = None  # in a graph
    axis: int = -1  # along which it sums to 1, if it does
    first: int = 0  # the lowest class number
    choices: Array | None = None  # the only values that it takes

    @property
    def is_discrete(self) -> bool:
        return self.declared.is_discrete or self.choices is not None

    @property
    def is_free(self) -> bool:
        return not self.declared.written and self.choices is None

    def with_fact(self, fact: str) -> "Input":
        return replace(self, declared=replace(self.declared, written=(fact,)))

    def allows(self, x: Array, sizes: Mapping[str, int]) -> bool:
        if self.choices is not None:
            return bool(np.isin(x, self.choices).all())
        if (classes := self.declared.classes) is not None:
            count = sizes[classes] if isinstance(classes, str) else classes
            return bool(np.isin(x - self.first, np.arange(count)).all())
        return not self.declared.broken_by(np.swapaxes(x, self.axis, -1) if np.ndim(x) else x)

    def draw(
        self, sizes: Mapping[str, int], rng: np.random.Generator, style: str, scale: float
    ) -> Array:
        """Drawing anything at all would seldom land inside a narrow domain. So the style "alike"
        keeps to the range that the input has today, and "near" stays close to today's numbers.
        """
        declared, today, shape = self.declared, self.today, self.declared.shape(sizes)
        if self.choices is not None:
            return rng.choice(self.choices, shape)
        if self.is_free and style == "near" and today is not None:
            x = fitted(1.0 * today, shape)
            return x + np.where(x, abs(x), 0.1) * rng.uniform(-0.1, 0.1, shape)
        if self.is_free and style in ("alike", "near") and (today is None or (today > 0).all()):
            unit = rng.random() < 0.5 if today is None else (today < 1).all()
            declared = self.with_fact("unit" if unit else "positive").declared
        if today is not None and np.prod(shape) > LARGE and self.is_free:
            # A large matrix keeps today's scale, or every unit that it feeds would saturate.
            scale *= min(abs(1.0 * today).mean(), 1) or max(shape) ** -0.5
        if self.axis != -1:
            turned = [*declared.sizes]
            turned[self.axis], turned[-1] = turned[-1], turned[self.axis]
            declared = replace(declared, sizes=tuple(turned))
        x = declared.draw(sizes, rng, scale, step=1 * (style == "plain"))
        x = np.swapaxes(x, self.axis, -1) if x.ndim else x
        keeps_type = today is not None and self.is_discrete
        return (x + self.first).astype(today.dtype) if keeps_type else x  # type: ignore[union-attr]

    def exact(self) -> Array:
        """Today's numbers, with their facts true to the last digit though they were float32."""
        x, facts = np.asarray(self.today), self.declared.facts
        if "simplex" in facts and not self.is_discrete:
            return x / x.sum(self.axis, keepdims=True)
        if "symmetric" in facts and not self.is_discrete:
            return (x + x.mT) / 2
        return x if self.is_discrete else 1.0 * x


def fitted(x: Array, shape: tuple[int, ...]) -> Array:
    """An array cut down or repeated to another shape."""
    for axis, n in enumerate(shape):
        x = x if n == x.shape[axis] else x.take(range(n), axis, mode="wrap")
    return x


def read_input(
    x: Node, today: Array, study: Study, users: Users, size: Callable[[Axis], str | int]
) -> Input:
    """What a leaf or a labelled array is to its graph. `size` names an axis."""
    sizes = tuple(size((x.serial, k)) for k in range(x.ndim))
    found = Input(Declared(sizes), today)
    picks = _classes(x, users) if today.size and (today == np.round(1.0 * today)).all() else None
    if isinstance(picks, tuple) and today.dtype != bool:
        axis, first = picks
        return replace(found, declared=Declared(sizes, ("labels",), size(axis)), first=first)
    if x in study.facts:
        return replace(found, declared=replace(study.facts[x], sizes=sizes))
    if x in study.targets:
        fact = "one-hot" if np.isin(today, [0, 1]).all() else "simplex"
        return replace(found, declared=Declared(sizes, (fact,)), axis=study.targets[x])
    if today.dtype == bool:
        return replace(found, declared=Declared(sizes, ("binary",)))
    return found if picks is None else replace(found, choices=np.asarray(picks, today.dtype))


def _classes(x: Node, users: Users) -> tuple[Axis, int] | list[float] | None:
    """If x holds class numbers: the axis that they pick from and the first, or else the values."""
    data, reached, values = 1.0 * x.numbers, [x], None
    for node in reached:  # grows as we go
        for user, op in ((y, y.op) for y in users[node] if y.op):
            if node.dtype.kind in "iu" and (axis := _picked_from(user, node)):
                own, used = np.unique(data), np.unique(node.numbers)
                shifted = len(own) == len(used) and not np.ptp(own - used)  # as in `grade - 1`
                return (axis, int(own[0] - used[0])) if shifted else own.tolist()
            decides = op is elementwise.where and user.inputs[0] is node
            tested = decides or op in (TABLE["equal"], TABLE["not_equal"])
            if tested and (not x.differentiable or np.isin(data, [-1, 0, 1]).all()):
                values = np.union1d(data, [0, 1] if data.min() >= 0 else [-1, 1]).tolist()
            plain = op.polynomial and op.elementwise and not user.differentiable
            keeps = plain or op.rearranges or op is elementwise.astype or user.dtype.kind in "iu"
            if keeps and all(user is not seen for seen in reached):
                reached.append(user)
    return values


def _picked_from(user: Node, indices: Node) -> Axis | None:
    first, *rest = user.inputs
    if user.op is reductions.one_hot:
        return user.serial, user.ndim - 1
    if first is indices or not isinstance(first, Node):
        return None
    if user.op is reductions.cross_entropy:
        return first.serial, first.ndim - 1
    if user.op not in (shapes.index, shapes.scatter):
        return None
    whole, key = (first, rest) if user.op is shapes.index else (user, rest[1:])
    key = [part for part in key if part is not None]
    place = next(i for i, part in enumerate(key) if part is indices)
    from_the_end = any(part is ... for part in key[:place])
    return whole.serial, place + (whole.ndim - len(key)) * from_the_end


def suspected(x: Node, found: Input, users: Users) -> list[str]:
    """Facts that are true of an input today, and that a course might be taking for granted."""
    today, ops = np.asarray(found.today), [user.op for user in users[x] if user.op]
    if not found.is_free or not today.size:
        return []
    facts = ["spd", "symmetric"] if today.size > 1 else []
    # Data and weights are multiplied as matrices. A target is not, and takes more than one value.
    is_target = all(op.builtin and (op.elementwise or today.ndim < 2) for op in ops)
    complemented = any(y.op is elementwise.subtract and y.inputs[1] is x for y in users[x])
    if is_target and (np.ptp(1.0 * today) > 0 or complemented):
        facts += ["one-hot", "simplex"] * (today.size > 1) + ["binary", "signs"]
    return [fact for fact in facts[::-1] if not Declared((), (fact,)).broken_by(today)]
