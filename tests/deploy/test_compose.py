"""The Compose files and their scripts, as far as they go without a Docker engine."""

import os
import re
import shutil
import stat

import pytest

from tests.deploy import compose
from tests.deploy.images import instructions
from tests.deploy.tools import ROOT, read_secrets, run, tool

pytestmark = pytest.mark.slow

# `config` reads the files and the secrets, and --help makes Compose check the flags without acting on them.
DOCKER = """#!/bin/sh
shift
{compose} config --quiet && {compose} "$@" --help >/dev/null
"""


@pytest.mark.parametrize("overrides", [(), ("gpu",), ("onnx",), ("pcen",)])
def test_each_variant_is_pinned_confined_and_publishes_only_the_api(secrets_file, overrides):
    services = compose.render(secrets_file, *overrides)
    assert ("serving" in services) == ("onnx" not in overrides)
    assert [(name, port["host_ip"]) for name, s in services.items() for port in s.get("ports", [])] == [
        ("api", "127.0.0.1")
    ]
    for name, service in services.items():
        assert (service["read_only"], service["cap_drop"]) == (True, ["ALL"])
        assert ("deploy" in service) == ("gpu" in overrides and name in ("serving", "trainer"))
        assert service.get("profiles") == (["trainer"] if name == "trainer" else None)
        if "image" in service:
            assert re.search(r":\D*\d+[.-]\d+[.-]\d+", service["image"])
        else:
            users = [line for line in instructions(service["build"]["target"]) if line.startswith("USER")]
            assert users[-1] == "USER 10001:10001"


def test_an_unknown_field_is_refused(secrets_file):
    with pytest.raises(AssertionError, match="stop_grace_time"):
        compose.render(secrets_file, edit=("stop_grace_period", "stop_grace_time"))


@pytest.mark.parametrize("name", ["API_TOKEN", "REDIS_PASSWORD", "STORE_SECRET_KEY"])
def test_no_secret_has_a_default(secrets, tmp_path, name):
    (tmp_path / "env").write_text("".join(f"{key}={value}\n" for key, value in secrets.items() if key != name))
    with pytest.raises(AssertionError, match=rf"{name}.*run deploy/up\.sh"):
        compose.render(tmp_path / "env")


def test_up_makes_private_secrets_once_and_keeps_the_users_settings(secrets, tmp_path):
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    (tmp_path / ".env").write_text("STORE_IMAGE=my-store:1.2.3")
    (tmp_path / "docker").write_text(DOCKER.format(compose=tool("docker-compose")))
    (tmp_path / "docker").chmod(0o700)
    variables = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "HOME": str(tmp_path)}
    printed = run(tmp_path / "deploy" / "up.sh", "--profile", "trainer", env=variables)
    made = read_secrets(tmp_path / ".env")
    run(tmp_path / "deploy" / "up.sh", env=variables)

    assert read_secrets(tmp_path / ".env") == made
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600
    drawn = [own[name] for own in (made, secrets) for name in ("API_TOKEN", "REDIS_PASSWORD", "STORE_SECRET_KEY")]
    assert len({secret for secret in drawn if re.fullmatch("[0-9a-f]{48}", secret)}) == 6
    assert compose.render(tmp_path / ".env")["store"]["image"] == "my-store:1.2.3"
    (export,) = re.findall("export BIRDFUSE_TOKEN.*", printed)
    assert run("sh", "-c", f"{export}; echo $BIRDFUSE_TOKEN", cwd=tmp_path).strip() == made["API_TOKEN"]


def test_the_store_override_opens_the_store_to_this_machine_alone(secrets_file):
    (port,) = compose.render(secrets_file, "store")["store"]["ports"]
    assert (port["host_ip"], port["target"]) == ("127.0.0.1", 9000)
