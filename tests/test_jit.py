"""Compiled code gives the eager answer, or says why it cannot."""

import random
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from catalogue import CASES
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from random_graphs import random_graph
from test_edges import EXISTS, LOST

import tinygrad_edu as tg
from tinygrad_edu import Value, jit
from tinygrad_edu.compiler import memory
from tinygrad_edu.trees import flatten

rng = np.random.default_rng(0)


def standalone(jitted):
    """The printed source, run by itself: it has no eager engine to fall back on."""
    module = {}
    exec(jitted.source, module)
    return [x for x in module.values() if callable(x)][-1]


def agrees(f, traced_at, run_at, rtol=1e-9):
    both = tg.value_and_grad(f, tuple(range(len(run_at))))
    jitted = jit(both)
    jitted(*traced_at)
    before = [np.copy(x) for x in run_at]
    found, expected = flatten(standalone(jitted)(*run_at)), flatten(both(*run_at))
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, rtol=rtol, atol=rtol, err_msg=jitted.source)
        assert (type(ours), ours.dtype, ours.shape) == (type(theirs), theirs.dtype, theirs.shape)
    for x, then in zip(run_at, before):
        assert_array_equal(x, then)


@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([np.float64, np.float32]))
def test_random_graphs(seed, reuse_everything, dtype):
    f, arrays = random_graph(seed)
    points = np.random.default_rng(seed)
    first, second = (
        [points.uniform(-2, 2, np.shape(x)).astype(dtype) for x in arrays] for _ in "ab"
    )
    with pytest.MonkeyPatch.context() as patch:
        if reuse_everything:  # treat small arrays as large ones are treated
            patch.setattr(memory, "WORTH_REUSING", 1)
            patch.setattr(memory, "WORTH_KEEPING", 1)
        agrees(f, first, second, 1e-9 if dtype is np.float64 else 2e-3)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_operation(case):
    first, second = (case.arrays(np.random.default_rng(seed), (2, 3, 4, 1)) for seed in (0, 1))
    function = case.function  # jit would watch all that the case can reach
    try:
        agrees(lambda *x: np.sin(1.0 * function(*x)).sum(), first, second, 1e-6)
    except (TypeError, ValueError) as error:  # shapes that depend on the numbers
        assert "np.where(condition, a, b)" in str(error) or "another shape" in str(error)


def test_a_long_scalar_program():
    def f(a, b, v):
        for i in range(10):
            a = np.tanh(a * b + v[i % 3]).relu() + np.where(~(a > b), np.sin(a), b**3) / 3
            b = (b - np.exp(-(a**2))).sigmoid() + np.stack([a, b]).mean() * (a > 0.5)
        return a + b

    agrees(f, (0.1, 0.2, np.ones(3)), (0.7, -0.4, np.array([0.3, -1.0, 2.0])))


@pytest.mark.parametrize("case", EXISTS)
def test_edges_that_have_a_gradient(case):
    f, at, expected = EXISTS[case]
    slope = jit(tg.grad(lambda x: f(x).sum()))
    with warnings.catch_warnings(action="ignore"):
        slope(np.abs(np.array(at, float)) + 1)  # compiled somewhere harmless
    assert_allclose(slope(np.array(at, float)), expected)


@pytest.mark.parametrize("case", LOST)
def test_edges_that_have_none(case):
    f, at, culprit = LOST[case]
    slope = jit(tg.grad(f))
    slope(1.0)
    with pytest.warns(RuntimeWarning, match=culprit):
        assert np.isnan(slope(float(at)))


def test_the_source_reads_like_homework():
    def loss(w, X, t):
        y = X @ w
        np.cos(y)  # dead
        E = ((y - t) ** 2).sum() / 2
        tg.label(locals())
        return E

    step = jit(tg.value_and_grad(loss))
    step(np.ones(3), np.ones((8, 3)), np.ones(8))
    lines = [line.strip() for line in step.source.splitlines() if line]
    assert lines[2:10] == [
        "def loss(w, X, t):",
        "# forward",
        "y = X.dot(w)",
        "d_y = y - t",
        "E = d_y.dot(d_y) / 2",
        "# backward",
        "d_w = X.T.dot(d_y)",
        "if not math.isfinite(E + d_w.dot(d_w)):",
    ]


