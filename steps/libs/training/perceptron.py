"""Fitting a `Perceptron` by weighted cross-entropy."""

import numpy as np
from scipy import optimize, special

from floorholder.back_end.perceptron import Perceptron
from floorholder.common.arrays import Floats

_OPTIONS = {"maxiter": 150}


def fit_perceptron(
    inputs: Floats,
    targets: Floats,
    weights: Floats,
    units: int = 0,
    penalty: float = 1e-4,
    ensemble_size: int = 1,
    label_noise: float = 1e-6,
) -> Perceptron:
    """From inputs [M, F], targets [M] between 0 and 1, and weights [M].

    The result is the mean log odds of `ensemble_size` fits from different random starts. The
    likelihood takes a proportion `label_noise` of the targets as flipped, so that wrong labels
    have bounded influence: q = label_noise + (1 - 2 label_noise) sigmoid(log odds).
    """
    mean, scale = inputs.mean(axis=0), inputs.std(axis=0).clip(0.05)
    x = np.column_stack([(inputs - mean) / scale, np.ones(len(inputs))]).astype(np.float32)
    sample_weights, width = (weights / weights.sum()).astype(np.float32), x.shape[1]
    targets = targets.astype(np.float32)

    def unpack_parameters(parameters: Floats) -> tuple[Floats, Floats, Floats]:
        linear, hidden, output = np.split(
            parameters.astype(np.float32), [width, width * (1 + units)]
        )
        return linear, hidden.reshape(width, units), output

    # The linear part has a tenth of the penalty, so that it dominates on unseen inputs.
    penalties = np.full(width * (1 + units) + units, penalty)
    penalties[:width] /= 10

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        linear, hidden, output = unpack_parameters(parameters)
        activations = np.tanh(x @ hidden)
        log_odds = x @ linear + activations @ output
        p = special.expit(log_odds.astype(np.float64))
        q = label_noise + (1 - 2 * label_noise) * p
        errors = (
            sample_weights * (q - targets) * (1 - 2 * label_noise) * p * (1 - p) / (q * (1 - q))
        )
        errors = errors.astype(np.float32)
        hidden_gradient = x.T @ (errors[:, None] * (1 - activations**2)) * output
        gradient = np.concatenate([errors @ x, hidden_gradient.ravel(), errors @ activations])
        value = -sample_weights @ (targets * np.log(q) + (1 - targets) * np.log1p(-q))
        return float(value + penalties @ parameters**2 / 2), gradient + penalties * parameters

    fits = [
        unpack_parameters(
            optimize.minimize(compute_loss, start, jac=True, method="L-BFGS-B", options=_OPTIONS).x
        )
        for start in np.random.default_rng(0).normal(0, 0.2, (ensemble_size, len(penalties)))
    ]
    linears, hiddens, outputs = zip(*fits, strict=True)
    linear, hidden = np.mean(linears, axis=0), np.hstack(hiddens)
    output = np.concatenate(outputs) / ensemble_size
    standardization = np.diag(np.append(1 / scale, 1))
    standardization[-1, :-1] = -mean / scale
    linear, hidden = ((standardization @ matrix).astype(np.float32) for matrix in (linear, hidden))
    return Perceptron(linear, hidden, output)
