"""Pictures are read back from the SVG, so these tests see what a reader sees."""

import os
import re
import subprocess
import sys
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from catalogue import CASES
from matplotlib.image import imread

import tinygrad_edu as tg
from tinygrad_edu import Value as V
from tinygrad_edu import nn
from tinygrad_edu.drawing import render
from tinygrad_edu.drawing.entries import sums
from tinygrad_edu.drawing.expressions import expression, typeset
from tinygrad_edu.drawing.numbers import summary
from tinygrad_edu.drawing.view import View


def words(element):
    return "".join(text.text for text in element.iterfind(".//{*}text")).replace("\xa0", " ")


class Seen:
    """A drawing's cards, by the name before the equals sign; its edges; and its caption."""

    def __init__(self, output, **options):
        top = ElementTree.fromstring(render.svg(tg.draw(output, **options).graph.source))
        top = top.find("{*}g")
        self.titles, self.cards, self.rows, names = [], {}, {}, {}
        for card in top.iterfind("{*}g[@class='node']"):
            cells = {
                cell.get("id").partition("-")[2]: cell
                for cell in card.iterfind(".//{*}g[@id]")
                if "-" in cell.get("id")
            }
            rows = "".join(f"{key} {words(cell)}" for key, cell in cells.items())
            self.titles.append(words(card).removesuffix(rows))
            name = names[card.get("id")] = self.titles[-1].partition(" = ")[0]
            self.cards[name], self.rows[name] = card, cells
        self.edges = [
            (*(names[end] for end in edge.find("{*}title").text.split("->")), edge)
            for edge in top.iterfind("{*}g[@class='edge']")
        ]
        self.arrows = Counter((a, b) for a, b, _ in self.edges)
        self.formulas = {(a, b): words(edge) for a, b, edge in self.edges}
        self.caption = words(top)
        for part in top.iterfind("{*}g[@class]"):
            self.caption = self.caption.replace(words(part), "", 1)

    def row(self, key):
        return {name: words(cells[key]) for name, cells in self.rows.items() if key in cells}

    def entries(self, name, key):
        return [text.text for text in self.rows[name][key].iterfind(".//{*}text")]

    def outlines(self):
        """Where every card and arrow lies."""
        parts = [*self.cards.values(), *(edge for *_, edge in self.edges)]
        return [(x.get("d"), x.get("points")) for x in (part.find(".//{*}a")[0] for part in parts)]

    def thick(self):
        return self.edges_with("stroke-width", lambda width: float(width) > 2)

    def edges_with(self, attribute, test):
        return {(a, b) for a, b, e in self.edges if test(e.find(".//{*}path").get(attribute))}


def neuron():
    w, x, b, t = V(0.5), V(2.0), V(-0.3), V(1.0)
    z = w * x + b
    y = 1 / (1 + np.exp(-z))
    E = (t - y) ** 2 / 2
    tg.label(locals())
    return E


