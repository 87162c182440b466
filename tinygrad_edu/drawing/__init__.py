"""Pictures of a graph. view.py chooses what to show, picture.py draws it, page.py animates it."""

from .drawing import Drawing, draw

__all__ = ["Drawing", "draw"]
