"""Runs a deployment's containers as local processes, with only addresses and paths rewritten."""

import contextlib
import functools
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import grpc
import httpx

from birdfuse_services.client import Client
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.servers import HOST, Child
from birdfuse_services.jobs.settings import PREFIX, Settings
from tests.deploy.tools import ROOT, reserve_port, run, tool
from tests.service.stack import wait_until

ANY_ADDRESS = "0.0.0.0"
KNOWN_SETTINGS = {PREFIX + name.upper() for name in (*Settings.model_fields, "url", "token")}
PORT_NAMES = ("-p", "--port", "BIRDFUSE_MONITOR_PORT")
GRPC_SERVING = b"\x08\x01"


class Rehearsal(contextlib.ExitStack):
    """Each pod's ports become free ones on loopback. An address that the network forbids becomes a closed port."""

    def __init__(self, plan, images, folder):
        super().__init__()
        self.plan, self._images, self._folder = plan, images, folder
        self.children, self._ready = {}, set()
        self.port = functools.cache(lambda pod, number: reserve_port(self))

    def address(self, source, host, port):
        return f"{HOST}:{self.port(*self.plan.route(source, host, port) or (None, 0))}"

    def client(self, token=None):
        token = token or self.plan.containers["api"].environment["BIRDFUSE_TOKEN"]
        return self.enter_context(Client(f"http://{self.address(None, 'api', 8000)}", token))

    def backend(self):
        return Backend.open(Settings.load(self._environment(self.plan.containers["api"])))

    def start(self, *names):
        """Start containers, and those that they wait for, and wait until their probes pass."""
        names = [name for name in dict.fromkeys(names) if name not in self._ready]
        if earlier := [earlier for name in names for earlier in self.plan.containers[name].after]:
            self.start(*earlier)
        names = [name for name in names if name not in self._ready]
        for name in names:
            self.children[name] = self.launch(name)
        for name in names:
            wait_until(lambda name=name: self._is_ready(name) or time.sleep(0.3), f"{name} to be ready", 400)
            self._ready.add(name)

    def stop(self, *names):
        for name in names:
            self.children[name].stop(120)
            self._ready.discard(name)

    def launch(self, name, container=None):
        container = container or self.plan.containers[name]
        words = [*(container.entrypoint or []), *container.arguments]
        # Other pods, and the kubelet, could not reach a server on loopback.
        assert not {"--port", "--address"} & set(words) or ANY_ADDRESS in " ".join(words), f"{name} is unreachable"
        command = self._program(container, self._words(container, words))
        child = Child(name, command, self._environment(container), self._folder / f"{name}.log")
        self.callback(child.kill)
        child.start()
        return child

    def smoke(self, *arguments):
        """Run the smoke script as the docs do: through the standard input of Python in the API's container."""
        api = self.plan.containers["api"]
        variables = self._environment(api) | {"BIRDFUSE_URL": self.client().url}
        script = (ROOT / "deploy" / "smoke.py").read_text()
        return run("python", "-", "--timeout", 400, *arguments, input=script, env=variables, cwd=self._folder)

    def _program(self, container, words):
        match container.image.partition(":")[0]:
            case "redis":
                return [tool(words[0]), *words[1:]]
            case "pgsty/silo":
                assert container.environment["MINIO_UPDATE"] == "off"
                return [tool("minio"), *words]
            case "tensorflow/serving":
                assert words[0] == "tensorflow_model_server"
                return ["env", f"PYTHONPATH={ROOT}", sys.executable, "-m", "tests.serving.stand_in", *words[1:]]
        return words if container.entrypoint else ["birdfuse", *words]

    def _environment(self, container):
        given = container.environment
        unknown = {name for name in given if name.startswith(PREFIX)} - KNOWN_SETTINGS
        assert not unknown, f"birdfuse has no setting {unknown}"
        assert "BIRDFUSE_MONITOR_PORT" not in given or given["BIRDFUSE_MONITOR_HOST"] == ANY_ADDRESS
        variables = {name: self._rewrite(container, value, name) for name, value in given.items()}
        for name, value in variables.items():
            assert not (value and name.endswith(("_URL", "_ADDRESS"))) or f"{HOST}:" in value, f"{name} leads outside"
        programs = Path(tool("redis-cli")).parent if ":" in container.image else self._images.programs(container.image)
        # These choose BLAS's kernels, and so its rounding, which must be that of the `identify` compared with.
        variables |= {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}
        variables["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"
        scratch = self._mount(container, "/tmp") if "/tmp" in container.mounts else self._folder
        return variables | {"HOME": str(scratch), "TMPDIR": str(scratch)}

    def _words(self, container, words):
        return [self._rewrite(container, word, before) for before, word in zip(["", *words], words, strict=False)]

    def _rewrite(self, container, text, name):
        def own_port(number):
            return str(self.port(container.pod, int(number)))

        def address(match):
            host, separator, port = match.groups()
            if host in (HOST, ANY_ADDRESS):
                return f"{HOST}{separator}{own_port(port)}"
            return self.address(container.pod, host, int(port))

        if name in PORT_NAMES:
            return own_port(text)
        text = re.sub(r"(?<=port=)\d+", lambda match: own_port(match[0]), text)
        text = re.sub(r"([\w.-]+)([:/])(\d{4})\b", address, text).replace(ANY_ADDRESS, HOST)
        return re.sub(r"(?:^|(?<==))/\w+", lambda match: str(self._mount(container, match[0])), text)

    def _mount(self, container, path):
        assert path in container.mounts, f"{path} is no volume, and the root is read-only"
        source = container.mounts[path]
        if isinstance(source, Path):
            return source
        folder = self._folder / (source if isinstance(source, str) else f"{container.pod}-files")
        folder.mkdir(exist_ok=True)
        for name, text in source.items() if isinstance(source, dict) else ():
            (folder / name).write_text(text)
        return folder

    def _is_ready(self, name):
        container, child = self.plan.containers[name], self.children[name]
        if not child.running:
            assert (container.exits, child.process.returncode) == (True, 0), f"{name} ended: {child.log.read_text()}"
            return True
        return not container.exits and all(self._passes(container, probe) for probe in container.probes)

    def _passes(self, container, probe):
        ((kind, how),) = probe.items()
        if kind == "exec":
            command, variables = self._words(container, how["command"]), self._environment(container)
            result = subprocess.run(command, env=variables, capture_output=True, text=True)
            assert "Error 404" not in result.stderr, f"{container.pod}'s probe found no such path"
            return result.returncode == 0
        port = self.port(container.pod, how["port"])
        with contextlib.suppress(OSError, httpx.TransportError, grpc.RpcError):
            socket.create_connection((HOST, port), 30).close()
            if kind == "httpGet":
                status = httpx.get(f"http://{HOST}:{port}{how['path']}", trust_env=False, timeout=30).status_code
                assert status not in (401, 404), f"{container.pod}'s probe found no such path"
                return status == 200
            if kind == "grpc":
                with grpc.insecure_channel(f"{HOST}:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
                    return channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=30) == GRPC_SERVING
            return True
        return False
