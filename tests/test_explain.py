"""The table that `explain` prints."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_edu as tg
from tinygrad_edu import Value as V


def test_baydins_table():
    x1, x2 = V(2.0), V(5.0)
    v1, v2, v3 = np.log(x1), x1 * x2, np.sin(x2)
    v4 = v1 + v2
    y = v4 - v3
    tg.label(locals())
    assert tg.explain(y, x1).rows[-3:] == [
        ("  via v2", "dy/dv2 * x2", "1 * 5", "5"),
        ("  via v1", "dy/dv1 * 1/x1", "1 * 0.5", "0.5"),
        ("dy/dx1", "the sum of those", "5 + 0.5", "5.5"),
    ]
    assert tg.explain(y, x2).rows[-1] == ("dy/dx2", "the sum of those", "-0.2837 + 2", "1.716")
    assert x1.grad == 0


def test_the_lectures_chain():
    w, x, t = V(0.0), V(2.0), V(1.0)
    z = w * x
    y = 1 / (1 + np.exp(-z))
    E = (t - y) ** 2 / 2
    tg.label(locals())
    table = tg.explain(E, w)
    assert [(s.formula, s.incoming, s.local, s.contribution) for s in table.steps] == [
        ("-(t - y)", 1, -0.5, -0.5),
        ("y*(1 - y)", -0.5, 0.25, -0.125),
        ("x", -0.125, 2, -0.25),
    ]
    assert str(table).endswith("Chain: dE/dw = dz/dw * dy/dz * dE/dy")


def test_a_matrix_product_shows_its_rule():
    X, w = np.array([[1.0, 2.0], [3.0, 4.0]]), V([1.0, 0.0])
    y = X @ w
    E = (y**2).sum() / 2
    tg.label(locals())
    assert tg.explain(E, w).rows[-1] == ("dE/dw", "X.T @ (dE/dy)", "", "[10, 14]")


def test_without_labels_each_operand_is_a_step():
    a = V(3.0)
    steps = tg.explain(np.var(a * a * np.array([0, 2])), a).steps
    assert [s.position for s in steps] == [0, 0, 0, 1]
    assert_allclose([s.contribution for s in steps[-2:]], [54, 54])


def test_a_zero_gradient_is_explained():
    x, other = V(2.0, label="x"), V(1.0)
    assert "no path" in str(tg.explain(other * 2, x))
    assert "greater, a comparison" in str(tg.explain(other * (x > 0), x))
    assert "detach blocks" in str(tg.explain(other * (x * x).detach(), x))
    assert "detach blocks" in str(tg.explain(other * x.detach() + (x > 9), x))
    assert "astype blocks" in str(tg.explain(x.astype(int).sum(), x))
    with tg.no_grad():
        c = x * x
    assert "no_grad" in str(tg.explain(other * c, x))
    with pytest.raises(ValueError, match="sum"):
        tg.explain(x * [1, 2], x)


def test_labels_stay_text():
    x = V(2.0, label="<b>ε")
    table = tg.explain(x**3, x)
    assert "&lt;b&gt;ε" in table._repr_html_()
    assert "<b>" not in table._repr_html_()
    assert str(table).isascii()
