"""What one graph can and cannot tell, and what an exercise then settles."""

import tracemalloc

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Value, check


def numbers(*shape):
    return np.random.default_rng(shape).normal(size=shape).round(2)


def verdict(E, claims, **options):
    return check(E, claims, **options).verdict


def squared_error(n, d, how):
    X, t, w = numbers(n, d), numbers(n), Value(numbers(d) + 0.1)
    y = X @ w
    E = np.mean((y - t) ** 2) if how == "mean" else ((y - t) ** 2).sum() / len(t)
    tg.label(locals())
    return E


@pytest.mark.parametrize("how", ["mean", "len"])
@pytest.mark.parametrize(
    ("n", "d", "wrong", "words"),
    [
        (1, 3, "2*X.T @ (y - t)", "len(X) is 1"),
        (3, 3, "2*X.T @ (y - t)/len(w)", "X.shape[1] is 3"),
        (6, 3, "X.T @ (y - t)/len(w)", "len(X) is 6"),
        (1000, 1000, "2*X.T @ (y - t)/len(w)", "X.shape[1] is 1000"),
    ],
)
def test_a_size_that_hides_a_mistake_is_named(n, d, how, wrong, words):
    E = squared_error(n, d, how)
    report = check(E, {"w": wrong})
    assert report.verdict == "inconclusive" and words in str(report)
    report = check(E, {"w": "2*X.T @ (y - t)/len(t)"})
    assert report and "size only" not in str(report)


def test_half_a_mean_over_a_batch_of_1():
    X, t, w = numbers(1, 3), numbers(1), Value(numbers(3))
    E = ((X @ w - t) ** 2).sum() / (2 * len(X))
    tg.label(locals())
    assert verdict(E, {w: "X.T @ (X @ w - t)"}) == "inconclusive"
    assert check(E, {w: "X.T @ (X @ w - t)/len(X)"})


def test_a_singular_size_does_not_loosen_the_tolerance():
    gram = tg.exercise(X="n,d")(lambda X: np.log(np.linalg.det(X.T @ X)))
    assert check(gram, {"X": "2*X @ inv(X.T @ X)"})
    assert verdict(gram, {"X": "2.01*X @ inv(X.T @ X)"}) == "fail"


def test_a_literal_size_passes_in_a_graph_and_fails_in_an_exercise():
    report = check(squared_error(5, 3, "mean"), {"w": "2*X.T @ (y - t)/5"})
    assert report and "holds for that size only: len(X) = 5" in str(report)
    assert verdict(squared_error(2, 3, "mean"), {"w": "X.T @ (y - t)"}) == "inconclusive"
    mse = tg.exercise(X="n,d", t="n", w="d")(lambda X, t, w: np.mean((X @ w - t) ** 2))
    for n in range(1, 8):
        assert verdict(mse, {"w": f"2*X.T @ (X @ w - t)/{n}"}) == "fail"


def test_a_length_of_1_in_a_parameter_is_no_batch():
    X, T, W, b = numbers(5, 3), numbers(5, 1), Value(numbers(3, 1)), Value([0.3])
    Y = X @ W + b
    E = np.mean((Y - T) ** 2)
    tg.label(locals())
    assert check(E, {W: "2*X.T @ (Y - T)/len(X)", b: "2*mean(Y - T, axis=0)"})

    x, t, W, b = numbers(3, 1), numbers(2, 1), Value(numbers(2, 3)), Value(numbers(2, 1) + 1)
    y = W @ x + b
    E = ((y - t) ** 2).sum() / 2
    tg.label(locals())
    assert check(E, {W: "outer(y - t, x)", b: "y - t"})


def hinge(w, x, t):
    return max(0, 1 - t * w * x)


