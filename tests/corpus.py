"""Derivatives that courses state, as data. test_textbook.py holds `derive` to them.

An input is "value" or "array", then its sizes and facts as `exercise` takes them. The source says
where such a result is taught. Each answer is verified by finite differences, and not against a book.
"""
# ruff: noqa: E501
# fmt: off

import numpy as np

import tinygrad_edu as tg

CASES = []
PRML, DL = "Bishop, PRML", "Goodfellow et al., Deep Learning"


def case(name, source, leaves, program, variable, answer, target="f", order=1, entrywise=False):
    CASES.append(dict(locals()))


def exercise_of(case):
    scope = {"np": np}
    exec(f"def f({', '.join(case['leaves'])}): {case['program']}; return {case['target']}", scope)
    declared = {name: spec.partition(" ")[2] for name, spec in case["leaves"].items()}
    return tg.exercise(**declared)(scope["f"])


# Forms
case("dot", "Matrix Cookbook (2012)", {"x": "value d", "a": "array d"},
     "f = x @ a", "x", "a")
case("aXb", "Matrix Cookbook (2012)", {"X": "value n,d", "a": "array n", "b": "array d"},
     "f = a @ X @ b", "X", "np.outer(a, b)")
case("aXtb", "Matrix Cookbook (2012)", {"X": "value n,d", "a": "array d", "b": "array n"},
     "f = a @ X.T @ b", "X", "np.outer(b, a)")
case("bXtXc", "Matrix Cookbook (2012)", {"X": "value n,d", "b": "array d", "c": "array d"},
     "f = b @ X.T @ X @ c", "X", "X @ (np.outer(b, c) + np.outer(c, b))")
case("two_affine", "Matrix Cookbook (2012)", {"x": "value d", "B": "array n,d", "b": "array n", "C": "array n,k", "D": "array k,d", "e": "array k"},
     "f = (B @ x + b) @ C @ (D @ x + e)", "x", "B.T @ C @ (D @ x + e) + D.T @ C.T @ (B @ x + b)")
case("quadratic", "Matrix Cookbook (2012)", {"x": "value d", "B": "array d,d"},
     "f = x @ B @ x", "x", "(B + B.T) @ x")
case("bXtDXc", "Matrix Cookbook (2012)", {"X": "value n,d", "D": "array n,n", "b": "array d", "c": "array d"},
     "f = b @ X.T @ D @ X @ c", "X", "D.T @ X @ np.outer(b, c) + D @ X @ np.outer(c, b)")
case("affine_quadratic", "Matrix Cookbook (2012)", {"X": "value n,d", "D": "array n,n", "b": "array d", "c": "array n"},
     "f = (X @ b + c) @ D @ (X @ b + c)", "X", "np.outer((D + D.T) @ (X @ b + c), b)")
case("weighted_ls_s", "Matrix Cookbook (2012)", {"s": "value d", "A": "array n,d", "x": "array n", "W": "array n,n spd"},
     "f = (x - A @ s) @ W @ (x - A @ s)", "s", "-2 * A.T @ W @ (x - A @ s)")
case("weighted_ls_A", "Matrix Cookbook (2012)", {"s": "array d", "A": "value n,d", "x": "array n", "W": "array n,n spd"},
     "r = x - A @ s; f = r @ W @ r", "A", "-2 * np.outer(W @ r, s)")
case("column_quadratic", "Matrix Cookbook (2012)", {"x": "value d,1", "A": "array d,d", "b": "array d,1"},
     "f = (x.T @ A @ x + b.T @ x).sum()", "x", "(A + A.T) @ x + b")
case("rayleigh", "Rayleigh quotient", {"x": "value d", "A": "array d,d spd"},
     "f = (x @ A @ x) / (x @ x)", "x", "2 * (A @ x - f * x) / (x @ x)")

# Traces
case("tr_X", "Matrix Cookbook (2012)", {"X": "value d,d"},
     "f = np.trace(X)", "X", "np.eye(len(X))")
case("tr_XA", "Matrix Cookbook (2012)", {"X": "value n,d", "A": "array d,n"},
     "f = np.trace(X @ A)", "X", "A.T")
case("tr_AXB", "Matrix Cookbook (2012)", {"X": "value n,d", "A": "array k,n", "B": "array d,k"},
     "f = np.trace(A @ X @ B)", "X", "A.T @ B.T")
case("tr_AXtB", "Matrix Cookbook (2012)", {"X": "value n,d", "A": "array k,d", "B": "array n,k"},
     "f = np.trace(A @ X.T @ B)", "X", "B @ A")
case("tr_WtC", "Matrix Cookbook (2012)", {"W": "value n,d", "C": "array n,d"},
     "f = np.trace(W.T @ C)", "W", "C")
