"""Named models, their immutable versions, and which version is current. The object store holds it all."""

import contextlib
import functools
import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from birdfuse.atomic import staged
from birdfuse.errors import ModelError
from birdfuse.models import STARTER_FOLDER, Manifest, Model
from birdfuse.models.manifest import MANIFEST_FILE
from birdfuse_services.jobs.errors import ConflictError, NotFoundError
from birdfuse_services.jobs.model_records import (
    DEFAULT_MODEL,
    ModelVersion,
    NamedModel,
    VersionSummary,
    check_name,
    now,
    split_version,
)
from birdfuse_services.jobs.revise import revise
from birdfuse_services.jobs.store import Store

__all__ = ["ModelVersion", "Registry"]

NAMES = "models/names/"
FILES = "models/files/"


class Registry:
    """A name's one record lists its versions and changes by conditional writes, so no number is given twice."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def models(self) -> list[NamedModel]:
        return [self._store.get_record(entry.key, NamedModel) for entry in self._store.list(NAMES)]

    def get(self, name: str) -> NamedModel:
        try:
            return self._store.get_record(NAMES + check_name(name), NamedModel)
        except NotFoundError:
            known = ", ".join(entry.key.removeprefix(NAMES) for entry in self._store.list(NAMES))
            hint = f"there are: {known}" if known else "`birdfuse models publish` publishes the starter model"
            raise NotFoundError(f"there is no model named {name}; {hint}") from None

    def resolve(self, text: str | None = None) -> ModelVersion:
        """Find the version that `NAME:3` names, or the current one of `NAME` or of the default model."""
        name, number = split_version(text or DEFAULT_MODEL)
        named = self.get(name)
        return named.current if number is None else ModelVersion(name=name, version=_find(named, number).version)

    def summary(self, model: ModelVersion) -> VersionSummary:
        return _find(self.get(model.name), model.version)

    def manifest(self, model: ModelVersion) -> Manifest:
        return _read_manifest(self._store, self.summary(model).digest)

    def fetch(self, model: ModelVersion, cache: Path) -> Model:
        """Download a version into `cache`, unless it is there and sound. Processes may share a cache."""
        digest = self.summary(model).digest
        folder = cache / digest
        if folder.exists():
            with contextlib.suppress(ModelError):
                return Model.load(folder)
            shutil.rmtree(folder, ignore_errors=True)
        try:
            with staged(folder) as draft:
                for name in (MANIFEST_FILE, *_read_manifest(self._store, digest).checksums):
                    self._store.get_file(f"{FILES}{digest}/{name}", draft / name)
        except OSError:
            if not folder.exists():  # Otherwise another process finished first.
                raise
        return Model.load(folder)

    def publish(self, name: str, folder: Path) -> ModelVersion:
        """Check a model and give it the next number; a model that has a number keeps it. The first becomes current."""
        key, manifest = NAMES + check_name(name), Model.load(folder).manifest
        digest = hashlib.sha256((folder / MANIFEST_FILE).read_bytes()).hexdigest()
        if self._store.size(f"{FILES}{digest}/{MANIFEST_FILE}") is None:
            for file in (*manifest.checksums, MANIFEST_FILE):  # The manifest, stored last, vouches for the rest.
                self._store.put_file(f"{FILES}{digest}/{file}", folder / file)

        def add(named: NamedModel) -> NamedModel:
            if any(summary.digest == digest for summary in named.versions):
                return named
            summary = _summarise(manifest, digest, version=len(named.versions) + 1)
            return named.model_copy(update={"versions": (*named.versions, summary)})

        self._store.put_record(key, add(NamedModel(name=name, versions=(), history=(1,))), if_absent=True)
        versions = revise(self._store, key, NamedModel, add).versions
        return ModelVersion(name=name, version=next(found.version for found in versions if found.digest == digest))

    def publish_starter(self) -> ModelVersion:
        return self.publish(DEFAULT_MODEL, STARTER_FOLDER)

    def promote(self, model: ModelVersion, replacing: ModelVersion | None = None) -> NamedModel:
        """Make a version current. With `replacing`, raise `ConflictError` unless that is the one it replaces."""

        def push(named: NamedModel) -> tuple[int, ...]:
            if named.current == model:
                return named.history
            _expect_current(named, replacing)
            return (*named.history, _find(named, model.version).version)

        return self._change_history(model.name, push)

    def rollback(self, current: ModelVersion) -> NamedModel:
        """Return to the version that was current before. Naming the current one keeps a retry from going back twice."""

        def pop(named: NamedModel) -> tuple[int, ...]:
            _expect_current(named, current)
            if len(named.history) == 1:
                raise ConflictError(f"no version was current before {current}")
            return named.history[:-1]

        return self._change_history(current.name, pop)

    def _change_history(self, name: str, change: Callable[[NamedModel], tuple[int, ...]]) -> NamedModel:
        key = NAMES + self.get(name).name
        return revise(self._store, key, NamedModel, lambda named: named.model_copy(update={"history": change(named)}))


@functools.lru_cache(maxsize=16)
def _read_manifest(store: Store, digest: str) -> Manifest:
    key = f"{FILES}{digest}/{MANIFEST_FILE}"
    return Manifest.parse(store.get(key), key)


def _find(named: NamedModel, version: int) -> VersionSummary:
    if not 1 <= version <= len(named.versions):
        raise NotFoundError(f"{named.name} has no version {version}; its newest is {len(named.versions)}")
    return named.versions[version - 1]


def _expect_current(named: NamedModel, expected: ModelVersion | None) -> None:
    if expected not in (None, named.current):
        raise ConflictError(f"the current version is {named.current}, not {expected}")


def _summarise(manifest: Manifest, digest: str, version: int) -> VersionSummary:
    return VersionSummary(
        version=version,
        digest=digest,
        fingerprint=manifest.fingerprint,
        published_at=now(),
        species=len(manifest.species),
        plugins=tuple(channel.plugin for channel in manifest.channels),
        validation_cmap=manifest.validation.cmap,
    )
