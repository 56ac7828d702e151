"""The stand-in's models: which versions are loaded, and what a request to one gets."""

import logging
from pathlib import Path

import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis.predict_pb2 import PredictResponse
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

MAX_WARMUP_RECORDS = 1000


class RefusedError(Exception):
    """Holds a status code and a message."""


class Servable:
    def __init__(self, folder, flags, batch_limit):
        self.version, self.batch_limit = int(folder.name), batch_limit
        config = tf.compat.v1.ConfigProto(
            intra_op_parallelism_threads=flags.tensorflow_intra_op_parallelism,
            inter_op_parallelism_threads=flags.tensorflow_inter_op_parallelism,
        )
        self.session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        with self.session.graph.as_default():
            self.signatures = tf.compat.v1.saved_model.load(self.session, ["serve"], str(folder)).signature_def
        warmup = folder / "assets.extra" / "tf_serving_warmup_requests"
        if flags.enable_model_warmup and warmup.exists():
            records = list(tf.compat.v1.io.tf_record_iterator(str(warmup)))
            if len(records) > MAX_WARMUP_RECORDS:
                raise ValueError("too many warm-up records")
            for record in records:
                self.predict(PredictionLog.FromString(record).predict_log.request)

    def predict(self, request, as_content=False):
        name = request.model_spec.signature_name or "serving_default"
        if name not in self.signatures:
            raise RefusedError(StatusCode.FAILED_PRECONDITION, f'Serving signature key "{name}" not found.')
        signature = self.signatures[name]
        wanted = request.output_filter or signature.outputs
        if not set(wanted) <= set(signature.outputs):
            raise RefusedError(StatusCode.INVALID_ARGUMENT, "output tensor alias not found in signature")
        fetches = {key: signature.outputs[key].name for key in wanted}
        try:
            outputs = self.session.run(fetches, self._feeds(request.inputs, signature.inputs))
        except ValueError as error:
            raise RefusedError(StatusCode.INVALID_ARGUMENT, str(error)) from error
        response = PredictResponse()
        response.model_spec.name, response.model_spec.signature_name = request.model_spec.name, name
        response.model_spec.version.value = self.version
        for key, array in outputs.items():
            tensor = response.outputs[key]
            tensor.CopyFrom(tf.make_tensor_proto(array))
            if not as_content and tensor.tensor_content:
                tensor.ClearField("tensor_content")
                tensor.float_val.extend(array.ravel().tolist())
        return response

    def _feeds(self, given, expected):
        if set(given) != set(expected):
            raise ValueError(f"inputs {sorted(given)} do not match the signature's {sorted(expected)}")
        if any(given[key].dtype != expected[key].dtype for key in given):
            raise ValueError("an input has another dtype than the signature's")
        feeds = {expected[key].name: tf.make_ndarray(tensor) for key, tensor in given.items()}
        sizes = {len(array) for array in feeds.values()}
        if self.batch_limit and len(sizes) > 1:
            raise ValueError("Batching Run() input tensors must have equal 0th-dimension size")
        if self.batch_limit and max(sizes) > self.batch_limit:
            raise ValueError(f"Task size {max(sizes)} is larger than maximum input batch size {self.batch_limit}")
        return feeds


class Manager:
    def __init__(self, flags, batch_limit):
        self.flags, self.batch_limit = flags, batch_limit
        self.loaded, self.states, self.failed = {}, {}, set()

    def poll(self, configs, starting=False):
        """Load and unload versions as the folders ask. Return whether every model has one."""
        if not all(Path(config.base_path).is_dir() for config in configs):
            return False  # One missing base path stalls every model.
        aspired = {(config.name, int(folder.name)): folder for config in configs for folder in _aspired(config)}
        self.failed &= set(aspired)
        for key in sorted(set(aspired) - set(self.loaded) - self.failed):
            self.states[key] = "LOADING"
            try:
                self.loaded[key] = Servable(aspired[key], self.flags, self.batch_limit)
                self.states[key] = "AVAILABLE"
            except Exception:
                if starting:
                    raise
                logging.exception("cannot load %s", key)
                self.failed.add(key)
                self.states[key] = "END"
        healthy = {name for name, version in aspired if (name, version) in self.loaded}
        for key in set(self.loaded) - set(aspired):
            # An old version serves on while the only versions that could replace it are broken.
            if key[0] in healthy or all(name != key[0] for name, _ in aspired):
                del self.loaded[key]
                self.states[key] = "END"
        return all(config.name in healthy for config in configs)

    def find(self, spec):
        versions = {version: found for (name, version), found in dict(self.loaded).items() if name == spec.name}
        if spec.version_label:
            raise RefusedError(
                StatusCode.INVALID_ARGUMENT, f"Unrecognized servable version label: {spec.version_label}"
            )
        version = spec.version.value if spec.HasField("version") else max(versions, default=None)
        if version not in versions:
            raise RefusedError(StatusCode.NOT_FOUND, f"Servable not found for request: {spec.name}, {version}")
        return versions[version]


def _aspired(config):
    folders = sorted((p for p in Path(config.base_path).iterdir() if p.name.isdigit()), key=lambda p: int(p.name))
    policy = config.model_version_policy
    if policy.HasField("specific"):
        return [folder for folder in folders if int(folder.name) in policy.specific.versions]
    return folders if policy.HasField("all") else folders[-(policy.latest.num_versions or 1) :]
