"""Slips that students make, each with its right answer. Written and labelled by a model.

A topic is an exercise, the key that is asked for, the right answer, and then its slips. Each slip
comes with a pattern that a fair name for it must match.
"""

import numpy as np

import tinygrad_edu as tg

BANK = []


def topic(exercise, key, right, slips, **options):
    BANK.append((exercise, key, right, slips, options))


@tg.exercise(X="n,d", t="n", w="d", b="", lam="positive")
def ridge(X, t, w, b, lam):
    y = X @ w + b
    E = ((y - t) ** 2).sum() / len(X) + lam * (w @ w)
    return E


topic(ridge, "w", "2*X.T @ (y - t)/n + 2*lam*w", {
    "2*X.T @ (y - t) + 2*lam*w": r"2\*lam\*w is right.*n times too large",
    "2*X.T @ (y - t)/n + lam*w": r"other term, lam\*w, is 2 times too small",
    "2*X.T @ (y - t)/n": r"misses a path.*w @ w",
    "2*X.T @ (t - y)/n + 2*lam*w": "wrong sign",
    "2*X.T @ (y - t)/n - 2*lam*w": r"lam\*w, has the wrong sign",
    "2*X @ (y - t)/n + 2*lam*w": "transpose of X",
    "2*X.T @ (y - t)/n + 2*w": "factor is missing: lam",
    "X.T @ (y - t)/n + lam*w": "it is 2 times too small",
    "2*X.T @ (y - t)/d + 2*lam*w": "n/d times too large|d where n belongs",
})  # fmt: skip
topic(ridge, "b", "2*mean(y - t)", {
    "2*(y - t)/n": "sum over the batch is missing",
    "2*mean(y - t) + 2*lam*b": r"lam\*b, does not belong",
})  # fmt: skip


@tg.exercise(X="n,d", t="n binary", w="d")
def logistic(X, t, w):
    z = X @ w
    y = 1 / (1 + np.exp(-z))
    E = -np.mean(t * np.log(y) + (1 - t) * np.log(1 - y))
    return E


topic(logistic, "w", "X.T @ (y - t)/n", {
    "X.T @ ((y - t)*y*(1 - y))/n": r"extra factor: y\*\(1 - y\)",
    "X.T @ (z - t)/n": "uses z where y belongs",
    "X.T @ (sigmoid(y) - t)/n": "uses y where z belongs|sigmoid twice",
    "X.T @ (t - y)/n": "sign is flipped",
    "X.T @ ((y - t)/(y*(1 - y)))/n": r"factor is missing: y\*\(1 - y\)",
})  # fmt: skip


@tg.exercise(X="n,d", t="n signs", w="d")
def hinge(X, t, w):
    margin = 1 - t * (X @ w)
    E = np.maximum(0, margin).mean()
    return E


topic(hinge, "w", "-X.T @ (t*(margin > 0))/n", {
    "-X.T @ t/n": "factor is missing: the slope from margin",
    "-X.T @ (t*(margin < 0))/n": "mask is the wrong way round",
    "-X.T @ (margin > 0)/n": "factor is missing: t",
    "-X.T @ (t*maximum(0, margin))/n": "in place of the slope",
})  # fmt: skip


@tg.exercise(S="n,k", Y="n,k one-hot")
def svm(S, Y):
    correct = (S * Y).sum(axis=1, keepdims=True)
    margins = np.maximum(0, S - correct + 1) * (1 - Y)
    return margins.sum() / len(S)


topic(svm, "S", "M = margins > 0; (M - Y*M.sum(1, keepdims=True))/n", {
    "(margins > 0)/n": "misses a path.*correct",
    "M = margins > 0; (M + Y*M.sum(1, keepdims=True))/n": "wrong sign",
    "M = margins > 0; (M - Y)/n": r"factor is missing.*sum",
})  # fmt: skip


@tg.exercise(X="n,d", y="n labels:k", W="d,k", b="k")
def classifier(X, y, W, b):
    Z = X @ W + b
    P = np.exp(Z) / np.exp(Z).sum(axis=1, keepdims=True)
    L = -np.log(P[np.arange(len(X)), y]).mean()
    return L


