import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure

from tinygrad_edu import Value, nn, plot


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("wrap", [np.asarray, Value])
def test_contours_lie_where_the_error_is_level(ax, wrap):
    def error(w):
        return (w[0] - 1) ** 2 + 4 * w[1] ** 2

    assert plot.error_surface(lambda w: error(wrap(w)), (-2, 3), (-1, 1), ax=ax) is ax
    contours = ax.collections[-1]
    for level, path in zip(contours.levels, contours.get_paths(), strict=True):
        np.testing.assert_allclose(error(path.vertices.T), level, atol=0.005)
    assert ax.get_aspect() == 1


def test_each_line_holds_the_weights_that_fit_its_case_and_leaves_the_view_alone(ax):
    X, t = np.array([[1, 2], [2, 0], [0, 4], [0, 0], [1, 1]]), np.array([3, 1, 2, 0, 500])
    ax.set(xlim=(-4, 4), ylim=(-4, 4))
    assert plot.constraint_lines(X, t, ax=ax, label="cases", lw=2) is ax
    assert len(ax.lines) == 4
    for line, x, target in zip(ax.lines, X[:3], t):
        drawn = (line.get_transform() - ax.transData).transform(line.get_xydata())
        np.testing.assert_allclose(drawn @ x, target)
    assert ax.get_legend_handles_labels()[1] == ["cases"]
    assert ax.get_xlim() == (-4, 4)


def test_paths_go_through_their_points_in_different_colours(ax):
    plot.descent_path([[0, 1], [2, 3]], ax=ax, label="a")
    plot.descent_path([Value([4, 5]), (Value(6), 7)], ax=ax, label="b")
    a, b = ax.get_legend_handles_labels()[0]
    assert a.get_xydata().tolist() == [[0, 1], [2, 3]]
    assert b.get_xydata().tolist() == [[4, 5], [6, 7]]
    assert a.get_color() != b.get_color()


def test_histograms_show_each_hidden_layer(ax):
    model = nn.MLP([1, 1, 1, 1], init=lambda n, units, rng: [[-50]])
    assert plot.activations(model, [[1], [2], [3], [-1]], ax=ax) is ax
    for patch, ends in zip(ax.patches, [(1, 1 / 3), (1 / 3, 1)], strict=True):
        tops, edges, baseline = patch.get_data()
        heights = (tops - baseline) / (tops - baseline).max()
        assert (edges[0], edges[-1]) == (-1, 1)
        assert (heights[0], heights[-1], heights.sum()) == pytest.approx((*ends, 4 / 3))


def test_with_no_axes_the_current_ones_are_used():
    _, current = plt.subplots()
    assert plot.descent_path([[0, 0]]) is plot.constraint_lines([1, 1], 2) is current
    plt.close()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: plot.error_surface(Value(1.0), (0, 1), (0, 1)), "as a function"),
        (lambda: plot.error_surface(np.sum, (1, 0), (0, 1)), "lowest, highest"),
        (lambda: plot.error_surface(np.square, (0, 1), (0, 1)), "one number"),
        (lambda: plot.error_surface(lambda w: 1, (0, 1), (0, 1)), "constant"),
        (lambda: plot.constraint_lines([[1, 2, 3]], [1]), "two columns"),
        (lambda: plot.constraint_lines([[1, 2]], [1, 2]), "2 targets for 1"),
        (lambda: plot.descent_path([]), "two weights"),
    ],
)
def test_a_mistake_is_named_before_anything_is_drawn(mistake, message):
    figures = plt.get_fignums()
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()
    assert plt.get_fignums() == figures
