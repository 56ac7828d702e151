"""What the API and its clients say to each other about jobs."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from birdfuse.results import ResultOptions
from birdfuse_services.jobs.model_records import ModelVersion

State = Literal["open", "running", "done", "cancelled", "failed"]
ItemT = TypeVar("ItemT")


class JobRequest(BaseModel, extra="forbid"):
    model: str | None = Field(None, max_length=200, description="NAME or NAME:VERSION; the default model if absent.")
    prefix: str | None = Field(
        None,
        max_length=1024,
        description="A prefix in the first source bucket, or s3://BUCKET/PREFIX. Without it the job awaits uploads.",
    )
    options: ResultOptions = ResultOptions()


class Counts(BaseModel):
    """In a job that is done, `files` is `ok + partial + failed`."""

    files: int = 0
    ok: int = 0
    partial: int = 0
    failed: int = 0
    detections: int = 0
    audio_s: float = 0
    bytes_found: int = 0
    bytes_done: float = 0
    listed: bool = Field(False, description="Whether `files` and `bytes_found` are final.")


class JobStatus(BaseModel):
    id: str
    state: State
    model: ModelVersion
    fingerprint: str = Field(description="The model's fingerprint.")
    prefix: str | None = Field(description="Absent if the audio was uploaded.")
    round: int = Field(0, description="How many times the job has been started or retried.")
    created_at: datetime
    started_at: datetime | None = None
    ended_at: datetime | None = None
    counts: Counts = Counts()
    progress: float = Field(0, description="From 0 to 1, by bytes of audio.")
    remaining_s: float | None = Field(None, description="An estimate, once every file is listed.")
    waiting_for: list[str] = Field([], description="What holds the job up, such as a plugin with no worker.")
    message: str = Field("", description="Why the job failed.")
    notes: list[str] = Field([], description="Warnings about the options or the results.")


class Page(BaseModel, Generic[ItemT]):
    items: list[ItemT]
    next: str | None = Field(description="Give it as `after` for the next page; null on the last. Pages may be empty.")


class StoredFile(BaseModel):
    name: str
    size: int


class FileRow(BaseModel):
    file: str
    status: Literal["ok", "partial", "failed"]
    duration_s: float | None
    recorded_at: datetime | None
    detections: int
    message: str


class DetectionRow(BaseModel):
    file: str
    start_s: float
    end_s: float
    scientific_name: str
    common_name: str
    confidence: float
    recorded_at: datetime | None
