"""Redis and MinIO as child processes on loopback, for `birdfuse up`."""

import contextlib
import ctypes
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import httpx

from birdfuse.errors import DataError

HOST = "127.0.0.1"
INSTALL_HINT = "install both servers with `micromamba install -c conda-forge redis-server minio-server`"
PR_SET_PDEATHSIG = 1


class Child:
    """A process that can be started again, and that does not outlive the thread that started it on Linux."""

    def __init__(self, name: str, command: Sequence[str], environment: Mapping[str, str], log: Path) -> None:
        self.name, self.command, self.environment, self.log = name, list(command), dict(environment), log
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self) -> None:
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            # In a session of its own, Ctrl-C does not reach it, and its parent chooses the order of stopping.
            self.process = subprocess.Popen(
                self.command, env=self.environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                start_new_session=True, preexec_fn=prctl and (lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL)),
            )  # fmt: skip

    def signal(self, number: int) -> None:
        if self.process:
            self.process.send_signal(number)

    def stop(self, grace_s: float = 30) -> None:
        if self.process:
            self.process.terminate()
            self.wait(grace_s)

    def wait(self, grace_s: float) -> None:
        """Wait for it to end, and kill it if it does not."""
        if self.process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(grace_s)
            self.kill()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def local_servers(folder: Path, secret: str, redis_port: int, store_port: int) -> tuple[Child, Child, dict[str, str]]:
    """Return Redis and MinIO, not yet started, and the settings that reach them. They keep their data in `folder`."""
    if missing := [name for name in ("redis-server", "minio") if not shutil.which(name)]:
        raise DataError(f"{' and '.join(missing)} not found on PATH: {INSTALL_HINT}")
    for name in ("redis", "minio"):
        (folder / name).mkdir(mode=0o700, parents=True, exist_ok=True)
    config = folder / "redis" / "redis.conf"
    write_private(
        config,
        f'bind {HOST}\nport {redis_port}\nrequirepass {secret}\nappendonly yes\nsave ""\nmaxmemory-policy noeviction\n',
    )
    plain = {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR") if name in os.environ}
    redis = Child("redis", ["redis-server", str(config), "--dir", str(config.parent)], plain, folder / "logs/redis.log")
    command = ["minio", "--certs-dir", str(folder / "minio/certs"), "server", "--quiet"]
    command += ["--address", f"{HOST}:{store_port}", str(folder / "minio/data")]
    options = {"MINIO_ROOT_USER": "birdfuse", "MINIO_ROOT_PASSWORD": secret}
    options |= dict.fromkeys(("MINIO_BROWSER", "MINIO_UPDATE", "MINIO_CALLHOME_ENABLE"), "off")
    options["MINIO_API_ODIRECT"] = "off"  # A tensor is read soon after it is written, so let the page cache keep it.
    options["MINIO_API_DELETE_CLEANUP_INTERVAL"] = "10s"  # Deleted tensors would otherwise fill the disk for 5 minutes.
    settings = {
        "BIRDFUSE_REDIS_URL": f"redis://:{secret}@{HOST}:{redis_port}/0",
        "BIRDFUSE_STORE_URL": f"http://{HOST}:{store_port}",
        "BIRDFUSE_STORE_ACCESS_KEY": "birdfuse",
        "BIRDFUSE_STORE_SECRET_KEY": secret,
    }
    return redis, Child("minio", command, plain | options, folder / "logs/minio.log"), settings


def minio_is_ready(url: str) -> bool:
    """Ask this first: MinIO may never answer a request that reaches it while it starts."""
    try:
        return httpx.get(f"{url}/minio/health/cluster", timeout=2, trust_env=False).is_success
    except httpx.TransportError:
        return False


def write_private(path: Path, text: str) -> None:
    path.touch(0o600)
    path.chmod(0o600)
    path.write_text(text, "utf-8")