case("tr_XX", "Matrix Cookbook (2012)", {"X": "value d,d"},
     "f = np.trace(X @ X)", "X", "2 * X.T")
case("tr_XXB", "Matrix Cookbook (2012)", {"X": "value d,d", "B": "array d,d"},
     "f = np.trace(X @ X @ B)", "X", "(X @ B + B @ X).T")
case("tr_XtBX", "Matrix Cookbook (2012)", {"X": "value n,d", "B": "array n,n"},
     "f = np.trace(X.T @ B @ X)", "X", "B @ X + B.T @ X")
case("tr_AXBX", "Matrix Cookbook (2012)", {"X": "value n,d", "A": "array d,n", "B": "array d,n"},
     "f = np.trace(A @ X @ B @ X)", "X", "A.T @ X.T @ B.T + B.T @ X.T @ A.T")
case("tr_XtBXC", "Matrix Cookbook (2012)", {"X": "value n,d", "B": "array n,n", "C": "array d,d"},
     "f = np.trace(X.T @ B @ X @ C)", "X", "B @ X @ C + B.T @ X @ C.T")
case("tr_residual", "Matrix Cookbook (2012)", {"X": "value n,d", "A": "array k,n", "B": "array d,m", "C": "array k,m"},
     "f = np.trace((A @ X @ B + C) @ (A @ X @ B + C).T)", "X", "2 * A.T @ (A @ X @ B + C) @ B.T")
case("tr_cube", "Matrix Cookbook (2012)", {"X": "value d,d"},
     "f = np.trace(X @ X @ X)", "X", "3 * (X @ X).T")
case("tr_einsum", "Matrix Cookbook (2012)", {"X": "value n,d", "A": "array d,n"},
     "f = np.einsum('ij,ji->', X, A)", "X", "A.T")

# Det, inverse
case("det", "Matrix Cookbook (2012)", {"X": "value d,d invertible"},
     "f = np.linalg.det(X)", "X", "f * np.linalg.inv(X).T")
case("det_AXB", "Matrix Cookbook (2012)", {"X": "value d,d invertible", "A": "array d,d invertible", "B": "array d,d invertible"},
     "f = np.linalg.det(A @ X @ B)", "X", "f * np.linalg.inv(X).T")
case("logdet_XtX", "Matrix Cookbook (2012)", {"X": "value n,d"},
     "f = np.log(np.linalg.det(X.T @ X))", "X", "2 * X @ np.linalg.inv(X.T @ X)")
case("logdet", "Matrix Cookbook (2012)", {"X": "value d,d spd"},
     "f = np.log(np.linalg.det(X))", "X", "np.linalg.inv(X).T")
case("slogdet", "Matrix Cookbook (2012)", {"X": "value d,d invertible"},
     "f = np.linalg.slogdet(X)[1]", "X", "np.linalg.inv(X).T")
case("a_inv_b", "Matrix Cookbook (2012)", {"X": "value d,d invertible", "a": "array d", "b": "array d"},
     "f = a @ np.linalg.inv(X) @ b", "X", "-np.linalg.inv(X).T @ np.outer(a, b) @ np.linalg.inv(X).T")
case("det_inv", "Matrix Cookbook (2012)", {"X": "value d,d invertible"},
     "f = np.linalg.det(np.linalg.inv(X))", "X", "-f * np.linalg.inv(X).T")
case("tr_AinvB", "Matrix Cookbook (2012)", {"X": "value d,d invertible", "A": "array k,d", "B": "array d,k"},
     "f = np.trace(A @ np.linalg.inv(X) @ B)", "X", "-(np.linalg.inv(X) @ B @ A @ np.linalg.inv(X)).T")
case("solve", "the adjoint method", {"A": "value d,d invertible", "b": "array d", "c": "array d"},
     "x = np.linalg.solve(A, b); f = c @ x", "A", "-np.outer(np.linalg.solve(A.T, c), x)")

# Norms
case("distance", "Matrix Cookbook (2012)", {"x": "value d", "a": "array d"},
     "f = np.linalg.norm(x - a)", "x", "(x - a) / f")
case("squared_norm", "Matrix Cookbook (2012)", {"x": "value d"},
     "f = np.linalg.norm(x) ** 2", "x", "2 * x")
case("frobenius", "Matrix Cookbook (2012)", {"X": "value n,d"},
     "f = np.linalg.norm(X, 'fro') ** 2", "X", "2 * X")
case("l1", "Goodfellow et al., Deep Learning", {"w": "value d", "alpha": "value"},
     "f = alpha * np.linalg.norm(w, 1)", "w", "alpha * np.sign(w)")
