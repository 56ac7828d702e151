"""What the API says of models, labelled data and training runs. The client reads these too."""

import re
import secrets
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from birdfuse.errors import DataError
from birdfuse.recipes import Recipe
from birdfuse.records import Record

DEFAULT_MODEL = "starter"
MAX_DATASET_FILES = 50_000
NAME_PATTERN = r"^[a-z0-9][a-z0-9_-]{0,62}$"
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
ContentHash = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


def check_name(name: str) -> str:
    """Names of models, data sets and runs become keys, folders and parts of addresses."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise DataError(f"{name[:80]!r} cannot be a name: use up to 63 lower-case letters, digits, - and _")
    return name


def split_version(text: str) -> tuple[str, int | None]:
    """Read `NAME` or `NAME:3`."""
    name, colon, number = text.partition(":")
    if colon and not re.fullmatch(r"[0-9]{1,9}", number):
        raise DataError(f"{text[:80]!r} names no model: write NAME, or NAME:3 for its version 3")
    return check_name(name), int(number) if colon else None


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class ModelVersion(Record):
    name: Name
    version: int = Field(ge=1)

    def __str__(self) -> str:
        return f"{self.name}:{self.version}"


class VersionSummary(Record):
    version: int
    digest: str
    """SHA-256 of the manifest, which holds every other file's."""
    fingerprint: str
    published_at: datetime
    species: int
    plugins: tuple[str, ...]
    validation_cmap: float | None


class NamedModel(Record):
    name: Name
    versions: tuple[VersionSummary, ...]
    history: tuple[int, ...]
    """The versions that were made current and not rolled back, ending with the current one."""

    @property
    def current(self) -> ModelVersion:
        return ModelVersion(name=self.name, version=self.history[-1])


class RequestBody(Record):
    model_config = ConfigDict(defer_build=False)  # FastAPI warns of a body whose schema is deferred.


class DatasetFiles(RequestBody):
    folder: str
    """The folder, among the paths, that holds the labelled data. A `manifest.csv` may lie beside it."""
    files: dict[str, ContentHash] = Field(min_length=1, max_length=MAX_DATASET_FILES)
    """By path: the first 32 hex digits of the file's SHA-256."""


class Dataset(Record):
    name: Name
    files: int
    size_bytes: int
    updated_at: datetime


class TrainingRequest(RequestBody):
    """`data`, `noise` and `other_species` name data sets. The other fields are those of `birdfuse train`."""

    id: Name = Field(default_factory=lambda: f"{now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}")
    """Sending the same request with the same id starts no second run."""
    model: Name
    data: tuple[Name, ...] = Field(min_length=1, max_length=64)
    noise: Name | None = None
    other_species: Name | None = None
    recipe: Literal["default", "paper"] | Recipe | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)
    from_scratch: bool = False
    start_from: str | None = None
    """A published model: `NAME` or `NAME:3`."""
    add_channels: tuple[Name, ...] = Field(default=(), max_length=16)
    licence: str = Field(default="", max_length=1000)

    @property
    def datasets(self) -> set[str]:
        return {name for name in (*self.data, self.noise, self.other_species) if name}


class Verdict(Record):
    """Whether a new version became current, and why."""

    promoted: bool
    reason: str
    recordings: int = 0
    """How many the two versions were compared on."""
    new_cmap: float | None = None
    current_cmap: float | None = None


class TrainingRun(Record):
    request: TrainingRequest
    created_at: datetime
    state: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    message: str = ""
    """What the run is doing, or why it failed."""
    notes: tuple[str, ...] = ()
    """What `birdfuse train` would have printed, such as recordings that were left out."""
    version: ModelVersion | None = None
    verdict: Verdict | None = None
    attempts: int = 0
    owner: str = ""
    """Tells one attempt from the next."""
    heartbeats: int = 0

    @property
    def finished(self) -> bool:
        return self.state not in ("queued", "running")