topic(classifier, "W", "X.T @ (P - eye(k)[y])/n", {
    "(P - eye(k)[y]).T @ X/n": "transpose of the gradient",
    "X.T @ P/n": r"misses a path|keeps only one path",
    "X.T @ (P - eye(k)[y])": "n times too large",
    "X.T @ (softmax(Z, axis=0) - eye(k)[y])/n": "axis 0.*axis 1",
    "X.T @ (softmax(P) - eye(k)[y])/n": "uses P where Z belongs",
})  # fmt: skip
topic(classifier, "b", "(P - eye(k)[y]).mean(0)", {
    "(P - eye(k)[y]).mean(1)": "axis 1.*axis 0",
    "dZ.mean(0)": "n times too small",
    "dZ.sum()": "sums over the entries",
})  # fmt: skip


@tg.exercise(z="n,k")
def softmax(z):
    p = z.softmax()
    return p


topic(softmax, "z", "p*(g - (g*p).sum(1, keepdims=True))", {
    "g*p*(1 - p)": r"p\*\(1 - p\) for the whole step",
    "p*(g - (g*p).sum(0, keepdims=True))": "axis 0",
    "p*(g - g.sum(1, keepdims=True))": "factor is missing.*p",
    "p*(g - (g*p).sum(1))": "keepdims",
    "g*p": "term is missing|misses",
}, upstream="g")  # fmt: skip


@tg.exercise(x="n,d", W1="d,h", W2="h,k", T="n,k")
def network(x, W1, W2, T):
    z = x @ W1
    a = np.maximum(z, 0)
    y = a @ W2
    return ((y - T) ** 2).sum() / 2


topic(network, "W1", "x.T @ ((y - T) @ W2.T*(z > 0))", {
    "x.T @ ((y - T) @ W2.T)": "factor is missing: the slope from z to a",
    "x.T @ (da*(da > 0))": "taken at the incoming gradient",
    "x.T @ (da*a)": "uses a in place of the slope",
    "x.T @ (da*a*(1 - a))": r"uses a\*\(1 - a\) in place of",
    "x.T @ ((y - T) @ W2*(z > 0))": "transpose.* W2",
    "a.T @ dz": "uses a where x belongs",
})  # fmt: skip
topic(network, "W2", "a.T @ (y - T)", {"z.T @ (y - T)": "uses z where a belongs"})


@tg.exercise(x="n,d", gamma="d", beta="d")
def batch_norm(x, gamma, beta):
    mu = x.mean(axis=0)
    var = ((x - mu) ** 2).mean(axis=0)
    std = np.sqrt(var + 1e-5)
    xhat = (x - mu) / std
    out = gamma * xhat + beta
    return out


topic(batch_norm, "x", "(dxhat - dxhat.mean(0) - xhat*(dxhat*xhat).mean(0))/std", {
    "(dxhat - dxhat.mean(0))/std": "misses a path.*(var|std)",
    "(dxhat - xhat*(dxhat*xhat).mean(0))/std": "misses a path.*mu",
    "dxhat/std": "mu and (var|std) as constants",
    "(dxhat - dxhat.mean(1, keepdims=True) - xhat*(dxhat*xhat).mean(1, keepdims=True))/std":
        "axis 1.*axis 0",
    "(dxhat - dxhat.sum(0) - xhat*(dxhat*xhat).sum(0))/std": "n times too large|means?",
    "(dout - dout.mean(0) - xhat*(dout*xhat).mean(0))/std": "factor is missing: gamma",
    "(dxhat - dxhat.mean(0) - xhat*(dxhat*xhat).mean(0))/var": "uses var where std belongs",
    "(dxhat - dxhat.mean(0) - x*(dxhat*x).mean(0))/std": "uses x where xhat belongs",
}, upstream="dout")  # fmt: skip
topic(batch_norm, "gamma", "(dout*xhat).sum(0)", {
    "(dout*x).sum(0)": "uses x where xhat belongs",
    "(dout*xhat).sum(1)": "axis 1.*axis 0",
}, upstream="dout")  # fmt: skip


