"""`jit(f)(x)` is what `f(x)` would give, or an error that names the cause and the way out."""

import copy
import functools
import logging
import sys
import threading
import time
from collections import OrderedDict, UserDict, deque, namedtuple
from dataclasses import asdict, dataclass
from datetime import datetime
from operator import attrgetter
from pathlib import Path
from time import perf_counter as clock
from types import ModuleType, SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import tinygrad_edu as tg
from tinygrad_edu import Value, jit, nn
from tinygrad_edu.compiler import calling, surroundings

X = np.array([1.0, -2.0, 3.0])
setting = 1.0


def numbers(y):
    return y.data if isinstance(y, Value) else y


@dataclass
class Fields:
    rate: float = 1.0


class Slotted:
    __slots__ = ("rate",)


def world():
    """Ways to read something, each with a way to change it to k."""

    class Base:
        rate = 1.0

        @property
        def doubled(self):
            return 2 * self.rate

        @staticmethod
        def static():
            return setting

        def rate_of_this(self):
            return self.rate

    class Child(Base):
        def __getitem__(self, key):
            return self.rate

    class Layer(nn.Module):
        def forward(self, x):
            return x * self.rate * sum(p.sum() for p in self.parameters())

    cell, w, used, big = 1.0, Value([1.0]), np.ones(3), np.ones((500, 400))
    child, bare, slotted, fields, layer = Child(), Child(), Slotted(), Fields(), Layer()
    slotted.rate, layer.rate, layer.a = 1.0, 1.0, Value(1.0)
    space, module, table = SimpleNamespace(), ModuleType("config"), UserDict(rate=1.0)
    module.rate = 1.0
    frame = pd.DataFrame({"name": ["a", "b"], "rate": [1.0, 2.0]})
    long, nested, queue, chosen = [1.0] * 5000, {"a": ([1.0], 2)}, deque([1.0], 3), {1.0}
    keyed, boxes, raw_bytes = {1.0: None}, np.array([[1.0], None], object), bytearray(b"a")
    view, bound, key = used[::2], functools.partial(np.multiply, used), "ra" + "te"
    lookup, method = nested.get, child.rate_of_this

    def default(x, by=used):
        return x * by[0]

    def matched(x):
        match fields:
            case Fields(rate=rate):
                return x * rate

    typed = {}
    exec("k = 1.0\nclass Typed:\n def rate(self): return k\nthing = Typed()", typed)

    def set_cell(k):
        nonlocal cell
        cell = k

    def rename(k):
        keyed.clear()
        keyed[k] = None

    def setter(owner, name="rate"):
        return lambda k: setattr(owner, name, k)

    def item(owner, key):
        return lambda k: owner.__setitem__(key, k)

    return [
        (lambda x: x * cell, set_cell),
        (lambda x: x * child.static(), item(globals(), "setting")),
        (lambda x: x * w.sum(), lambda k: w.data.fill(k)),
        (lambda x: x * len(w), lambda k: setattr(w, "data", np.ones(int(k)))),
        (lambda x: (used * x**2) * used.sum(), used.fill),
        (lambda x: x * view.sum(), item(used, 2)),
        (lambda x: bound(x), item(used, 1)),
        (default, item(used, 0)),
        (lambda x: x * (big[400:432] / 255).sum(), item(big, (410, 7))),
        (lambda x: x * child.doubled, setter(child)),
        (lambda x: x * method(), setter(child)),
        (lambda x: x * bare[0], setter(Base)),
        (lambda x: x * bare.rate, setter(Child)),
        (lambda x: x * slotted.rate, setter(slotted)),
        (lambda x: x * asdict(fields)["rate"], setter(fields)),
        (lambda x: x * getattr(fields, key), setter(fields)),
        (lambda x: x * getattr(space, "rate", 0.5), setter(space)),
        (lambda x: x * module.rate, setter(module)),
        (lambda x: x * table["rate"], item(table, "rate")),
        (lambda x: x * frame["rate"].sum(), item(frame.loc, (0, "rate"))),
        (lambda x: x * sum(long), item(long, 4000)),
        (lambda x: x * len(long), long.append),
        (lambda x: x * lookup("a")[0][0], item(nested["a"][0], 0)),
        (lambda x: x * sum(queue), queue.append),
        (lambda x: x * max(chosen), chosen.add),
        (lambda x: x * min(keyed), rename),
        (lambda x: x * boxes[0][0], item(boxes[0], 0)),
        (lambda x: x * raw_bytes[0], lambda k: raw_bytes.__setitem__(0, int(k))),
        (matched, setter(fields)),
        (lambda x, thing=typed["thing"]: x * thing.rate(), item(typed, "k")),
        (layer, setter(layer)),
        (lambda x: layer(x), lambda k: setattr(layer, f"w{k:.0f}", Value(k))),
    ]


