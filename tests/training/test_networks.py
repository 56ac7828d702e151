import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score, log_loss

from birdfuse.models import Channel
from birdfuse.recipes import load_recipe
from birdfuse.spectrograms import create_plugin
from birdfuse.training.backend import keras
from birdfuse.training.fitting import window_map
from birdfuse.training.losses import loss_for, masked_sigmoid
from birdfuse.training.networks import Networks, WeightedSum, build_sfim

PAPER = load_recipe("paper")


def test_the_papers_sfim_has_table_2s_layers():
    plugin = create_plugin("stft", PAPER.channels[0].parameters, PAPER.rate_hz, PAPER.window_samples)
    sfim = build_sfim(Channel.describe(plugin), PAPER, 18)
    convolutions = [
        (layer.output.shape[1:], layer.strides[0])
        for layer in sfim.layers
        if isinstance(layer, keras.layers.Conv2D) and layer.kernel_size == (3, 3)
    ]
    expected = [((224, 224, 32), 1)] * 5
    for shape in (112, 112, 64), (56, 56, 128), (28, 28, 256):
        expected += [(shape, 2)] + [(shape, 1)] * 5
    assert convolutions == expected
    assert (sfim.input_shape, sfim.output_shape) == ((None, 224, 224, 3), (None, 18))
    assert sum(isinstance(layer, keras.layers.Add) for layer in sfim.layers) == 11


def test_the_weighted_loss_worked_by_hand():
    # Three windows of class 0 and one of class 1: beta is 3/4 and 1/4, so eta is 1/3 and 3.
    loss = loss_for(PAPER, np.array([[1, 0], [1, 0], [1, 0], [0, 1]]))
    values = loss(np.array([[1, 0], [0, 1]]), np.log(np.array([[0.8, 0.2], [0.9, 0.1]], np.float32)))
    np.testing.assert_allclose(values, [3 / 4 * 1 / 3 * 0.2231436, 1 / 4 * 3 * 2.3025851], rtol=1e-5)


def test_the_sigmoid_loss_is_log_loss_over_the_known_classes():
    logits = np.array([[2, -1, 50]], np.float32)
    expected = log_loss([1, 0], 1 / (1 + np.exp(-logits[0, :2])), normalize=False)
    np.testing.assert_allclose(masked_sigmoid(0)(np.array([[1, 0, -1]]), logits), [expected], rtol=1e-5)


def test_window_map_is_balanced_accuracy():
    rng = np.random.default_rng(0)
    truth, logits = rng.choice(3, 200, p=[0.7, 0.2, 0.1]), rng.normal(size=(200, 3))
    assert window_map(np.eye(3)[truth], logits) == pytest.approx(balanced_accuracy_score(truth, logits.argmax(axis=1)))


def test_fusion_is_equation_1():
    vectors = list(np.random.default_rng(0).normal(size=(3, 2, 5)).astype(np.float32))
    layer = WeightedSum()
    layer(vectors)
    layer.set_weights([np.array([3, -1, 0.5])])
    np.testing.assert_allclose(layer(vectors), np.average(vectors, 0, softmax([3, -1, 0.5])), atol=1e-6)


@pytest.mark.parametrize(("mode", "width"), [("re-fuse", 7), ("fe-fuse", 512)])
def test_the_head_fuses_results_or_features_through_two_dense_layers(mode, width):
    recipe = load_recipe()
    recipe = recipe.model_copy(update={"fusion": recipe.fusion.model_copy(update={"mode": mode})})
    networks = Networks.build(recipe, [Channel.describe(create_plugin("mel", {}, 24_000, 7200))], 7)
    assert networks.feeder("mel").output_shape == networks.head.input["mel"].shape == (None, width)
    assert sum(isinstance(layer, keras.layers.Dense) for layer in networks.head.layers) == 2