@tg.exercise(x="n,d", gamma="d")
def layer_norm(x, gamma):
    std = np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    xhat = (x - x.mean(axis=1, keepdims=True)) / std
    return gamma * xhat


topic(layer_norm, "x",
      "(dxhat - dxhat.mean(1, keepdims=True) - xhat*(dxhat*xhat).mean(1, keepdims=True))/std", {
    "(dxhat - dxhat.mean(0) - xhat*(dxhat*xhat).mean(0))/std": "axis 0.*axis 1",
    "(dxhat - dxhat.mean(1, keepdims=True))/std": "misses a path.*std",
    "dxhat/std": "as constants",
    "(dxhat - dxhat.mean(1, keepdims=True) + xhat*(dxhat*xhat).mean(1, keepdims=True))/std":
        "wrong sign",
}, upstream="dout")  # fmt: skip


@tg.exercise(x="n,d", mask="n,d binary", keep="unit")
def dropout(x, mask, keep):
    return x * mask / keep


topic(dropout, "x", "dout*mask/keep", {
    "dout*mask": "division by keep is missing",
    "dout/keep": "factor is missing: mask",
    "dout*mask*keep": "keep",
    "dout*mask/(1 - keep)": "1 - keep should be keep",
}, upstream="dout")  # fmt: skip


@tg.exercise(x="n", w="k")
def convolution(x, w):
    return np.correlate(x, w, "valid")


topic(convolution, "x", "convolve(g, w, 'full')", {
    "correlate(g, w, 'full')": "flip of w",
}, upstream="g")  # fmt: skip
topic(convolution, "w", "correlate(x, g, 'valid')", {
    "convolve(x, g, 'valid')": "flip of g",
    "correlate(x, g, 'valid')[::-1]": "reverse order",
}, upstream="g")  # fmt: skip


@tg.exercise(x="n,k")
def max_pool(x):
    top = x.max(axis=1, keepdims=True)
    return top


topic(max_pool, "x", "g*(x == top)", {
    "g*ones((n, k))": "to every entry",
    "g*ones((n, k))/k": "evenly",
    "g*x*(x == top)": "extra factor: (x|top)",
    "1.0*(x == top)": "leaves out g",
}, upstream="g")  # fmt: skip
average_pool = tg.exercise(x="n,k")(lambda x: x.mean(axis=1, keepdims=True))
topic(average_pool, "x", "g*ones((n, k))/k", {"g*ones((n, k))": "k times too large"}, upstream="g")


@tg.exercise(x="3,d", h0="m", U="m,d", W="m,m", v="m")
def rnn(x, h0, U, W, v):
    a1 = U @ x[0] + W @ h0
    h1 = np.tanh(a1)
    a2 = U @ x[1] + W @ h1
    h2 = np.tanh(a2)
    a3 = U @ x[2] + W @ h2
    h3 = np.tanh(a3)
    return v @ (h1 + h2 + h3)


topic(rnn, "W", "outer(da1, h0) + outer(da2, h1) + outer(da3, h2)", {
    "outer(da3, h2)": "keeps only one path.*(W @ h2|a3)",
    "outer(da1, h1) + outer(da2, h2) + outer(da3, h3)": "each step|one step",
    "outer(dh1, h0) + outer(dh2, h1) + outer(dh3, h2)": "factor is missing|where da",
    "outer(v*(1 - h1^2), h0) + outer(v*(1 - h2^2), h1) + outer(v*(1 - h3^2), h2)":
        "misses a path.*each step",
    "(outer(da1, h0) + outer(da2, h1) + outer(da3, h2))/3": "3 times too small",
})  # fmt: skip
topic(rnn, "h1", "v + W.T @ da2", {
    "v + W @ da2": "transpose of W",
    "W.T @ da2": r"misses a path.*h1 \+ h2",
    "v + W.T @ dh2": r"factor is missing: 1 - h2\*\*2",
})  # fmt: skip


