"""The step-through page, and the SVG inside a page, in a real browser."""

import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import tinygrad_edu as tg
from tinygrad_edu import Value as V

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="there is no chromium on PATH"
)


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM, "CI must test the page: install chromium"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Open a Value's page. It must raise no error, and ask for no other file."""
    page, path = browser.new_page(offline=True), tmp_path / "steps.html"
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))

    def show(output, **options):
        tg.draw(output, **options).save(path)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert errors == []
    assert set(requests) <= {path.as_uri()}


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def visible(page, selector):
    return [text.text_content() for text in page.locator(f"{selector} text:visible").all()]


def numbers(strings):
    return [float(text.replace("−", "-")) for text in strings]


def go_to(page, title):
    while texts(page, "#title") != [title]:
        assert page.is_enabled("#next"), f"no step is called {title!r}"
        page.keyboard.press("ArrowRight")


def test_the_neuron_forward_and_then_backward(show):
    w, x, b = V(0.5), V(2.0), V(-0.3)
    z = w * x + b
    y = 1 / (1 + np.exp(-z))
    E = (1 - y) ** 2 / 2
    tg.label(locals())
    page = show(E, labelled_only=True)
    values, grads = "[id$='-value']", "[id$='-grad']"
    assert page.is_disabled("#back")
    assert sorted(numbers(visible(page, values))) == [-0.3, 0.5, 2]
    page.click("#next")
    assert texts(page, ".formula") == ["z = w·x + b"]
    assert sorted(numbers(visible(page, values))) == [-0.3, 0.5, 0.7, 2]
    go_to(page, "Forward: compute E")
    assert (visible(page, grads), visible(page, ".edge")) == (["?"] * 6, [])

    go_to(page, "Backward: from y to z")
    s = 1 / (1 + np.exp(-0.7))
    expected = [s - 1, s * (1 - s), (s - 1) * s * (1 - s)]
    assert numbers(texts(page, ".numbers")) == pytest.approx(expected, rel=1e-3)
    assert texts(page, ".formula") == ["∂E/∂y", "∂y/∂z = y(1 − y)", "to ∂E/∂z"]
    assert texts(page, ".sign") == ["×", "="]
    assert visible(page, ".lit.edge") == ["y(1 − y)"]
    for lit in page.locator(".lit.edge path, .lit.node path").all():
        assert lit.evaluate("line => getComputedStyle(line).strokeWidth") == "4px"

    halfway = visible(page, "main")
    page.keyboard.press("End")
    assert page.is_disabled("#next")
    dz = expected[2]
    assert sorted(numbers(visible(page, grads))) == pytest.approx(
        sorted([2 * dz, 0.5 * dz, dz, dz, s - 1, 1]), rel=1e-3
    )
    page.click("#back")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    assert visible(page, "main") == halfway


def test_contributions_add_up_where_paths_meet(show):
    a = V(3.0, label="a")
    page = show(a * a)
    go_to(page, "Backward: from f to a")
    first = page.get_attribute(".lit.edge", "id")
    assert texts(page, "#note") == ["∂f/∂a so far = 3"]
    page.click("#next")
    assert page.get_attribute(".lit.edge", "id") != first
    assert texts(page, "#note") == ["∂f/∂a = 3 + 3 = 6"]


def test_wrt_goes_back_along_its_own_paths_alone(show):
    w, x = V(3.0, label="w"), V(5.0, label="x")
    page = show(w * x, wrt=w)
    go_to(page, "Backward: start at f")
    page.click("#next")
    assert texts(page, "#note") == ["∂f/∂w = 5"]
    assert page.is_disabled("#next")


def test_arrays_show_the_rule_and_the_sum_over_a_batch(show):
    X, W, b = np.array([[1.0, 2.0], [3.0, 4.0]]), V(np.eye(2)), V([0.0, 0.0])
    P = X @ W
    Z = P + b
    tg.label(locals())
    page = show(Z)
    go_to(page, "Backward: from Z to b")
    assert texts(page, ".formula")[-1].startswith("sum(g, axis=0)")
    assert texts(page, ".numbers")[-1] == "[2, 2]"
    go_to(page, "Backward: from P to W")
    assert texts(page, ".formula")[-1].startswith("X.T @ g")
    assert texts(page, ".numbers")[-1] == "[[4, 4], [6, 6]]"


def test_labels_stay_text(show):
    labels = ["</script><b>", "<!--<script>", r"\theta", "&lt;$data", '<img src="a">', "ε"]
    page = show(np.stack([V(1.0, label=label) for label in labels]).sum())
    assert set(labels) < {text.replace("\xa0", " ") for text in visible(page, ".node")}
    for label in labels:
        page.keyboard.press("Home")
        go_to(page, f"Backward: from v1 to {label}")
    assert page.locator("b, img").count() == 0


def test_the_active_node_of_a_wide_graph_is_scrolled_into_view(show):
    h = V(1.0)
    for _ in range(30):
        h = np.sin(h)
    page = show(h)
    go_to(page, "Forward: compute f")
    box = page.locator(".lit.node").bounding_box()
    assert box["width"] > 60
    assert 0 < box["x"] < page.viewport_size["width"] - box["width"]


def test_the_svg_shrinks_into_a_narrow_notebook_cell(browser):
    page = browser.new_page()
    svg = tg.draw(sum(V(float(i)) for i in range(9)))._repr_svg_()
    page.set_content(f'<div style="width: 300px">{svg}</div>')
    cell = page.locator("div").bounding_box()
    for card in page.locator(".node").all():
        box = card.bounding_box()
        assert cell["x"] <= box["x"] <= cell["x"] + cell["width"] - box["width"]
        assert cell["y"] <= box["y"] <= cell["y"] + cell["height"] - box["height"]
    page.close()