def run(code, folder, **env):
    """Run code in a fresh Python, which must print nothing on stderr."""
    done = subprocess.run(
        [sys.executable, "-c", f"import sys, tinygrad_edu as tg\n{code}"],
        cwd=folder,
        env=os.environ | env,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


# What a picture holds


def test_the_neuron_shows_what_was_written():
    E = neuron()
    E.backward()
    seen = Seen(E)
    assert sorted(seen.titles) == sorted(
        [*"wxbt", "v1 = w·x", "z = v1 + b", "v2 = −z", "v3 = exp(v2)", "v4 = 1 + v3", "y = 1/v4",
         "v5 = t − y", "v6 = v5²", "E = v6/2"]
    )  # fmt: skip
    y = 1 / (1 + np.exp(-0.7))
    assert seen.row("value")["y"] == f"{y:.4f}"
    assert seen.row("grad")["w"] == f"−{2 * y * (1 - y) * (1 - y):.4f}"


def test_the_textbook_diagram():
    seen = Seen(neuron(), labelled_only=True, formulas=True)
    assert {"z = w·x + b", "y = 1/(1 + exp(−z))", "E = (t − y)²/2"} < set(seen.titles)
    assert seen.formulas.pop(("y", "E")) in ("−(t − y)", "y − t")
    assert seen.formulas == {
        ("w", "z"): "x",
        ("x", "z"): "w",
        ("b", "z"): "1",
        ("z", "y"): "y(1 − y)",
        ("t", "E"): "t − y",
    }


def test_an_operand_used_twice_has_two_edges_each_with_its_own_formula():
    a = V(3.0, label="a")
    seen = Seen(a - a, formulas=True)
    assert seen.arrows == {("a", "f"): 2}
    assert sorted(words(edge) for *_, edge in seen.edges) == ["1", "−1"]


@pytest.mark.parametrize("first, second", ["ab", "ba"])
def test_the_first_operand_is_on_top(first, second):
    values = {name: V(1.0, label=name) for name in "ab"}
    cards = Seen(values[first] - values[second]).cards
    height = {name: float(cards[name].find(".//{*}text").get("y")) for name in "ab"}
    assert height[first] < height[second]


def test_the_insides_of_a_function_are_not_drawn():
    x = V([1.0, 2.0, 6.0], label="x")
    seen = Seen(np.std(+x) * 2, formulas=True)
    assert sorted(seen.titles) == ["f = v1·2", "v1 = std(x)", "x"]
    assert seen.arrows == {("x", "v1"): 1, ("v1", "f"): 1}


@pytest.mark.parametrize(
    "text",
    ["a - (b - c)", "a - b - c", "a/(b*c)", "(a + b)*c", "(a**b)**c", "a**(b**c)", "(-a)**2",
     "-a**2", "-(a + b)", "(-2)**a", "(a > b) == (b > c)", "(a > b) & (b < c)", "(M @ M).T",
     "M @ (M*M)", "(M + 1)[0, ::2]", "M[..., None]", "sum(M, axis=1)", "mean(M)",
     "reshape(M, (4,))", "where(a > 0, b, 0.5)", "M/sum(M, axis=1, keepdims=True)", "a//b % c",
     "M[arange(2), 0]", "clip(M, 0, 1)", "einsum('ij,jk->ik', M, M)",
     "M.at[0, 1:].set(a)", "(M + 1).at[1].add(a*b)"],
)  # fmt: skip
def test_an_expression_reads_as_it_was_typed(text):
    values = {"a": V(2.0), "b": V(3.0), "c": V(0.5), "M": V(np.eye(2))}
    result = eval(text, vars(np) | values)
    assert expression(result, {x: name for name, x in values.items()}) == text


def test_an_index_with_no_name_does_not_read_as_an_ellipsis():
    P = V(np.eye(2))
    assert expression(P[np.array([1, 0]), 0], {P: "P"}) == "P[□, 0]"


@pytest.mark.parametrize(
    "text, printed",
    [("a/b*(1 - c)", "a/b·(1 − c)"), ("a**b*(1 - c)", "a^b·(1 − c)"), ("a**2.5", "a^2.5"),
     ("a**20", "a^20"), ("np.exp(-a)", "exp(−a)"), ("(a*b - c)*a", "(a*b - c)·a"),
     ("loss*(a + b)", "loss·(a + b)"), ("a.T*(b + c)", "a.T·(b + c)"),
     ("a*(b - c)", "a·(b − c)"), ("einsum('i->', -a)", "einsum('i->', −a)")],
)  # fmt: skip
def test_typesetting_keeps_the_meaning_and_the_labels(text, printed):
    assert typeset(text, ["a", "b", "c", "a*b - c"]) == printed


def test_small_arrays_are_rows_and_columns_and_a_matrix_product_shows_its_rule():
    X, W = np.arange(6.0).reshape(3, 2), V([[1.0, 0.0], [0.0, -1.0]])
    Z = X @ W
    E = Z.sum()
    tg.label(locals())
    E.backward()
    seen = Seen(E, formulas=True)
    assert seen.row("shape") == {"X": "(3, 2)", "W": "(2, 2)", "Z": "(3, 2)"}
    assert seen.entries("Z", "value") == ["0", "−1", "2", "−3", "4", "−5"]
    heights = [text.get("y") for text in seen.rows["Z"]["value"].iterfind(".//{*}text")]
    assert sorted(Counter(heights).values()) == [2, 2, 2]
    assert seen.entries("W", "grad") == ["6", "6", "9", "9"]
    assert (seen.formulas["W", "Z"], seen.formulas["X", "Z"]) == ("X.T @ g", "")
    assert "g is the gradient" in seen.caption


@pytest.mark.parametrize("shape", [(5, 5), (700,), (300, 400), (2, 3, 20, 20)])
def test_a_large_array_is_a_heat_map_in_which_one_odd_entry_shows(shape):
    x = np.zeros(shape)
    x.flat[[0, -2]] = -1, 4
    seen = Seen(V(x, label="x"))
    assert seen.row("value")["x"] == "■ −1to ■ 4"
    fills = [x.get("fill") for x in seen.rows["x"]["value"].iterfind(".//{*}polygon")]
    cold, hot = (bytes.fromhex(x[1:]) for x in fills if x not in ("none", "#ffffff"))
    assert cold[0] < cold[2] and hot[0] > hot[2]
    assert len(fills) < 300


def test_a_saturated_unit_is_not_rounded_to_one():
    assert Seen(V(12.0).sigmoid()).row("value")["f"] == "0.99999"


def test_a_size_is_a_number_and_not_a_card():
    x = V([1.0, 2.0, 6.0], label="x")
    (slope,) = tg.gradients((x**2).mean(), [x])
    titles = Seen(slope).titles
    assert [title for title in titles if title.endswith("/3")] != []
    assert [title for title in titles if "count" in title] == []


def test_a_reading_off_the_numbers_is_stated():
    t, y = np.array([1.0, 0.0, 1.0]), V([0.2, 0.4, 0.9])
    E = (t * np.log(y) + (1 - t) * np.log(1 - y)).sum()
    tg.label(locals())
    seen = Seen(E)
    assert [title for title in seen.titles if title.endswith("= 1 − t")] != []
    assert "by its numbers alone: 1 - t" in seen.caption


def test_a_mapped_function_is_drawn_once_for_all_its_cases():
    X = V([[1.0, 2.0], [3.0, 4.0]], label="X")
    E = tg.vmap(lambda x: (x * x).sum())(X).sum()
    E.backward()
    seen = Seen(E, formulas=True)
    assert sorted(seen.titles) == ["X", "f = sum(v2)", "v1 = X·X", "v2 = sum(v1, axis=1)"]
    assert seen.entries("X", "grad") == ["2", "4", "6", "8"]


def test_convolution_and_pooling_are_one_card_each():
    x, K = V(np.arange(16.0).reshape(1, 1, 4, 4)), V(np.ones((1, 1, 2, 2)))
    Z = nn.conv2d(x, K)
    P = nn.max_pool2d(Z, 3)
    tg.label(locals())
    P.backward()
    seen = Seen(P, formulas=True, wrt=K)
    assert seen.arrows == {("x", "Z"): 1, ("K", "Z"): 1, ("Z", "P"): 1}
    assert "Z = conv2d(x, K)" in seen.titles
    assert seen.entries("K", "grad") == ["10", "11", "14", "15"]  # the last window wins


@pytest.mark.parametrize("cases", [CASES[start::25] for start in range(0, 25, 5)])
def test_the_sums_of_any_operation_hold_its_measured_slopes(cases):
    for case in cases:
        function, arrays = case.samples(np.random.default_rng(0))[0]
        xs = [V(x, label=name) for x, name in zip(arrays, "abc")]
        y = +function(*xs)
        view, g = View(y, labelled_only=True), np.random.default_rng(1).normal(size=y.shape)
        for edge in view.edges:
            if not (edge.carries_gradient and y.size and edge.parent.size):
                continue
            n = "abc".index(edge.parent.label)
            found = sums(view, edge, g, tg.gradients(y, [xs[n]], g)[0].data)
            for i, products in enumerate(found.products):
                step = 1e-6 * np.eye(xs[n].size)[i].reshape(xs[n].shape)
                up, down = ([*arrays[:n], arrays[n] + x, *arrays[n + 1 :]] for x in (step, -step))
                measured = np.sum(g * (1.0 * case.reference(*up) - case.reference(*down))) / 2e-6
                total = sum(np.prod([x.number for x in product]) for product in products)
                assert total == pytest.approx(measured, rel=1e-3, abs=1e-5), case


@pytest.mark.parametrize(
    "x, text",
    [(-0.0, "0"), (12345.6, "12346"), (2.0**60, "1.153e18"), (-np.inf, "−∞"),
     (np.zeros(0), "empty"), (np.arange(9) > 6, "2 of 9 True"),
     (np.array([1, np.nan] * 3), "3 of 6 NaN")],
)  # fmt: skip
def test_summaries(x, text):
    assert summary(x) == text


def test_leaves_constants_and_results_differ_without_colour():
    c = np.ones(2)
    tg.label(c=c)
    cards = Seen(V(1.0, label="w") * c).cards
    outlines = [cards[name].find(".//{*}a")[0] for name in ("w", "c", "f")]
    assert len({(line.tag, line.get("stroke-dasharray")) for line in outlines}) == 3


# Gradients


def test_missing_zero_vanishing_and_nan_gradients_are_told_apart():
    dead, tiny, bad, fine = V(-1.0), V(-20.0), V(-4.0), V(1.0)
    E = dead.relu() + tiny.sigmoid() + np.sqrt(bad) + fine
    tg.label(locals())
    assert set(Seen(E).row("grad").values()) == {"?"}
    with pytest.warns(RuntimeWarning):
        E.backward()
    seen = Seen(E)
    names = "dead", "tiny", "bad", "fine"
    assert [seen.row("grad")[n] for n in names] == ["0", "2.061e−9 (vanishing)", "NaN", "1"]
    marked = [seen.rows[n]["grad"].find(".//{*}polygon") is not None for n in names]
    assert marked == [True, True, True, False]


def test_after_a_step_the_picture_still_adds_up():
    w = V(3.0, label="w")
    E = w**2
    E.backward()
    w.data -= 1
    seen = Seen(E, formulas=True)
    assert seen.row("value") == {"w": "3", "f": "9"}
    assert (seen.row("now"), seen.row("grad")["w"]) == ({"w": "2"}, "6 (stale)")
    assert "w has changed" in seen.caption


def test_a_card_shows_its_own_gradient_when_a_leaf_has_added_two_up():
    w, x, t = V(0.5), V(2.0), V(1.0)
    for target in (1, 0):
        t.data = target
        z = w * x - 0.3
        E = (t - z.sigmoid()) ** 2 / 2
        tg.label(locals())
        E.backward()
        seen = Seen(E, labelled_only=True)
        assert ("w" in seen.row(".grad")) == ("own gradient" in seen.caption) == (target == 0)
    assert [seen.row("grad")[name] for name in "wz"] == ["0.2963", "0.1481"]
    assert seen.row(".grad")["w"] == "0.1492 (differs)"
    assert "z" not in seen.row(".grad")


def test_part_of_a_graph_has_gradients_of_its_own():
    x = V(3.0, label="x")
    y = x * x
    (5 * y).backward()
    seen = Seen(y)
    assert seen.row("grad") == {"x": "6", "f": "1"}
    assert seen.row(".grad") == {"x": "30 (differs)", "f": "5 (differs)"}


def test_an_array_output_starts_from_the_seed_that_it_was_given():
    x = V([1.0, 2.0], label="x")
    y = x * x
    y.backward([1, 10])
    seen = Seen(y)
    assert (seen.entries("x", "grad"), seen.row(".grad")) == (["2", "40"], {})
    assert "start from the grad on its card" in seen.caption
    sheet = Seen(y, worksheet="all")  # which cannot be worked without it
    assert (sheet.entries("f", "grad"), sheet.entries("x", "grad")) == (["1", "10"], [])


def test_a_key_has_what_a_student_gets_by_hand_and_no_round_off():
    x = V([0.1, 0.6, 1.0], label="x")
    E = ((x + 0.2 - np.array([0.3, 0.3, 0.2])) ** 2).sum() / 2
    assert Seen(E, worksheet="key").entries("x", "grad") == ["0", "0.5", "1"]


def test_a_long_definition_is_written_out_so_that_a_sheet_can_be_worked():
    p, W1, W2 = V([0.5, 0.25], label="probs"), V([1.0], label="W1"), V([2.0], label="W2")
    E = -np.log(p).sum() / 2 + 0.01 * ((W1 * W1).sum() + (W2 * W2).sum())
    assert "f = −sum(log(probs))/2 + 0.01·(sum(W1·W1) + sum(W2·W2))" in (
        Seen(E, labelled_only=True, worksheet="all").titles
    )


def test_windows_are_written_with_their_size():
    x, X = V(np.ones(4)), V(np.ones((4, 4)))
    slide = np.lib.stride_tricks.sliding_window_view
    assert expression(slide(x, 2), {x: "x"}) == "windows(x, 2)"
    assert expression(slide(X, 3, axis=1), {X: "X"}) == "windows(X, 3, axis=1)"


def test_a_label_that_has_moved_on_is_pointed_out():
    w = V(3.0)
    E = w**2
    tg.label(locals())
    w = V(4.0)
    tg.label(locals())
    assert "w now names a newer Value" in Seen(E).caption
    with pytest.raises(ValueError, match="compute E again"):
        tg.draw(E, wrt=w)


def test_a_leaf_that_changed_between_two_uses_is_still_drawn(tmp_path):
    w = V(3.0, label="w")
    first = w**2
    w.data = 5
    E = first + w**2
    E.backward()
    seen = Seen(E, formulas=True)
    assert seen.row("grad")["w"].startswith("16")
    assert "w has changed" in seen.caption
    tg.draw(E).save(tmp_path / "E.html")


def test_drawing_changes_no_grad(tmp_path):
    w = V([1.0, 2.0], label="w")
    h = w * w
    E = h.sum()
    tg.draw(E, formulas=True, wrt=w).save(tmp_path / "E.html")
    assert not w.grad.any()  # and nor does reading one
    assert set(Seen(E).row("grad").values()) == {"?"}
    E.backward()
    tg.draw(E, formulas=True, wrt=w).save(tmp_path / "E.html")
    assert (w.grad.tolist(), h.grad.tolist()) == ([2, 4], [1, 1])


def test_a_worksheet_gives_nothing_away():
    E = neuron()
    before = tg.draw(E, worksheet=True).graph.source
    E.backward()
    assert tg.draw(E, worksheet=True).graph.source == before
    assert {text.strip("_") for text in Seen(E, worksheet=True).row("grad").values()} == {""}


@tg.exercise(X="n,d", W="d,k", b="k")
def layer(X, W, b):
    Z = X @ W + b
    H = np.tanh(Z)
    E = (H**2).sum()
    return E


@pytest.mark.parametrize("formulas", [False, True])
@pytest.mark.parametrize("make", [neuron, lambda: layer.example(rng=1, n=4, d=5, k=2)])
def test_a_sheet_is_laid_out_as_its_key_is(make, formulas):
    E = make()
    key = Seen(E, labelled_only=True, formulas=formulas, worksheet="key")
    for worksheet in (True, "all"):
        for written in {formulas, formulas and "blank"}:
            sheet = Seen(E, labelled_only=True, formulas=written, worksheet=worksheet)
            assert sheet.outlines() == key.outlines()
            assert any(sheet.formulas.values()) == (written is True)


def test_a_sheet_is_laid_out_as_its_key_is_in_the_spare_font_too(monkeypatch):
    monkeypatch.setattr(render, "FONTS", re.sub("<include.*", "", render.FONTS))
    E = layer.example(rng=2, n=3, d=11, k=10)  # W is a heat map even here
    sheet = Seen(E, worksheet="all", formulas="blank")
    assert sheet.outlines() == Seen(E, worksheet="key", formulas=True).outlines()


@pytest.mark.parametrize("formulas", [False, True])
def test_the_plain_picture_is_a_key_too(formulas):
    E = layer.example(rng=1)
    sheet = Seen(E, formulas=formulas, worksheet="all")
    assert sheet.outlines() == Seen(E, formulas=formulas).outlines()


def test_a_whole_sheet_keeps_the_inputs_and_has_a_box_for_each_other_entry():
    sheet = Seen(layer.example(rng=1, n=5, d=3, k=5), labelled_only=True, worksheet="all")
    assert {name for name, text in sheet.row("value").items() if text} == {"X", "W", "b"}
    assert set(sheet.row("grad").values()) == {""}
    for name, key, boxes in [("H", "value", 25), ("W", "grad", 15), ("E", "value", 1)]:
        assert len(sheet.rows[name][key].findall(".//{*}polygon[@fill='none']")) == boxes


def test_an_exercise_is_drawn_by_an_example():
    seen = Seen(layer, wrt="W", labelled_only=True)
    assert seen.thick() == {("W", "Z"), ("Z", "H"), ("H", "E")}
    assert seen.row("grad")["E"] == "1"
    with pytest.raises(TypeError, match='wrt="w"'):
        tg.draw(layer, wrt=V(1.0))


@pytest.mark.parametrize("pick", [lambda W: W[0, 1], lambda W: W.T[1][0], lambda W: "W[0, 1]"])
def test_wrt_an_entry_lights_the_paths_to_that_entry_alone(pick):
    W, x = V([[1.0, 2.0], [3.0, 4.0]]), np.array([0.0, 6.0])
    z = x @ W
    p, q, r = z[0] ** 2, z[1] ** 2, W[0, 1] * 2
    E = p + q + r + W[1, 1]
    tg.label(locals())
    seen = Seen(E, wrt=pick(W), labelled_only=True)
    assert seen.thick() == {("W", "z"), ("z", "q"), ("q", "E"), ("W", "r"), ("r", "E")}
    assert "∂E/∂W" in seen.caption
    with pytest.raises(ValueError, match=r"no gradient flows .* to W\[1, 0\]"):
        tg.draw(r, wrt=W[1, 0])


def test_wrt_lights_only_the_paths_that_carry_its_gradient():
    w, x = V(1.0), V(2.0)
    p, q, r = w * x, np.sin(w), x * w.detach()
    E = p * q + r
    tg.label(locals())
    seen = Seen(E, wrt=w, labelled_only=True)
    assert ("w", "r") in seen.arrows
    assert seen.thick() == {("w", "p"), ("w", "q"), ("p", "E"), ("q", "E")}
    assert "∂E/∂w" in seen.caption


def test_a_gradient_draws_like_any_other_value():
    x = V(2.0, label="x")
    (slope,) = tg.gradients(np.sin(x), [x])
    slope.label = "slope"
    slope.backward()
    seen = Seen(slope, labelled_only=True, formulas=True)
    assert seen.row("value")["slope"] == f"−{-np.cos(2):.4f}"
    assert seen.row("grad")["x"] == f"−{np.sin(2):.4f}"
    assert seen.formulas == {("x", "slope"): "−sin(x)"}


def test_a_gradient_that_reaches_inside_a_function_opens_it():
    x = V([3.0, 4.0], label="x")
    (slope,) = tg.gradients(np.linalg.norm(x) ** 3, [x])
    seen = Seen(slope.sum(), formulas=True)
    inner, outer = (title.split()[0] for title in sorted(seen.titles) if title.endswith("norm(x)"))
    assert seen.formulas[inner, outer] == "1"
    assert ("x", outer) not in seen.arrows


# Large graphs


def test_a_large_graph_is_folded_around_its_labels(tmp_path):
    h = V(1.0, label="first")
    for i in range(65_000):
        h = h * h
        h.label = "middle" if i == 30_000 else ""
    seen = Seen(h, limit=20, formulas=True)
    assert len(seen.titles) == 20
    dashed = seen.edges_with("stroke-dasharray", bool)
    assert dashed == {("first", "middle"), ("middle", "v1")}
    assert "Showing 20 of 65,001 nodes" in seen.caption
    assert "0 labelled, 64,981 unlabelled" in seen.caption
    assert "No formulas" in seen.caption
    with pytest.raises(ValueError, match="too large to step through"):
        tg.draw(h).save(tmp_path / "h.html")


def test_densely_linked_labels_are_folded_too():
    layer = [V(1.0, label=f"x{i}") for i in range(40)]
    total = sum(layer)
    outputs = [total * i for i in range(40)]
    tg.label({f"y{i}": y for i, y in enumerate(outputs)})
    seen = Seen(sum(outputs), labelled_only=True)
    assert 0 < len(seen.edges) <= 300
    assert f"{81 - len(seen.titles)} labelled, 0 unlabelled" in seen.caption


def test_sixty_doublings_do_not_blow_up():
    h = x = V(1.0, label="x")
    for _ in range(60):
        h = h + h
    assert len(Seen(h, wrt=x).edges) == 120
    assert Seen(h, labelled_only=True, formulas=True).arrows == {("x", "f"): 1}


# Labels


def test_labels_are_shown_as_typed(tmp_path):
    labels = [r"\theta", "<w>", "x[1:3]", 'a"b', "{p|q}", "</script>", "ε", "x1*w1 + b", r"\N\l\G",
              "&amp;", "&#92;", "end\\", "a-->b", "]]>", "$data", " ", "v1", "w"]  # fmt: skip
    values = [V(1.0, label=label) for label in labels]
    squares = [x * x for x in values]
    E = np.stack(squares).sum()
    seen = Seen(E)
    assert Counter(labels) <= Counter(seen.titles)
    assert {r"v2 = \theta·\theta", "v9 = (x1*w1 + b)(x1*w1 + b)"} < set(seen.titles)
    formulas = [words(edge) for *_, edge in Seen(E, formulas=True).edges]
    assert [label for label in labels if not any(label in text for text in formulas)] == []
    tg.draw(E, wrt=values[0]).save(tmp_path / "E.png")


def test_formulas_tell_two_nodes_with_one_label_apart():
    seen = Seen(V(2.0, label="w") * V(3.0, label="w"), formulas=True)
    (first, one), (second, other) = [(a, words(edge)) for a, _, edge in seen.edges]
    assert one != other
    assert first in (other, f"w ({other})")
    assert second in (one, f"w ({one})")


def test_a_very_long_label_is_shortened():
    a, b = (V(2.0, label="w" * 20_000 + end) for end in "ab")
    seen = Seen(a * b, formulas=True, wrt=a)
    first, second = (f"{'w' * 29}…{'w' * 9}{end}" for end in "ab")
    assert seen.formulas == {(first, "f"): second, (second, "f"): first}


def test_characters_that_cannot_be_printed_are_spelt_out():
    assert Seen(V(1.0, label="\theta\n\0\ud800")).titles == [r"\theta\n\x00\ud800"]


# Files


def test_every_format_is_written_silently_with_no_dot_program(tmp_path):
    (tmp_path / "pygraphviz.py").write_text("raise SystemExit('a file of the user was imported')")
    starts = {"svg": b"<svg", "PNG": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph"}
    code = f"""
for suffix in {list(starts)}:
    tg.draw(tg.Value(1.0).exp()).save("E." + suffix)
print("sympy" in sys.modules)"""
    assert run(code, tmp_path, PATH="") == "False\n"
    for suffix, start in starts.items():
        assert (tmp_path / f"E.{suffix}").read_bytes().startswith(start)


def test_the_same_graph_gives_the_same_dot(tmp_path):
    code = """
spare = [tg.Value(0.0) for _ in range(hash("shift the addresses") % 100)]
xs = [tg.Value(i, label=f"x{i}") for i in range(9)]
apply = tg.Op("apply", lambda x, f: f(x), lambda g, y, x, f: g)
print(tg.draw(apply(sum(x * x for x in xs), lambda x: x), limit=12, wrt=xs[0]).graph.source)"""
    sources = {run(code, tmp_path, PYTHONHASHSEED=seed, PYTHONUTF8="1") for seed in "12"}
    assert len(sources) == 1


def test_a_png_has_letters_on_a_machine_with_no_fonts(tmp_path, monkeypatch):
    monkeypatch.setattr(render, "FONTS", re.sub("<include.*", "", render.FONTS))
    widths = []
    for letter in "iW":  # the boxes that stand in for missing letters are all one width
        tg.draw(V(1.0, label=letter * 30)).save(tmp_path / "E.png")
        widths.append(imread(tmp_path / "E.png").shape[1])
    assert widths[1] > 2 * widths[0]


def test_without_pygraphviz_only_rendering_fails_and_it_says_why(tmp_path):
    code = """
import runpy
sys.modules["pygraphviz"] = None  # as if it were not installed
drawing = tg.draw(tg.Value(1.0).exp())
drawing.save("E.dot")
for suffix in ("svg", "png", "pdf", "html"):
    try:
        drawing.save("E." + suffix)
    except ImportError as error:
        print(error)
runpy.run_module("tinygrad_edu", run_name="__main__")"""
    printed = run(code, tmp_path)
    assert printed.count("needs pygraphviz") == 5
    assert "(150, 50, 100)" in printed.splitlines()[-1]
    assert [x.name for x in tmp_path.iterdir()] == ["E.dot"]


def test_the_tour_replaces_no_file(tmp_path):
    (tmp_path / "neuron.svg").write_text("mine")
    printed = run("import runpy; runpy.run_module('tinygrad_edu', run_name='__main__')", tmp_path)
    assert "neuron-2.svg" in printed
    assert (tmp_path / "neuron.svg").read_text() == "mine"
    assert (tmp_path / "neuron-2.svg").read_bytes().startswith(b"<svg")


def test_a_wide_picture_is_turned_for_a_notebook_unless_told_otherwise():
    drawing = tg.draw(neuron())

    def is_upright():
        *_, width, height = ElementTree.fromstring(drawing._repr_svg_()).get("viewBox").split()
        return float(width) < float(height)

    assert is_upright()
    drawing.graph.graph_attr["rankdir"] = "LR"
    assert not is_upright()


def test_a_failed_save_says_why_and_changes_nothing(tmp_path):
    drawing, old = tg.draw(neuron()), tmp_path / "old.svg"
    old.write_text("kept")
    for name in ("E.jpg", "E"):
        with pytest.raises(ValueError, match=r"\.svg, \.png, \.pdf, \.dot, \.html"):
            drawing.save(tmp_path / name)
    with pytest.raises(FileNotFoundError, match=r"no folder .*missing"):
        drawing.save(tmp_path / "missing" / "E.svg")
    with pytest.raises(ValueError, match='"A4" or "letter"'):
        drawing.save(tmp_path / "E.pdf", paper="A9")
    drawing.graph.body.append("-> ->")
    with pytest.raises(RuntimeError, match="syntax error"):
        drawing.save(old)
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "kept")


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"output": 3.0}, TypeError, "expected a Value"),
        ({"wrt": "w"}, ValueError, "nothing .* is labelled 'w'"),
        ({"wrt": np.ones(2)}, TypeError, "expected a Value"),
        ({"worksheet": "values"}, ValueError, '"all" or "key"'),
        ({"wrt": V(1.0, label="u")}, ValueError, "no gradient flows from this Value to u"),
        ({"limit": 0}, ValueError, "most nodes"),
        ({"labelled_only": True}, ValueError, r"label\(locals\(\)\)"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        tg.draw(**{"output": V(1.0) * 2} | options)


def test_a_function_of_several_primitives_keeps_its_arguments():
    x = tg.Value(np.ones((2, 2)), label="x")
    source = tg.draw(np.std(np.clip(x, None, 1), axis=1, keepdims=True)).graph.source
    assert "clip(x, None, 1)" in source
    assert "axis=1, keepdims=True)" in source