WAYS = range(len(world()))


@pytest.mark.parametrize("way", WAYS)
def test_each_change_is_seen_and_nothing_else_traces_again(way, capsys):
    read, change = world()[way]
    f = jit(lambda x: (print("traced"), read(x))[1])
    for k in (2.0, 3.0):
        before = f(X)
        assert_array_equal(f(X), before)
        change(k)
        assert not np.allclose(before, numbers(read(X))), "this case tests nothing"
        assert_allclose(f(X), numbers(read(X)))
    assert capsys.readouterr().out.count("traced") <= 3


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(WAYS), min_size=1, max_size=4),
    st.lists(st.tuples(st.sampled_from(WAYS), st.floats(1, 9), st.booleans()), max_size=8),
)
def test_surroundings_that_change_at_random(read, changes):
    ways = world()
    readers = [ways[i][0] for i in read]
    plain = tg.value_and_grad(lambda x: sum(np.tanh(r(x) / 1000).sum() for r in readers))
    compiled = jit(plain)
    for way, k, is_read in changes:
        ways[read[way % len(read)] if is_read else way][1](k)
        for ours, theirs in zip(compiled(k * X), plain(k * X), strict=True):
            assert_allclose(ours, numbers(theirs))


def test_what_is_never_read_may_change_freely(capsys):
    class Trainer:
        def __init__(self):
            self.rng = np.random.default_rng()
            self.w, self.history = Value(self.rng.normal(size=3)), []
            self.batches, self.started = iter(range(9)), time.time()
            self.slope = jit(self.gradient)

        @functools.cached_property
        def scale(self):
            return float(time.time() > 0)

        def gradient(self, x):
            print("traced", file=sys.stdout)
            logging.getLogger("course").debug("traced")
            return tg.gradients((self.w * x).sum() * self.scale, [self.w])[0]

        def step(self):
            self.history.append((time.time(), next(self.batches), self.rng.normal()))
            self.w.data -= self.slope(X)

    trainer = Trainer()
    start = trainer.w.data.copy()
    for _ in range(3):
        trainer.step()
    assert_allclose(trainer.w.data, start - 3 * X)
    assert capsys.readouterr().out == "traced\n"


def test_tracing_on_every_call_is_pointed_out(monkeypatch):
    monkeypatch.setattr(calling, "PATIENCE", 3)
    rates = {"lr": 0.0}
    f = jit(lambda x: x * rates["lr"])
    with pytest.warns(UserWarning, match="rates keeps changing"):
        for rates["lr"] in range(4):
            assert f(2.0) == 2 * rates["lr"]


def test_a_change_is_refused_and_undone():
    state, log, counts, thing, calls = {"v": np.zeros(3)}, [], np.zeros(2), Fields(), 0

    def momentum(g):
        state["v"] = 0.9 * state["v"] + g
        return state["v"]

    def count(x):
        nonlocal calls
        calls += 1
        return x

    def tally(x):
        counts[0] += 1
        return x

    def keep(x):
        thing.latest = x
        return x

    def begin(x):
        global never_set
        never_set = x

    for f, name in [
        (momentum, "state"),
        (count, "calls"),
        (tally, "counts"),
        (keep, "the attributes of thing"),
        (begin, "never_set"),
        (lambda x: log.append(x), "log"),
    ]:
        with pytest.raises(TypeError, match=f"changes {name},.*return it"):
            jit(f)(X)
    assert (type(state["v"]), log, counts[0], calls) == (np.ndarray, [], 0, 0)
    assert vars(thing) == {"rate": 1.0}
    assert "never_set" not in globals()


def update_entry(p, g):
    p["w"] = p["w"] - 0.1 * g


def update_each(p, g):
    for w in p.values():
        w -= 0.1 * g


def update_part(p, g):
    part = p["w"][1:]
    part *= 1 + g[1:]


def centre_inside_grad(p, g):
    def loss(w):
        data = p["w"]
        data -= g
        return w @ data

    return tg.grad(loss)(g)


