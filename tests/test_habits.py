"""What people who know NumPy write, and what they then expect."""

import inspect
import math
from collections import OrderedDict

import numpy as np
import pandas as pd
import pytest
from catalogue import CASES, NAMES
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import tinygrad_edu as tg
from tinygrad_edu import Value as V
from tinygrad_edu.engine import history, raw
from tinygrad_edu.numpy_api import FUNCTIONS

OF_NUMPY = [case for case in CASES if not case.numpy]


class SpeltOut:
    """NumPy, with every default written into every call, by position or else by keyword."""

    def __init__(self, module, by_keyword):
        self.module, self.by_keyword = module, by_keyword

    def __getattr__(self, name):
        x = getattr(self.module, name)
        if inspect.ismodule(x):
            return SpeltOut(x, self.by_keyword)
        if isinstance(x, np.ufunc):
            usual = {"casting": "same_kind", "order": "K", "dtype": None, "subok": True}
            usual |= {} if x.signature else {"where": True}
            return lambda *args, **kwargs: x(*args, **kwargs, **usual)
        if not callable(x) or x not in FUNCTIONS or inspect.isbuiltin(inspect.unwrap(x)):
            return x

        def call(*args, **kwargs):
            bound = inspect.signature(x).bind(*args, **kwargs)
            bound.apply_defaults()
            kinds = {key: p.kind for key, p in bound.signature.parameters.items()}
            free = [key for key in kinds if kinds[key] is inspect.Parameter.POSITIONAL_OR_KEYWORD]
            named = {key: bound.arguments.pop(key) for key in free if self.by_keyword}
            rest = {key: bound.arguments[key] for key in kinds if kinds[key].name == "KEYWORD_ONLY"}
            return x(*bound.args, **named, **rest | bound.kwargs)

        return call


@pytest.mark.parametrize("by_keyword", [False, True])
def test_every_default_may_be_spelt_out(by_keyword):
    for case in OF_NUMPY:
        arrays = case.arrays(np.random.default_rng(0), (2, 3, 4, 1))
        names = NAMES | {"np": SpeltOut(np, by_keyword)} | dict(zip("abc", map(V, arrays)))
        found = eval(case.text, names)
        assert_allclose(1.0 * raw(found), case.reference(*arrays), atol=1e-12, err_msg=case.text)


def test_whole_numbers_get_numpys_answer_or_an_error():
    refused = set()
    for case in OF_NUMPY:
        arrays = [(3 * x).astype(int) for x in case.arrays(np.random.default_rng(0), (2, 3, 4, 1))]
        try:
            with np.errstate(all="raise"):
                expected = np.asarray(case.reference(*arrays))
        except (ValueError, ArithmeticError):
            continue
        try:
            found = np.asarray(case.function(*(V(x).astype(int) for x in arrays)))
        except TypeError:
            refused.add(case.text)
        else:
            assert found.dtype == expected.dtype, case.text
            assert_allclose(found, expected, atol=1e-12, err_msg=case.text)
    assert refused == {"np.reciprocal(a)"}


SPELLINGS = """
    np.var(a, dtype=np.float64); np.std(a, 0, np.float64); np.prod(a, dtype=float);
    a.astype(float, copy=False); np.astype(a, float, copy=False); np.clip(a, 0, 1, out=None);
    a.clip(0, 1, None); a.sum(where=True); a.copy(order='F'); a.reshape(-1, copy=True);
    np.dot(a, 2.0); np.dot(a, a, None); np.add(a, 1, dtype=float); np.sum(a, dtype=int);
    np.concatenate([a, a], 0, None, dtype=float, casting='safe'); np.vstack([a], dtype=float);
    np.einsum('ij->i', a, out=None, casting='safe'); a.flatten(order='F'); a.take(1, mode='raise');
    np.float32(1.5) in a; 7 in a; [1.5, 2] in a; 'x' in a; a.nonzero()[1]
"""


@pytest.mark.parametrize("text", SPELLINGS.split(";"), ids=str.strip)
def test_the_same_as_numpy_on_float32(text):
    a = np.array([[1.5, 2], [-3, 0.25]], np.float32)
    expected, found = (eval(text.strip(), {"np": np, "a": x}) for x in (a, V(a)))
    assert_allclose(raw(found), expected, rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda v: np.mean(v, dtype=int), "astype"),
        (lambda v: np.sum(v, dtype=np.int8), "astype"),
        (lambda v: np.reciprocal(v.astype(int)), "1 / x"),
        (lambda v: np.sum(v, 0, None, None, False, 1.0), "np.sum with initial="),
        (lambda v: np.take(v, [5], mode="wrap"), "np.take with mode="),
        (lambda v: np.pad(v, 1, "mean"), "np.pad with mode="),
        (lambda v: np.linalg.pinv(v[None], 0.1), "np.linalg.pinv with rcond="),
        (lambda v: v.sum(dim=0), "axis="),
        (lambda v: np.ones((2, 2)).dot(v), "X @ w"),
        (lambda v: pd.DataFrame(np.ones((2, 2))).dot(v), r"write np.dot\(frame, w\)$"),
        (special.logsumexp, r"write x.logsumexp\(\)$"),
        (special.softmax, r"write x.softmax\(\)$"),
        (special.gammaln, "^scipy.special.gammaln has no"),
        (lambda v: v.__setitem__(0, 1), r"\.at\[key\]\.set"),
    ],
)
def test_a_refusal_fits_what_was_asked(call, advice):
    with pytest.raises(TypeError, match=advice):
        call(V([1.0, 2.0]))


