"""Each lesson is run as a student would run it, and held to the published or hand-worked result."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest
from nbclient import NotebookClient

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a lesson in an empty folder, see that it leaves a figure, and return what it printed."""

    def run(name):
        monkeypatch.chdir(tmp_path)
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        plt.close("all")
        assert plt.imread(f"{name}.png").std() > 0.05
        printed = capsys.readouterr()
        assert (printed.out + printed.err).isascii()
        return printed.out

    return run


def numbers(printed, after):
    """The numbers on the rest of the first line that holds `after`."""
    rest = printed.split(after, 1)[1].splitlines()[0]
    return [float(x) for x in re.findall(r"-?\d+\.?\d*(?:e-?\d+)?", rest)]


def test_delta_rule(run):
    out = run("01_delta_rule")
    assert numbers(out, "guessed bill") == [500, -700, -1750, -1050]
    assert numbers(out, "after one step") == [70, 100, 80]
    assert numbers(out, "for ever") == [68.42, 96.05, 77.63]
    assert numbers(out, "delta rule") == numbers(out, "least squares")
    assert numbers(out, "delta rule") == pytest.approx([150, 50, 100], abs=2)
    assert "dE/dw = -X.T @ (t - y)" in out


def test_perceptron_and_delta_rule(run):
    out = run("02_perceptron_and_delta_rule")
    assert numbers(out, "good weights")[0] == 0 < numbers(out, "cases wrong")[0]
    assert numbers(out, "total error")[0] == 0 < numbers(out, "price of chips")[0]


def test_bowl(run):
    out = run("03_bowl")
    assert numbers(out, "Hessian") == [1.25, 1, 1, 1.25] * 2
    assert "A bowl" in out
    assert "alone it is a trough" in out
    assert numbers(out, "to the contour") == numbers(out, "to its constraint") == [90]
    assert numbers(out, "batch ends") == [2, 1, 2, 1]


def test_correlated_inputs(run):
    out = run("04_correlated_inputs")
    for rho, condition, steps in [(0.9, 19, 256), (0.99, 199, 2743), (0.999, 1999, 27611)]:
        assert numbers(out, f"{rho} ") == [condition, condition, steps, steps]
    assert "chips against ketchup" in out


def test_logistic_neuron(run):
    out = run("05_logistic_neuron")
    assert out.splitlines()[:5] == [
        "dz/dw = x",
        "dz/dx = w",
        "dy/dz = y*(1 - y)",
        "dy/dw = x*y*(1 - y)",
        "dE/dw = -x*y*(1 - y)*(t - y)",
    ]
    assert numbers(out, "steepest slope")[0] == 0.25
    assert numbers(out, "z = -5,")[-1] > 10 * numbers(out, "z = -1,")[-1] > 0


def test_backpropagation(run):
    out = run("06_backpropagation")
    assert numbers(out, "E =") == [0.298371109]
    mazur = [0.149780716, 0.19956143, 0.24975114, 0.29950229]
    mazur += [0.35891648, 0.408666186, 0.511301270, 0.561370121]
    assert numbers(out, "w4 =") + numbers(out, "w8 =") == pytest.approx(mazur, abs=5e-9)
    assert numbers(out, "next E =") == [0.291027774]
    for equation in ("dE/dy:", "W2.T dE/dz:", "dE/dz[0]:"):
        by_hand_then_by_engine = numbers(out, equation)
        assert by_hand_then_by_engine[:2] == by_hand_then_by_engine[2:]
    assert numbers(out, "one neuron") == [0.5] * 4
    assert numbers(out, "hidden units") == [0, 1, 1, 0]


def test_dice_to_xavier(run):
    out = run("07_dice_to_xavier")
    for after, exact in [("one die:", 35 / 12), ("two dice:", 35 / 6), ("twice:", 35 / 3)]:
        assert numbers(out, after)[0] == round(exact, 3)
    assert numbers(out, "E[x^2] =") + numbers(out, "gives") == [15.167, 30.333]
    assert numbers(out, "every weight 1 ") == pytest.approx([784, 784, 88.6, 0.014], rel=0.08)
    assert numbers(out, "sd 1/28") == pytest.approx([1, 1, 0, 0.207], rel=0.03)
    assert numbers(out, "sd 1/784")[1] == pytest.approx(1 / 784, rel=0.03)
    assert numbers(out, "differ by") == [0]
    assert re.findall(r"(\w+) +first.*: (\w+)", out) == [
        ("LeCun", "fading"),
        ("Glorot", "fading"),
        ("He", "healthy"),
    ]


def test_digits(run):
    out = run("08_digits")
    (early, final), *others = (
        numbers(out, f"\n{name}:")[::2] for name in ("Xavier", "sd 1", "sd 1/n", "all equal")
    )
    wide, narrow, equal = others
    assert final >= 90
    assert wide[1] < final - 4
    assert narrow[0] < early - 10
    assert equal[1] < 50
    verdicts = re.findall(r"^(Healthy|Saturated|Fading|Identical)", out, re.MULTILINE)
    assert verdicts == ["Healthy", "Saturated", "Fading", "Identical"]


def test_convolution(run):
    out = run("09_convolution")
    assert numbers(out, "conv2d by") == numbers(out, "dE/dK by") == [0]
    (size, right, moved), dense = numbers(out, "convolutional:"), numbers(out, "dense:")
    assert (size, dense[0]) == (8 * 26 + 289 * 10, 785 * 30 + 31 * 10)
    assert right >= 93 and right > dense[1]
    assert moved > dense[2] + 15


def test_tutorial(tmp_path):
    notebook = nbformat.read(EXAMPLES / "tutorial.ipynb", as_version=4)
    turn = next(cell.source for cell in notebook.cells if cell.source.startswith("answers ="))
    for answer in ("Y - T", "H.T @ dY", "dY @ V.T", "dH*(1 - H**2)", "X.T @ dZ"):
        turn = turn.replace('""', f'"{answer}"', 1)
    notebook.cells.append(nbformat.v4.new_code_cell(turn))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    out = "".join(output.get("text", "") for output in outputs)
    assert numbers(out, "f =") == [12, 7]
    nudged, by_backward = numbers(out, "by nudging")
    assert nudged == by_backward
    assert numbers(out, "prices:") == [50, 100]
    assert numbers(out, "XOR:") == [0, 1, 1, 0]
    results = "\n".join(output.get("data", {}).get("text/plain", "") for output in outputs)
    assert re.findall(r"check: (\w+)", results) == ["fail", "pass"]
    assert results.count("not answered") == 5  # as it is handed out
    assert "5 pass, 0 inconclusive, 0 fail" in results  # and once it is filled in
    shown = {kind for output in outputs for kind in output.get("data", {})}
    assert {"text/latex", "text/html", "image/png"} <= shown
