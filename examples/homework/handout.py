"""Homework: backpropagation by hand. Fill in each function, in plain NumPy.

Mark your answers with `python grade.py handout.py`. In questions 1 to 3 a function may take any
of the names in its question, and no others.
"""


def question_1(x, y, t):
    """A logistic neuron: z = w*x + b, y = 1/(1 + exp(-z)), E = (t - y)**2 / 2. Give dE/dw."""
    raise NotImplementedError


def question_2(X, y, t):
    """A linear neuron, one case to a row: y = X @ w, E = mean((t - y)**2) / 2. Give dE/dw."""
    raise NotImplementedError


def question_3(p, t):
    """One-hot targets t: p = softmax(z) along each row, E = -sum(t * log(p)). Give dE/dz."""
    raise NotImplementedError


def question_4(g, X, W, b):
    """A layer: h = tanh(X @ W + b). Given g = dE/dh, return dE/dX, dE/dW and dE/db."""
    raise NotImplementedError
