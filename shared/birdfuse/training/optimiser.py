"""Adam, with Muon for the convolutions if the recipe asks. Keras's own Muon takes matrices alone."""

from collections.abc import Sequence
from typing import Any

from birdfuse.recipes.records import Fitting
from birdfuse.training.backend import keras
from birdfuse.training.networks import CLASSIFIER, STEM, Tensor

ops = keras.ops
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
"""Keller Jordan's quintic, which draws every singular value to about 1 in a few steps."""
NEWTON_SCHULZ_STEPS = 4
ADAM_STEP_RMS = 0.2
"""Muon's steps are scaled to the size of Adam's, so that one learning rate and decay serve both."""


def orthogonalise(matrix: Tensor) -> Tensor:
    """Return a tall matrix with the same singular vectors, and its singular values evened out."""
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / ops.sqrt(ops.sum(ops.square(matrix)) + 1e-20)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = ops.transpose(matrix) @ matrix
        matrix = linear * matrix + matrix @ (cubic * gram + quintic * gram @ gram)
    return matrix


class Optimiser(keras.optimizers.Adam):  # type: ignore[misc]
    """Classifiers learn at `classifier_boost` times the rate of the other layers."""

    def __init__(self, settings: Fitting, classifier_boost: float = 1) -> None:
        super().__init__(weight_decay=settings.weight_decay or None)
        self.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
        self._muon, self._classifier_boost = settings.optimiser == "muon", classifier_boost

    def build(self, variables: Sequence[Any]) -> None:
        super().build(variables)
        self._layer_names = [variable.path.split("/")[-2] for variable in variables]

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        layer = self._layer_names[index]
        if not self._muon or len(variable.shape) < 4 or layer == STEM:
            super().update_step(
                gradient, variable, learning_rate * (self._classifier_boost if layer == CLASSIFIER else 1)
            )
            return
        momentum = self._momentums[index]
        self.assign_add(momentum, (gradient - momentum) * (1 - self.beta_1))
        ahead = ops.reshape(gradient * (1 - self.beta_1) + momentum * self.beta_1, (-1, variable.shape[-1]))
        rows, columns = ahead.shape
        step = orthogonalise(ahead) if rows >= columns else ops.transpose(orthogonalise(ops.transpose(ahead)))
        size = learning_rate * ADAM_STEP_RMS * max(rows, columns) ** 0.5
        self.assign_sub(variable, size * ops.reshape(step, variable.shape))
