"""Numbers and arrays, as a textbook would print them."""

from typing import Any

from ..notation import display


def summary(x: Any) -> str:
    """`display.summary`, with the signs that a picture has and a terminal may lack.

    >>> summary(-1.5e-09), summary(float("inf")), summary(range(12))
    ('−1.5e−9', '∞', '0 … 11')
    """
    return display.summary(x).replace(" to ", " … ").replace("inf", "∞").replace("-", "−")
