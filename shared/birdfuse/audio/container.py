"""Opening a source in FFmpeg, which may read those bytes and nothing else."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import Any

import av

from birdfuse.audio.source import Reader
from birdfuse.errors import AudioError

BARE_STREAMS = ("mp3", "aac")
"""These have no timestamps: a frame's time is known only by counting from the start."""
_DEMUXERS = ",".join((*BARE_STREAMS, "flac", "ogg", "mov", "aiff", "wav", "w64", "caf", "asf", "matroska"))
_MAX_ERRORS_IN_A_ROW = 10_000
"""Each try searches a little further for the next sound packet."""
NOT_AUDIO = "not a known audio format, or its header is missing or damaged"


class _Callbacks:
    """FFmpeg takes a failed read for the file's end, so the failure is kept here and raised outside it."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._at = 0
        self._failure: BaseException | None = None

    def read(self, count: int) -> bytes:
        try:
            data = self._reader.read(self._at, count) if self._failure is None else b""
        except BaseException as error:
            self._failure, data = error, b""
        self._at += len(data)
        return data

    def seek(self, offset: int, whence: int) -> int:
        self._at = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._at, os.SEEK_END: self._reader.size}[whence]
        return self._at

    def tell(self) -> int:
        return self._at

    def raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure


class Track:
    """The first audio stream of an open file."""

    def __init__(self, container: av.container.InputContainer, callbacks: _Callbacks) -> None:
        if not container.streams.audio:
            raise AudioError("the file has no audio track")
        self.container = container
        self.stream = container.streams.audio[0]
        if self.stream.codec_context is None:
            raise AudioError("the audio is in an encoding that cannot be decoded")
        self.demuxer = container.format.name.partition(",")[0]
        self.tick_s = Fraction(*self.stream.time_base.as_integer_ratio()) if self.stream.time_base else Fraction(1)
        self.broken = False
        """Set whenever the demuxer meets damage."""
        self._callbacks = callbacks

    def seek(self, time_s: float) -> None:
        """Go to a packet at or before this timestamp, or else stay put."""
        with suppress(av.FFmpegError):
            self.container.seek(int(time_s / self.tick_s), stream=self.stream)

    def packets(self) -> Iterator["av.Packet[av.AudioStream]"]:
        """The last one is empty, and flushes the decoder."""
        errors_in_a_row = 0
        while errors_in_a_row < _MAX_ERRORS_IN_A_ROW:
            try:
                for packet in self.container.demux(self.stream):
                    self._callbacks.raise_failure()
                    errors_in_a_row = 0
                    yield packet
                return
            except av.FFmpegError:
                self._callbacks.raise_failure()
                self.broken = True
                errors_in_a_row += 1


@contextmanager
def open_track(reader: Reader, demuxer: str | None = None, start_byte: int = 0) -> Iterator[Track]:
    callbacks: Any = _Callbacks(reader)
    options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "none", "skip_initial_bytes": str(start_byte)}
    try:
        with av.open(callbacks, "r", demuxer, container_options=options, metadata_errors="replace") as container:
            yield Track(container, callbacks)
    except av.FFmpegError as error:
        raise AudioError(NOT_AUDIO) from error
    finally:
        callbacks.raise_failure()
