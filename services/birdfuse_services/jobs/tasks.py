"""The names of queues and of units of work, and the one message that passes through the queues.

A job's files are listed in listings, a listing is cut into pages, and a page is planned into shards. When a page's
shards are scored they are gathered into its results, and when every page is gathered the job is finished.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Self

from birdfuse.records import Record

SEGMENT = "segment"
FUSION = "fusion"
MESSAGE_VERSION = 1


def spectrogram_queue(plugin: str) -> str:
    return f"spectrogram.{plugin}"


class Unit(Record):
    kind: Literal["list", "plan", "shard", "gather", "finish"]
    listing: int = 0
    page: int = 0
    first: int = 0
    stop: int = 0
    """With `first`: a shard's range of its page's spans."""

    def __str__(self) -> str:
        """Sorts in order of file name. ledger.lua reads it."""
        return f"{self.kind}-{self.page_name}-{self.first:07d}-{self.stop:07d}"

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls.model_validate(dict(zip(cls.model_fields, text.split("-"), strict=True)))

    @property
    def page_name(self) -> str:
        return f"{self.listing:06d}-{self.page:04d}"

    def shard(self, first: int, stop: int) -> "Unit":
        return Unit(kind="shard", listing=self.listing, page=self.page, first=first, stop=stop)


class Task(Record):
    """A unit's turn in one queue."""

    format_version: int = MESSAGE_VERSION
    queue: str
    run: str
    """`JOB.ROUND`. A retry is a new run, so nothing left of an earlier one can disturb it."""
    unit: Unit

    @property
    def id(self) -> str:
        """Unique within its queue."""
        return f"{self.run}/{self.unit}"

    @classmethod
    def parse(cls, queue: str, task_id: str) -> Self:
        run, _, unit = task_id.partition("/")
        return cls(queue=queue, run=run, unit=Unit.parse(unit))

    @property
    def stage(self) -> str:
        return self.queue if self.unit.kind == "shard" else self.unit.kind

    @property
    def log_fields(self) -> dict[str, object]:
        return {"job": split_run(self.run)[0], "shard": str(self.unit), "stage": self.stage}


class Outcome(NamedTuple):
    units: Sequence[Unit] = ()
    """The work that follows from this task."""
    counts: Mapping[str, float] = {}
    """Added to the job's `Counts`."""


def split_run(run: str) -> tuple[str, int]:
    job_id, _, number = run.partition(".")
    return job_id, int(number)