case("factorisation", "matrix factorisation", {"U": "value n,k", "V": "value d,k", "R": "array n,d"},
     "f = ((R - U @ V.T) ** 2).sum() / 2", "V", "-(R - U @ V.T).T @ U")
case("cosine", "cosine similarity", {"a": "value d", "b": "value d"},
     "na = np.linalg.norm(a); nb = np.linalg.norm(b); f = a @ b / (na * nb)", "a", "b / (na * nb) - f * a / na**2")
case("orthogonality", "orthogonal regularisation", {"W": "value n,d"},
     "f = ((W.T @ W - np.eye(W.shape[1])) ** 2).sum()", "W", "4 * W @ (W.T @ W - np.eye(W.shape[1]))")

# Activations
case("logistic", "Bishop, PRML", {"z": "value d"},
     "y = 1 / (1 + np.exp(-z))", "z", "y * (1 - y)", target="y", entrywise=True)
case("tanh", "Bishop, PRML", {"z": "value d"},
     "y = np.tanh(z)", "z", "1 - y**2", target="y", entrywise=True)
case("tanh_by_exp", "Bishop, PRML", {"z": "value d"},
     "y = (np.exp(z) - np.exp(-z)) / (np.exp(z) + np.exp(-z))", "z", "1 - y**2", target="y", entrywise=True)
case("relu", "Goodfellow et al., Deep Learning", {"z": "value d"},
     "y = np.maximum(z, 0)", "z", "z > 0", target="y", entrywise=True)
case("leaky_relu", "Goodfellow et al., Deep Learning", {"z": "value d", "a": "value"},
     "y = np.where(z > 0, z, a * z)", "z", "np.where(z > 0, 1, a)", target="y", entrywise=True)
case("softplus", "Goodfellow et al., Deep Learning", {"z": "value d"},
     "y = np.log(1 + np.exp(z))", "z", "1 / (1 + np.exp(-z))", target="y", entrywise=True)
case("swish", "Ramachandran et al. 2017", {"z": "value d"},
     "s = z.sigmoid(); y = z * s", "z", "y + s * (1 - y)", target="y", entrywise=True)
case("softsign", "Glorot and Bengio 2010", {"z": "value d"},
     "y = z / (1 + np.abs(z))", "z", "1 / (1 + np.abs(z))**2", target="y", entrywise=True)
case("logistic_second", "a standard exercise", {"z": "value"},
     "y = z.sigmoid()", "z", "y * (1 - y) * (1 - 2 * y)", target="y", order=2)

# Losses
case("sum_of_squares", "Bishop, PRML", {"X": "array n,d", "t": "array n", "w": "value d"},
     "y = X @ w; f = ((t - y) ** 2).sum() / 2", "w", "X.T @ (y - t)")
case("ls_by_dot", "Mathematics for Machine Learning", {"X": "array n,d", "t": "array n", "w": "value d"},
     "e = t - X @ w; f = e @ e", "w", "-2 * e @ X")
case("mse", "any first course", {"X": "array n,d", "t": "array n", "w": "value d"},
     "y = X @ w; f = np.mean((y - t) ** 2)", "w", "2 * X.T @ (y - t) / len(X)")
case("mse_bias", "any first course", {"X": "array n,d", "t": "array n", "w": "value d", "b": "value"},
     "y = X @ w + b; f = np.mean((y - t) ** 2)", "b", "2 * np.mean(y - t)")
case("mse_by_len", "Ng, Machine Learning", {"X": "array n,d", "t": "array n", "w": "value d"},
     "m = len(X); y = X @ w; f = np.sum((y - t) ** 2) / (2 * m)", "w", "X.T @ (y - t) / len(X)")
case("ridge", "Bishop, PRML", {"X": "array n,d", "t": "array n", "w": "value d", "lam": "value"},
     "f = ((X @ w - t) ** 2).sum() / 2 + lam / 2 * (w @ w)", "w", "X.T @ (X @ w - t) + lam * w")
case("mae", "any first course", {"X": "array n,d", "t": "array n", "w": "value d"},
     "y = X @ w; f = np.abs(y - t).mean()", "w", "X.T @ np.sign(y - t) / len(X)")
case("logistic_regression", "Bishop, PRML", {"X": "array n,d", "t": "array n binary", "w": "value d"},
     "z = X @ w; y = z.sigmoid(); f = -(t * np.log(y) + (1 - t) * np.log(1 - y)).sum()", "w", "X.T @ (y - t)")
