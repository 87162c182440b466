"""The step-through page and the pictures, measured in a real browser and a real JupyterLab."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect, sync_playwright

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
    assert {url.partition("#")[0] for url in requests} <= {path.as_uri()}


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
    assert (visible(page, grads), visible(page, ".edge")) == ([], [])
    assert texts(page, ".waiting") == ["?"] * 6

    go_to(page, "Backward: from y to z")
    s = 1 / (1 + np.exp(-0.7))
    expected = [s - 1, s * (1 - s), (s - 1) * s * (1 - s)]
    assert numbers(texts(page, ".numbers")) == pytest.approx(expected, rel=1e-3)
    assert texts(page, ".formula") == ["∂E/∂y", "∂y/∂z = y(1 − y)", "∂E/∂z"]
    assert texts(page, ".sign") == ["×", "="]
    assert visible(page, ".lit.edge") == ["y(1 − y)"]
    for lit in page.locator(".lit.edge path, .lit.node path").all():
        assert lit.evaluate("line => getComputedStyle(line).strokeWidth") == "4px"

    halfway = sorted(visible(page, "main"))
    page.keyboard.press("End")
    assert page.is_disabled("#next")
    dz = expected[2]
    assert sorted(numbers(visible(page, grads))) == pytest.approx(
        sorted([2 * dz, 0.5 * dz, dz, dz, s - 1, 1]), rel=1e-3
    )
    page.click("#back")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    assert sorted(visible(page, "main")) == halfway


def test_contributions_add_up_where_paths_meet(show):
    a = V(3.0, label="a")
    page = show(a * a)
    go_to(page, "Backward: from f to a")
    first = page.get_attribute(".lit.edge", "id")
    assert texts(page, "#note") == ["∂f/∂a so far = 3"]
    page.click("#next")
    assert page.get_attribute(".lit.edge", "id") != first
    assert "6" in texts(page, ".waiting")
    page.click("#next")
    assert texts(page, "#title") == ["Add the paths into a"]
    assert texts(page, ".numbers, .sign") == ["3", "+", "3", "=", "6"]


def test_wrt_goes_back_along_its_own_paths_alone(show):
    w, x = V(3.0, label="w"), V(5.0, label="x")
    page = show(w * x, wrt=w)
    go_to(page, "Backward: start at f")
    page.click("#next")
    assert texts(page, ".term:last-child :is(.formula, .numbers)") == ["∂f/∂w", "5"]
    assert page.is_disabled("#next")


def test_picking_an_entry_lights_what_made_it_and_writes_its_sum(show):
    X, W, b = np.array([[1, 2], [0, 4], [5, 6]]), V(np.eye(2)), V([0.0, 0.0])
    Z = X @ W + b
    E = (Z * np.array([[10, 20], [30, 40], [50, -60]])).sum() + (W**2).sum()
    tg.label(locals())
    page = show(E, labelled_only=True)
    go_to(page, "Backward: from Z to W")
    assert texts(page, ".formula")[-1].endswith("X.T @ g")
    assert texts(page, "td[tabindex]") == ["260", "−280", "440", "−160"]
    page.locator("td[tabindex]").nth(1).click()
    assert texts(page, "td.used") == ["20", "40", "−60", "1", "0", "5"]
    assert page.locator("polygon.used").count() == 6
    assert texts(page, "#working") == [
        "to ∂E/∂W[0,1] = g[0,1]·X[0,0] + g[1,1]·X[1,0] + g[2,1]·X[2,0] = "
        "20×1 + 40×0 + (−60)×5 = −280"
    ]
    go_to(page, "Add the paths into W")
    assert texts(page, "#working") == ["∂E/∂W[0,0] = 2 + 260 = 262"]

    page.keyboard.press("End")
    page.click("#whole")
    page.locator("[id$='-grad'] text", has_text="90").click()  # on b's card
    assert texts(page, "#working") == ["∂E/∂b[0] = g[0,0] + g[1,0] + g[2,0] = 10 + 30 + 50 = 90"]


def test_a_convolution_and_an_activation_in_one_step_name_their_factors(show):
    x, K = V(np.array([[[[1, 2, 3], [4, 5, 6]]]])), V(np.array([[[[-9, 0], [0, 2]]]]))
    H = tg.nn.conv2d(x, K).relu()
    tg.label(locals())
    page = show(H, labelled_only=True, wrt=K)
    page.keyboard.press("End")
    page.locator("td[tabindex]").last.click()
    assert texts(page, "#working strong") == ["1×1×5 + 1×0×6 = 5"]
    assert "g[0,0,0,1]·slope[0,0,0,1]·x[0,0,1,2]" in texts(page, "#working")[0]


def test_entries_are_written_out_up_to_a_stated_size(show):
    small, large = V(np.ones((16, 16))), V(np.arange(16.0 * 17).reshape(16, 17))
    page = show(small @ large)
    page.click("#next")
    assert page.locator(".term").first.locator("td").all_text_contents() == ["1"] * 256
    assert texts(page, ".numbers")[1] == "272 entries: 0 to 271"


def network():
    rng = np.random.default_rng(0)
    X, T = rng.normal(size=(4, 4)), rng.normal(size=(4, 6))
    W, U = V(rng.normal(size=(4, 4)) / 20), V(rng.normal(size=(4, 6)))
    b, c = V(rng.normal(size=4)), V(rng.normal(size=6) * 1e-8)
    H = np.tanh(X @ W + b)
    Y = H @ U + c
    E = ((Y - T) ** 2).sum() / 2 + (W**2).sum() * 0.000123456 + 123456 * 654321.5
    tg.label(locals())
    return E


def scalars():
    w, x = [V(0.1 * i - 0.25) for i in range(6)], V(2.0)
    h = [(w[i] * x + w[i + 2]).sigmoid() for i in range(2)]
    y = (w[4] * h[0] + w[5] * h[1]).tanh()
    E = (y - x) ** 2 / 2
    tg.label(locals())
    return E


# For every step: its lit cards and their least text, in pixels, and where Next and the graph lie.
MEASURE = """() => Array.from({length: +slider.max + 1}, () => {
  const box = x => x.getBoundingClientRect().toJSON();
  const lit = [...document.querySelectorAll(".lit.node, .near")];
  const sizes = lit.flatMap(card => [...card.querySelectorAll("text")])
    .map(text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a);
  const step = {title: title.textContent, cards: lit.map(box), text: Math.min(...sizes),
                next: box(next), graph: box(document.querySelector("main"))};
  next.click();
  return step;
}).slice(1)"""


def holds(outer, inner):
    sides = {"left": 1, "top": 1, "right": -1, "bottom": -1}
    return all(sign * (inner[side] - outer[side]) >= -0.5 for side, sign in sides.items())


@pytest.mark.parametrize("make", [network, scalars])
def test_each_step_can_be_seen_on_a_projector_and_on_a_phone(show, make):
    page = show(make(), labelled_only=True)
    for width, height, least in [(1280, 720, 18), (390, 664, 7), (750, 340, 6)]:
        page.set_viewport_size({"width": width, "height": height})
        page.keyboard.press("Home")
        steps = page.evaluate(MEASURE)
        screen = {"left": 0, "top": 0, "right": width, "bottom": height}
        assert len(steps) > 10
        for step in steps:
            assert step["next"] == steps[0]["next"] and holds(screen, step["next"])
            assert step["graph"]["height"] > 0.45 * height and holds(screen, step["graph"])
            assert step["text"] >= least, step["title"]
            assert all(holds(step["graph"], card) for card in step["cards"]), step["title"]
            assert len(step["cards"]) == 2 or not step["title"].startswith("Backward: from")
        page.click("#whole")
        cards = page.evaluate(
            "[...document.querySelectorAll('.node')].map(x => x.getBoundingClientRect().toJSON())"
        )
        assert all(holds(steps[0]["graph"], card) for card in cards)
        page.keyboard.press("w")


def test_a_clicker_steps_and_the_address_keeps_the_step(show):
    page = show(scalars())
    for key in ["PageDown"] * 4 + ["PageUp"]:
        page.keyboard.press(key)
    assert page.url.endswith("#3")
    page.reload()
    assert page.input_value("#slider") == "3"
    page.evaluate("location.hash = '5'")
    expect(page.locator("#slider")).to_have_value("5")


def test_without_scripts_the_page_says_so_and_shows_the_graph(browser):
    page = browser.new_page(java_script_enabled=False)
    page.set_content(tg.draw(V(3.0, label="x") ** 2).steps().html)
    assert "Scripts are blocked" in page.inner_text("body")
    assert "6" in visible(page, ".node")
    assert not page.is_visible("#next")
    page.close()


@pytest.mark.parametrize("labelled_only", [False, True])
def test_no_text_overruns_its_card_or_its_box(browser, labelled_only):
    page, E = browser.new_page(), network()
    E.backward()
    E.backward()
    page.set_content(tg.draw(E, labelled_only=labelled_only)._repr_svg_())
    pairs = page.evaluate("""[...document.querySelectorAll(".node text")].map(text => {
      const box = x => x.getBoundingClientRect().toJSON(), before = text.previousElementSibling;
      const boxed = text.closest("[id$='-value'], [id$='-grad']") && before?.matches("polygon")
        && !text.parentNode.textContent.includes("■");
      const card = text.closest(".node").querySelector("a > *");
      return [text.textContent, box(text), box(boxed ? before : card)];
    })""")
    page.close()
    assert len(pairs) > 100
    assert [text for text, inner, outer in pairs if not holds(outer, inner)] == []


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


CELLS = [
    """import tinygrad_edu as tg
