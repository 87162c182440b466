"""Operations that act entry by entry.

Each row reads: name, forward function, then one rule per input. In a rule `g` is the incoming
gradient and `y` the output, so every rule here is "g times the local slope".
"""

import math
import operator
from functools import partial

import numpy as np

from .op import Op, Operand, primitive

# The word that starts a row gives its traits.
entry = partial(primitive, elementwise=True)
basic = partial(entry, polynomial=True)
steep = partial(entry, exponential=True, saturates=True)
squash = partial(entry, saturates=True)
choice = partial(entry, selects=True)
length = partial(entry, magnitude=True)
jumps = partial(entry, kinked=True)
relay = partial(entry, passes=True)

sigmoid: Op  # these are used by rules that come before them
nonzero: Op
off_zero: Op
side: Op
spike: Op

LN2, LN10, ROOT_PI = math.log(2), math.log(10), math.sqrt(math.pi)


def _base_rule(g: Operand, y: Operand, x: Operand, p: Operand | float) -> Operand:
    # x**0 is flat even at x = 0, where the textbook rule would compute 0 * 0**-1.
    if isinstance(p, int | float):
        return g * p * (x if p == 2 else x ** (p - 1)) if p else g * 0
    return g * p * nonzero(x, p == 0) ** (p - 1.0)


def _exponent_rule(g: Operand, y: Operand, x: Operand | float, p: Operand) -> Operand:
    # 0**p is flat for p > 0, where the textbook rule would compute 0 * log(0).
    if isinstance(x, int | float) and x != 0:
        return g * y * np.log(x)
    return g * y * np.log(nonzero(1.0 * x, p > 0))


# fmt: off
add       = basic("add",       operator.add,     lambda g, y, a, b: g,
                                                 lambda g, y, a, b: g)
subtract  = basic("subtract",  operator.sub,     lambda g, y, a, b: g,
                                                 lambda g, y, a, b: -g)
multiply  = basic("multiply",  operator.mul,     lambda g, y, a, b: g * b,
                                                 lambda g, y, a, b: g * a)
divide    = entry("divide",    operator.truediv, lambda g, y, a, b: g / b,
                                                 lambda g, y, a, b: -(g / b) * y)
