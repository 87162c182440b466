"""From DOT to SVG, PNG or PDF, by the Graphviz that comes inside pygraphviz.

Graphviz runs in a process of its own. It is C code: it prints warnings about fonts that Python
cannot catch, it ignores Ctrl-C, and if it crashed it would take the notebook with it.
"""

import os
import re
import subprocess
import sys
from functools import lru_cache
from html import escape
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

PROGRAM = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
if sys.argv[1] == "png":
    graph.graph_attr["dpi"] = graph.graph_attr.get("dpi") or 192
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot"))
"""

# The machine's own fonts, and then matplotlib's, since a bare container has none.
SPARE_FONTS = Path(find_spec("matplotlib").origin).with_name("mpl-data") / "fonts" / "ttf"  # type: ignore[arg-type, union-attr]
FONTS = """<fontconfig>
<include ignore_missing="yes">fonts.conf</include>
<dir>{}</dir>
<cachedir prefix="xdg">fontconfig</cachedir>
</fontconfig>"""

MISSING = (
    "rendering a picture needs pygraphviz, which is not installed: run `pip install pygraphviz`. "
    "If that has no wheel for this platform, save the drawing as .dot and give the file to any "
    "Graphviz"
)


def can_render() -> bool:
    return find_spec("pygraphviz") is not None


@lru_cache(maxsize=4)  # a picture is measured before it is shown, and a notebook asks twice
def render(source: str, kind: str) -> bytes:
    """Lay out a graph written in DOT, and return the bytes of an "svg", "png" or "pdf" file.

    >>> render("digraph { a -> b }", "pdf")[:4]
    b'%PDF'
    """
    if not can_render():
        raise ModuleNotFoundError(MISSING, name="pygraphviz")
    with TemporaryDirectory() as folder:
        fonts = Path(folder, "tinygrad_edu.conf")
        fonts.write_text(FONTS.format(escape(str(SPARE_FONTS))), encoding="utf-8")
        run = subprocess.run(
            [sys.executable, "-P", "-c", PROGRAM, kind],  # -P: a user's random.py is not imported
            input=source.encode(),
            capture_output=True,
            env=os.environ | {"FONTCONFIG_FILE": str(fonts)},
        )
    if run.returncode:
        raise RuntimeError(
            "Graphviz could not draw this graph: undo any change to .graph, or try a smaller "
            f"limit. It said:\n{run.stderr.decode(errors='replace')}"
        )
    return run.stdout


def svg(source: str) -> str:
    """The `<svg>` element alone, set to shrink into a narrow page where it would be cropped.

    >>> svg("digraph { a -> b }")[:4]
    '<svg'
    """
    element = render(source, "svg").decode().partition("<svg")[2]
    return f'<svg style="max-width: 100%; height: auto"{element}'


def size(source: str) -> tuple[float, float]:
    """The width and height of a picture, in points."""
    width, height = re.findall(r'(?:width|height)="([\d.]+)pt"', svg(source))[:2]
    return float(width), float(height)