@tg.exercise(zi="m", zf="m", zo="m", zg="m", c_prev="m", dc_next="m", dh="m")
def lstm(zi, zf, zo, zg, c_prev, dc_next, dh):
    i, f, o, g = zi.sigmoid(), zf.sigmoid(), zo.sigmoid(), np.tanh(zg)
    c = f * c_prev + i * g
    h = o * np.tanh(c)
    return dh @ h + dc_next @ c


topic(lstm, "c", "dc_next + dh*o*(1 - tanh(c)^2)", {
    "dh*o*(1 - tanh(c)^2)": "misses a path.*dc_next",
    "dc_next + dh*o*(1 - c^2)": r"c where np.tanh\(c\) belongs",
    "dc_next + dh*(1 - tanh(c)^2)": "factor is missing: o",
})  # fmt: skip
topic(lstm, "zf", "dc*c_prev*f*(1 - f)", {"dc*c*f*(1 - f)": "uses c where c_prev belongs"})
topic(lstm, "zg", "dc*i*(1 - g^2)", {"dc*i*g*(1 - g)": r"uses g\*\(1 - g\) in place of"})
topic(lstm, "zo", "dh*tanh(c)*o*(1 - o)", {"dh*c*o*(1 - o)": r"c where np.tanh\(c\) belongs"})


@tg.exercise(v="d", u="d", U="k,d")
def negative_sampling(v, u, U):
    return -np.log((u @ v).sigmoid()) - np.log((-U @ v).sigmoid()).sum()


topic(negative_sampling, "v", "(sigmoid(u @ v) - 1)*u + U.T @ sigmoid(U @ v)", {
    "(sigmoid(u @ v) - 1)*u - U.T @ sigmoid(U @ v)": "wrong sign",
    "(sigmoid(u @ v) - 1)*u + U.T @ sigmoid(-U @ v)": "minus sign",
    "(sigmoid(u @ v) - 1)*u": "misses a path.*U",
})  # fmt: skip


@tg.exercise(table="v,d", words="n labels:v")
def embedding(table, words):
    return table[words]


def overwrites(g, table, words):
    grad = np.zeros_like(table)
    grad[words] += g
    return grad


topic(embedding, "table", "eye(v)[words].T @ g", {overwrites: "index repeats"}, upstream="g")


@tg.exercise(Q="n,d", K="m,d", V="m,e")
def attention(Q, K, V):
    S = Q @ K.T / np.sqrt(K.shape[1])
    A = S.softmax()
    return A @ V


topic(attention, "Q", "dS @ K/sqrt(d)", {
    "dS @ K": r"sqrt\(d\) times too large",
    "dS @ K/d": r"sqrt\(d\) times too small",
    "dA @ K/sqrt(d)": "skips the step from S to A|dA where dS",
}, upstream="g")  # fmt: skip
topic(attention, "K", "dS.T @ Q/sqrt(d)", {"dS @ Q/sqrt(d)": "transpose of dS"}, upstream="g")
topic(attention, "V", "A.T @ g", {"S.T @ g": "uses S where A belongs"}, upstream="g")


# These twenty were written after the experiments, to see whether they generalise.


@tg.exercise(mu="d", logvar="d", eps="d", x="d")
def vae(mu, logvar, eps, x):
    sigma = np.exp(logvar / 2)
    z = mu + sigma * eps
    kl = -(1 + logvar - mu**2 - np.exp(logvar)).sum() / 2
    return ((z - x) ** 2).sum() / 2 + kl


topic(vae, "logvar", "(z - x)*eps*sigma/2 + (exp(logvar) - 1)/2", {
    "(z - x)*eps*sigma + (exp(logvar) - 1)/2": r"eps\*sigma.*2 times too large",
    "(z - x)*eps + (exp(logvar) - 1)/2": "missing.*slope from logvar to sigma",
    "(z - x)*eps*sigma/2 + (sigma - 1)/2": r"sigma (should be sigma\*\*2|where np.exp\(logvar\))",
    "(z - x)*eps*sigma/2 + exp(logvar)/2": r"misses a path.*1 \+ logvar",
})  # fmt: skip


