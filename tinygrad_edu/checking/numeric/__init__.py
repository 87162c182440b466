"""`gradcheck`: subject.py calls the function, differences.py measures, probing.py judges."""

from .probing import gradcheck

__all__ = ["gradcheck"]
