"""What a probe learns about a recording, and the limits that it holds each recording to."""

from datetime import datetime
from typing import Literal

from birdfuse.errors import AudioError
from birdfuse.records import Record

BLOCK_S = 10
MIN_RATE_HZ = 1_000
MAX_RATE_HZ = 1_000_000
MAX_CHANNELS = 64
MAX_SAMPLES_PER_S = 3_200_000
"""Over all channels. It bounds the memory that one block takes."""
MAX_DAYS = 31
MAX_MARKS = 128

Mark = tuple[int, int]
"""A frame, and the byte of the file from which decoding gives that frame."""


class RecorderMetadata(Record):
    started_at: datetime | None = None
    """Aware only when the file or its name states an offset."""
    time_source: str = ""
    """`guano`, `audiomoth`, `wamd`, `bwf` or `name`; empty when there is no time."""
    recorder_id: str = ""
    latitude: float | None = None
    longitude: float | None = None


class PcmLayout(Record):
    """Where a WAV keeps its plain samples."""

    encoding: Literal["u1", "i2", "i3", "i4", "f4", "f8"]
    start_byte: int
    stop_byte: int
    marks: tuple[Mark, ...] = ()
    """Only in a triggered recording, where a frame's place cannot be calculated."""


class CodedLayout(Record):
    """How to reopen a file that FFmpeg decodes."""

    demuxer: str
    lossless: bool
    origin: int
    """The timestamp of the first frame, counted in frames."""
    marks: tuple[Mark, ...] = ()
    """Only in a bare MP3 or AAC stream, which has no timestamps to seek by."""


class AudioInfo(Record):
    rate_hz: int
    channels: int
    duration_s: float
    problem: str = ""
    """Why the file is partial, or empty."""
    metadata: RecorderMetadata = RecorderMetadata()
    split_blocks: int | None = 1
    """Spans start cheaply at each multiple of this many blocks; None if the file is only read from its start."""
    layout: PcmLayout | CodedLayout | None = None

    @property
    def frames(self) -> int:
        return round(self.duration_s * self.rate_hz)


def check_shape(rate_hz: int, channels: int) -> None:
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise AudioError(f"the sample rate, {rate_hz} Hz, is outside {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz")
    if not 1 <= channels <= MAX_CHANNELS:
        raise AudioError(f"the channel count, {channels}, is outside 1 to {MAX_CHANNELS}")
    if rate_hz * channels > MAX_SAMPLES_PER_S:
        raise AudioError(f"{channels} channels at {rate_hz} Hz pass the limit of {MAX_SAMPLES_PER_S} samples a second")


def check_length(frames: int, rate_hz: int) -> None:
    if frames <= 0:
        raise AudioError("the file has a header but no audio")
    if frames > MAX_DAYS * 86_400 * rate_hz:
        raise AudioError(f"the recording is longer than the limit of {MAX_DAYS} days")


def cut_short(held_s: float, stated_s: float) -> str:
    return f"cut short: it holds {held_s:.2f} s of the {stated_s:.2f} s that its header states"


def add_mark(marks: list[Mark], frame: int, byte: int, file_bytes: int) -> None:
    """Keep this place if it is far enough past the last one kept."""
    if not marks or byte - marks[-1][1] > max(1 << 18, file_bytes // MAX_MARKS):
        marks.append((frame, byte))


def mark_before(marks: tuple[Mark, ...], frame: int) -> Mark:
    return max((mark for mark in marks if mark[0] <= frame), default=marks[0])
