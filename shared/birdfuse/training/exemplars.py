"""A second opinion beside each SFIM's classifier: votes from training windows, by how like them a window is.

A classifier learns a thin species' few windows by heart, and then ranks the unheard ones poorly. Kernel ridge
regression on the same features does better there. It is fitted in closed form, by Nystrom's method.
"""

from typing import Any

import numpy as np
import scipy.linalg
from scipy.special import expit

from birdfuse.recipes import Recipe
from birdfuse.records import Floats
from birdfuse.training.backend import keras
from birdfuse.training.targets import UNKNOWN, Targets

AXES = 128
"""Windows are compared along this many principal axes of the features."""
WHITENING = 1 / 8
"""The power of its variance that each axis is divided by; a half would whiten in full."""
LEAST_EXEMPLARS_PER_CLASS = 10
"""With fewer, votes are too weak to carry a window over a threshold, so the classifier is left alone."""
SHARPNESS = 1.5
RIDGE = 1.0
JITTER = 1e-4
"""Keeps the equations solvable when two exemplars are the same."""
# A result is CLASSIFIER_SHARE * logit + VOTE_GAIN * (vote - EVEN_VOTE), where a vote runs from about 0 to 1.
CLASSIFIER_SHARE, VOTE_GAIN, EVEN_VOTE = 0.25, 10, 0.45


def has_voters(recipe: Recipe, classes: int) -> bool:
    fuses_sigmoids = (recipe.fusion.mode, recipe.fitting.loss) == ("re-fuse", "sigmoid")
    return fuses_sigmoids and recipe.fusion.exemplars >= LEAST_EXEMPLARS_PER_CLASS * classes


def build_voter(name: str, feature_width: int, exemplars: int, classes: int) -> Any:
    """Return a network from an SFIM's features and logits to its result."""
    features, logits = keras.Input((feature_width,)), keras.Input((classes,))
    position = keras.layers.UnitNormalization()(keras.layers.Dense(min(AXES, feature_width))(features))
    votes = keras.layers.Dense(classes)(keras.layers.Dense(exemplars, "exponential")(position))
    return keras.Model([features, logits], CLASSIFIER_SHARE * logits + votes, name=f"voter_{name}")


def fit_voter(voter: Any, features: Floats, logits: Floats, targets: Targets) -> None:
    """The windows must be in random order: the first ones become the exemplars."""
    axes_count, exemplars_count = voter.weights[2].shape
    mean = features.mean(axis=0, dtype=np.float64)
    centred = features - mean
    variances, axes = (each[..., -axes_count:] for each in np.linalg.eigh(centred.T @ centred / len(centred)))
    axes = axes / (variances.clip(0) + 1e-6) ** WHITENING
    positions = centred @ axes
    positions /= np.linalg.norm(positions, axis=1, keepdims=True) + 1e-12
    chosen = np.arange(exemplars_count) % len(positions)
    likeness = np.exp(SHARPNESS * (positions @ positions[chosen].T - 1))
    # Where the labels are silent, the classifier's opinion stands in, so that nothing is taught as absent.
    wanted = np.where(targets == UNKNOWN, expit(logits), targets)
    equations = likeness.T @ likeness + RIDGE * likeness[chosen] + JITTER * np.eye(exemplars_count)
    votes = scipy.linalg.solve(equations, likeness.T @ wanted, assume_a="pos")
    layers = (
        (axes, -mean @ axes),
        (SHARPNESS * positions[chosen].T, np.full(exemplars_count, -SHARPNESS)),
        (VOTE_GAIN * votes, np.full(targets.shape[1], -VOTE_GAIN * EVEN_VOTE)),
    )
    voter.set_weights([array for kernel_and_bias in layers for array in kernel_and_bias])
