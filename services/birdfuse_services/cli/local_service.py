"""The whole service as child processes of this one."""

import contextlib
import fcntl
import math
import os
import secrets
import shlex
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from birdfuse.errors import DataError
from birdfuse.local.pool import count_workers
from birdfuse.spectrograms.registry import installed_plugins
from birdfuse_services.client import Client
from birdfuse_services.jobs.backend import OUTAGES, Backend
from birdfuse_services.jobs.ledger import Ledger
from birdfuse_services.jobs.registry import Registry
from birdfuse_services.jobs.servers import HOST, Child, free_ports, local_servers, minio_is_ready, write_private
from birdfuse_services.jobs.settings import Settings
from birdfuse_services.jobs.store import Store
from birdfuse_services.jobs.tasks import FUSION, SEGMENT, spectrogram_queue

SOURCE_BUCKET = "audio"
MAX_UPLOAD_BYTES = 2**40
"""MinIO takes far more in one request than S3 does."""
START_LIMIT_S = 180
STOP_GRACE_S = 30
RESTART_INTERVAL_S = 2


class LocalService(contextlib.ExitStack):
    """Runs from `start` until the block ends."""

    def __init__(self, data: Path, port: int) -> None:
        super().__init__()
        self.data, self.port, self.url = data.absolute(), port, f"http://{HOST}:{port}"
        self.servers: list[Child] = []
        self.services: list[Child] = []

    def start(self) -> None:
        self._take_folder()
        self.token = os.environ.get("BIRDFUSE_TOKEN", "").strip() or self._kept("token", secrets.token_hex(24))
        if "," in self.token:
            raise DataError("BIRDFUSE_TOKEN must not hold a comma")
        client = self.enter_context(Client(self.url, self.token, patience_s=0))
        environment = self._start_servers()
        self.backend = Backend.open(Settings.load(environment))
        self._await(lambda: minio_is_ready(self.backend.settings.store_url))
        for store in (self.backend.store, Store(self.backend.settings, SOURCE_BUCKET)):
            self._await(store.create)
        self._await(self.backend.redis.ping)
        roles = dict(_roles(self.port, self.data))
        shutil.rmtree(scratch := self.data / "scratch", ignore_errors=True)
        scratch.mkdir()
        inherited = {"BIRDFUSE_MAX_UPLOAD_BYTES": str(MAX_UPLOAD_BYTES), **os.environ, "TMPDIR": str(scratch)}
        for (name, arguments), monitor_port in zip(roles.items(), free_ports(len(roles)), strict=True):
            command = [sys.executable, "-P", "-m", "birdfuse_services.cli", *arguments]
            variables = inherited | environment | {"BIRDFUSE_MONITOR_PORT": str(monitor_port)}
            self.services.append(Child(name, command, variables, self.data / "logs" / f"{name}.log"))
        self._launch(self.services)
        self._await(lambda: client.request("GET", f"{self.url}/readyz"))
        ledger = Ledger(self.backend)
        for queue in (SEGMENT, FUSION, *map(spectrogram_queue, installed_plugins())):
            self._await(lambda queue=queue: bool(ledger.workers(queue)))  # type: ignore[misc]

    def revive(self) -> Iterator[Child]:
        """Start again, and yield, each process that has ended."""
        for child in (*self.servers, *self.services):
            if not child.running:
                child.start()
                yield child

    def _take_folder(self) -> None:
        self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            fcntl.flock(self.enter_context((self.data / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DataError(f"{self.data}: another `birdfuse up` is using this folder") from None
        if not _is_free(self.port):
            raise DataError(f"port {self.port} is taken or forbidden; choose another with --port")

    def _start_servers(self) -> dict[str, str]:
        redis_port, spare_port = free_ports(2)
        # The store keeps its address where it can, since users point their own tools at it.
        store_port = int(self._kept("store-port", str(spare_port)))
        store_port = store_port if _is_free(store_port) and store_port not in (redis_port, self.port) else spare_port
        secret = self._kept("secret", secrets.token_hex(24))
        *self.servers, environment = local_servers(self.data, secret, redis_port, store_port)
        environment |= {"BIRDFUSE_BUCKET": "birdfuse", "BIRDFUSE_SOURCE_BUCKETS": SOURCE_BUCKET}
        environment |= {"BIRDFUSE_API_TOKENS": self.token, "BIRDFUSE_TOKEN": self.token, "BIRDFUSE_URL": self.url}
        lines = (f"export {name}={shlex.quote(value)}\n" for name, value in environment.items())
        write_private(self.data / "service.env", "".join(lines))
        self._launch(self.servers)
        return environment

    def _kept(self, name: str, fresh: str) -> str:
        """The value that this folder was first given."""
        path = self.data / name
        if not path.exists() or not path.stat().st_size:
            write_private(path, fresh)
        return path.read_text("utf-8").strip()

    def _launch(self, children: list[Child]) -> None:
        self.callback(_stop, children)
        for child in children:
            child.start()

    def _await(self, is_ready: Callable[[], object]) -> None:
        deadline, cause = time.monotonic() + START_LIMIT_S, "a worker did not report"
        while time.monotonic() < deadline:
            for child in (*self.servers, *self.services):
                if not child.running:
                    last_line = child.log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
                    raise DataError(f"{child.name} did not start: {last_line} (see {child.log})")
            try:
                if is_ready() is not False:
                    return
            except OUTAGES as error:
                cause = str(error)
            time.sleep(0.1)
        raise DataError(f"the service did not start in {START_LIMIT_S} s: {cause}; see {self.data / 'logs'}")


def run(data: Path, port: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respects nohup.
            signal.signal(number, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), LocalService(data, port) as service:
        service.start()
        Registry(service.backend.store).publish_starter()
        print(
            f"birdfuse is up. In another terminal:\n\n  export BIRDFUSE_URL={service.url}\n"
            f"  export BIRDFUSE_TOKEN={shlex.quote(service.token)}\n  birdfuse submit FOLDER --wait --out results\n\n"
            f"API docs: {service.url}/docs\nLogs:     {service.data / 'logs'}\nCtrl-C stops it, and jobs are kept.",
            flush=True,
        )
        while True:
            time.sleep(RESTART_INTERVAL_S)
            for child in service.revive():
                print(f"{child.name} ended, and was started again; see {child.log}", file=sys.stderr)


def _roles(port: int, data: Path) -> Iterator[tuple[str, list[str]]]:
    yield "api", ["serve", "api", "--port", str(port)]
    yield "reconciler", ["serve", "reconciler"]
    yield "trainer", ["trainer", "--watch", "--work", str(data / "trainer")]
    # A worker uses one core at most. These shares follow the stages' costs, with room to spare.
    plugins = [(name, ["spectrogram", name], 1 / 4) for name in installed_plugins()]
    for name, arguments, share in [(SEGMENT, [SEGMENT], 1 / 2), *plugins, (FUSION, [FUSION], 1 / 2)]:
        for number in range(math.ceil(count_workers(None) * share)):
            yield f"{name}-{number + 1}", ["worker", *arguments]


def _stop(children: list[Child]) -> None:
    deadline = time.monotonic() + STOP_GRACE_S
    for child in children:
        child.signal(signal.SIGTERM)
    for child in children:
        child.wait(max(0, deadline - time.monotonic()))


def _is_free(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_server((HOST, port)):
        return True
    return False
