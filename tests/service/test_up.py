"""`birdfuse up` and the client commands, as a user runs them."""

import json
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from birdfuse_services.jobs.servers import HOST, Child, free_ports
from tests.service.archive import tables
from tests.service.stack import need_servers, wait_until

BIRDFUSE = [sys.executable, "-m", "birdfuse_services.cli"]
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


class Up(Child):
    def __init__(self, folder, **variables):
        need_servers()
        self.data, (self.port,) = folder / "my data", free_ports(1)
        clean = {name: value for name, value in os.environ.items() if not name.startswith("BIRDFUSE_")}
        command = [*BIRDFUSE, "up", "--data", str(self.data), "--port", str(self.port)]
        super().__init__("up", command, clean | variables, folder / "up.log")

    def __enter__(self):
        self.log.unlink(missing_ok=True)
        self.start()
        wait_until(lambda: "Ctrl-C" in self.log.read_text() or not self.running, "`up` to start")
        assert self.running, self.log.read_text()
        exports = (line.split()[1] for line in self.log.read_text().splitlines() if "export" in line)
        self.exports = dict(export.split("=") for export in exports)
        return self

    def __exit__(self, *_):
        self.kill()

    def run(self, *arguments):
        variables = self.environment | self.exports
        return subprocess.run([*BIRDFUSE, *arguments], env=variables, capture_output=True, text=True, check=False)

    def children(self):
        parent = f"PPid:\t{self.process.pid}\n"
        return [folder for folder in Path("/proc").glob("[0-9]*") if parent in read_if_there(folder / "status")]


def read_if_there(path):
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def are_gone(processes):
    return not any(read_if_there(process / "cmdline") for process in processes)


@needs_proc
def test_a_folder_goes_through_up_and_gives_identifys_tables(archive, identified, synthetic_model, tmp_path):
    with Up(tmp_path, BIRDFUSE_TOKEN="my-own-token") as up:
        assert up.exports == {"BIRDFUSE_URL": f"http://{HOST}:{up.port}", "BIRDFUSE_TOKEN": "my-own-token"}
        assert up.run("models", "publish", synthetic_model, "--name", "songs").returncode == 0
        submitted = up.run("submit", archive, "--model", "songs", "--wait", "--out", tmp_path / "out")
        assert submitted.returncode == 1, submitted.stderr
        assert "failed: site-b/empty.wav: the file is empty" in submitted.stderr
        assert tables(tmp_path / "out") == identified

        children, secret = up.children(), (up.data / "secret").read_text()
        assert len(children) >= 10
        assert not any(secret in read_if_there(child / "cmdline") for child in children)
        for path in up.data.rglob("*"):
            if path.is_file() and secret.encode() in path.read_bytes():
                assert stat.S_IMODE(path.stat().st_mode) == 0o600, path
        up.signal(signal.SIGINT)
        assert up.process.wait(120) == 0
        assert are_gone(children)


@needs_proc
@pytest.mark.slow
def test_up_revives_its_children_dies_with_them_and_keeps_its_jobs(archive, tmp_path):
    with Up(tmp_path, BIRDFUSE_LEASE_S="5", BIRDFUSE_RECONCILE_S="1") as up:
        token = up.exports["BIRDFUSE_TOKEN"]
        assert "another `birdfuse up`" in up.run(*up.command[len(BIRDFUSE) :]).stderr
        assert "is taken" in up.run("up", "--data", tmp_path / "other", "--port", str(up.port)).stderr
        for child in up.children():
            if "segment" in read_if_there(child / "cmdline").split("\0"):
                os.kill(int(child.name), signal.SIGKILL)
        wait_until(lambda: "segment-1 ended, and was started again" in up.log.read_text(), "a new worker")
        job_id = up.run("submit", archive / "site").stdout.strip()
        children = up.children()
    wait_until(lambda: are_gone(children), "the children to die")

    with up:
        assert up.exports["BIRDFUSE_TOKEN"] == token
        assert up.run("results", job_id, "--out", tmp_path / "job").returncode == 0
        assert up.run("identify", archive / "site", "--out", tmp_path / "local").returncode == 0
        assert tables(tmp_path / "job") == tables(tmp_path / "local")
        assert json.loads(up.run("status", job_id, "--json").stdout)["counts"]["ok"] == 8
        assert job_id in up.run("status").stdout
        assert up.run("cancel", job_id).stdout == f"Job {job_id} is done.\n"
        assert up.run("delete", job_id).returncode == 0
        missing = up.run("status", job_id)
        assert (missing.returncode, missing.stderr) == (2, f"error: there is no job '{job_id}'\n")


def test_up_says_what_to_install(tmp_path):
    command = [*BIRDFUSE, "up", "--data", tmp_path, "--port", str(*free_ports(1))]
    result = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "redis-server minio-server" in result.stderr


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("client", "celery fastapi minio redis pydantic_settings"),
        ("spectrogram.worker", "tensorflow onnxruntime"),
        ("fusion.worker", "tensorflow grpc"),
    ],
)
def test_a_part_imports_only_what_its_install_has(module, heavy):
    code = f"import sys, birdfuse_services.{module}; print(*sys.modules)"
    assert not set(subprocess.check_output([sys.executable, "-c", code], text=True).split()) & set(heavy.split())
