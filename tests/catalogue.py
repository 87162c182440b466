"""One list of calls that covers every operation, NumPy function, operator and method.

To hold another feature to it:

    @pytest.mark.parametrize("case", CASES, ids=str)
    def test_feature(case):
        for function, arrays in case.samples(np.random.default_rng(0)):
            y = function(*map(Value, arrays))  # one Value, of any shape
            expected = case.reference(*arrays)  # the same, by NumPy alone

A case is an expression in `a`, `b` and `c`, and their shapes. In a shape a digit is a length, and
a letter is a length to be drawn: "ij,j" is a matrix and a vector that fits it, and "" is a scalar.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tinygrad_edu.ops import TABLE

LETTERS = "ijkl"

# Each takes distinct numbers in (-2, 2), none of them near a multiple of 1/2, into a domain.
DOMAINS = {
    "any": lambda x: x,
    "positive": lambda x: np.abs(x) + 0.5,
    "unit": lambda x: x / 2.5,
    "above one": lambda x: np.abs(x) + 1.5,
    "invertible": lambda x: x / 3 - 3 * np.eye(x.shape[-1]),
}


def softmax(x, axis):
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def assigned(a, key, x, add=False):
    a = np.array(a)
    np.add.at(a, key, x) if add else a.__setitem__(key, x)
    return a


NAMES = {
    "np": np,
    "math": math,
    "assigned": assigned,
    "ops": TABLE,
    "softmax": softmax,
    "view": sliding_window_view,
}


@dataclass(frozen=True)
class Case:
    text: str
    shapes: str
    domains: str = "any"  # one for each input; the last serves for the rest
    numpy: str = ""  # the same in plain NumPy, where `text` needs Values

    def __str__(self):
        return f"{self.text} on {self.shapes or 'a scalar'}"

    def _compile(self, text):
        return eval(f"lambda {', '.join('abc'[: self.shapes.count(',') + 1])}: {text}", NAMES)

    @cached_property
    def function(self):
        return self._compile(self.text)

    @cached_property
    def reference(self):
        return self._compile(self.numpy or self.text)

    def arrays(self, rng, lengths):
        """Inputs with the given length for each letter. No two entries tie, or sit on a kink."""
        length = dict(zip(LETTERS, lengths)) | {str(n): n for n in range(10)}
        shapes = [tuple(length[c] for c in word) for word in self.shapes.split(",")]
        sizes = [math.prod(shape) for shape in shapes]
        grid = rng.choice([k for k in range(20, 1000) if 10 < k % 250 < 240], sum(sizes), False)
        numbers = (grid + rng.uniform(0.2, 0.8, len(grid))) / 500 * rng.choice([-1, 1], len(grid))
        domains = self.domains.split(",")
        return [
            np.asarray(DOMAINS[domains[min(i, len(domains) - 1)]](part.reshape(shape)))
            for i, (part, shape) in enumerate(zip(np.split(numbers, np.cumsum(sizes)), shapes))
        ]

    def samples(self, rng, count=2):
        """Pairs `(function, arrays)`. In the first, different letters have different lengths."""
        lengths = [(2, 3, 4, 1), *rng.integers(1, 4, (count - 1, 4)).tolist()]
        return [(self.function, self.arrays(rng, row)) for row in lengths]


CASES: list[Case] = []


def add(texts, shapes, domains="any", numpy=""):
    """Enter each expression on each set of shapes. Both are separated by semicolons."""
    for text in texts.split(";"):
        CASES.extend(Case(text.strip(), s.strip(), domains, numpy) for s in shapes.split(";"))


def calls(names, arguments):
    return ";".join(
        f"np.{name}({each.strip()})" for name in names.split() for each in arguments.split(";")
    )


# Entry by entry

ONE, TWO = "; ij", ",; ij,j; i1k,1j1"
add(calls("negative positive conjugate abs fabs square reciprocal exp exp2 expm1", "a"), ONE)
add(
    calls("sin cos arctan sinh cosh tanh arcsinh deg2rad rad2deg radians degrees real copy", "a"),
    ONE,
)
add(calls("sign floor ceil rint trunc", "a"), ONE)
add(calls("sqrt log log2 log10 log1p", "a"), ONE, "positive")
add(calls("tan arcsin arccos arctanh", "a"), ONE, "unit")
add("np.arccosh(a)", ONE, "above one")
add(calls("add subtract multiply logaddexp arctan2 hypot maximum minimum fmax fmin", "a, b"), TWO)
add(calls("divide remainder fmod floor_divide", "a, b"), TWO, "any,above one")
add(calls("power float_power", "a, b"), TWO, "positive,any")
add(calls("less less_equal greater greater_equal equal not_equal", "a, b"), "ij,j")
add(calls("logical_and logical_or logical_xor", "a > 0, b > 0"), "ij,j")
add(calls("bitwise_and bitwise_or bitwise_xor", "a > 0, b > 0"), "ij,j")
add(calls("logical_not invert", "a > 0") + "; np.heaviside(a, 0.5)", "ij")
add("np.divmod(a, b)[0]; np.divmod(a, b)[1]; a % b; a // b; a / b", "ij,j", "any,above one")
add("np.remainder(a, -b); np.fmod(a, -b)", "ij,", "any,positive")
add("np.fmod(a, [[0.7]]); np.fmod((3, 4), a)", "i2")
add("a + b; a - b; a * b; a * a * b", ",; ij,")
add("2 + a; 2 - a; 2 * a; 2 / a; 2**a; 5 % a; 5 // a; a / 4; -a; +a; abs(a)", ONE)
add("a**0; a**1; a**2; a**3; a**-1; a**-2.0; np.float_power(a, 2)", ONE)
add("a ** np.arange(3); np.arange(1, 4) ** a; a * [1, 2, 3]; (1, 2, 3) - a", "i3")
add("a**0.5; a**-1.5; a**a", ONE, "positive")
add("a < 1; a <= 1; a > 1; a >= 1; a == 1; a != 1; ~(a > 0); a * (a > 0)", "i")
add("(a > 0) & (a < 1); (a > 1) | (a < 0); (a > 0) ^ (a > 1)", "i")
add("True & (a > 0); False | (a > 0); True ^ (a > 0)", "i")
add("np.where(a > 0, b, c); np.where(a > b, a, c * c)", ",,; ij,j,; i1,1j,ij")
add("np.where(a > 0, a, 0); np.where([True, False], 1, a); np.where((0, 1), a, -a)", "i2")
add("np.clip(a, -1, 0.5); np.clip(a, None, 1); np.clip(a, min=0); a.clip(1, -1)", ONE)
add("np.clip(a, b, c)", "ij,j,")
add("np.round(a); np.around(a, 1); a.round(-1)", "i")
add("a.astype(float); np.astype(a, np.float64); a.astype(int); (a > 0).astype(float) * a", ONE)
add("a.copy(); np.full_like(a, 2) * a; np.ones_like(a) + a", ONE)
add("np.full_like(a, a[0]); np.full_like(a, a.sum(), float, shape=(3,))", "2j")
add("divmod(a, 0.3)[1]; divmod(5, a)[1]", "i")
add("round(a, 1)", "i", numpy="np.round(a, 1)")
for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "abs"):
    add(f"a.{name}()", "i", "positive", numpy=f"np.{name}(a)")
add("a.relu()", ONE, numpy="np.maximum(a, 0)")
add("a.sigmoid()", ONE, numpy="(1 + np.tanh(a / 2)) / 2")
add("ops['erf'](a)", ONE, numpy="np.vectorize(math.erf, [a.dtype])(a)")
add("a.conj(); a.real; np.fmax(a, 0); np.fmin(np.nan, a)", "i")
add("a.softplus()", ONE, numpy="np.log(1 + np.exp(a))")

# Along axes

REDUCTIONS = "sum mean var std prod max min amax amin"
add(calls(REDUCTIONS, "a"), ONE)
add(calls("sum mean var std prod max min", "a, -1; a, (2, 0); a, 1, keepdims=True"), "ijk")
add(calls("sum mean var prod max", "a, (); a, keepdims=True; a, 0"), "ij")
add(calls("sum prod max", "a, 0; a, -1"), "")
add(calls("var std", "a, 1, ddof=1; a, correction=1"), "i3")
add("np.sum(a, dtype=float); np.prod(a, 0); np.sum(a > 0, 0); np.mean(a > 0)", "7i")
add("; ".join(f"a.{name}(axis=0)" for name in REDUCTIONS.split()[:7]), "ij")
add("ops['others'](a, 0)", "i; ij")
add("np.cumsum(a); np.cumprod(a)", "; i; 5; ij")
add("np.cumsum(a, 0); a.cumsum(-1); np.cumprod(a, 0); a.cumprod(-1)", "; ijk")
add("np.average(a); np.average(a, 1, keepdims=True); np.average(a, 0, [1, 3])", "2j")
add("np.average(a, weights=b); np.average(a, 1, b, keepdims=True)", "ij,ij", "any,positive")
add("np.average(a, -2, b)", "ijk,j", "any,positive")
add("np.average(a, (2, 0), b)", "ijk,ki", "any,positive")
for axis, shapes in [(-1, "; i; ij"), (0, "ijk"), ((0, 2), "ijk"), (None, "ij")]:
    add(f"a.softmax({axis})", shapes, numpy=f"softmax(a, {axis})")
    add(f"a.log_softmax({axis})", shapes, numpy=f"np.log(softmax(a, {axis}))")
    add(f"a.logsumexp({axis})", shapes, numpy=f"np.log(np.exp(a).sum({axis}))")
add("a.logsumexp(1, True)", "ijk", numpy="np.log(np.exp(a).sum(1, keepdims=True))")
add(
    "ops['cross_entropy'](a, np.array([2, 0]))",
    "23",
    numpy="-np.log(softmax(a, 1))[[0, 1], [2, 0]]",
)
add("ops['weigh'](a, b)", "ij,j", numpy="a * b")

# Shapes

add("np.reshape(a, -1); np.ravel(a); a.ravel(); a.flatten(); a.T; np.transpose(a)", "; ijk")
add("a.reshape(3, -1); a.reshape((-1, 2)); np.reshape(a, (3, -1), order='F')", "i23")
add("np.ravel(a, 'F'); a.mT; a.transpose(); a.transpose(1, 2, 0); a.transpose((-1, 0, 1))", "ijk")
add("np.swapaxes(a, 0, -1); a.swapaxes(1, 1); np.moveaxis(a, 0, -1)", "ijk")
add("np.moveaxis(a, (0, 1), (2, 0)); np.moveaxis(a, 1, 1)", "ijk")
add("np.squeeze(a); np.squeeze(a, -1); a.squeeze((0, 2))", "1i1")
add("np.expand_dims(a, -1); np.expand_dims(a, (0, 1)); np.atleast_1d(a); np.atleast_2d(a)", "; i")
add("np.concatenate(np.atleast_1d(a, b)); np.atleast_2d(a, b)[1]", ",i")
add("np.broadcast_to(a, (2, 3, 4))", "; 4; 31; 214")
add("np.concatenate([a, b, a]); np.vstack([a, b]); np.append(a, b, 0)", "ik,jk")
add("np.concatenate((a, b), -1); np.hstack([a, b]); np.column_stack([a, b])", "ij,ik")
add("np.concatenate([a, b], None); np.append(a, b)", "ij,k; ,i")
add("np.concatenate(a); np.stack(a, 1); np.hstack(a); np.vstack(a)", "2jk")
add("np.stack([a, b, a]); np.stack((a, b), -1); np.vstack([a, b])", ",; i,i; ij,ij")
add("np.hstack([a, b, 1.0])", ",i")
add("np.concatenate([[a[0], 2 * a[1]], a])", "2")
add("np.column_stack([a, b])", "i,ij")
add("np.stack([a, [1, 2]])", "2")
add("np.split(a, 2)[1]; np.split(a, [1, 3])[1]; np.array_split(a, 3)[0]", "4; 4i")
add("np.hstack(np.split(a, [2, 1, 9], axis=-1))", "i4")
add("np.tile(a, 2); np.tile(a, (2, 1, 2)); np.repeat(a, 2); a.repeat(2, -1)", "; i; ij")
add("np.repeat(a, [2, 0, 1], axis=1); np.tile(a, 0)", "i3")
add("np.flip(a); np.roll(a, 1)", "; ij")
add("np.flip(a, -1); np.flip(a, (0, 2)); np.roll(a, -1, 1); np.roll(a, (1, 2), (0, 2))", "ijk")
add("np.diff(a); np.diff(a, 2, 0); np.diff(a, 0); np.diff(a, prepend=0)", "i; 4i")
add("np.diff(a, axis=0, prepend=b, append=c)", "ij,,kj")
add("np.sort(a); np.sort(a, 0); np.sort(a, None)", "i; ijk")

add("np.flipud(a); np.fliplr(a); np.matrix_transpose(a); np.linalg.matrix_transpose(a)", "ij; ijk")
add(calls("rot90", "a; a, 2; a, -1; a, 4; a, 1, (2, 0)"), "ijk")
add(calls("tril triu", "a; a, 1; a, -1"), "i; ij; kij")
add("np.atleast_3d(a); np.dstack([a, -a])", "; i; ij; ijk")
add("np.hsplit(a, 2)[1]; np.vsplit(a, [1])[1]; np.dsplit(a, 2)[0]", "342")
add("np.hsplit(a, [1, 2])[2]", "4")

# Indexing

for key, shapes in [  # the sum makes a Value of a, where only b is one
    ("1", "3j,; 3j,j"),
    ("np.s_[:, 1:]", "i3,2; i3,i1"),
    ("[2, 0, -1, 2]", "3,4; 3j,4j; 3,"),
    ("np.s_[[0, 1, 0], :, [1, 1, 1]]", "2j2,3j"),
    ("np.array([True, False, True])", "3,; 3j,2j"),
]:
    add(f"(a + 0 * b.sum()).at[{key}].set(b)", shapes, numpy=f"assigned(a, {key}, b)")
    add(f"(a + 0 * b.sum()).at[{key}].add(b)", shapes, numpy=f"assigned(a, {key}, b, add=True)")
add("a.at[a > 0].set(0)", "ij", numpy="np.where(a > 0, 0, a)")
add("a.at[[0, 1], a.argmax(1)].set(0)", "23", numpy="assigned(a, ([0, 1], a.argmax(1)), 0)")
add("a.at[a.argmax(1)].set(a[:, 0, None])", "33", numpy="assigned(a, a.argmax(1), a[:, 0, None])")

add("a[()]; a[...]; a[None]; a[True]", ONE)
add("a[1]; a[-1]; a[1:]; a[::-2]; a[2:1]; a[[2, 0, 2]]; a[[]]; a[range(2)]", "3; 3i")
add("a[np.int64(1)]; a[np.array(1)]; a[[True, False, True]]; a[np.array([[0, 1], [1, 1]])]", "3i")
add("a[1, 2]; a[:, None, 0]; a[..., -1]; a[[0, 0], [2, 2]]; a[[[0], [1]], [2, 0]]", "23; 23i")
add("a[[0, 1], :, [1, 1]]; a[1, :, (0, 0)]; a[np.ix_([0, 0], [0], [1, 0])]", "2i2")
add("a[a > 0]; a[a[:, 0] > 0]; a[np.where(a > 0)]", "i2")
add("np.stack(list(a)[::-1]); sum(row * row for row in a); a / len(a)", "6; 2i")
add("np.take(a, 1); np.take(a, [[2, 2]]); a.take([-1, 0, 0], 1); np.take(a, [True], 0)", "23")
add("np.take_along_axis(a, np.array([[2, 2], [0, 1]]), 1)", "23")
add("np.take_along_axis(a, np.array([5, 0]), None)", "23")
add("np.take_along_axis(a, np.argsort(b, 0), 0); np.take(a, np.argmax(b, 0), 0)", "2j,2j")
add("a * a.argmax(); a * a.argmin(); a * a.argsort(); a * a.any(); a * (a > 0).all()", "3")

# Windows

add("np.pad(a, 1); np.pad(a, (0, 2)); np.pad(a, 0); np.pad(a, 1, constant_values=7)", "i; ij")
add("np.pad(a, [(1, 0), (2, 1)], constant_values=[(1, 2), (3, 4)])", "ij")
add("np.pad(a, 1, constant_values=a.sum())", "ij")
for mode in ("edge", "reflect", "symmetric", "wrap"):
    add(f"np.pad(a, (1, 4), '{mode}')", "3i")
add("view(a, 2, 0); view(a, (2, 1), (0, -1)); view(a, (2, 2), (0, 0)); view(a, (3, 1))", "4i")
add("np.convolve(a, b); np.convolve(a, b, 'same'); np.convolve(a, b, 'valid')", "i,j; 5,2; 4,4; ,i")
add(calls("correlate", "a, b; a, b, 'same'; a, b, 'full'"), "i,j; 5,2; 2,5; 4,6")
add(
    "ops['windows'](a, (2, 3), (2, 0), (3, 2))", "6i6", numpy="view(a, (2, 3), (2, 0))[::2, :, ::3]"
)
add("ops['first_max'](a, (0, 2), False)", "ijk", numpy="a.max((0, 2))")

# Linear algebra

STACKS = "kij,j; j,ijk; kij,jl; ij,kjl; 2ij,2jk"
add("a @ b; np.dot(a, b)", "i,i; ij,j; j,jk; ij,jk")
add("a @ b", STACKS)
# NumPy 2.6 deprecates its own dot for stacks.
add("np.dot(a, b)", STACKS, numpy="np.tensordot(a, b, (-1, max(b.ndim - 2, 0)))")
add("np.dot(a, 2.0); np.inner(3, a)", "i")
add("np.vecdot(a, b); np.linalg.vecdot(a, b)", "i,i; ij,j; k1j,ij")
add("np.vecdot(a, b, axis=0)", "ij,i")
add("np.kron(a, b)", "ij,kl; i,jk; ij,k; ,i")
add("np.matmul(a, b)", "21ij,3jk")
add("[1, 2] @ a; a @ [[1], [2]]; a.dot(a); np.dot(a, np.float32(2)); np.dot([1, 2], a)", "22")
add("np.dot(a, b); np.inner(a, b); np.outer(a, b)", ",; ,ij; ij,")
add("np.inner(a, b); np.outer(a, b)", "i,i; ij,j; j,ij; ij,kj")
add("np.vdot(a, b)", "i,i; ij,ji")
add("np.tensordot(a, b)", "ijk,jk; ij,ij")
add("np.tensordot(a, b, 0); np.tensordot(a, b, 1); np.tensordot(a, b, (-1, 0))", "ij,jk")
add("np.tensordot(a, b, ([0, 2], [1, 0]))", "ijk,ki2")
for spec in (
    *("ij,jk->ik", "ij,jk", "ij,ij->", "i,j", "ij,ij->ij", "ij,k->i", "ijk,ikl->ilj", ",ij->ji"),
    *("ji", "ij->", "ii", "ii->i", "iji->j", "iij,jk->ki", "ij,jk,kl->il", "i,ij,j", "i,i,i->i"),
):
    add(f"np.einsum('{spec}', {', '.join('abc'[: spec.count(',') + 1])})", spec.split("-")[0])
add("np.einsum('...ij,...jk', a, b)", "21ij,3jk")
add("np.einsum('...i, j...->j...', a, b)", "2ki,jk")
add("np.einsum('ij,ij->i', a, b, optimize=True)", "i1,ij")
add("np.einsum(a, [0, 1], b, [1, 2]); np.einsum(a, [..., 1], b, [1, 0], [0, ...])", "ij,jk")
add("np.trace(a); np.diagonal(a); np.diagonal(a, 5); a.trace(1); a.diagonal(-1)", "ij; ijk")
add("np.trace(a, 0, -1, 1); np.diagonal(a, 1, 2, 0)", "ijk")
add("np.diag(a); np.diag(a, 1); np.diag(a, -2)", "i; ij")
add("np.linalg.norm(a); np.linalg.norm(a, keepdims=True)", "; i; ijk")
for order in ("2", "1", "0", "3", "-1", "0.5", "np.inf", "-np.inf"):
    add(f"np.linalg.norm(a, {order})", "i")
    add(f"np.linalg.norm(a, {order}, -2, True)", "ijk")
for order in ("'fro'", "1", "-1", "np.inf", "-np.inf"):
    add(f"np.linalg.norm(a, {order})", "ij")
    add(f"np.linalg.norm(a, {order}, (2, 0))", "ijk")
add("np.linalg.solve(a, b)", "ii,i; ii,ij; kii,i; kii,ij; ii,kij", "invertible,any")
add("np.linalg.inv(a); np.linalg.det(a)", "ii; jii", "invertible")
add("np.linalg.slogdet(a).logabsdet; np.linalg.slogdet(a)[0]", "jj; jii", "invertible")
add("np.linalg.matrix_power(a, 3); np.linalg.matrix_power(a, -2)", "ii; jii", "invertible")
add("np.linalg.matrix_power(a, 0)", "ii")
add("np.linalg.pinv(a)", "ii; jii", "invertible")
add("np.linalg.pinv(a[:2]); np.linalg.pinv(a[:, 1:])", "33; 44", "invertible")
add("np.linalg.cholesky(-a); np.linalg.cholesky(-a, upper=True)", "ii; kjj", "invertible")
