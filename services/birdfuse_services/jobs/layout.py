"""Where a job's objects lie in birdfuse's bucket, and the records that its stages leave there.

catalogue/JOB               the job's record
idempotency/DIGEST          the job that an idempotency key made
active/RUN                  marks a run that has not ended
jobs/JOB/                   options, uploads, listings, results and outputs: kept until the job is deleted
work/RUN/                   plans and evidence: kept until the run ends
tensors/RUN/SHARD/          windows and images: kept until the shard is scored
"""

from birdfuse.pipeline import Evidence, FileResult, Span, SpanReading
from birdfuse.records import Record
from birdfuse_services.jobs.tasks import Unit, split_run

CATALOGUE = "catalogue/"
ACTIVE = "active/"
SCRATCH = ("tensors/", "work/")


class Listing(Record):
    pages: tuple[dict[str, int], ...]
    """Each file's name and size."""
    files_so_far: int
    next_after: str | None
    """The key after which the next listing starts; None in the last."""


class Plan(Record):
    sizes: dict[str, int]
    """Of every file in the page."""
    settled: tuple[FileResult, ...]
    """The files that need no scoring: they failed when probed, or were ok in an earlier round."""
    spans: tuple[Span, ...]
    shards: tuple[tuple[int, int], ...]

    def work_done(self, first: int, stop: int) -> dict[str, float]:
        """What scoring these spans adds to a job's counts."""
        spans = self.spans[first:stop]
        return {
            "audio_s": sum(span.duration_s for span in spans),
            "bytes_done": sum(self.sizes[span.file] / span.count for span in spans),
        }


class Readings(Record):
    spans: tuple[SpanReading, ...]


class ShardEvidence(Record):
    runtime: str
    spans: dict[int, Evidence]
    """By index in the plan."""


class PageResults(Record):
    files: tuple[FileResult, ...]

    def tally(self) -> dict[str, float]:
        """What gathering this page adds to a job's counts."""
        statuses = [result.status for result in self.files]
        detections = sum(len(result.detections) for result in self.files)
        return {status: statuses.count(status) for status in set(statuses)} | {"detections": detections}


def job_prefix(job_id: str) -> str:
    return f"jobs/{job_id}/"


def options_key(job_id: str) -> str:
    return f"jobs/{job_id}/options"


def uploads_prefix(job_id: str) -> str:
    return f"jobs/{job_id}/audio/"


def unsent_key(job_id: str, name: str) -> str:
    """Holds the reason why a client could not read this file."""
    return f"jobs/{job_id}/unsent/{name}"


def listing_key(job_id: str, listing: int) -> str:
    return f"jobs/{job_id}/listings/{listing:06d}"


def results_prefix(job_id: str) -> str:
    return f"jobs/{job_id}/results/"


def runtimes_prefix(job_id: str) -> str:
    """Holds an empty object named after each runtime that scored some of the job."""
    return f"jobs/{job_id}/runtimes/"


def outputs_prefix(run: str) -> str:
    return "jobs/{}/outputs/{}/".format(*split_run(run))


def plan_key(run: str, unit: Unit) -> str:
    return f"work/{run}/plans/{unit.page_name}"


def evidence_prefix(run: str, unit: Unit) -> str:
    return f"work/{run}/evidence/{unit.page_name}/"


def tensors_prefix(run: str, shard: Unit) -> str:
    return f"tensors/{run}/{shard}/"