@tg.exercise(a="d", b="d")
def cosine(a, b):
    na, nb = np.linalg.norm(a), np.linalg.norm(b)
    c = a @ b / (na * nb)
    return c


topic(cosine, "a", "b/(na*nb) - c*a/na^2", {
    "b/(na*nb)": "misses a path.*na",
    "b/(na*nb) - c*a/na": r"na should be na\*\*2|slope from a to na|division by na",
})  # fmt: skip


@tg.exercise(x="n", mu="", s="positive")
def gaussian(x, mu, s):
    return (np.log(s) + (x - mu) ** 2 / (2 * s**2)).sum()


topic(gaussian, "s", "n/s - sum((x - mu)^2)/s^3", {
    "1/s - sum((x - mu)^2)/s^3": "1/s.*n times too small",
    "n/s - sum((x - mu)^2)/s^2": r"s\*\*2 should be s\*\*3|s\*\*2.*s\*\*3",
    "n/s - sum(x - mu)^2/s^3": r"should be \(\(x - mu\)\*\*2\).sum",
})  # fmt: skip


@tg.exercise(x="d", A="d,d", c="d")
def quadratic(x, A, c):
    return x @ A @ x + c @ x


topic(quadratic, "x", "(A + A.T) @ x + c", {"2*A @ x + c": "symmetric|transpose"})


@tg.exercise(X="d,d invertible")
def log_det(X):
    return np.linalg.slogdet(X)[1]


topic(log_det, "X", "inv(X).T", {"det(X)*inv(X).T": "extra factor.*det|slope"})


@tg.exercise(R="n,m", M="n,m binary", U="n,k", V="m,k")
def factorisation(R, M, U, V):
    err = U @ V.T - R
    return (M * err**2).sum() / 2


topic(factorisation, "V", "(M*err).T @ U", {
    "err.T @ U": "factor is missing: M",
    "(M*err).T @ V": "V where U belongs",
})  # fmt: skip


@tg.exercise(h="m", zu="m", cand="m")
def gru(h, zu, cand):
    u = zu.sigmoid()
    return (1 - u) * h + u * cand


topic(
    gru, "zu", "g*(cand - h)*u*(1 - u)", {"g*cand*u*(1 - u)": "misses a path.*1 - u"}, upstream="g"
)
topic(gru, "h", "g*(1 - u)", {"g*u": "u where 1 - u belongs|u should be 1 - u"}, upstream="g")


@tg.exercise(z="n,k", q="n,k simplex", T="positive")
def distillation(z, q, T):
    p = (z / T).softmax()
    return -(q * np.log(p)).sum()


topic(distillation, "z", "(p - q)/T", {"(softmax(z) - q)/T": "z where z/T belongs"})


@tg.exercise(y="n", t="n")
def huber(y, t):
    r = y - t
    return np.where(abs(r) < 1, r**2 / 2, abs(r) - 0.5).sum()


topic(huber, "y", "where(abs(r) < 1, r, sign(r))", {
    "r": "r in place of the slope from r to np.abs",
    "where(abs(r) < 1, r, 1)": "sign|slope from r to np.abs",
})  # fmt: skip


@tg.exercise(x="d")
def swish(x):
    s = x.sigmoid()
    return x * s


topic(swish, "x", "g*(s + x*s*(1 - s))", {"g*s*(1 - s)": "sigmoid's slope|path"}, upstream="g")
leaky = tg.exercise(x="d")(lambda x: np.where(x > 0, x, 0.01 * x))
topic(leaky, "x", "g*where(x > 0, 1, 0.01)", {
    "g*where(x > 0, 1, 0.01*x)": r"extra factor: x|0.01\*x in place of|0.01\*x should be",
}, upstream="g")  # fmt: skip
