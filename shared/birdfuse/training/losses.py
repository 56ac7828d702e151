"""The two losses. Each takes targets and logits, `[windows, classes]`, and gives one value per window."""

from collections.abc import Callable

import numpy as np

from birdfuse.recipes import Recipe
from birdfuse.records import Floats
from birdfuse.training.backend import keras
from birdfuse.training.networks import Tensor
from birdfuse.training.targets import PRESENT, UNKNOWN, Targets

Loss = Callable[[Tensor, Tensor], Tensor]
ops = keras.ops


def loss_for(recipe: Recipe, training_targets: Targets) -> Loss:
    if recipe.fitting.loss == "sigmoid":
        return masked_sigmoid(recipe.augmentation.label_smoothing if recipe.augmentation else 0)
    counts = (training_targets == PRESENT).sum(axis=0)
    return weighted_cross_entropy((counts / counts.sum()).astype(np.float32))


def weighted_cross_entropy(class_shares: Floats) -> Loss:
    """The paper's equations 2 to 4, with `class_shares` as beta. Keras takes the mean over the batch."""
    beta = np.maximum(class_shares, np.float32(1e-9))
    eta = (1 - beta) / beta

    def loss(targets: Tensor, logits: Tensor) -> Tensor:
        own = ops.cast(ops.equal(targets, PRESENT), "float32")
        log_p = ops.log_softmax(logits)
        entropy = -eta * own * log_p - (1 - own) * ops.log(ops.maximum(1 - ops.exp(log_p), 1e-7))
        # Equation 4 takes each window's term for its own class alone.
        return ops.sum(own * beta * entropy, axis=1)

    return loss


def masked_sigmoid(smoothing: float) -> Loss:
    """A yes or no for each class, so that species may overlap. Unknown classes teach nothing."""

    def loss(targets: Tensor, logits: Tensor) -> Tensor:
        wanted = ops.cast(ops.equal(targets, PRESENT), "float32") * (1 - smoothing)
        known = ops.cast(ops.not_equal(targets, UNKNOWN), "float32")
        return ops.sum(known * (ops.softplus(logits) - wanted * logits), axis=1)

    return loss