remainder = jumps("remainder", np.remainder,     lambda g, y, a, b: g,
                                                 lambda g, y, a, b: -g * (a // b))
negative  = basic("negative",  operator.neg,     lambda g, y, x: -g)
power     = entry("power",     operator.pow,     _base_rule, _exponent_rule)
sqrt      = entry("sqrt",      np.sqrt,          lambda g, y, x: g / (2 * y))
absolute  = length("abs",      np.absolute,      lambda g, y, x: g * side(x))

exp       = steep("exp",       np.exp,           lambda g, y, x: g * y)
exp2      = steep("exp2",      np.exp2,          lambda g, y, x: g * y * LN2)
expm1     = steep("expm1",     np.expm1,         lambda g, y, x: g * np.exp(x))
log       = entry("log",       np.log,           lambda g, y, x: g / x)
log2      = entry("log2",      np.log2,          lambda g, y, x: g / (x * LN2))
log10     = entry("log10",     np.log10,         lambda g, y, x: g / (x * LN10))
log1p     = entry("log1p",     np.log1p,         lambda g, y, x: g / (1 + x))
logaddexp = squash("logaddexp", np.logaddexp,    lambda g, y, a, b: g * sigmoid(a - b),
                                                 lambda g, y, a, b: g * sigmoid(b - a))

sin       = entry("sin",       np.sin,           lambda g, y, x: g * np.cos(x))
cos       = entry("cos",       np.cos,           lambda g, y, x: -g * np.sin(x))
tan       = entry("tan",       np.tan,           lambda g, y, x: g * (1 + y**2))
arcsin    = entry("arcsin",    np.arcsin,        lambda g, y, x: g / np.sqrt(1 - x**2))
arccos    = entry("arccos",    np.arccos,        lambda g, y, x: -g / np.sqrt(1 - x**2))
arctan    = entry("arctan",    np.arctan,        lambda g, y, x: g / (1 + x**2))
sinh      = steep("sinh",      np.sinh,          lambda g, y, x: g * np.cosh(x))
cosh      = steep("cosh",      np.cosh,          lambda g, y, x: g * np.sinh(x))
tanh      = squash("tanh",     np.tanh,          lambda g, y, x: g * (1 - y**2))
arcsinh   = entry("arcsinh",   np.arcsinh,       lambda g, y, x: g / np.sqrt(1 + x**2))
arccosh   = entry("arccosh",   np.arccosh,       lambda g, y, x: g / np.sqrt(x**2 - 1))
arctanh   = entry("arctanh",   np.arctanh,       lambda g, y, x: g / (1 - x**2))
arctan2   = entry("arctan2",   np.arctan2,       lambda g, y, a, b: g * b / np.hypot(a, b) ** 2,
                                                 lambda g, y, a, b: -g * a / np.hypot(a, b) ** 2)
hypot     = length("hypot",    np.hypot,         lambda g, y, a, b: g * a / off_zero(y),
                                                 lambda g, y, a, b: g * b / off_zero(y))

sigmoid   = squash("sigmoid",  lambda x: 1 / (1 + np.exp(-x)), lambda g, y, x: g * y * (1 - y))
erf       = squash("erf",      lambda x: np.vectorize(math.erf, [np.result_type(x, 1.0)])(x)[()],
                                                 lambda g, y, x: g * np.exp(-x**2) * 2 / ROOT_PI)
softplus  = squash("softplus", lambda x: np.logaddexp(0, x),   lambda g, y, x: g * sigmoid(x))
relu      = choice("relu",     lambda x: np.maximum(x, 0),     lambda g, y, x: g * (x > 0))

# At a tie the two sides share the gradient equally.
maximum   = choice("maximum",  np.maximum,       lambda g, y, a, b: g * np.heaviside(a - b, 0.5),
                                                 lambda g, y, a, b: g * np.heaviside(b - a, 0.5))
minimum   = choice("minimum",  np.minimum,       lambda g, y, a, b: g * np.heaviside(b - a, 0.5),
                                                 lambda g, y, a, b: g * np.heaviside(a - b, 0.5))
where     = choice("where",    lambda c, a, b: np.where(c, a, b), None,
                                                 lambda g, y, c, a, b: np.where(c, g, 0),
                                                 lambda g, y, c, a, b: np.where(c, 0, g))

# a*b, but 0 wherever a is 0, even if b is infinite: the 0*log(0) of an entropy.
weigh     = entry("weigh",     lambda a, b: np.where(a == 0, 0, a * b),
                                                 lambda g, y, a, b: g * b,
                                                 lambda g, y, a, b: g * a)

identity  = relay("identity",  lambda x: x,      lambda g, y, x: g)
detach    = relay("detach",    lambda x: x,      None)
astype    = basic("astype",    lambda x, dtype: x.astype(dtype), lambda g, y, x, dtype: g)
truncate  = jumps("truncate",  lambda x, dtype: x.astype(dtype))  # to integers or bools
# x as it was when an operation used it, though its data has been changed since.
recall    = relay("recall",    lambda x, then: then,             lambda g, y, x, then: g)
# x, with 1 in place of 0 wherever `when` holds: it keeps 0/0 and 0 * inf out of the rules.
nonzero   = entry("nonzero",   lambda x, when: x + ((x == 0) & when), lambda g, y, x, when: g)

# At 0, a magnitude is given slope 0 by agreement. Differentiating that agreement would give
# plausible nonsense, so the two operations that hold it have a slope of NaN there.
spike     = jumps("spike",     lambda x: np.where(x == 0, np.nan, np.zeros_like(x)),
                                                 lambda g, y, x: g * y)
side      = jumps("side",      np.sign,          lambda g, y, x: g * spike(x))
off_zero  = jumps("off_zero",  lambda x: x + (x == 0), lambda g, y, x: g * (1 + spike(x)))
# fmt: on

# Steps and comparisons are flat wherever they have a slope, so they need no rule. They are still
# recorded, so that formulas and compiled code recompute a mask and do not remember it.
STEPS = np.sign, np.heaviside, np.floor, np.ceil, np.rint, np.trunc, np.floor_divide
TESTS = (
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert),
)
FLAT = [entry(ufunc.__name__, ufunc, kinked=ufunc in STEPS) for ufunc in (*STEPS, *TESTS)]