case("logistic_mean", "Ng, Machine Learning", {"X": "array n,d", "t": "array n binary", "w": "value d"},
     "z = X @ w; y = z.sigmoid(); f = -(t * np.log(y) + (1 - t) * np.log(1 - y)).mean()", "w", "X.T @ (y - t) / len(X)")
case("logistic_signs", "Abu-Mostafa et al., Learning from Data", {"X": "array n,d", "t": "array n signs", "w": "value d"},
     "z = X @ w; f = np.log(1 + np.exp(-t * z)).sum()", "w", "-X.T @ (t / (1 + np.exp(t * z)))")
case("hinge", "linear SVM", {"X": "array n,d", "t": "array n signs", "w": "value d"},
     "z = X @ w; f = np.maximum(0, 1 - t * z).sum()", "w", "-X.T @ (t * (t * z < 1))")
case("poisson", "Poisson regression", {"X": "array n,d", "t": "array n positive", "w": "value d"},
     "mu = np.exp(X @ w); f = (mu - t * np.log(mu)).sum()", "w", "X.T @ (mu - t)")

# Softmax
case("logsumexp", "Boyd and Vandenberghe", {"z": "value k"},
     "f = np.log(np.exp(z).sum())", "z", "np.exp(z) / np.exp(z).sum()")
case("ce_vector", "CS224n notes", {"z": "value k", "t": "array k one-hot"},
     "p = z.softmax(); f = -(t * np.log(p)).sum()", "z", "p - t")
case("ce_vector_by_hand", "CS224n notes", {"z": "value k", "t": "array k one-hot"},
     "p = np.exp(z) / np.exp(z).sum(); f = -t @ np.log(p)", "z", "p - t")
case("ce_one_hot", "Bishop, PRML", {"X": "array n,d", "W": "value d,k", "T": "array n,k one-hot"},
     "Z = X @ W; P = Z.softmax(axis=1); f = -(T * np.log(P)).sum()", "W", "X.T @ (P - T)")
case("ce_stable_by_hand", "CS231n notes", {"X": "array n,d", "W": "value d,k", "T": "array n,k one-hot"},
     "Z = X @ W; e = np.exp(Z - Z.max(axis=1, keepdims=True)); P = e / e.sum(axis=1, keepdims=True); f = -(T * np.log(P)).sum(axis=1).mean()", "W", "X.T @ (P - T) / len(X)")
case("ce_labels", "CS231n notes", {"X": "array n,d", "W": "value d,k", "t": "array n labels:k"},
     "Z = X @ W; P = Z.softmax(axis=1); f = -np.log(P[np.arange(len(t)), t]).mean()", "W", "X.T @ (P - np.eye(P.shape[1])[t]) / len(X)")
case("ce_labels_by_hand", "CS231n notes", {"Z": "value n,k", "t": "array n labels:k"},
     "e = np.exp(Z); P = e / e.sum(axis=1, keepdims=True); f = -np.log(P[np.arange(len(t)), t]).sum()", "Z", "P - np.eye(P.shape[1])[t]")
case("softmax_backward", "any course on backpropagation", {"z": "value k", "g": "array k"},
     "p = z.softmax(); f = g @ p", "z", "p * (g - g @ p)")

# Networks
case("bp1", "Nielsen, Neural Networks and Deep Learning", {"x": "array d", "y": "array k", "W1": "value m,d", "b1": "value m", "W2": "value k,m", "b2": "value k"},
     "z1 = W1 @ x + b1; a1 = z1.sigmoid(); z2 = W2 @ a1 + b2; a2 = z2.sigmoid(); f = ((a2 - y) ** 2).sum() / 2", "z2", "(a2 - y) * a2 * (1 - a2)")
case("bp2", "Nielsen, Neural Networks and Deep Learning", {"x": "array d", "y": "array k", "W1": "value m,d", "b1": "value m", "W2": "value k,m", "b2": "value k"},
     "z1 = W1 @ x + b1; a1 = z1.sigmoid(); z2 = W2 @ a1 + b2; a2 = z2.sigmoid(); f = ((a2 - y) ** 2).sum() / 2", "b1", "(W2.T @ ((a2 - y) * a2 * (1 - a2))) * a1 * (1 - a1)")
case("bp4", "Nielsen, Neural Networks and Deep Learning", {"x": "array d", "y": "array k", "W1": "value m,d", "b1": "value m", "W2": "value k,m", "b2": "value k"},
     "z1 = W1 @ x + b1; a1 = z1.sigmoid(); z2 = W2 @ a1 + b2; a2 = z2.sigmoid(); f = ((a2 - y) ** 2).sum() / 2", "W2", "np.outer((a2 - y) * a2 * (1 - a2), a1)")
