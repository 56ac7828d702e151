"""Renders the Compose files."""

import json
from pathlib import Path

from tests.deploy.containers import Container, Plan
from tests.deploy.tools import ROOT, edited, run, tool


def render(secrets_file, *overrides, edit=None):
    """Return the services. `config` needs no Docker engine."""
    files = [word for name in overrides for word in ("--file", f"deploy/compose.{name}.yml")]
    command = [tool("docker-compose"), "--env-file", secrets_file, "--profile", "trainer", "--file", "-", *files]
    text = edited((ROOT / "docker-compose.yml").read_text(), edit)
    command += ["--project-directory", ROOT, "config", "--format", "json"]
    return json.loads(run(*command, input=text, cwd=ROOT, env={"HOME": str(secrets_file.parent)}))["services"]


def plan(services):
    def route(source, host, port):
        assert host in services, f"{host} is no service"
        is_published = port in [mapping["target"] for mapping in services[host].get("ports", [])]
        return (host, port) if source or is_published else None

    return Plan({name: _container(name, service) for name, service in services.items()}, route)


def _container(name, service):
    test = service["healthcheck"].get("test")
    assert not test or test[0] == "CMD"
    return Container(
        pod=name,
        image=service.get("image") or service["build"]["target"],
        entrypoint=service["entrypoint"],
        arguments=service["command"],
        environment=service.get("environment", {}),
        mounts={
            volume["target"]: Path(volume["source"])
            if volume["type"] == "bind"
            else volume.get("source", f"{name}-tmp")
            for volume in service["volumes"]
        },
        probes=[{"exec": {"command": test[1:]}}] if test else [],
        after=list(service.get("depends_on", {})),
        exits=service["restart"] == "no",
    )
