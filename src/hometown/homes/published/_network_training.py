"""Fits the cascade's networks with JAX and Optax, by the paper's losses and optimisers."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hometown.core.arrays import Arrays, Singles
from hometown.core.errors import import_extra
from hometown.homes.published._networks import HIDDEN_UNITS, Network, before_sigmoid, shapes

jax = import_extra("jax", extra="neural", needed_for="Training a cascade")
optax = import_extra("optax", extra="neural", needed_for="Training a cascade")

BATCH_PLACES = 128
PAPER_DROPOUT: dict[Network, float] = {"regression": 0.3, "classification": 0.2}

# Every call has this many steps, so that each network is compiled once whatever the data's size.
_STEPS_PER_CALL = 50
_OPTIMISERS = {"regression": optax.sgd(0.1, momentum=0.9), "classification": optax.rmsprop(0.001)}


def fit_network(
    network: Network,
    inputs: Singles,
    is_home: NDArray[np.bool_],
    *,
    dropout: float | None,
    epochs: int,
    seed: int,
) -> Arrays:
    """Homes are oversampled to half of each batch; an epoch draws as many others as there are."""
    rng = np.random.default_rng(seed)
    weights = _first_weights(network, inputs.shape[1], rng)
    state = _OPTIMISERS[network].init(weights)
    homes, others = np.flatnonzero(is_home), np.flatnonzero(~is_home)
    dropout = PAPER_DROPOUT[network] if dropout is None else dropout
    half = (_STEPS_PER_CALL, BATCH_PLACES // 2)
    for _ in range(math.ceil(epochs * len(others) / math.prod(half))):
        rows = np.hstack([rng.choice(homes, half), rng.choice(others, half)])
        stays = rng.integers(2**16, size=(*rows.shape, sum(HIDDEN_UNITS)), dtype=np.uint16) >= dropout * 2**16
        weights, state = _descend(network, weights, state, (inputs[rows], is_home[rows], stays), dropout)
    return {name: np.asarray(array) for name, array in weights.items()}


def _first_weights(network: Network, features: int, rng: np.random.Generator) -> Arrays:
    """Glorot's uniform weights, and no bias."""
    return {
        name: (rng.uniform(-1, 1, shape) * math.sqrt(6 / sum(shape)) * ("bias" not in name)).astype(
            np.float32
        )
        for name, shape in shapes(features).items()
        if name.startswith(network)
    }


@partial(jax.jit, static_argnums=0)
def _descend(network: Network, weights: Any, state: Any, batches: Any, dropout: float) -> Any:
    def one_step(fitted: Any, batch: Any) -> Any:
        weights, state = fitted
        inputs, is_home, stays = batch
        masks = jax.numpy.split(stays / (1 - dropout), np.cumsum(HIDDEN_UNITS)[:-1], axis=1)
        gradients = jax.grad(loss)(weights, network, inputs, is_home, masks)
        changes, state = _OPTIMISERS[network].update(gradients, state)
        return (optax.apply_updates(weights, changes), state), None

    return jax.lax.scan(one_step, (weights, state), batches)[0]


def loss(weights: Any, network: Network, inputs: Any, is_home: Any, dropout_masks: Any) -> Any:
    """Mean squared error for DNN-R; for DNN-C, categorical cross-entropy of its two sigmoid outputs."""
    sums = before_sigmoid(weights, network, inputs, dropout_masks)
    if network == "regression":
        return ((jax.nn.sigmoid(sums[:, 0]) - is_home) ** 2).mean()
    return optax.softmax_cross_entropy_with_integer_labels(
        jax.nn.log_sigmoid(sums), is_home.astype(int)
    ).mean()