@pytest.mark.parametrize("g", [X, 0 * X])
@pytest.mark.parametrize("f", [update_entry, update_each, update_part, centre_inside_grad])
def test_changing_an_argument_is_refused(f, g):
    p = {"w": np.ones(3)}
    with pytest.raises(TypeError, match=r"changes .*return"):
        jit(f)(p, g)
    assert_array_equal(p["w"], 1)


def test_updating_a_result_of_ones_own_is_allowed():
    def f(x, k):
        k += 1
        h = x * k
        h += 1
        return h

    assert_array_equal(jit(f)(X, 1.0), 2 * X + 1)


def two_names(x):
    h = first = 2 * x
    h += x
    return h * first


@pytest.mark.parametrize(
    ("f", "args"),
    [
        (lambda x, k: x * k if np.isscalar(k) else x, (X, 2.0)),
        (lambda x, k: x * k if isinstance(k, float) else x, (0 * X, 2.0)),
        (lambda x: x if type(2 * x) is np.ndarray else -x, (X,)),
        (lambda x, sizes: x * len(sizes + [1]), (X, [3, 4])),  # noqa: RUF005
        (lambda p: 2 * p, ([1.0, 2.0],)),
        (lambda frame: frame.mean(), (pd.DataFrame([[1.0, 2.0], [3.0, 5.0]]),)),
        (lambda column: column.var(), (pd.Series([1.0, 2.0]),)),
        (two_names, (X,)),
        (two_names, (0 * X,)),
    ],
)
def test_code_that_can_tell_it_is_traced_is_refused(f, args):
    with pytest.raises(TypeError, match=r"another answer.*np\.array"):
        jit(f)(*args)


def test_a_list_is_not_mistaken_for_the_array_that_came_before():
    f = jit(lambda p: 2 * p)
    f(np.array([1.0, 2.0]))
    with pytest.raises(TypeError, match="another answer"):
        f([1.0, 2.0])


batches, lock, path = iter([1.0, 2.0]), threading.Lock(), Path(__file__)


def imports_a_clock(x):
    import time

    return x * time.monotonic()


@pytest.mark.parametrize(
    ("f", "cause"),
    [
        (lambda x: x * next(batches), "batches, an iterator"),
        (lambda x: x * lock.locked(), "lock, a lock"),
        (lambda x: x * time.time(), "clock"),
        (lambda x: x * clock(), "clock"),
        (lambda x: x * datetime.now().year, "clock"),
        (imports_a_clock, "clock"),
        (lambda x: x * len(open(path).read()), "file"),  # noqa: SIM115
        (lambda x: x * len(path.read_text()), "file"),
        (lambda x: x * np.load(path), "file"),
        (lambda x: x * pd.read_csv(path).size, "file"),
        (lambda x: x * eval("setting"), "text"),
    ],
)
def test_what_cannot_be_watched_is_refused(f, cause):
    with pytest.raises(TypeError, match=f"{cause}.*pass them in"):
        jit(f)(1.0)


def test_random_weights_made_inside_are_refused():
    with pytest.raises(TypeError, match="random"):
        jit(lambda x: tg.init.he_normal(3, 2) @ x)(X)


def test_too_much_to_watch_is_refused(monkeypatch):
    monkeypatch.setattr(surroundings, "MOST_ITEMS", 100)
    data = list(range(101))
    with pytest.raises(TypeError, match=r"over 100 items, and data.*array"):
        jit(lambda x: x * data[0])(1.0)


def test_clearing_gradients_is_refused():
    model = nn.Linear(3, 1)
    with pytest.raises(TypeError, match=r"setting \.grad"):
        jit(lambda x: (model.zero_grad(), model(x)))(X)


def test_an_object_as_an_argument_is_watched():
    f, fields = jit(lambda x, fields: x * fields.rate), Fields(2.0)
    assert f(1.0, fields) == 2
    fields.rate = 3.0
    assert [f(1.0, fields), f(1.0, copy.copy(fields)), f(1.0, Fields(4.0))] == [3, 3, 4]


