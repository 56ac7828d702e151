import numpy as np
import pytest

from birdfuse.recipes import load_recipe
from birdfuse.training.backend import keras
from birdfuse.training.networks import CLASSIFIER, STEM
from birdfuse.training.optimiser import Optimiser, orthogonalise

RATE = 0.01


def optimiser(name, **options):
    return Optimiser(load_recipe().fitting.model_copy(update={"optimiser": name, "weight_decay": 0}), **options)


def moves(chosen, steps=3):
    """Return how far each layer's kernel moves under the same random gradients, and the last gradients."""
    layers = [
        keras.layers.Conv2D(8, 3, use_bias=False, name=STEM),
        keras.layers.Conv2D(8, 3, use_bias=False, name="tall"),
        keras.layers.Conv2D(64, 1, use_bias=False, name="wide"),
        keras.layers.Dense(4, use_bias=False, name=CLASSIFIER),
    ]
    keras.Sequential([keras.Input((8, 8, 1)), *layers])
    kernels, rng = {layer.name: layer.kernel for layer in layers}, np.random.default_rng(0)
    before = {name: kernel.numpy() for name, kernel in kernels.items()}
    chosen.learning_rate = RATE
    for _ in range(steps):
        gradients = {name: rng.normal(size=kernel.shape).astype("f") for name, kernel in kernels.items()}
        chosen.apply(list(map(keras.ops.convert_to_tensor, gradients.values())), list(kernels.values()))
    return {name: kernel.numpy() - before[name] for name, kernel in kernels.items()}, gradients


def test_orthogonalising_keeps_the_singular_vectors_and_evens_out_the_values():
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=(40, 6)), full_matrices=False)
    matrix = (left * np.geomspace(1, 30, 6) @ right).astype(np.float32)
    core = left.T @ np.array(orthogonalise(matrix)) @ right.T
    np.testing.assert_allclose(core, np.diag(np.diag(core)), atol=1e-4)
    np.testing.assert_allclose(np.diag(core), 1, atol=0.35)


def test_no_gradient_gives_no_step():
    np.testing.assert_array_equal(orthogonalise(np.zeros((5, 3), np.float32)), 0)


@pytest.mark.parametrize(
    ("name", "adams"), [("adam", {STEM, "tall", "wide", CLASSIFIER}), ("muon", {STEM, CLASSIFIER})]
)
def test_what_muon_does_not_fit_moves_as_under_keras_adam(name, adams):
    (ours, _), (theirs, _) = moves(optimiser(name)), moves(keras.optimizers.Adam())
    assert {layer for layer in ours if np.allclose(ours[layer], theirs[layer], atol=1e-6)} == adams


@pytest.mark.parametrize(("layer", "width"), [("tall", 8), ("wide", 64)])
def test_muon_moves_a_convolution_as_keras_muon_moves_its_matrix(layer, width):
    moved, gradients = moves(optimiser("muon"), steps=1)
    gradient = gradients[layer].reshape(-1, width)
    matrix = keras.Variable(np.zeros_like(gradient))
    keras.optimizers.Muon(RATE, weight_decay=None, momentum=0.9, ns_steps=4).apply([gradient], [matrix])
    np.testing.assert_allclose(moved[layer].reshape(-1, width), matrix.numpy(), atol=1e-6)


def test_a_boost_speeds_up_the_classifier_alone():
    (plain, _), (boosted, _) = moves(optimiser("muon")), moves(optimiser("muon", classifier_boost=5))
    for layer in plain:
        np.testing.assert_allclose(boosted[layer], plain[layer] * (5 if layer == CLASSIFIER else 1), atol=1e-6)