w, x, b, t = tg.Value(0.5), tg.Value(2.0), tg.Value(-0.3), tg.Value(1.0)
E = (t - 1 / (1 + (-(w * x + b)).exp())) ** 2 / 2
tg.label(locals())
tg.draw(E)""",
    "tg.draw(E).steps()",
]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The address of a notebook in a JupyterLab of our own, given "trusted" or "untrusted"."""
    home, token = tmp_path_factory.mktemp("lab"), secrets.token_hex()
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, CELLS)])
    NotebookClient(notebook).execute()
    for name in ("untrusted", "trusted"):
        notebook.metadata = {"title": name, "kernelspec": {"name": "python3", "display_name": ""}}
        nbformat.write(notebook, home / f"{name}.ipynb")
    env = os.environ | {f"JUPYTER_{kind}_DIR": str(home) for kind in ("CONFIG", "DATA", "RUNTIME")}
    trust = "from nbformat.sign import TrustNotebookApp as app; app.launch_instance()"
    subprocess.run([sys.executable, "-c", trust, "trusted.ipynb"], cwd=home, env=env, check=True)
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    options += [f"--IdentityProvider.token={token}", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.news_url=None", "--ServerApp.log_level=ERROR"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=home, env=env) as lab:
        try:
            while not (found := [x for x in home.glob("jpserver-*.json") if x.stat().st_size]):
                assert lab.poll() is None, "JupyterLab did not start"
                time.sleep(0.1)
            url = json.loads(found[0].read_text())["url"]
            yield lambda name: f"{url}lab/workspaces/{name}/tree/{name}.ipynb?token={token}"
        finally:
            lab.terminate()


@pytest.mark.parametrize("name", ["trusted", "untrusted"])
def test_in_jupyterlab(browser, lab, name):
    page = browser.new_page(viewport={"width": 1280, "height": 3000})
    page.set_default_timeout(180_000)
    page.goto(lab(name))
    picture, steps = (page.locator(".jp-OutputArea-output").nth(i) for i in range(2))
    picture.locator("img").evaluate("image => image.decode()")
    cell, image = picture.bounding_box(), picture.locator("img").bounding_box()
    assert cell["x"] <= image["x"] <= cell["x"] + cell["width"] - image["width"]
    shrunk = image["width"] / picture.locator("img").evaluate("image => image.naturalWidth")
    assert 12 * 4 / 3 * shrunk >= 12  # the least text is 12 points
    if name == "trusted":
        inside = steps.frame_locator("iframe")
        inside.get_by_text("Only the inputs are known").wait_for()
        inside.locator("#next").press("Enter")
        inside.get_by_text("Forward: compute v1").wait_for()
        assert not steps.locator("img").is_visible()
    else:
        steps.locator("img").wait_for()
        assert "trust the notebook" in steps.inner_text()
    page.close()