case("relu_mlp", "Goodfellow et al., Deep Learning", {"X": "array n,d", "T": "array n,k", "W1": "value d,m", "W2": "value m,k"},
     "Z = X @ W1; H = Z.relu(); Y = H @ W2; f = ((Y - T) ** 2).mean()", "W1", "2 * X.T @ (((Y - T) @ W2.T) * (Z > 0)) / Y.size")
case("dense_bias", "CS231n notes", {"X": "array n,d", "W": "value d,k", "b": "value k", "G": "array n,k"},
     "Y = X @ W + b; f = (G * Y).sum()", "b", "G.sum(axis=0)")
case("tied_autoencoder", "Vincent et al. 2008", {"x": "array d", "W": "value k,d"},
     "h = W @ x; r = W.T @ h - x; f = r @ r / 2", "W", "np.outer(h, r) + np.outer(W @ r, x)")
case("rnn_step", "Goodfellow et al., Deep Learning", {"x": "array d", "h0": "value m", "W": "value m,m", "U": "value m,d", "g": "array m"},
     "h = np.tanh(W @ h0 + U @ x); f = g @ h", "W", "np.outer((1 - h**2) * g, h0)")
case("rnn_two_steps", "Goodfellow et al., Deep Learning", {"x": "array d", "h0": "value m", "W": "value m,m", "U": "value m,d", "g": "array m", "x2": "array d"},
     "h1 = np.tanh(W @ h0 + U @ x); h2 = np.tanh(W @ h1 + U @ x2); f = g @ h2", "h0", "W.T @ ((1 - h1**2) * (W.T @ ((1 - h2**2) * g)))")
case("embedding", "an embedding layer", {"E": "value k,d", "t": "array n labels:k", "G": "array n,d"},
     "f = (G * E[t]).sum()", "E", "np.eye(len(E))[t].T @ G")

# Norm, attention
case("batchnorm_gamma", "Ioffe and Szegedy 2015", {"X": "value n,d", "gamma": "value d", "beta": "value d", "G": "array n,d", "eps": "value positive"},
     "mu = X.mean(axis=0); var = ((X - mu) ** 2).mean(axis=0); sigma = np.sqrt(var + eps); Xh = (X - mu) / sigma; Y = gamma * Xh + beta; f = (G * Y).sum()", "gamma", "(G * Xh).sum(axis=0)")
case("batchnorm_x", "Ioffe and Szegedy 2015, simplified", {"X": "value n,d", "gamma": "value d", "beta": "value d", "G": "array n,d", "eps": "value positive"},
     "mu = X.mean(axis=0); var = ((X - mu) ** 2).mean(axis=0); sigma = np.sqrt(var + eps); Xh = (X - mu) / sigma; Y = gamma * Xh + beta; f = (G * Y).sum()", "X", "gamma / sigma * (G - G.mean(axis=0) - Xh * (G * Xh).mean(axis=0))")
case("layernorm_x", "Ba et al. 2016", {"x": "value d", "g": "array d"},
     "sigma = x.std(); y = (x - x.mean()) / sigma; f = g @ y", "x", "(g - g.mean() - y * (g * y).mean()) / sigma")
case("rmsnorm_x", "Zhang and Sennrich 2019", {"x": "value d", "g": "array d"},
     "r = np.sqrt((x**2).mean()); y = x / r; f = g @ y", "x", "(g - y * (g * y).mean()) / r")
case("attention_V", "Dao et al. 2022, appendix B", {"Q": "value n,d", "K": "value m,d", "V": "value m,k", "G": "array n,k", "dk": "value positive"},
     "S = Q @ K.T / np.sqrt(dk); A = S.softmax(axis=1); O = A @ V; f = (G * O).sum()", "V", "A.T @ G")
case("attention_Q", "Dao et al. 2022, appendix B", {"Q": "value n,d", "K": "value m,d", "V": "value m,k", "G": "array n,k", "dk": "value positive"},
     "S = Q @ K.T / np.sqrt(dk); A = S.softmax(axis=1); O = A @ V; f = (G * O).sum()", "Q", "(A * (G @ V.T - (G * O).sum(axis=1, keepdims=True))) @ K / np.sqrt(dk)")
case("attention_K", "Dao et al. 2022, appendix B", {"Q": "value n,d", "K": "value m,d", "V": "value m,k", "G": "array n,k", "dk": "value positive"},
     "S = Q @ K.T / np.sqrt(dk); A = S.softmax(axis=1); O = A @ V; f = (G * O).sum()", "K", "(A * (G @ V.T - (G * O).sum(axis=1, keepdims=True))).T @ Q / np.sqrt(dk)")

