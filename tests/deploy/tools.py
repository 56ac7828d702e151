"""Outside programs, and ports for them."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from birdfuse_services.jobs.servers import HOST
from tests.service.stack import TOOLS

ROOT = Path(__file__).parents[2]
PACKAGES = {"kube-apiserver": "kubernetes-server", "minio": "minio-server", "redis-cli": "redis-server"}


def tool(name):
    path = shutil.which(name, path=f"{TOOLS}{os.pathsep}{os.environ['PATH']}")
    if not path:
        hint = f"{name} is missing: run `sh tests/install-tools.sh {name}:{PACKAGES.get(name, name)}`"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(hint)
    return path


def run(*command, **options):
    """Return what a command prints, once it has succeeded."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def reserve_port(exit_stack):
    """A port that stays bound, so that nothing else is given it. A server that sets SO_REUSEADDR can still listen."""
    holder = exit_stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((HOST, 0))
    return holder.getsockname()[1]


def edited(text, edit):
    """`edit` is None, or a text and its replacement."""
    if edit and edit[0] not in text:
        pytest.fail(f"{edit[0]!r} is not there to replace")
    return text.replace(*edit) if edit else text


def read_secrets(path):
    return dict(line.split("=", 1) for line in path.read_text().splitlines())
