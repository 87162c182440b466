"""Numbers, small arrays and tables as text."""

import numpy as np
import pytest

from tinygrad_edu.notation import Table, grid, summary


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("sign", [1, -1])
def test_only_one_is_shown_as_one(kind, sign):
    one = kind(sign)
    assert summary(one) == str(sign)
    for x in (np.nextafter(one, kind(0)), np.nextafter(one, 2 * one), one * kind(0.99996)):
        shown = float(summary(x))
        assert np.sign(shown - sign) == np.sign(x - one)
        assert shown == pytest.approx(x, abs=1e-5)
    assert summary(one * kind(0.99996)).lstrip("-") == "0.99996"


@pytest.mark.parametrize(
    "x, lines",
    [
        (2.5, ["2.5"]),
        ([1, -2.5], ["[1, -2.5]"]),
        ([[10, 0.5], [-1, 2]], ["[[10, 0.5],", " [-1,   2]]"]),
        (np.arange(4).reshape(2, 1, 2), ["[[[0, 1]],", " [[2, 3]]]"]),
        (np.zeros((0, 2)), ["empty"]),
        (np.arange(25).reshape(5, 5), ["5x5 entries, from 0 to 24"]),
        ([np.nan] + [0] * 19, ["20 entries, 1 of 20 NaN"]),
    ],
)
def test_grids(x, lines):
    assert grid(x).split("\n") == lines


def test_four_by_four_is_shown_in_full():
    x = np.arange(16).reshape(4, 4) - 7.5
    assert eval(grid(x)) == x.tolist()
    assert grid(x).count("\n") == 3


def test_a_table_keeps_its_columns_beside_a_cell_of_several_lines():
    class Products(Table):
        def _rows(self):
            return [["W", grid([[1, 2], [3, 4]]), "<end>"], ["bias", "5", "end"]]

        def _notes(self):
            return []

    assert repr(Products()).split("\n") == [
        "W     [[1, 2],  <end>",
        "       [3, 4]]",
        "bias  5         end",
    ]
    assert 'monospace">[[1, 2],\n [3, 4]]</td>' in Products()._repr_html_()