# Probability
case("gauss_mu", "Bishop, PRML", {"x": "array n", "mu": "value", "sigma": "value positive"},
     "f = (-np.log(sigma) - np.log(2 * np.pi) / 2 - (x - mu) ** 2 / (2 * sigma**2)).sum()", "mu", "(x - mu).sum() / sigma**2")
case("gauss_sigma", "Bishop, PRML", {"x": "array n", "mu": "value", "sigma": "value positive"},
     "f = (-np.log(sigma) - np.log(2 * np.pi) / 2 - (x - mu) ** 2 / (2 * sigma**2)).sum()", "sigma", "((x - mu)**2).sum() / sigma**3 - len(x) / sigma")
case("mvn_mu", "Bishop, PRML", {"x": "array d", "mu": "value d", "S": "value d,d spd"},
     "P = np.linalg.inv(S); r = x - mu; f = -np.log(np.linalg.det(S)) / 2 - r @ P @ r / 2", "mu", "P @ r")
case("mvn_cov", "Matrix Cookbook (2012)", {"x": "array d", "mu": "value d", "S": "value d,d spd"},
     "P = np.linalg.inv(S); r = x - mu; f = -np.log(np.linalg.det(S)) / 2 - r @ P @ r / 2", "S", "(P @ np.outer(r, r) @ P - P) / 2")
case("bernoulli", "Bishop, PRML", {"x": "array n binary", "mu": "value unit"},
     "f = (x * np.log(mu) + (1 - x) * np.log(1 - mu)).sum()", "mu", "(x / mu - (1 - x) / (1 - mu)).sum()")
case("entropy", "Bishop, PRML", {"p": "value k simplex"},
     "f = -(p * np.log(p)).sum()", "p", "-np.log(p) - 1")
case("kl_q", "Kullback-Leibler divergence", {"p": "array k simplex", "q": "value k simplex"},
     "f = (p * np.log(p / q)).sum()", "q", "-p / q")
case("vae_kl", "Kingma and Welling 2014, appendix B", {"mu": "value d", "logvar": "value d"},
     "f = -0.5 * (1 + logvar - mu**2 - np.exp(logvar)).sum()", "logvar", "(np.exp(logvar) - 1) / 2")

# Jacobian, hessian
case("jac_linear", "Mathematics for Machine Learning", {"A": "array n,d", "x": "value d"},
     "f = A @ x", "x", "A")
case("jac_softmax", "Bishop, PRML", {"z": "value k"},
     "p = z.softmax()", "z", "np.diag(p) - np.outer(p, p)", target="p")
case("jac_softmax_by_hand", "Bishop, PRML", {"z": "value k"},
     "e = np.exp(z); p = e / e.sum()", "z", "np.diag(p) - np.outer(p, p)", target="p")
case("jac_layer", "Goodfellow et al., Deep Learning", {"W": "array n,d", "x": "value d"},
     "h = np.tanh(W @ x)", "x", "np.diag(1 - h**2) @ W", target="h")
case("jac_unit_vector", "Matrix Cookbook (2012)", {"x": "value d"},
     "r = np.linalg.norm(x); f = x / r", "x", "np.eye(len(x)) / r - np.outer(x, x) / r**3")
case("hess_quadratic", "Matrix Cookbook (2012)", {"x": "value d", "A": "array d,d", "b": "array d"},
     "f = x @ A @ x + b @ x", "x", "A + A.T", order=2)
case("hess_least_squares", "Bishop, PRML", {"X": "array n,d", "t": "array n", "w": "value d"},
     "f = ((X @ w - t) ** 2).sum() / 2", "w", "X.T @ X", order=2)
case("hess_ridge_mean", "ridge regression", {"X": "array n,d", "t": "array n", "w": "value d", "lam": "value"},
     "f = ((X @ w - t) ** 2).mean() / 2 + lam * (w @ w) / 2", "w", "X.T @ X / len(X) + lam * np.eye(len(w))", order=2)
case("hess_logistic", "Bishop, PRML", {"X": "array n,d", "t": "array n binary", "w": "value d"},
     "z = X @ w; y = z.sigmoid(); f = -(t * np.log(y) + (1 - t) * np.log(1 - y)).sum()", "w", "X.T @ np.diag(y * (1 - y)) @ X", order=2)
case("hess_cross_entropy", "Bishop, PRML", {"z": "value k", "t": "array k one-hot"},
     "p = z.softmax(); f = -(t * np.log(p)).sum()", "z", "np.diag(p) - np.outer(p, p)", order=2)

