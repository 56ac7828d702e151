"""What Compose and Kubernetes would start, in one form."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Container:
    pod: str
    """Containers of one pod share their ports."""
    image: str
    """A Dockerfile target, or an outside image's name and tag."""
    entrypoint: list[str] | None
    arguments: list[str]
    environment: dict[str, str]
    mounts: dict[str, str | Path | dict[str, str]]
    """For each path: a volume's name, a folder of this machine, or the names and texts of files."""
    probes: list[dict]
    """As Kubernetes writes them, with ports as numbers."""
    after: list[str]
    """The containers that must be ready first."""
    exits: bool


@dataclass
class Plan:
    containers: dict[str, Container]
    route: Callable[[str | None, str, int], tuple[str, int] | None]
    """Where a pod, or a user, gets by calling a host and port: a pod and its port, or None if that is forbidden."""
