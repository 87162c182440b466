"""What a function's code says: the names in it, and whose code it is."""

import dis
import sys
import sysconfig
from functools import lru_cache
from importlib.util import find_spec
from types import CodeType
from typing import NamedTuple

from ..engine import PACKAGE

# With these, code can reach an attribute without naming it.
BY_TEXT = {"getattr", "hasattr", "setattr", "vars", "dir", "__dict__", "__getattribute__"}
BY_TEXT |= {"attrgetter", "methodcaller", "asdict", "astuple"}
RANDOM = "draws random numbers"
# The libraries' functions whose answer does not follow from their arguments.
OUTSIDE = {
    name: what
    for what, names in {
        "reads a clock": "time time_ns perf_counter perf_counter_ns monotonic monotonic_ns "
        "process_time localtime gmtime strftime now utcnow today",
        "uses a file": "open load loadtxt genfromtxt fromfile memmap loadmat imread read_text "
        "read_bytes read_csv read_table read_json read_excel read_parquet read_pickle listdir "
        "exists stat getsize glob save savez savetxt savefig write_text write_bytes to_csv",
        "reads from outside the program": "input getenv urlopen",
        "runs code that is given as text": "eval exec globals",
        RANDOM: "default_rng RandomState SystemRandom urandom uuid4 randbelow randbits",
    }.items()
    for name in names.split()
}


class Names(NamedTuple):
    """The names in a piece of code, and in the functions defined inside it."""

    variables: list[str]  # globals and built-ins
    read: set[str]  # attributes
    written: set[str]
    imports: list[str]
    by_text: bool  # whether it may use other attributes too


@lru_cache(maxsize=1024)
def names_in(code: CodeType) -> Names:
    """
    >>> names_in((lambda x: scale * x.sum()).__code__)[:2]
    (['scale'], {'sum'})
    """
    steps = [step for part in _with_inner_code(code) for step in dis.get_instructions(part)]

    def after(*kinds: str) -> set[str]:
        return {step.argval for step in steps if step.opname.endswith(kinds)}

    variables = after("_GLOBAL", "LOAD_NAME")
    read = after("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
    modules = {name for full in after("IMPORT_NAME") for name in (full, full.partition(".")[0])}
    imports = [
        x for x in sorted(modules) if x in sys.modules or (x.isidentifier() and find_spec(x))
    ]
    by_text = bool(BY_TEXT & (variables | read) or after("MATCH_CLASS"))
    return Names(sorted(variables), read, after("STORE_ATTR", "DELETE_ATTR"), imports, by_text)


def _with_inner_code(code: CodeType) -> list[CodeType]:
    inner = [x for x in code.co_consts if isinstance(x, CodeType)]
    return [code, *(part for x in inner for part in _with_inner_code(x))]


@lru_cache(maxsize=1024)
def is_library(module: str) -> bool:
    """Whether a module is this package, is installed, or comes with Python."""
    top = str(module).partition(".")[0]
    if top in (PACKAGE, "numpy", "scipy", "pandas") or top.startswith("_cython"):
        return True
    file = getattr(sys.modules.get(top), "__file__", None)
    if not file or top == "__main__":
        return top in sys.stdlib_module_names
    installed = "site-packages" in file or "dist-packages" in file
    return installed or file.startswith(sysconfig.get_path("stdlib"))


def is_library_class(kind: type) -> bool:
    # A class that was defined by `exec` claims to be built in. Only Python's own lack this entry.
    return is_library(kind.__module__) and vars(kind).get("__module__") != "builtins"