def test_any_label_stays_a_name():
    def f(x):
        for text in [
            "</script>",
            "np",
            "a\nimport os",
            "float",
            "ε",
            "x",
            "x",
            "work",
            "{0}",
            "if",
        ]:
            x = np.sin(x)
            x.label = text
        return x

    agrees(f, (0.3,), (0.8,))


def test_one_trace_for_each_signature_and_a_bounded_cache(capsys):
    @jit
    def f(x, power=1):
        print(len(x))
        return (x**power).sum()

    assert [f(np.full(n, 2.0)) for n in (2, 3, 2, 3)] == [4, 6, 4, 6]
    assert [f(np.full(2, 2.0), power=p) for p in (2, 3)] == [8, 16]
    assert capsys.readouterr().out.split() == ["2", "3", "2", "2"]
    for n in range(4, 40):
        f(np.ones(n))
    f(np.ones(2))
    assert capsys.readouterr().out.split()[-1] == "2"


def test_data_as_people_hold_it():
    f = jit(tg.grad(lambda w, X: (X @ w).sum()))
    rows = [[1, 2], [3, 4]]
    for X in (rows, np.array(rows), np.array(rows, np.float16), pd.DataFrame(rows)):
        assert_array_equal(f([0, 0], X), [4, 6])
    assert jit(lambda x, k: x * k)(np.ones(2, np.float32), 0.5).dtype == np.float32


scale = 2.0


def test_what_is_closed_over_is_read_afresh(monkeypatch):
    w, c, worked_on = Value([1.0, 2.0]), np.ones(2), np.ones(2)
    settings, layers = SimpleNamespace(rate=1.0), [Value(1.0)]

    def helper(x):
        return x * scale * settings.rate * layers[0]

    def plain(x):
        return (helper(x) * w * c).sum() * worked_on.sum()

    f = jit(plain)

    def still_agrees():
        assert f(3.0) == plain(3.0).item()

    still_agrees()
    w.data[0] = 5
    still_agrees()
    w.data = [[1.0, 2.0], [3.0, 4.0]]
    still_agrees()
    c[:] = 3
    still_agrees()
    worked_on[:] = 7
    still_agrees()
    w, c = Value([9.0, 9.0]), np.array([1.0, -2.0])
    still_agrees()
    monkeypatch.setitem(globals(), "scale", 5.0)
    still_agrees()
    settings.rate = 0.5
    still_agrees()
    layers[0] = Value(4.0)
    still_agrees()


def test_an_array_that_f_itself_overwrites():
    def f(x):
        total, mask = 0, np.zeros(3)
        for i in range(3):
            mask[i] = 1
            total = total + (x * mask).sum()
        return total

    assert jit(f)(np.array([1.0, 10.0, 100.0])) == 123


def test_a_training_step_matches_the_eager_one():
    ours, theirs = (tg.nn.MLP([3, 100, 4], activation=tg.nn.ReLU, rng=0) for _ in "ab")
    step = jit(lambda X, k: tg.gradients(tg.nn.cross_entropy(ours(X), k), ours.parameters()))
    a, b = (tg.optim.Adam(model.parameters(), lr=0.01) for model in (ours, theirs))
    for _ in range(4):
        X, k = rng.normal(size=(100, 3)), rng.integers(0, 4, 100)
        a.step(step(X, k))
        b.zero_grad()
        tg.nn.cross_entropy(theirs(X), k).backward()
        b.step()
    assert_allclose(ours(X).data, theirs(X).data, atol=1e-9)
    with pytest.raises(ValueError, match="labels"):
        step(X, k - 1)


def test_masks_and_answers_are_recomputed():
    f = jit(lambda x: (x[x > 0].mean(), x[np.argmax(x)], np.isnan(x).sum()))
    assert f(np.array([1.0, -1.0, 3.0])) == (2, 3, 0)
    assert f(np.array([5.0, 1.0, -3.0])) == (3, 5, 0)
    assert f(np.array([1.0, 4.0, 1.0])) == (2, 4, 0)