def test_a_container_brings_its_class(monkeypatch):
    monkeypatch.setitem(globals(), "setting", 1.0)

    class Pair(namedtuple("Pair", "a b")):
        def total(self):
            return setting * (self.a + self.b)

    class Dotted(dict):
        def __init__(self, **items):
            super().__init__(items)
            self.__dict__ = self

    f = jit(lambda pair: pair.total())
    assert f(Pair(1.0, 2.0)) == 3
    monkeypatch.setitem(globals(), "setting", 2.0)
    assert f(Pair(1.0, 2.0)) == 6
    with pytest.raises(TypeError, match="plain dict"):
        jit(lambda p: p.w)(Dotted(w=X))


@pytest.mark.parametrize(
    ("loss", "good", "bad"),
    [
        (nn.binary_cross_entropy_with_logits, [[0.0, 1]], [[-1.0, 1]]),
        (nn.cross_entropy, [[0.5, 0.5]], [[0.5, 0.9]]),
        (nn.cross_entropy, [1.0], [0.5]),
        (nn.cross_entropy, [1], [2]),
    ],
)
def test_a_loss_with_no_gradient_still_refuses_bad_targets(loss, good, bad):
    f, z = jit(loss), np.array([[1.0, 2.0]])
    assert f(z, np.array(good)) == pytest.approx(loss(z, good))
    with pytest.raises(ValueError, match=r"target|labels|class numbers"):
        f(z, np.array(bad))


def many_scalars(x):
    return np.stack([np.arctan2(Value(-0.0 * a).relu(), -1.0) for a in x for _ in range(9)])


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.arctan2(-(x - x[::-1]), -1.0),
        lambda x: np.floor(10 * (0.7 * (x * 0 + 1 / 7)) * 3),
        lambda x: np.floor(49 * (x * (1 / 49))),
        many_scalars,
    ],
)
def test_no_rewriting_moves_a_sign_or_a_step(f):
    x = np.arange(1.0, 50.0)
    assert_array_equal(jit(f)(x), numbers(f(x)))


def test_arithmetic_on_a_float_leaves_float32_alone():
    x = X.astype(np.float32)
    assert_array_equal(jit(lambda x, k: x * (1 - k / 2))(x, 0.5), x * 0.75, strict=True)


def test_containers_keep_their_kind():
    pair = namedtuple("pair", "a b")
    f = jit(lambda p: (p, pair(p["w"], None)))
    for kind in (dict, OrderedDict):
        assert [type(y) for y in f(kind(w=X))] == [kind, pair]


def test_nested_lists_of_scalars_come_back():
    w = Value(2.0)
    assert jit(lambda x: [[w * x, w], [w, w + x]])(3.0) == [[6, 2], [2, 5]]


def test_a_result_from_no_grad_is_read_afresh_once_it_is_a_leaf():
    with tg.no_grad():
        w = 2 * Value(1.0)
        f = jit(lambda x: w * x)
        assert f(3.0) == 6
    w.data = 5.0
    assert f(3.0) == 15


def test_a_dict_that_eval_has_used_does_not_lead_to_all_of_python():
    constants = {"k": 2.0}
    eval("k", constants)  # which leaves the built-ins in it
    f = jit(lambda x: constants["k"] * x)
    assert f(3.0) == 6
    constants["k"] = 5.0
    assert f(3.0) == 15


def test_attributes_and_defaults_that_the_code_does_not_name_are_watched():
    class Config:
        pass

    config, rate = Config(), attrgetter("rate")
    config.rate = 1

    def scaled(x, k=1):
        return k * x * rate(config)

    f, g = jit(scaled), jit(lambda x: x * config.__dict__["rate"])
    assert f(1.0) == g(1.0) == 1
    config.rate = 2
    assert f(1.0) == g(1.0) == 2
    scaled.__defaults__ = (3,)
    assert f(1.0) == 6


@pytest.mark.parametrize("f", [lambda frame: frame["x"], lambda frame: frame.x])
def test_a_column_picked_inside_says_to_pick_it_outside(f):
    with pytest.raises((IndexError, AttributeError), match="pick the columns outside"):
        jit(f)(pd.DataFrame({"x": X}))


def test_numbers_returned_as_text_are_not_kept_for_ever():
    with pytest.raises(TypeError, match="format them outside"):
        jit(lambda x: (x, f"loss {x.sum():.2f}"))(X)
    assert jit(lambda x: (print(f"{x.sum():.2f}"), "layer 2"))(X) == (None, "layer 2")


def test_a_numpy_integer_as_a_slice_says_to_pass_an_int():
    with pytest.raises(TypeError, match=r"int\(i\)"):
        jit(lambda x, i: x[i : i + 2])(X, np.int64(1))
