"""Who gave a label decides who may replace it. A plain `str` was set by hand, and outranks all."""


class Found(str):
    """Read from `locals()`, or made up for a passing result."""

    rank = 0
    scope = ""  # the function or module whose variable it was


class Standard(Found):
    """A model's own name for a parameter, such as W1."""

    rank = 1


class Chosen(Found):
    """Given as a keyword, as in `label(w=w)`."""

    rank = 2


def may_replace(old: str, kind: type[Found]) -> bool:
    return not old or getattr(old, "rank", 3) <= kind.rank
