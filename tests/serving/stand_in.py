"""Stands in for `tensorflow_model_server`, which no package registry holds: `python -m tests.serving.stand_in`.

It takes that program's flags and config files, and answers the official gRPC stubs from the real SavedModel in a
session. It listens on loopback only, and applies the batch limit but merges no requests.
"""

import argparse
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import tensorflow as tf
from google.protobuf import json_format
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse, ModelVersionStatus

from tests.serving.configs import batch_limit, metrics_path, model_configs
from tests.serving.servables import Manager, RefusedError

FLAGS = {
    "port": 8500,
    "rest_api_port": 0,
    "model_name": "default",
    "model_base_path": "",
    "model_config_file": "",
    "model_config_file_poll_wait_seconds": 0,
    "file_system_poll_wait_seconds": 1,
    "max_num_load_retries": 5,
    "enable_batching": False,
    "batching_parameters_file": "",
    "monitoring_config_file": "",
    "enable_model_warmup": True,
    "enable_grpc_healthcheck_service": False,
    "enable_serialization_as_tensor_content": False,
    "grpc_channel_arguments": "",
    "grpc_max_threads": 8,
    "tensorflow_intra_op_parallelism": 0,
    "tensorflow_inter_op_parallelism": 0,
    "per_process_gpu_memory_fraction": 0.0,
}


def parse_flags():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name, default in FLAGS.items():
        if isinstance(default, bool):
            truth = {"true": True, "1": True, "false": False, "0": False}
            parser.add_argument(f"--{name}", default=default, nargs="?", const=True, type=truth.__getitem__)
        else:
            parser.add_argument(f"--{name}", default=default, type=type(default))
    flags, loose = parser.parse_known_args()
    if loose:
        parser.error(f"unknown flags: {loose}")
    return flags


class Service(prediction_service_pb2_grpc.PredictionServiceServicer, model_service_pb2_grpc.ModelServiceServicer):
    def __init__(self, manager, flags):
        self.manager, self.flags = manager, flags

    def Predict(self, request, context):  # noqa: N802
        try:
            servable = self.manager.find(request.model_spec)
            return servable.predict(request, self.flags.enable_serialization_as_tensor_content)
        except RefusedError as refusal:
            context.abort(*refusal.args)
        except tf.errors.OpError as error:
            context.abort(next(code for code in grpc.StatusCode if code.value[0] == error.error_code), error.message)

    def GetModelStatus(self, request, context):  # noqa: N802
        spec = request.model_spec
        status = self.status(spec.name, spec.version.value if spec.HasField("version") else None)
        return status or context.abort(grpc.StatusCode.NOT_FOUND, f"Could not find any versions of model {spec.name}")

    def status(self, name, version=None):
        states = [
            ModelVersionStatus(version=number, state=state)
            for (model, number), state in dict(self.manager.states).items()
            if model == name and version in (None, number)
        ]
        return GetModelStatusResponse(model_version_status=states) if states else None


def serve_rest(service, port, metrics):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status = self.path.startswith("/v1/models/") and service.status(self.path.removeprefix("/v1/models/"))
            self.send_response(200 if status or self.path == metrics else 404)
            self.end_headers()
            self.wfile.write(json_format.MessageToJson(status, True).encode() if status else b"")

    threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever, daemon=True).start()


def serve_grpc(service, flags):
    pairs = (argument.split("=") for argument in flags.grpc_channel_arguments.split(",") if argument)
    options = [(key, int(value) if value.isdigit() else value) for key, value in pairs]
    options.append(("grpc.max_receive_message_length", 2**31 - 1))
    server = grpc.server(ThreadPoolExecutor(flags.grpc_max_threads), options=options)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(service, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(service, server)
    if flags.enable_grpc_healthcheck_service:
        serving = grpc.unary_unary_rpc_method_handler(lambda request, context: b"\x08\x01")  # status: SERVING
        health = grpc.method_handlers_generic_handler("grpc.health.v1.Health", {"Check": serving})
        server.add_generic_rpc_handlers([health])
    server.add_insecure_port(f"127.0.0.1:{flags.port}")
    server.start()
    return server


def main():
    flags = parse_flags()
    metrics, configs = metrics_path(flags), model_configs(flags)
    manager = Manager(flags, batch_limit(flags))
    # The ports open only once every model has loaded, and a version that fails to load stops the start.
    while not manager.poll(configs, starting=True):
        time.sleep(1)
    service = Service(manager, flags)
    server = serve_grpc(service, flags)
    if flags.rest_api_port:
        serve_rest(service, flags.rest_api_port, metrics)
    read_at = time.monotonic()
    while server.wait_for_termination(flags.file_system_poll_wait_seconds or None):
        if 0 < flags.model_config_file_poll_wait_seconds <= time.monotonic() - read_at:
            configs, read_at = model_configs(flags), time.monotonic()
        manager.poll(configs)


if __name__ == "__main__":
    main()