# Recommenders, embeddings and ranking
ITEMS = {"u": "value d", "a": "array d", "b": "array d"}
case("bpr", "Rendle et al. 2009", ITEMS, "s = (u @ a - u @ b).sigmoid(); f = -np.log(s)", "u", "(s - 1) * (a - b)")
case("masked_factorisation", "Koren et al. 2009", {"U": "value n,k", "V": "value m,k", "R": "array n,m", "M": "array n,m binary", "lam": "value"},
     "D = M * (R - U @ V.T); f = (D**2).sum() / 2 + lam * (U**2).sum() / 2", "U", "-D @ V + lam * U")
case("skip_gram", "Mikolov et al. 2013", {"v": "value d", "u": "array d", "N": "array k,d"},
     "p = (u @ v).sigmoid(); q = (N @ v).sigmoid(); f = -np.log(p) - np.log(1 - q).sum()", "v", "(p - 1) * u + N.T @ q")
case("glove", "Pennington et al. 2014", {"W": "value n,d", "C": "value m,d", "F": "array n,m positive", "L": "array n,m"},
     "D = W @ C.T - L; f = (F * D**2).sum()", "W", "2 * (F * D) @ C")
case("triplet", "Schroff et al. 2015", ITEMS, "f = ((u - a)**2).sum() - ((u - b)**2).sum()", "u", "2 * (b - a)")

# Reinforcement learning
case("policy_gradient", "Sutton and Barto", {"z": "value k", "a": "array k one-hot", "G": "value"},
     "p = z.softmax(); f = G * (a * np.log(p)).sum()", "z", "G * (a - p)")
case("gaussian_policy", "Sutton and Barto", {"w": "value d", "x": "array d", "a": "value", "s": "value positive"},
     "mu = w @ x; f = -(a - mu)**2 / (2 * s**2) - np.log(s)", "w", "(a - mu) * x / s**2")
case("residual_td", "Baird 1995", {"w": "value d", "x": "array d", "x2": "array d", "r": "value", "g": "value unit"},
     "e = r + g * (w @ x2) - w @ x; f = e**2 / 2", "w", "e * (g * x2 - x)")
case("softmax_entropy", "Williams and Peng 1991", {"z": "value k"}, "p = z.softmax(); f = -(p * np.log(p)).sum()", "z", "-p * (np.log(p) + f)")
case("expected_reward", "Sutton and Barto", {"z": "value k", "q": "array k"}, "p = z.softmax(); v = p @ q; f = -v", "z", "p * (v - q)")

# Unsupervised learning
case("k_means", PRML, {"M": "value k,d", "X": "array n,d", "R": "array n,k one-hot"}, "f = ((X - R @ M)**2).sum()", "M", "-2 * R.T @ (X - R @ M)")
case("pca_lagrangian", PRML, {"u": "value d", "S": "array d,d spd", "lam": "value"}, "f = u @ S @ u + lam * (1 - u @ u)", "u", "2 * (S @ u - lam * u)")
case("nmf", "Lee and Seung 2001", {"W": "value n,k positive", "H": "value k,m positive", "V": "array n,m positive"},
     "A = W @ H; f = (A - V * np.log(A)).sum()", "H", "W.T @ (1 - V / A)")
case("ica", "Bell and Sejnowski 1995", {"W": "value d,d invertible", "x": "array d"},
     "y = (W @ x).sigmoid(); f = np.log(y * (1 - y)).sum() + np.linalg.slogdet(W)[1]", "W", "np.outer(1 - 2 * y, x) + np.linalg.inv(W).T")
case("rbm_free_energy", DL, {"W": "value m,d", "v": "array d", "c": "value m"},
     "z = W @ v + c; f = -np.log(1 + np.exp(z)).sum()", "W", "-np.outer(1 / (1 + np.exp(-z)), v)")
case("laplacian", "Belkin and Niyogi 2003", {"Y": "value n,k", "L": "array n,n spd"}, "f = np.trace(Y.T @ L @ Y)", "Y", "2 * L @ Y")
case("gram_style", "Gatys et al. 2016", {"F": "value k,n", "A": "array k,k spd"}, "G = F @ F.T; f = ((G - A)**2).sum() / 4", "F", "(G - A) @ F")
case("mixture_weights", PRML, {"w": "value k positive", "P": "array n,k positive"}, "q = P @ w; f = np.log(q).sum()", "w", "P.T @ (1 / q)")

# Kernels and Gaussian processes
case("rbf", PRML, {"x": "value d", "c": "array d", "s": "value positive"}, "f = np.exp(-((x - c)**2).sum() / (2 * s**2))", "x", "-f * (x - c) / s**2")
case("kernel_ridge", PRML, {"a": "value n", "K": "array n,n spd", "t": "array n", "lam": "value"},
     "f = ((K @ a - t)**2).sum() / 2 + lam * (a @ K @ a) / 2", "a", "K @ (K @ a - t + lam * a)")