@pytest.mark.parametrize(
    ("f", "slopes"),
    [
        (lambda a, b: np.sum([a, b, 1]), [1, 1]),
        (lambda a, b: np.prod([a, b]), [3, 2]),
        (lambda a, b: np.max([a, b]), [0, 1]),
        (lambda a, b: np.dot([a, b], [1, 2]), [1, 2]),
        (lambda a, b: np.dot([a, b], V([1, 2])), [1, 2]),
        (lambda a, b: np.array([a, b]) @ np.array([1, 2]), [1, 2]),
        (lambda a, b: np.array([a, b]) @ V([1, 2]), [1, 2]),
        (lambda a, b: np.ones((3, 2)).dot([a, b])[0], [1, 1]),
        (lambda a, b: (np.array([[a, 1], [b, a]]) * a).sum(), [12, 2]),
        (lambda a, b: np.log([a, b]).sum(), [1 / 2, 1 / 3]),
        (lambda a, b: np.arctan([a, b]).sum(), [1 / 5, 1 / 10]),
        (lambda a, b: np.linalg.norm([a, b]) ** 2, [4, 6]),
        (lambda a, b: np.asarray(a) * b, [3, 2]),
        (lambda a, b: tg.nn.mse_loss(np.array([a, b]), [0, 0]), [2, 3]),
    ],
)
def test_lists_of_scalars_keep_the_graph_whole(f, slopes):
    a, b = V(2.0), V(3.0)
    f(a, b).backward()
    assert_allclose([a.grad, b.grad], slopes)
    assert_allclose(tg.grad(f, (0, 1))(2.0, 3.0), slopes)


@pytest.mark.parametrize(
    ("f", "slope"),
    [
        (special.expit, lambda x: np.exp(x) / (1 + np.exp(x)) ** 2),
        (special.log_expit, lambda x: 1 / (1 + np.exp(x))),
        (special.logit, lambda x: 1 / x + 1 / (1 - x)),
        (special.erf, lambda x: 2 / math.sqrt(math.pi) / np.exp(x * x)),
    ],
)
def test_scipys_functions(f, slope):
    x = np.array([1e-9, 0.3, 0.5, 0.99])
    assert_allclose(f(V(x)).data, f(x), rtol=1e-13)
    assert f(V(x.astype(np.float32))).dtype == np.float32
    for way in (tg.grad(lambda x: f(x).sum()), tg.jit(tg.vmap(tg.grad(f)))):
        assert_allclose(way(x), slope(x))


def test_fmax_passes_over_a_nan():
    a, b = V([np.nan, 1.0, 5.0]), V([2.0, np.nan, 3.0])
    y = np.fmax(a, b)
    y.sum().backward()
    assert_array_equal([y.data, a.grad, b.grad], [[2, 1, 5], [0, 1, 1], [1, 0, 0]])


def test_cumprod_through_a_zero():
    assert_array_equal(tg.grad(lambda x: np.cumprod(x).sum())([2.0, 0.0, 3.0]), [1, 8, 0])


def test_the_hinge_loss_of_an_svm():
    def loss(scores, y):
        rows = np.arange(len(y))
        margins = np.maximum(0, scores - scores[rows, y][:, None] + 1)
        return margins.at[rows, y].set(0).sum()

    scores = np.array([[3.0, 2.5, 0.0], [1.0, 0.5, 0.2]])
    compiled = tg.jit(tg.grad(loss))
    for way in (tg.grad(loss), compiled):
        assert_array_equal(way(scores, np.array([0, 2])), [[-1, 1, 0], [1, 1, -2]])
        assert_array_equal(way(scores, np.array([1, 0])), [[1, -1, 0], [-2, 1, 1]])
    with pytest.raises(ValueError, match=r"\(3,\).*\(2,\)"):
        V(scores).at[0].set([1, 2])


def test_the_last_write_wins_whichever_indices_come_later():
    f = tg.jit(lambda v, k, x: v.at[k].set(x))
    for k, expected in [([0, 1, 2], [7, 8, 9]), ([1, 1, 0], [9, 8, 0]), ([2, -1, 2], [0, 0, 9])]:
        assert_array_equal(f(np.zeros(3), np.array(k), np.array([7.0, 8.0, 9.0])), expected)


def test_what_has_no_graph_converts_and_trees_keep_their_kind():
    with tg.no_grad():
        v = V(2.0) * 3
    assert float(v) == 6 == np.array([v, v]).mean()
    slopes = tg.grad(lambda p: p["w"] ** 2)(OrderedDict(w=3.0, b=None))
    assert (type(slopes), slopes) == (OrderedDict, {"w": 6, "b": None})


@pytest.mark.parametrize(
    "f",
    [np.convolve, np.kron, lambda k, v: v.at[k].set(0), lambda k, v: v.at[k].add(1),
     lambda k, v: v.at[:2].set(k)],
)  # fmt: skip
def test_a_plain_operand_reaches_the_result_with_its_label(f):
    k = np.array([2, 0])
    tg.label(k=k)
    result = f(k, V([1.0, 2.0, 3.0])).inputs[0]  # behind the mark that names the call
    assert "k" in {node.label for node in history(result)}