def test_a_graph_holds_one_branch_and_an_exercise_has_both():
    w, x, t = Value(0.2, label="w"), Value(1.5, label="x"), Value(1.0, label="t")
    E = hinge(w, x, t)
    exercise = tg.exercise(w="", x="", t="signs")(hinge)
    for claim, settled in [("-t*x", "fail"), ("-t*x*(t*w*x < 1)", "pass")]:
        assert verdict(exercise, {"w": claim}) == settled
        report = check(E, {w: claim})
        assert report.verdict == "inconclusive" and "exercise" in str(report)
        assert "1 - t*w*x > 0" in str(report)
    assert verdict(E, {w: "t*x"}) == "fail"
    assert "only where 1 - t*w*x > 0" in str(check(exercise, {"w": "-t*x"}))


def test_an_exercise_reaches_a_branch_that_chance_would_not():
    @tg.exercise(x="d")
    def rare(x):
        s = x.sum()
        if s > 7000 and s < 9000:
            return 2 * s
        return s

    assert "s > 7000" in check(rare, {"x": "ones(d)"}).findings[0].mistake
    assert check(rare, {"x": "ones(d)*(1 + (7000 < s < 9000))"})


def test_argmax_follows_the_new_numbers():
    Z = Value(numbers(3, 4), label="Z")
    E = Z[np.arange(3), Z.argmax(1)].sum()
    assert check(E, {Z: "Z == Z.max(axis=1, keepdims=True)"})
    assert not check(E, {Z: str(np.eye(4)[Z.data.argmax(1)].tolist())})


@pytest.mark.parametrize("uses_both", [True, False])
def test_related_plain_arrays_never_fail_a_right_claim(uses_both):
    X, w = numbers(4, 3), Value(numbers(3))
    A = X.T @ X
    E = w @ A @ w + (X @ w).sum() if uses_both else w @ A @ w
    tg.label(locals())
    rest = " + X.sum(0)" * uses_both
    report = check(E, {w: "2*X.T @ X @ w" + rest})
    assert report.verdict == "inconclusive" and "Value(...)" in str(report)
    assert verdict(E, {w: "X.T @ X @ w" + rest}) == "fail"


def test_a_fact_that_a_claim_needs_is_named_and_can_be_assumed():
    A, x = numbers(3, 3) + numbers(3, 3).T, Value(numbers(3))
    y, z = np.array([1, 0, 1]), Value(numbers(3) + 1)
    p = z.sigmoid()
    E = x @ A @ x
    L = -(y * np.log(p) + (1 - y) * np.log(1 - p)).sum()
    tg.label(locals())
    for loss, claims, assume in [
        (E, {x: "2*A @ x"}, {"A": "symmetric"}),
        (L, {p: "np.where(y == 1, -1/p, 1/(1 - p))"}, {"y": "binary"}),
    ]:
        report = check(loss, claims)
        assert report.verdict == "inconclusive"
        assert f"assume={assume}".replace("'", '"') in str(report)
        assert check(loss, claims, assume=assume)
    assert verdict(E, {x: "A @ x"}, assume={"A": "symmetric"}) == "fail"


def test_the_gaussian_with_a_symmetric_covariance():
    @tg.exercise(x="d", mu="d", S="d,d spd")
    def gaussian(x, mu, S):
        r = x - mu
        return -(r @ np.linalg.solve(S, r) + np.log(np.linalg.det(S))) / 2

    claims = {"mu": "inv(S) @ r", "S": "(inv(S) @ outer(r, r) @ inv(S) - inv(S))/2"}
    assert check(gaussian, claims)
    assert check(gaussian.example(rng=0, d=3), claims)


def two_layers(X, Y, W1, W2, b2):
    m = X.shape[1]
    Z1 = W1 @ X
    A1 = np.tanh(Z1)
    Z2 = W2 @ A1 + b2
    A2 = 1 / (1 + np.exp(-Z2))
    J = -(Y * np.log(A2) + (1 - Y) * np.log(1 - A2)).sum() / m
    tg.label(locals())
    return J


