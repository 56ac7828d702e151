"""One run's objects, as the tasks load and store them."""

import functools
from collections.abc import Iterator
from typing import Any, BinaryIO, TypeVar

import numpy as np
from numpy.typing import NDArray

from birdfuse.errors import BirdfuseError
from birdfuse.results import ResultOptions
from birdfuse_services.jobs import layout
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.catalogue import read_job
from birdfuse_services.jobs.errors import NotFoundError, ServiceError
from birdfuse_services.jobs.layout import Listing, PageResults, Plan, Readings, ShardEvidence
from birdfuse_services.jobs.registry import Registry
from birdfuse_services.jobs.remote_audio import HEADER_BYTES, open_object
from birdfuse_services.jobs.store import Store, decode_record
from birdfuse_services.jobs.tasks import Unit, split_run

WINDOWS, READINGS = "windows", "readings"
ScalarT = TypeVar("ScalarT", bound=np.generic)


class LostTensorError(BirdfuseError):
    """A shard's tensors were used and deleted, but Redis does not know it. The shard starts again."""


class JobError(BirdfuseError):
    """The job as a whole cannot go on."""


class Workspace:
    """Holds only what does not change while a run lasts."""

    def __init__(self, backend: Backend, run: str) -> None:
        self.settings, self.store, self.run = backend.settings, backend.store, run
        self.job_id, self.round = split_run(run)
        self.job = read_job(self.store, self.job_id)
        self.manifest = Registry(self.store).manifest(self.job.model)
        self._plan = functools.lru_cache(maxsize=4)(lambda key: self.store.get_record(key, Plan))

    @functools.cached_property
    def options(self) -> ResultOptions:
        return self.store.get_record(layout.options_key(self.job_id), ResultOptions)

    @functools.cached_property
    def thresholds(self) -> list[float]:
        return self.options.thresholds_for(self.manifest)

    @functools.cached_property
    def sources(self) -> Store:
        bucket = self.job.origin.bucket
        if self.job.prefix and bucket not in self.settings.source_buckets:
            raise ServiceError(f"bucket {bucket!r} is not among this worker's BIRDFUSE_SOURCE_BUCKETS")
        return Store(self.settings, bucket) if self.job.prefix else self.store

    def audio_size(self, file: str) -> int | None:
        return self.sources.size(self.job.origin.root + file)

    def open_audio(self, file: str, size: int, first_read_bytes: int = HEADER_BYTES) -> BinaryIO:
        return open_object(self.sources, self.job.origin.root + file, size, first_read_bytes)

    def listing(self, number: int) -> Listing:
        return self.store.get_record(layout.listing_key(self.job_id, number), Listing)

    def listings(self) -> Iterator[Listing]:
        yield (listing := self.listing(number := 0))
        while listing.next_after is not None:
            yield (listing := self.listing(number := number + 1))

    def plan(self, unit: Unit) -> Plan:
        return self._plan(layout.plan_key(self.run, unit))

    def results(self, unit: Unit) -> PageResults:
        return self.store.get_record(layout.results_prefix(self.job_id) + unit.page_name, PageResults)

    def put_evidence(self, shard: Unit, evidence: ShardEvidence) -> None:
        self.store.put_record(f"{layout.evidence_prefix(self.run, shard)}{shard}", evidence)

    def scored_shards(self, unit: Unit) -> dict[str, Unit]:
        """The shards of a page that have evidence, by its key."""
        prefix = layout.evidence_prefix(self.run, unit)
        return {entry.key: Unit.parse(entry.key.removeprefix(prefix)) for entry in self.store.list(prefix)}

    def put_readings(self, shard: Unit, readings: Readings) -> None:
        self.store.put_record(layout.tensors_prefix(self.run, shard) + READINGS, readings)

    def readings(self, shard: Unit) -> Readings:
        return decode_record(self._scratch(shard, READINGS), Readings, str(shard))

    def put_tensor(self, shard: Unit, name: str, tensor: NDArray[Any]) -> None:
        """Bare bytes: the manifest gives the shape of a row."""
        self.store.put(layout.tensors_prefix(self.run, shard) + name, tensor.reshape(-1).view(np.uint8).data)

    def tensor(self, shard: Unit, name: str, scalar: type[ScalarT], row: tuple[int, ...]) -> NDArray[ScalarT]:
        return np.frombuffer(self._scratch(shard, name), scalar).reshape(-1, *row)

    def delete_tensors(self, shard: Unit) -> None:
        names = (WINDOWS, READINGS, *map(images_name, self.job.plugins))
        self.store.delete(layout.tensors_prefix(self.run, shard) + name for name in names)

    def _scratch(self, shard: Unit, name: str) -> bytes:
        try:
            return self.store.get(layout.tensors_prefix(self.run, shard) + name)
        except NotFoundError as error:
            raise LostTensorError(str(error)) from None


def images_name(plugin: str) -> str:
    return f"images.{plugin}"
