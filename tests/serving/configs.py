"""Reads Serving's text-proto files as strictly as Serving does."""

from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig, ModelServerConfig

DEFAULT_BATCH_LIMIT = 1000
# tensorflow-serving-api lacks these messages. A star marks a repeated field.
MESSAGES = {
    "BatchingParameters": {
        "max_batch_size": "google.protobuf.Int64Value",
        "batch_timeout_micros": "google.protobuf.Int64Value",
        "max_enqueued_batches": "google.protobuf.Int64Value",
        "num_batch_threads": "google.protobuf.Int64Value",
        "thread_pool_name": "google.protobuf.StringValue",
        "enable_large_batch_splitting": "google.protobuf.BoolValue",
        "max_execution_batch_size": "google.protobuf.Int64Value",
        "allowed_batch_sizes": "*int64",
        "pad_variable_length_inputs": "bool",
    },
    "PrometheusConfig": {"enable": "bool", "path": "string"},
    "MonitoringConfig": {"prometheus_config": "PrometheusConfig"},
}


def read(message_name, path):
    file = descriptor_pb2.FileDescriptorProto(
        name="configs", syntax="proto3", dependency=[wrappers_pb2.DESCRIPTOR.name]
    )
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (field, kind) in enumerate(fields.items(), 1):
            typed = {"type": f"TYPE_{kind.lstrip('*').upper()}"} if kind.islower() else {"type_name": f".{kind}"}
            label = "LABEL_REPEATED" if kind.startswith("*") else "LABEL_OPTIONAL"
            message.field.add(name=field, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    empty = message_factory.GetMessageClass(pool.FindMessageTypeByName(message_name))()
    return text_format.Parse(Path(path).read_text() if path else "", empty)


def batch_limit(flags):
    if not flags.enable_batching:
        if flags.batching_parameters_file:
            raise SystemExit("--batching_parameters_file needs --enable_batching")
        return None
    batching = read("BatchingParameters", flags.batching_parameters_file)
    limit, allowed = batching.max_batch_size.value or DEFAULT_BATCH_LIMIT, list(batching.allowed_batch_sizes)
    last = batching.max_execution_batch_size.value if batching.enable_large_batch_splitting.value else limit
    if allowed and (allowed != sorted(set(allowed)) or allowed[-1] != last):
        raise SystemExit(f"allowed_batch_sizes must ascend and end at {last}")
    return limit


def metrics_path(flags):
    prometheus = read("MonitoringConfig", flags.monitoring_config_file).prometheus_config
    return (prometheus.path or "/monitoring/prometheus/metrics") if prometheus.enable else None


def model_configs(flags):
    if flags.model_config_file:
        config = text_format.Parse(Path(flags.model_config_file).read_text(), ModelServerConfig())
        configs = list(config.model_config_list.config)
    else:
        configs = [ModelConfig(name=flags.model_name, base_path=flags.model_base_path, model_platform="tensorflow")]
    for config in configs:
        if config.model_platform != "tensorflow" or not Path(config.base_path).is_absolute():
            raise SystemExit(f"model {config.name} needs the platform tensorflow and an absolute base path")
    return configs