@pytest.mark.parametrize("as_exercise", [True, False])
def test_each_cases_own_loss_averaged_at_the_end(as_exercise):
    if as_exercise:
        J = tg.exercise(X="d,m", Y="1,m binary", W1="h,d", W2="1,h", b2="1,1")(two_layers)
    else:
        weights = map(Value, (numbers(4, 2), numbers(1, 4), numbers(1, 1)))
        J = two_layers(numbers(2, 5), np.array([[1, 0, 0, 1, 1]]), *weights)
    claims = {
        "Z2": "A2 - Y",
        "W2": "dZ2 @ A1.T/X.shape[1]",
        "b2": "sum(dZ2, axis=1, keepdims=True)/X.shape[1]",
        "Z1": "W2.T @ dZ2*(1 - A1^2)",
        "W1": "dZ1 @ X.T/X.shape[1]",
    }
    report = check(J, claims)
    assert report and "each case's own loss" in str(report)
    report = check(J, claims | {"Z1": "W2.T @ dZ2"})
    assert [x.name for x in report.findings if x.verdict != "pass"] == ["dJ/dZ1"]
    assert verdict(J, {"Z2": "A2 - Y"}) == verdict(J, {"W2": claims["W2"]}) == "fail"
    assert verdict(J, {"Z2": "A2 - Y", "W2": "dZ2 @ A1.T"}) == "fail"


@pytest.mark.parametrize("bound", [1, 50, 1e6])
def test_a_clip_is_part_of_the_function(bound):
    w = Value([0.5, -0.2], label="w")
    E = (np.clip(w, -bound, bound) ** 2).sum()
    report = check(E, {w: "2*w"})
    assert report.verdict == "fail" and "np.clip(w" in report.findings[0].mistake
    assert check(E, {w: f"2*w*(abs(w) < {bound})"})


@pytest.mark.parametrize("eps", [1e-7, 1e-15])
def test_a_clipped_probability(eps):
    z, t = Value(numbers(3)), np.array([1.0, 0.0, 1.0])
    y = z.sigmoid()
    safe = np.clip(y, eps, 1 - eps)
    E = -(t * np.log(safe) + (1 - t) * np.log(1 - safe)).sum()
    tg.label(locals())
    report = check(E, {z: "y - t"})
    assert report.verdict == "fail" and "np.clip(y" in report.findings[0].mistake


@pytest.mark.parametrize(
    ("decay", "claim", "words"),
    [
        (
            0.1,
            "2*X.T @ r + 0.2*w",
            "0.2*w is right; the other term, 2*X.T @ r, is 5 times too large",
        ),
        (
            0.1,
            "2*X.T @ r/5 + 0.1*w",
            "2*X.T @ r/5 is right; the other term, 0.1*w, is 2 times too small",
        ),
        (1e-5, "2*X.T @ r/5", "misses a path: the one through 1e-05*(w @ w)"),
        (1e-5, "2*X.T @ r/5", "The path through (r**2).mean() is right"),
    ],
)
def test_a_regulariser_is_judged_term_by_term(decay, claim, words):
    X, t, w = numbers(5, 3), numbers(5), Value(numbers(3))
    r = X @ w - t
    E = (r**2).mean() + decay * (w @ w)
    tg.label(locals())
    assert words in str(check(E, {w: claim}))


def test_a_large_graph_needs_only_small_sizes():
    n, rng = 1000, np.random.default_rng(0)
    X, T = rng.normal(size=(2, n, n))
    W, V = map(Value, rng.normal(size=(2, n, n)) / 30)
    H = np.tanh(X @ W)
    Y = H @ V
    E = ((Y - T) ** 2).sum() / (2 * n)
    tg.label(locals())
    shapes = []

    def claim(H, Y, T):
        shapes.append(H.shape)
        return H.T @ (Y - T) / len(H)

    tracemalloc.start()
    report = check(E, {V: claim, W: "X.T @ ((Y - T) @ V.T)/len(X)"})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [x.verdict for x in report.findings] == ["pass", "fail"]
    assert "1 - H**2" in report.findings[1].mistake
    assert shapes.count((n, n)) <= 2 and peak < 6e8