case("svm_dual", PRML, {"a": "value n", "Q": "array n,n spd"}, "f = a.sum() - a @ Q @ a / 2", "a", "1 - Q @ a")
case("precision", PRML, {"P": "value d,d spd", "S": "array d,d spd"}, "f = np.log(np.linalg.det(P)) - np.trace(S @ P)", "P", "np.linalg.inv(P) - S")

# Robust and other losses
FIT = {"w": "value d", "X": "array n,d", "t": "array n"}
case("log_cosh", "robust regression", FIT, "r = X @ w - t; f = np.log(np.cosh(r)).sum()", "w", "X.T @ np.tanh(r)")
case("cauchy", "robust regression", FIT, "r = X @ w - t; f = np.log(1 + r**2).sum()", "w", "2 * X.T @ (r / (1 + r**2))")
case("pseudo_huber", "robust regression", FIT, "r = X @ w - t; s = np.sqrt(1 + r**2); f = (s - 1).mean()", "w", "X.T @ (r / s) / len(X)")
case("rmse", "regression", FIT, "r = X @ w - t; f = np.sqrt((r**2).mean())", "w", "X.T @ r / (len(X) * f)")
case("squared_hinge", "L2 support vector machine", {**FIT, "t": "array n signs"},
     "h = np.maximum(0, 1 - t * (X @ w)); f = (h**2).sum()", "w", "-2 * X.T @ (t * h)")
case("adaboost", "Friedman et al. 2000", {**FIT, "t": "array n signs"}, "e = np.exp(-t * (X @ w)); f = e.mean()", "w", "-X.T @ (t * e) / len(X)")
case("dice", "Milletari et al. 2016", {"p": "value n unit", "g": "array n unit"},
     "s = p @ p + g @ g; f = 2 * (p @ g) / s", "p", "2 * (g - f * p) / s")
case("distillation", "Hinton et al. 2015", {"z": "value k", "q": "array k simplex", "T": "value positive"},
     "p = (z / T).softmax(); f = -(q * np.log(p)).sum()", "z", "(p - q) / T")

# Layers
case("residual_block", "He et al. 2016", {"x": "value d", "W": "value d,d", "g": "array d"},
     "h = np.tanh(W @ x); y = x + h; f = g @ y", "x", "g + W.T @ (g * (1 - h**2))")
case("gru_gate", "Cho et al. 2014", {"a": "value d", "h": "array d", "c": "value d", "g": "array d"},
     "z = a.sigmoid(); y = (1 - z) * h + z * c; f = g @ y", "a", "g * (c - h) * z * (1 - z)")
case("lstm_cell", "Hochreiter and Schmidhuber 1997", {"c": "value d", "o": "value d unit", "g": "array d"},
     "s = np.tanh(c); h = o * s; f = g @ h", "c", "g * o * (1 - s**2)")
case("lora", "Hu et al. 2022", {"X": "array n,d", "W": "array d,m", "A": "value d,k", "B": "value k,m", "G": "array n,m"},
     "Y = X @ (W + A @ B); f = (G * Y).sum()", "A", "X.T @ G @ B.T")
case("graph_convolution", "Kipf and Welling 2017", {"A": "array n,n", "H": "array n,d", "W": "value d,k", "G": "array n,k"},
     "Z = A @ H @ W; Y = Z.relu(); f = (G * Y).sum()", "W", "(A @ H).T @ (G * (Z > 0))")
case("weight_norm", "Salimans and Kingma 2016", {"v": "value d", "s": "value", "g": "array d"},
     "r = np.linalg.norm(v); w = s * v / r; f = g @ w", "v", "s * (g - v * (g @ v) / r**2) / r")
case("reparameterisation", "Kingma and Welling 2014", {"mu": "value d", "lv": "value d", "e": "array d", "g": "array d"},
     "s = np.exp(lv / 2); z = mu + s * e; f = g @ z", "lv", "g * e * s / 2")

# Curvature
case("hess_logsumexp", "Boyd and Vandenberghe", {"z": "value k"}, "e = np.exp(z); s = e.sum(); f = np.log(s)", "z", "np.diag(e) / s - np.outer(e, e) / s**2", order=2)
case("hess_barrier", "Boyd and Vandenberghe", {"x": "value d positive", "A": "array n,d positive"},
     "s = A @ x; f = -np.log(s).sum()", "x", "A.T @ np.diag(1 / s**2) @ A", order=2)
case("hess_poisson", "generalised linear models", FIT, "z = X @ w; mu = np.exp(z); f = (mu - t * z).sum()", "w", "X.T @ np.diag(mu) @ X", order=2)
