"""Starts the stand-in as a process."""

import os
import socket
import sys
from pathlib import Path

import httpx

from birdfuse_services.jobs.servers import HOST, Child, free_ports
from tests.service.stack import wait_until

BATCHING = "max_batch_size { value: 128 }\nbatch_timeout_micros { value: 1000 }\nallowed_batch_sizes: [32, 128]\n"


class StandIn(Child):
    def __init__(self, folder, *flags):
        self.port, self.rest_port = free_ports(2)
        self.address = f"{HOST}:{self.port}"
        (folder / "batching.config").write_text(BATCHING)
        command = [sys.executable, "-m", "tests.serving.stand_in", f"--port={self.port}", *flags]
        command += [f"--rest_api_port={self.rest_port}", "--enable_batching"]
        command += [f"--batching_parameters_file={folder / 'batching.config'}"]
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
        super().__init__("serving", command, environment, folder / "serving.log")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(0)

    def wait_until_listening(self):
        def listening():
            assert self.running, self.log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex((HOST, self.rest_port)) == 0

        wait_until(listening, "the Serving stand-in")

    def wait_until_unloaded(self, name, version):
        def unloaded():
            reply = httpx.get(f"http://{HOST}:{self.rest_port}/v1/models/{name}", trust_env=False, timeout=60)
            return {"version": str(version), "state": "END"} in reply.json()["model_version_status"]

        wait_until(unloaded, f"{name}:{version} to be unloaded")
