"""Real servers and services as processes, for tests."""

import os
import secrets
import shutil
import sys
import time
from pathlib import Path

import pytest

from birdfuse_services.client import Client
from birdfuse_services.jobs.backend import OUTAGES, Backend
from birdfuse_services.jobs.servers import HOST, INSTALL_HINT, Child, free_ports, local_servers, minio_is_ready
from birdfuse_services.jobs.settings import Settings
from birdfuse_services.jobs.store import Store

TOKEN = "a-token-for-tests"
TOOLS = Path(__file__).parents[2] / ".tools" / "bin"


def wait_until(condition, what, timeout_s=180):
    """Return the condition's first true value. An outage counts as false."""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except OUTAGES:
            pass
        time.sleep(0.05)
    pytest.fail(f"waited {timeout_s} s for {what}")


def need_servers():
    if str(TOOLS) not in os.environ["PATH"].split(os.pathsep):
        os.environ["PATH"] += f"{os.pathsep}{TOOLS}"
    if not (shutil.which("redis-server") and shutil.which("minio")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"redis-server or minio is missing: {INSTALL_HINT}")


class Servers:
    """One Redis and one MinIO. Each `environment()` has a database and buckets of its own."""

    def __init__(self, folder):
        need_servers()
        self.redis, self.minio, self._settings = local_servers(folder, secrets.token_hex(16), *free_ports(2))
        self._count = 0

    def __enter__(self):
        self.redis.start()
        self.minio.start()
        wait_until(lambda: minio_is_ready(self._settings["BIRDFUSE_STORE_URL"]), "MinIO")
        return self

    def __exit__(self, *_):
        self.redis.kill()
        self.minio.kill()

    def environment(self, database):
        self._count += 1
        environment = self._settings | {
            "BIRDFUSE_REDIS_URL": self._settings["BIRDFUSE_REDIS_URL"].removesuffix("0") + str(database),
            "BIRDFUSE_BUCKET": f"birdfuse-{self._count}",
            "BIRDFUSE_SOURCE_BUCKETS": f"audio-{self._count}",
            "BIRDFUSE_API_TOKENS": TOKEN,
        }
        backend = Backend.open(Settings.load(environment))
        wait_until(backend.redis.flushdb, "Redis")
        for store in (backend.store, Store(backend.settings, f"audio-{self._count}")):
            wait_until(lambda store=store: store.create() or True, "MinIO")
        return environment


class Stack:
    """birdfuse's own processes. `children` holds each by name: api, reconciler, segment, fusion, or a plugin's."""

    def __init__(self, environment, folder):
        self.environment, self.folder = environment, folder
        self.backend = Backend.open(Settings.load(environment))
        self.sources = Store(self.backend.settings, self.backend.settings.source_buckets[0])
        (self.port,) = free_ports(1)
        self.url = f"http://{HOST}:{self.port}"
        self.client = Client(self.url, TOKEN)
        self.children = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for child in self.children.values():
            child.kill()

    def start(self, *names, program=(sys.executable, "-m", "birdfuse_services.cli"), **environment):
        """Start processes, each in place of any of its name. `environment` adds to theirs."""
        commands = {
            "api": ["serve", "api", "--port", str(self.port)],
            "reconciler": ["serve", "reconciler"],
            "segment": ["worker", "segment"],
            "fusion": ["worker", "fusion"],
        }
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("BIRDFUSE_")}
        for name in names:
            if name in self.children:
                self.children[name].kill()
            command = [*program, *commands.get(name, ["worker", "spectrogram", name])]
            variables = inherited | self.environment | {"TMPDIR": str(self.folder)} | environment
            self.children[name] = Child(name, command, variables, self.folder / f"{name}.log")
            self.children[name].start()
        if "api" in names:
            wait_until(lambda: Client(self.url, TOKEN).request("GET", f"{self.url}/readyz"), "the API")

    def start_all(self, plugins=("stft", "mel", "chirplet")):
        self.start("reconciler", "segment", *plugins, "fusion", "api")
