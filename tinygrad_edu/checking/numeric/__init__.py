"""`gradcheck`. subject.py calls the function, differences.py measures one slope, probing.py judges."""

from .probing import gradcheck

__all__ = ["gradcheck"]
