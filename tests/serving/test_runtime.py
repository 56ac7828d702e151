"""The Serving runtime, and what it assumes of Serving. docs/model-service.md says how to use a real server."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from birdfuse.atomic import staged
from birdfuse.errors import ModelError
from birdfuse.models import Model, OnnxRuntime
from birdfuse_services.jobs.errors import OutageError
from birdfuse_services.jobs.model_records import ModelVersion
from birdfuse_services.jobs.servers import HOST, free_ports
from tests.service.stack import wait_until
from tests.serving.server import StandIn

NAME = "birdfuse_test"
REAL_ADDRESS = os.environ.get("BIRDFUSE_TEST_SERVING_ADDRESS")


@pytest.fixture(scope="module")
def model(synthetic_model):
    return Model.load(synthetic_model)


@pytest.fixture(scope="module")
def base_path(tmp_path_factory):
    return Path(os.environ["BIRDFUSE_TEST_SERVING_BASE_PATH"]) if REAL_ADDRESS else tmp_path_factory.mktemp(NAME)


@pytest.fixture(scope="module")
def add_version(model, base_path):
    def add():
        number = 1 + max((int(path.name) for path in base_path.glob("[0-9]*")), default=0)
        with staged(base_path / str(number)) as draft:
            shutil.copytree(model.folder / "saved_model", draft)
        return ModelVersion(name=NAME, version=number)

    return add


@pytest.fixture(scope="module")
def address(base_path, add_version, tmp_path_factory, request):
    add_version()
    if REAL_ADDRESS:
        yield REAL_ADDRESS
        return
    with StandIn(
        tmp_path_factory.mktemp("serving"), f"--model_name={NAME}", f"--model_base_path={base_path}"
    ) as server:
        server.start()
        request.getfixturevalue("serving")  # Both import TensorFlow, side by side.
        server.wait_until_listening()
        yield server.address


@pytest.fixture(scope="module")
def serving():
    """Imported here so that collecting the tests does not import TensorFlow."""
    from birdfuse_services.fusion import serving

    return serving


@pytest.fixture
def version(address, serving, base_path, model):
    """The newest version, once it is loaded."""
    newest = ModelVersion(name=NAME, version=max(int(path.name) for path in base_path.glob("[0-9]*")))
    serving.ServingRuntime(address, newest, model.manifest, patience_s=180).fuse(images_for(model, 1))
    return newest


@pytest.fixture
def predict(address):
    import grpc
    from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield lambda request: PredictionServiceStub(channel).Predict(request, timeout=120)


def images_for(model, count):
    rng = np.random.default_rng(0)
    return {c.plugin: rng.integers(0, 256, (count, *c.shape), np.uint8) for c in model.manifest.channels}


@pytest.mark.parametrize("count", [0, 1, 300])
def test_scores_agree_with_onnx(address, serving, version, model, count):
    images = images_for(model, count)
    scores = serving.ServingRuntime(address, version, model.manifest).fuse(images)
    assert (scores.dtype, scores.shape) == (np.float32, (count, len(model.manifest.species)))
    np.testing.assert_allclose(scores, OnnxRuntime(model, "float32").fuse(images), atol=0.001)


def test_the_sfims_and_the_head_compose_to_the_whole(serving, predict, version, model):
    import tensorflow as tf

    def call(signature, inputs, output):
        request = serving.predict_request(version, inputs)
        request.model_spec.signature_name, request.output_filter[:] = signature, [output]
        response = predict(request)
        assert response.model_spec.version.value == version.version
        return tf.make_ndarray(response.outputs[output])

    images = images_for(model, 3)
    results = {name: call(f"sfim_{name}", {name: tensor}, "result") for name, tensor in images.items()}
    np.testing.assert_allclose(call("head", results, "scores"), call("serving_default", images, "scores"), atol=1e-5)


def test_a_wrong_request_is_not_taken_for_an_outage(address, serving, version, model, monkeypatch):
    def refused(images, code):
        with pytest.raises(ModelError, match=code):
            serving.ServingRuntime(address, version, model.manifest).fuse(images)

    refused(dict(list(images_for(model, 1).items())[1:]), "INVALID_ARGUMENT")
    monkeypatch.setattr(serving, "batch_windows", lambda manifest: serving.MAX_BATCH_WINDOWS + 1)
    refused(images_for(model, serving.MAX_BATCH_WINDOWS + 1), "INVALID_ARGUMENT")
    monkeypatch.setattr(serving, "SIGNATURE", "another")
    refused(images_for(model, 1), "FAILED_PRECONDITION")


def test_scores_for_other_species_are_refused(address, serving, version, model):
    manifest = model.manifest.model_copy(update={"species": model.manifest.species[:1]})
    with pytest.raises(ModelError, match=r"not \(1, 1\)"):
        serving.ServingRuntime(address, version, manifest).fuse(images_for(model, 1))


def test_a_request_waits_for_its_version_and_never_gets_another(address, serving, version, model, add_version):
    def fuse(wanted, patience_s):
        return serving.ServingRuntime(address, wanted, model.manifest, patience_s).fuse(images_for(model, 1))

    def is_unloaded(wanted):
        try:
            fuse(wanted, 0)
        except OutageError as error:
            return "has not loaded" in str(error)

    coming = ModelVersion(name=NAME, version=version.version + 1)
    assert is_unloaded(coming)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(fuse, coming, 180)
        assert add_version() == coming
        assert len(waiting.result()) == 1
    wait_until(lambda: is_unloaded(version), "the older version to go")


def test_an_absent_server_is_an_outage_that_is_waited_for_only_once(serving, model, monkeypatch):
    version = ModelVersion(name=NAME, version=1)
    runtime = serving.ServingRuntime(f"{HOST}:{free_ports(1)[0]}", version, model.manifest, patience_s=0.2)
    with pytest.raises(OutageError, match="cannot be reached"):
        runtime.fuse(images_for(model, 1))
    monkeypatch.delattr(serving, "random")  # Only a pause needs it.
    with pytest.raises(OutageError, match="cannot be reached"):
        runtime.fuse(images_for(model, 1))
