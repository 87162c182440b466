"""What `derive` prints for the formulas of a course, letter for letter."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.mathtext import MathTextParser
from numpy import exp, log

import tinygrad_edu as tg
from tinygrad_edu import Value as V

rng = np.random.default_rng(0)


def run(program):
    """Run a few lines on standard data, and return the labelled variables."""
    names = {"np": np, "tg": tg, "exp": exp, "log": log, "V": V}
    names |= {"x": V(2.0), "a": V(0.5), "b": V(-0.3), "s": V(1.0), "lam": V(0.1)}
    names |= {"X": rng.normal(size=(5, 3)), "t": rng.random(5), "w": V(rng.normal(size=3))}
    names |= {"T": rng.random((5, 2)), "k": np.array([0, 1, 1, 0, 1]), "z": V([0.3, 0.7])}
    names |= {"W1": V(rng.normal(size=(3, 4))), "W2": V(rng.normal(size=(4, 2)))}
    exec(program, names)
    tg.label(names)
    return names


def derive(program, of, by, order=1):
    names = run(program)
    return tg.derive(names[of], names[by], order)


SQUARES = "; E = ((t - y)**2).sum()/2"
LINEAR = "y = X @ w" + SQUARES
LOGISTIC = "z = X @ w + b; y = 1/(1 + exp(-z))"
LOGS = "; E = -(t*log(y) + (1 - t)*log(1 - y)).sum()"
STABLE = "e = exp(z - z.max(1, keepdims=True)); p = e/e.sum(1, keepdims=True); "
NEURON = "z = a*x + b; y = 1/(1 + exp(-z)); E = (s - y)**2/2"


@pytest.mark.parametrize(
    ("program", "printed"),
    [
        ("y = a*x; E = (s - y)**2/2", "dE/da = -x*(s - y)"),
        ("y = a*x; E = (y - s)**2/2", "dE/da = x*(y - s)"),
        (NEURON, "dy/dz = y*(1 - y)"),
        (NEURON, "dE/da = -x*y*(1 - y)*(s - y)"),
        (NEURON, "d2y/dz^2 = y*(1 - y)*(1 - 2*y)"),
        ("y = 1/(1 + exp(-a*x - b))", "dy/da = x*y*(1 - y)"),
        ("e = exp(-x); d = 1 + e; y = 1/d", "dy/dx = y*(1 - y)"),
        ("y = a/b", "dy/db = -a/b**2"),
        ("y = log(a) + a*x - np.sin(x)", "dy/dx = a - np.cos(x)"),
        (LINEAR, "dE/dw = -X.T @ (t - y)"),
        (LINEAR, "d2E/dw^2 = X.T @ X"),
        (LINEAR, "dy/dw = X"),
        (LINEAR + " + lam*(w**2).sum()/2", "dE/dw = -X.T @ (t - y) + lam*w"),
        (LOGISTIC + SQUARES, "dE/dw = -X.T @ (y*(1 - y)*(t - y))"),
        (LOGISTIC + SQUARES, "dE/db = -np.sum(y*(1 - y)*(t - y))"),
        (LOGISTIC + LOGS, "dE/dz = y - t"),
        (LOGISTIC + "; t = V(t)" + LOGS, "dE/dz = y - t"),
        (
            LOGISTIC + "; E = (-t*log(y) - (1 - t)*log(1 - y)).mean()",
            "dE/dw = X.T @ (y - t)/len(X)",
        ),
        ("z = X @ w; y = z.sigmoid()" + LOGS, "d2E/dw^2 = X.T @ np.diag(y*(1 - y)) @ X"),
        ("E = (X @ w).sum()", "dE/dw = np.sum(X, axis=0)"),
        ("y = X @ W1.T.T; E = (y**2).sum()/2", "dE/dW1 = X.T @ y"),
        ("y = W1.T @ w; E = (y**2).sum()/2", "dE/dW1 = np.outer(w, y)"),
        ("E = w[0]**2*w[1]", "dE/dw = np.array([2*w[0]*w[1], w[0]**2, 0])"),
        ("p = w.softmax()", "dp/dw = np.diag(p) - np.outer(p, p)"),
    ],
)
def test_as_a_textbook_prints_it(program, printed):
    of, by = printed.split(" = ")[0].replace("d2", "d").removesuffix("^2").split("/")
    formula = derive(program, of[1:], by[1:], 1 + printed.startswith("d2"))
    assert str(formula).splitlines()[0] == printed
    MathTextParser("path").parse(
        "${} {}$".format(*formula.latex_rows()[0])
    )  # raises on LaTeX that is malformed


@pytest.mark.parametrize(
    ("activation", "slope"),
    [
        ("exp(z)/(1 + exp(z))", "y*(1 - y)"),
        ("(1 + np.tanh(z/2))/2", "y*(1 - y)"),
        ("1/(1 + 2**-z)", "np.log(2)*y*(1 - y)"),
        ("5/(1 + exp(-z))", "y*(5 - y)/5"),
        ("np.maximum(z, 0)", "z > 0"),
        ("(exp(z) - exp(-z))/(exp(z) + exp(-z))", "1 - y**2"),
        ("(exp(2*z) - 1)/(exp(2*z) + 1)", "1 - y**2"),
        ("log(1 + exp(z))", "1/(1 + np.exp(-z))"),
        ("z/(1 + abs(z))", "1/(1 + np.abs(z))**2"),
        ("exp(-z**2/2)", "-z*y"),
        ("np.sqrt(z**2)", "z/y"),
        ("z.relu()", "z > 0"),
        ("np.where(z > 0, z, 0.01*z)", "np.where(z > 0, 1, 0.01)"),
        ("np.where(z > 0, np.sqrt(z), 0)", "np.where(z > 0, 1/(2*np.sqrt(z)), 0)"),
        ("tg.Op('cube', lambda x: x**3, lambda g, y, x: 3*g*x**2)(z)", "3*z**2"),
    ],
)
def test_the_slope_of_any_activation(activation, slope):
    assert derive(f"y = {activation}", "y", "z").text == slope


@pytest.mark.parametrize(
    ("hidden", "slope"),
    [("1/(1 + exp(-z1))", "h*(1 - h)"), ("np.tanh(z1)", "(1 - h**2)"), ("z1.relu()", "(z1 > 0)")],
)
def test_two_layers_give_the_backpropagation_equations(hidden, slope):
    network = f"z1 = X @ W1; h = {hidden}; z2 = h @ W2; y = z2.sigmoid(); E = ((T - y)**2).sum()/2"
    formula = derive(network, "E", "W1")
    assert formula.text == "X.T @ delta_z1"
    assert formula.lines == {
        "delta_z2": "-y*(1 - y)*(T - y)",
        "delta_z1": f"{slope}*(delta_z2 @ W2.T)",
    }


@pytest.mark.parametrize(
    ("loss", "text"),
    [
        ("E = tg.nn.cross_entropy(z, k)", "(softmax_z - np.eye(W2.shape[1])[k])/len(X)"),
        (
            "p = z.softmax(); E = -log(p[np.arange(5), k]).mean()",
            "(p - np.eye(W2.shape[1])[k])/len(X)",
        ),
        (STABLE + "E = -log(p[np.arange(5), k]).mean()", "(p - np.eye(W2.shape[1])[k])/len(X)"),
        (STABLE + "E = -(T*log(p)).sum()", "p*np.sum(T, axis=1, keepdims=True) - T"),
        ("z = w; p = z.softmax(); E = -log(p[1])", "p - np.eye(len(w))[1]"),
        ("p = z.softmax(); E = -(T*log(p)).sum()", "p*np.sum(T, axis=1, keepdims=True) - T"),
    ],
)
def test_softmax_less_the_targets(loss, text):
    assert derive(f"z = X @ W1 @ W2; {loss}", "E", "z").text == text


def test_indices_and_latex():
    assert derive(LINEAR, "E", "w").indexed == "-Σ_n X_ni (t_n - y_n)"
    assert derive(LINEAR, "E", "w", 2).indexed == "Σ_n X_ni X_nj"
    assert derive(LOGISTIC + SQUARES, "E", "w").indexed == "-Σ_n X_ni y_n (1 - y_n) (t_n - y_n)"
    assert derive("theta1 = V(1.); E = lam*theta1**2", "E", "theta1").latex == (
        r"\frac{\partial E}{\partial \theta_{1}} = 2 \, \lambda \, \theta_{1}"
    )


ODD = [r"\theta", "<w>", "x[1:3]", 'a"b', "{p|q}", "</script>", "ε", "x1*w1 + b", "np", "a", "a"]


def test_any_label_gives_a_valid_and_unambiguous_formula():
    factors = [V(n + 2.0, label=text) for n, text in enumerate([*ODD, "lambda", "", "v1"])]
    x = V(1.0)
    formula = tg.derive(np.sin(x) * np.prod(np.stack(factors)), x)
    assert formula.evaluate() == pytest.approx(np.cos(1) * np.prod(np.arange(2.0, 16)))
    assert len(formula.values) == len(factors) + 1
    assert str(formula).isascii()
    assert formula.legend["x_1_3"] == "labelled 'x[1:3]': 4"
    assert "</" not in formula.latex


def test_a_users_opaque_operation_is_called_by_name():
    soft = tg.Op("soft", lambda x: np.cbrt(x), lambda g, y, x: g / (3 * y**2))
    x = V(8.0, label="x")
    formula = tg.derive(2 * soft(x), x)
    assert (formula.text, formula.evaluate()) == ("2/(3*soft(x)**2)", pytest.approx(1 / 6))


def test_evaluate_gives_the_gradient_of_what_was_computed():
    x = V(3.0, label="x")
    y = x**3
    x.data = 10.0
    assert tg.derive(y, x).evaluate() == 27


@pytest.mark.parametrize(
    ("step", "slope"), [(lambda h: h + h, 2.0**60), (lambda h: h * h, 2.0**60)]
)
def test_sharing_does_not_blow_up(step, slope):
    x = h = V(1.0)
    for _ in range(60):
        h = step(h)
    assert tg.derive(h, x).evaluate() == slope


@pytest.mark.parametrize(
    ("program", "advice"),
    [
        ("E = sum([w[0]*x for _ in range(2000)])", "2,000 nodes.*array operations"),
        ("E = w.sum(); w = w[0]", "whole array"),
        ("E = w; w = w.sum()", "swap them"),
        ("E = X @ W1 * w[0]", "no matrix form.*jacobian"),
        ("E = w[w > -9].mean()", "np.where"),
        ("E = tg.Op('r', abs, lambda g, y, x: g if x > 0 else -g)(w[0])", "np.where"),
        ("_h = w.sum(); w.data += 1; E = _h * w.sum()", "changed"),
    ],
)
def test_what_has_no_true_formula_is_refused(program, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        derive(program, "E", "w")


def test_a_zero_with_no_path_says_why():
    formula = derive("E = a*a", "E", "x")
    assert formula.text == "0"
    assert "no path from x to E" in str(formula)


@pytest.mark.parametrize(
    "program",
    [
        "E = w.log_softmax().max()",
        "m = w.softmax().max(); E = m*m",
        "n = np.array([2000, 2020, 1]); E = ((w*n*n*n)**2).sum()",
        "n = np.array([200, 100, 3], np.uint8); E = (1 - w*n).sum()",
        "n = np.array([np.nan, 9, -9]); E = np.where(w > n, 0, w**2).sum()",
        "w = V(0.3); h = 1/(1 + exp(-w)) + W1; E = h.sum()",
        "w = V(0.0); n = np.arange(3); E = (w**n).sum()",
        "w = V([0.0, 0.0]); E = np.linalg.norm(w)**2",
        "w = V([1.0, 2.0]); E = (((w > 0) @ (w > 0))*w).sum()",
    ],
)
def test_awkward_numbers(program):
    names = run(program)
    formula = tg.derive(names["E"], names["w"])
    names["E"].backward()
    np.testing.assert_allclose(formula.evaluate(), names["w"].grad)


def test_jacobians_where_a_sum_hides():
    total = "tg.Op('total', lambda x: x.sum(), lambda g, y, x: g)"
    formula = derive(f"w = V([2, 1]); y = {total}(w)*w", "y", "w")
    np.testing.assert_array_equal(formula.evaluate(), [[5, 2], [1, 4]])
    formula = derive(
        "X = np.array([[1, 2, 3], [4, 5, 6]]); y = (X @ w).sum(keepdims=True)", "y", "w"
    )
    np.testing.assert_array_equal(formula.evaluate(), [[5, 7, 9]])


def test_an_array_is_not_taken_for_one_that_it_resembles():
    assert "zeros" not in derive("zeros = np.zeros(3); E = (w*np.ones(3)).sum()", "E", "w").text
    formula = derive("bits = np.array([1, 1, 0]); E = (w[1 - bits]**2).sum()", "E", "w")
    assert formula.assumes == ["[0, 0, 1] is fixed, whatever it was computed from"]


def test_latex_tells_rows_from_columns_and_entries_from_matrices():
    assert "w_{i} - W_{1,ij}" in derive("E = (W1*(w[:, None] - W1)**2).sum()", "E", "W1").latex
    assert r"W_{1}^{\odot 2}" in derive("E = (W1**3).sum()", "E", "W1").latex


@pytest.mark.parametrize(
    ("program", "text", "assumes"),
    [
        ("w = V([[1.], [2.]]); A = T[:2]; E = w.T @ A @ w", "(A + A.T) @ w", ""),
        ("y = np.array([1., -1, 1]); E = exp(-y*w).sum()", "-y*np.exp(-w*y)", "array is -y"),
        ("t = np.array([1., 0, 1]); E = (np.array([0., 1, 0])*w*t).sum()", "t*(1 - t)", "1 - t"),
        ("t = np.ones(3); y = w.sigmoid()" + LOGS, "y - t", "array is 1 - t"),
        ("t = np.array([1., 2, 3]); E = (w*t).sum()/t.sum()", "t/6", "6 is fixed"),
        ("E = np.where((w > -9).any(), w**2, w).sum()", "np.where(np.any(w > -9), 2*w, 1)", ""),
        ("w = V(.5); E = w**2 if w > 0 else -w", "2*w", "the branch on which w > 0 is true"),
        ("w = V(np.ones(5000)); E = (w*w.detach()).sum()", "w", ""),
        ("E = (w.relu()**2).sum()/2", "np.maximum(w, 0)", ""),
        ("w = V([0., 1]); E = np.maximum(w, 0).sum()", "(w > 0) + (w == 0)/2", ""),
        ("E = np.prod(w)", "np.prod(np.where(np.eye(len(w)), 1, w), axis=1)", ""),
        (
            "w = V(T[:2]); k = np.arange(2); P = w.softmax(); E = -log(P[np.arange(2), k]).sum()",
            "P - np.eye(w.shape[1])[k]",
            "",
        ),
    ],
)
def test_a_formula_states_what_it_rests_on(program, text, assumes):
    formula = derive(program, "E", "w")
    assert formula.text == text
    assert assumes in str(formula)
    assert bool(formula.assumes) == bool(assumes)


def test_a_long_chain_has_a_line_or_two_for_each_step():
    x = h = V(0.5, label="x")
    slope = 1
    for _ in range(300):
        slope *= 1 + (np.cos(h.item()) * h.item() + np.sin(h.item())) / 100
        h = h + np.sin(h) * h / 100
    formula = tg.derive(h, x)
    assert formula.evaluate() == pytest.approx(slope)
    assert len(str(formula)) < 300 * 150


def test_gates_that_were_sliced_apart_are_joined():
    gates = "w = V(np.arange(8.)); i, f, o, g = w[:2], w[2:4], w[4:6], w[6:]; E = o @ (f + i*g)"
    assert derive(gates, "E", "w").text == "np.concatenate([o*g, o, f + i*g, i*o])"


def test_a_label_in_latex_is_set_as_typed_and_other_text_is_not():
    W, v = V(2.0, label="W^{[1]}"), V(3.0, label=r"\input{x}")
    latex = tg.derive(W**2 * v, W).latex
    assert r"\partial W^{[1]}" in latex
    assert r"\input" not in latex


@tg.exercise(X="n,d", W="d,k", b="k")
def dense(X, W, b):
    Z = X @ W + b
    return Z.relu()


def test_a_layers_gradients_share_their_lines():
    formulas = tg.derive(dense, ["X", "W", "b"], upstream="dout")
    assert [f.text for f in formulas] == [
        "delta_Z @ W.T",
        "X.T @ delta_Z",
        "np.sum(delta_Z, axis=0)",
    ]
    assert formulas.lines == {"delta_Z": "dout*(Z > 0)"}


def test_cases_in_columns_keep_their_shape():
    @tg.exercise(A="h,m", Y="1,m binary", W="1,h", b="1,1")
    def cost(A, Y, W, b):
        P = (W @ A + b).sigmoid()
        return -(Y * log(P) + (1 - Y) * log(1 - P)).sum() / A.shape[1]

    dW, db = tg.derive(cost, ["W", "b"])
    assert (dW.text, db.text) == ("(P - Y) @ A.T/m", "np.mean(P - Y, axis=1, keepdims=True)")


def test_convolution_and_pooling_read_well_by_index():
    slide = tg.exercise(x="s", w="k")(lambda x, w: np.correlate(x, w))
    dx, dw = tg.derive(slide, ["x", "w"], upstream="g")
    assert dx.text == "np.convolve(g, w)"
    assert dx.indexed.startswith("Σ_a w_a g_(i-a)")
    assert dw.indexed == "Σ_j g_j x_(j+i)"
    pool = tg.exercise(X="n,c,h,w")(lambda X: tg.nn.max_pool2d(X, 2))
    assert tg.derive(pool, "X", upstream="G").indexed.startswith(
        "G_(i,j,⌊k/2⌋,⌊l/2⌋) [X_ijkl = max"
    )


def test_a_handout_goes_forward_and_then_back():
    names = run(NEURON)
    rows = [row.removesuffix(r" \\[1ex]") for row in tg.explain(names["E"], "a").latex.split("\n")]
    assert rows[2] == r"y &= \frac{1}{1 + e^{-z}}"
    assert r"\frac{\partial E}{\partial a} &= x \, \frac{\partial E}{\partial z}" in rows
    assert rows[-2] == r" &= -x \, y \left(1 - y\right) \left(s - y\right)"


def test_a_single_output_does_not_pull_its_weights_out_of_the_product():
    network = "v = V(T[:4, :1]); T = T[:, :1]; H = np.tanh(X @ W1); Y = H @ v"
    formula = derive(network + "; E = ((Y - T)**2).sum()/2", "E", "W1")
    assert (formula.text, formula.lines["delta1"]) == ("X.T @ delta1", "(1 - H**2)*((Y - T) @ v.T)")


def test_a_triangular_mask_holds_at_any_size():
    causal = tg.exercise(S="n,n")(lambda S: S * np.tril(np.ones(S.shape)))
    formula = tg.derive(causal, "S", upstream="G")
    assert (formula.text, formula.indexed, formula.assumes) == ("G*np.tri(n)", "G_ij [j ≤ i]", [])


def test_whole_numbers_from_a_data_frame_read_like_any_others():
    X, w = pd.DataFrame({"a": [1, 2, 3], "b": [0, 1, 5]}), V([1.0, 2.0])
    y = X.to_numpy() @ w
    E = (y**2).sum() / 2
    tg.label(locals())
    formula = pickle.loads(pickle.dumps(tg.derive(E, w)))
    assert (formula.text, formula.indexed) == ("X.T @ y", "Σ_n X_ni y_n")


def test_a_handout_gives_each_unlabelled_leaf_one_name():
    a, b = V(2.0), V(3.0)
    latex = tg.explain(a**2 * b, b).latex
    assert r"f &= v_{1}^{2} \, v_{2}" in latex
    assert r"\frac{\partial f}{\partial v_{2}} &= v_{1}^{2}" in latex
    assert r"\partial v_{1}" not in latex


@pytest.mark.parametrize(
    ("program", "text"),
    [
        ("h = (X @ w).relu(); E = h @ t", "X.T @ (t*(h > 0))"),
        ("A = X.T @ X; E = log(w @ A @ w)", "(A + A.T) @ w/(w @ A @ w)"),
    ],
)
def test_the_natural_form(program, text):
    assert derive(program, "E", "w").text == text
