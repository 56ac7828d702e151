"""Plain samples from WAV and RF64 files, with the gaps of AudioMoth's triggered recordings put back."""

import re
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birdfuse.audio.info import (
    AudioInfo,
    Mark,
    PcmLayout,
    RecorderMetadata,
    add_mark,
    check_length,
    check_shape,
    cut_short,
    mark_before,
)
from birdfuse.audio.riff import Riff
from birdfuse.audio.signal import Frames, silence
from birdfuse.audio.source import Reader

_EXTENSIBLE = 0xFFFE
_ENCODINGS: dict[tuple[int, int], Any] = {
    (1, 1): "u1", (1, 2): "i2", (1, 3): "i3", (1, 4): "i4", (3, 4): "f4", (3, 8): "f8",
}  # fmt: skip
"""By format tag and bytes per sample."""
_READ_BYTES = 1 << 18
_MARKER_FRAMES = 256
_MARKER = re.compile(rb"(?:\x01\x00|\xff\xff){32}\x00{448}")
"""Stands for a quiet stretch. Its first 32 samples count the stretch in marker lengths, low bit first."""
_TRIGGERED = re.compile(rb"Amplitude threshold|Frequency trigger|\dT\.WAV")


def probe_wav(reader: Reader, riff: Riff, name: str, metadata: RecorderMetadata) -> AudioInfo | None:
    """None if the samples are compressed."""
    form = riff.chunks[b"fmt "]
    tag, channels, rate_hz, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", form)
    check_shape(rate_hz, channels)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(form[24:26], "little")
    width = 4 if (bits, frame_bytes) == (24, 4 * channels) else (bits + 7) // 8
    if (tag, width) not in _ENCODINGS:
        return None
    stated = (riff.stop_byte - riff.start_byte) // (width * channels)
    frames = stored = min(stated, (reader.size - riff.start_byte) // (width * channels))
    stop_byte = riff.start_byte + stored * width * channels
    marks: tuple[Mark, ...] = ()
    if (tag, width, channels) == (1, 2, 1) and _may_have_gaps(riff, name):
        frames, marks = _survey_gaps(reader, riff.start_byte, stop_byte)
    check_length(frames, rate_hz)
    problem = "several WAV files are joined in it, and only the first is read" if b"RIFF" in riff.chunks else ""
    # Some writers count their own header as audio, so a few missing frames are no fault.
    if stated - stored > rate_hz // 100:
        problem = cut_short(frames / rate_hz, (frames + stated - stored) / rate_hz)
    layout = PcmLayout(encoding=_ENCODINGS[tag, width], start_byte=riff.start_byte, stop_byte=stop_byte, marks=marks)
    return AudioInfo(
        rate_hz=rate_hz,
        channels=channels,
        duration_s=frames / rate_hz,
        problem=problem,
        metadata=metadata,
        layout=layout,
    )


def decode_wav(reader: Reader, channels: int, layout: PcmLayout, start: int) -> Iterator[Frames]:
    """Yield the frames from `start` to the end."""
    if layout.marks:
        yield from _expand(reader, layout, start)
        return
    frame_bytes = int(layout.encoding[1]) * channels
    step = _READ_BYTES // frame_bytes * frame_bytes
    for at in range(layout.start_byte + start * frame_bytes, layout.stop_byte, step):
        data = reader.read(at, min(step, layout.stop_byte - at))
        if len(data) < frame_bytes:
            return
        yield _unpack(data[: len(data) - len(data) % frame_bytes], layout.encoding).reshape(-1, channels)


def _unpack(data: bytes, encoding: str) -> NDArray[Any]:
    if encoding != "i3":
        return np.frombuffer(data, f"<{encoding}")
    # Read each sample with the byte before it as one 32-bit number, then clear that byte.
    overlapping: NDArray[np.int32] = np.ndarray((len(data) // 3,), "<i4", b"\0" + data, strides=(3,))
    return overlapping & ~0xFF


def _may_have_gaps(riff: Riff, name: str) -> bool:
    """Finding gaps means reading every byte, so it takes a hint. Any of them survives some way of renaming."""
    notes = riff.chunks.get(b"LIST", b"") + riff.chunks.get(b"guan", b"")
    return bool(_TRIGGERED.search(notes) or re.search(r"_\d{6}T(?![a-z\d])|\dT\.wav$", name, re.I))


def _survey_gaps(reader: Reader, start_byte: int, stop_byte: int) -> tuple[int, tuple[Mark, ...]]:
    marks: list[Mark] = []
    frames = 0
    for byte, piece in _pieces(reader, start_byte, stop_byte):
        add_mark(marks, frames, byte, reader.size)
        frames += piece if isinstance(piece, int) else len(piece)
    return frames, tuple(marks)


def _expand(reader: Reader, layout: PcmLayout, start: int) -> Iterator[Frames]:
    frame, byte = mark_before(layout.marks, start)
    for _, piece in _pieces(reader, byte, layout.stop_byte):
        skip = max(0, start - frame)
        if isinstance(piece, int):
            yield from silence(piece - skip, 1, np.dtype(np.int16))
            frame += piece
        else:
            if skip < len(piece):
                yield piece[skip:, None]
            frame += len(piece)


def _pieces(reader: Reader, at: int, stop_byte: int) -> Iterator[tuple[int, NDArray[np.int16] | int]]:
    """Yield each stretch's byte position, with its samples or, for a gap, its length in frames."""
    while len(data := reader.read(at, min(_READ_BYTES + 2 * _MARKER_FRAMES, stop_byte - at))) > 1:
        samples = np.frombuffer(data, "<i2", len(data) // 2)
        done = 0
        for marker in _markers(data, samples):
            yield at + 2 * done, samples[done:marker]
            count = np.packbits(samples[marker : marker + 32] > 0, bitorder="little").view("<u4")[0]
            yield at + 2 * marker, int(count) * _MARKER_FRAMES
            done = marker + _MARKER_FRAMES
        stop = max(done, min(len(samples), _READ_BYTES // 2))
        yield at + 2 * done, samples[done:stop]
        at += 2 * stop


def _markers(data: bytes, samples: NDArray[np.int16]) -> Iterator[int]:
    """Find markers at any alignment, since a tag editor moves them. Every 32nd sample shows where to look."""
    sparse = samples[::32]
    for index in np.flatnonzero((np.abs(sparse[:-2]) == 1) & (sparse[1:-1] == 0) & (sparse[2:] == 0)).tolist():
        found = _MARKER.search(data, max(0, 64 * index - 62), 64 * index + 2 * _MARKER_FRAMES)
        if found and found.start() % 2 == 0:
            yield found.start() // 2
