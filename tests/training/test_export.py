"""Every form of a model gives the same scores."""

import numpy as np
import pytest
import soundfile
import tensorflow as tf

from birdfuse import synthetic
from birdfuse.models import Model, OnnxRuntime
from birdfuse.pipeline import draw, plan_file, segment
from birdfuse.training.export import with_saved_model
from birdfuse.training.networks import Networks


@pytest.fixture(scope="module", params=["synthetic", "starter"])
def model(request, tmp_path_factory):
    if request.param == "synthetic":
        return Model.load(request.getfixturevalue("synthetic_model"))
    exported = with_saved_model(Model.load(), tmp_path_factory.mktemp("starter") / "model")
    assert exported.manifest.fingerprint == Model.load().manifest.fingerprint
    return exported


@pytest.fixture(scope="module")
def images(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("audio") / "a.wav"
    calls = [(1.5 * number, number % 4) for number in range(8)]
    soundfile.write(path, synthetic.soundscape(13, calls, np.random.default_rng(5)), 48_000)
    (span,) = plan_file("a.wav", path, model.manifest.recipe, 600)
    windows = segment(span, path, model.manifest.recipe).windows
    return {plugin.name: draw(windows, plugin) for plugin in model.open_plugins()}


@pytest.fixture(scope="module")
def keras_scores(model, images):
    networks = Networks.load(model)
    scores = np.array(networks.scores(networks.whole()(images)[0], len(model.manifest.species)))
    assert scores.max() > 20 * scores.min()
    return scores


def test_onnx_agrees_with_keras(model, images, keras_scores):
    np.testing.assert_allclose(OnnxRuntime(model, "float32").fuse(images), keras_scores, atol=1e-4)


def test_int8_stays_near_keras(model, images, keras_scores):
    runtime = OnnxRuntime(model, "int8")
    assert runtime.name == "onnx-int8"
    np.testing.assert_allclose(runtime.fuse(images), keras_scores, atol=0.15)


def test_the_saved_model_agrees_with_keras_when_loaded_as_serving_loads_it(model, images, keras_scores):
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], str(model.folder / "saved_model")).signature_def

        def call(name, inputs, output):
            feed = {signatures[name].inputs[key].name: value for key, value in inputs.items()}
            return session.run(signatures[name].outputs[output].name, feed)

        np.testing.assert_allclose(call("serving_default", images, "scores"), keras_scores, atol=1e-4)
        results = {name: call(f"sfim_{name}", {name: tensor}, "result") for name, tensor in images.items()}
        np.testing.assert_allclose(call("head", results, "scores"), keras_scores, atol=1e-4)