def test_results_are_the_callers_own():
    f = jit(lambda x: (np.tanh(x * 2) + 1, x, x.T, np.exp(x).T * 2))
    x = np.zeros((100, 100))
    first = f(x)
    with ThreadPoolExecutor(2) as pool:
        later = list(pool.map(lambda n: f(x + n)[0][0, 0], range(20)))
    assert_allclose(later, np.tanh(2 * np.arange(20)) + 1)
    assert [y[0, 0] for y in first] == [1, 0, 0, 2]
    assert not any(np.shares_memory(y, x) for y in first)


def test_jit_nests_with_everything():
    cube = tg.Op("cube", lambda x: x**3, lambda g, y, x: 3 * g * x**2)
    f = jit(lambda x: cube(x).sum())
    assert_allclose(tg.grad(f)(np.array([2.0])), [12])
    assert_allclose(jit(tg.hessian(f))(np.array([2.0, 1.0])), [[12, 0], [0, 6]])
    x = Value([2.0])
    f(x).backward()
    assert x.grad == 12
    assert jit(lambda w: tg.gradients((v := Value(w)) ** 2, [v])[0])(3.0) == 6


generator, outside = np.random.default_rng(0), Value(1.0)
doubled = 2 * outside


@pytest.mark.parametrize(
    ("f", "way_out"),
    [
        (lambda x: x if x > 0 else -x, "np.where"),
        (lambda x: x * x.data, "detach"),
        (lambda x: x * outside.item(), "outside"),
        (lambda x: (x * x).backward(), "gradients"),
        (lambda x: x + generator.normal(), "random.*pass them in"),
        (lambda x: x + np.random.rand(), "random"),
        (lambda x: x + np.random.default_rng().normal(), "random"),
        (lambda x: x + random.random(), "random"),
        (lambda x: np.ones(2)[(x > 0).astype(int)], r"Value\(table\)"),
        (lambda x: SimpleNamespace(y=x), "tuple, list or dict"),
        (lambda x: tg.gradients(x * doubled, [outside]), "inside the function"),
    ],
)
def test_what_would_go_stale_is_refused(f, way_out):
    with pytest.raises(TypeError, match=way_out):
        jit(f)(1.0)


def test_a_transpose_is_not_recomputed_from_overwritten_memory():
    def f(X, W):
        H = X - 1
        return np.sin((H @ W).T).sum() + np.exp(H).sum()

    arrays = rng.normal(size=(10, 30)), rng.normal(size=(30, 2))
    agrees(f, arrays, arrays)


def test_attributes_are_seen_wherever_they_live():
    @dataclass(slots=True)
    class Settings:
        rate: float = 1.0

    class Base:
        default = inherited = 1.0

        def __call__(self, x):
            return x * self.weight * self.default * Child.inherited * settings.rate

    class Child(Base):
        def __call__(self, x):
            return super().__call__(x)

    model, settings = Child(), Settings()
    model.weight = 1.0
    f = jit(lambda x: model(x))
    changes = [(model, "weight"), (model, "default"), (Base, "inherited"), (settings, "rate")]
    for n, (holder, name) in enumerate(changes):
        assert f(1.0) == 2**n
        setattr(holder, name, 2.0)
    assert f(1.0) == 16


def test_a_count_of_picked_entries_is_not_remembered():
    f = jit(lambda x: x.sum() / len(x[x > 0]))
    assert [f(np.array([1.0, 2, -1])), f(np.array([3.0, 2, 4]))] == [1, 3]


def test_types_are_promoted_as_numpy_promotes_them():
    small = np.array([200, 100, 3], np.uint8)
    for f in (np.linalg.norm, np.prod, lambda x: np.average(x, weights=x)):
        assert jit(f)(small) == pytest.approx(f(small))
    slope = jit(tg.grad(lambda a, x: (a - 1e8) ** 2 + x.sum()))
    assert slope(1e8 + 1, np.zeros(2, np.float32)) == 2
    assert_array_equal(jit(lambda i: Value(np.eye(2))[i])([1, 0]), [[0, 1], [1, 0]])


