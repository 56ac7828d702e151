"""Keeps Serving's folder in step with the registry. Serving cannot read the object store itself."""

import logging
import math
import shutil
import time
import uuid
from pathlib import Path

from birdfuse.atomic import staged
from birdfuse_services.jobs.backend import OUTAGES
from birdfuse_services.jobs.catalogue import models_in_use
from birdfuse_services.jobs.isolated import isolated
from birdfuse_services.jobs.model_records import ModelVersion
from birdfuse_services.jobs.registry import Registry
from birdfuse_services.jobs.settings import Settings
from birdfuse_services.jobs.store import Store

CONFIG_FILE = "models.config"
DIGEST_FILE = "assets.extra/birdfuse_digest"
POLL_S = 1
RETRY_S = 60
# Serving loads every version in a base path, so it notices a new or removed one without rereading this file.
CONFIG_ENTRY = """\
  config {{
    name: "{name}"
    base_path: "{path}"
    model_platform: "tensorflow"
    model_version_policy {{ all {{}} }}
  }}
"""

log = logging.getLogger(__name__)


class Sync:
    """The only writer of one folder, which holds `models.config` and `NAME/VERSION/`."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self._settings, self._folder = settings, folder.absolute()
        self._store = Store(settings)
        self._registry = Registry(self._store)
        self._failed_at: dict[ModelVersion, float] = {}

    def watch(self) -> None:
        while True:
            try:
                self.once()
            except OUTAGES as error:
                log.warning("%s", error)
            time.sleep(POLL_S)

    def once(self) -> set[ModelVersion]:
        """Serve each current version and each that an unfinished job needs. Return those that cannot be served."""
        self._store.create()
        models = self._registry.models()
        wanted = {named.current for named in models} | models_in_use(self._store)
        served = {version for version in sorted(wanted, key=str) if self._provide(version)}
        self._write_config({version.name for version in served})
        for named in models:
            for path in self._folder.glob(f"{named.name}/.*.draft"):
                shutil.rmtree(path)
            for digest_file in list(self._folder.glob(f"{named.name}/[1-9]*/{DIGEST_FILE}")):
                if digest_file.parents[1] not in map(self._path, served):
                    _remove(digest_file.parents[1])
        return wanted - served

    def _path(self, version: ModelVersion) -> Path:
        return self._folder / version.name / str(version.version)

    def _provide(self, version: ModelVersion) -> bool:
        path = self._path(version)
        if (path / DIGEST_FILE).is_file():
            if (path / DIGEST_FILE).read_text("ascii") == self._registry.summary(version).digest:
                return True
            _remove(path)  # The folder has outlived an earlier object store, whose numbers meant other models.
        if time.monotonic() < self._failed_at.get(version, -math.inf) + RETRY_S:
            return False
        with isolated("sync", _install, self._settings, version, path) as process:
            process.join()
        if process.exitcode:
            self._failed_at[version] = time.monotonic()
            log.error("%s cannot be served", version)
            return False
        log.info("added %s", path)
        return True

    def _write_config(self, names: set[str]) -> None:
        entries = (CONFIG_ENTRY.format(name=name, path=_escaped(self._folder / name)) for name in sorted(names))
        text, path = f"model_config_list {{\n{''.join(entries)}}}\n", self._folder / CONFIG_FILE
        if not path.is_file() or path.read_text("ascii") != text:
            with staged(path) as draft:
                draft.write_text(text, "ascii")


def _install(settings: Settings, version: ModelVersion, path: Path) -> None:
    from birdfuse_services.fusion.servable import build_servable

    registry = Registry(Store(settings))
    with staged(path) as draft:  # Serving skips the draft, whose name is no number.
        build_servable(registry, version, draft)
        (draft / DIGEST_FILE).write_text(registry.summary(version).digest, "ascii")


def _remove(path: Path) -> None:
    shutil.rmtree(path.rename(path.with_name(f".{uuid.uuid4().hex}.draft")))
    log.info("removed %s", path)


def _escaped(path: Path) -> str:
    """A path as the inside of a text-proto string."""
    return "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in bytes(path))
