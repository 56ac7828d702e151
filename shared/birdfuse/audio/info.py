"""What a probe learns about a recording."""

from datetime import datetime

from birdfuse.records import Record

BLOCK_S = 10


class RecorderMetadata(Record):
    started_at: datetime | None = None
    time_source: str = ""
    recorder_id: str = ""
    latitude: float | None = None
    longitude: float | None = None


class AudioInfo(Record):
    rate_hz: int
    channels: int
    duration_s: float
    problem: str = ""
    metadata: RecorderMetadata = RecorderMetadata()
    split_blocks: int | None = 1