@pytest.mark.parametrize("dtype", [np.float64, np.float32, int])
@pytest.mark.parametrize(
    ("spec", "is_matmul"),
    [
        ("ik,kj->ij", True),
        ("ki,jk->ji", True),
        ("bik,bjk->bij", True),
        ("kbj,ikb->bij", True),
        ("abik,bakj->abji", True),
        ("bik,kj->bij", False),
        ("ikl,klj->ij", False),
        ("bik,bk->bi", False),
        ("bi,bj->bij", False),
    ],
)
def test_an_einsum_that_multiplies_matrices_is_written_as_a_matrix_product(spec, is_matmul, dtype):
    rng = np.random.default_rng(0)
    f = tg.jit(lambda a, b: np.einsum(spec, a, b))
    for lengths in ([2, 3, 4, 5, 6, 7], [3] * 6):  # when equal, no wrong transpose can raise
        shapes = [[lengths["abijkl".index(c)] for c in w] for w in spec.split("->")[0].split(",")]
        a, b = (rng.integers(-9, 9, shape).astype(dtype) for shape in shapes)
        assert_array_equal(f(a, b), np.einsum(spec, a, b), strict=True)
        assert ("einsum" not in f.source) == is_matmul


LOOPS = {
    "time first": lambda X, W, U, h, i: X[i] @ W + h @ U,
    "batch first": lambda X, W, U, h, i: X[:, i, :] @ W + h @ U.T,
    "one case": lambda X, W, U, h, i: X[i, 0] @ W + U @ h[0] + 0 * h,
    "the last axis": lambda X, W, U, h, i: X[:, :, i] @ W + h @ U,
    "weights used twice": lambda X, W, U, h, i: X[i] @ U + h @ U + h * W[0],
    "a row used twice": lambda X, W, U, h, i: X[-i] @ W * (X[i // 2] @ W) + h @ U,
}


@pytest.mark.parametrize("n", [6, 30])
@pytest.mark.parametrize("name", LOOPS)
def test_a_loops_products_are_merged(name, n):
    def f(X, W, U):
        h = np.zeros((n, n))
        for i in range(n):
            h = np.tanh(LOOPS[name](X, W, U, h, i))
        return np.sin(h).sum() + (U**2).sum()

    first, second = ([rng.normal(size=(n,) * k) / n for k in (3, 2, 2)] for _ in "ab")
    slopes = jit(tg.grad(f, (1, 2)))
    slopes(*first)
    assert_allclose(standalone(slopes)(*second), tg.grad(f, (1, 2))(*second), atol=1e-12)
    assert "np.concatenate" in slopes.source or "np.stack" in slopes.source


@pytest.mark.parametrize("n", [3, 40])
@pytest.mark.parametrize(
    "f",
    [
        lambda x, W: W @ x,
        lambda x, W: -3 * np.tanh(W @ x) / W[0],
        lambda x, W: np.log(2 + np.sin(W @ x)) * x.sum(),
        lambda x, W: (W @ x).softmax(),
        lambda x, W: (W @ x).relu() + x,
        lambda x, W: np.exp(x),
    ],
)
def test_a_jacobian_multiplies_by_no_identity(f, n):
    compiled, plain = jit(tg.jacobian(f)), tg.jacobian(f)
    compiled(rng.normal(size=n), rng.normal(size=(n, n)))
    x, W = rng.normal(size=n), rng.normal(size=(n, n))
    assert_allclose(standalone(compiled)(x, W), plain(x, W), atol=1e-9)
    assert "identity.dot" not in compiled.source


def test_work_on_constants_is_done_once():
    table = Value(np.arange(4.0)).detach()
    f = jit(lambda x: x * np.exp(table).softmax())
    assert_allclose(f(2.0), 2 * np.exp(table).softmax().data)
    assert "np.exp" not in f.source
