"""Decoding through FFmpeg from any frame, with every frame kept at its own time."""

import re
from collections.abc import Iterator
from typing import Any, cast

import av
import numpy as np

from birdfuse.audio.container import BARE_STREAMS, Track, open_track
from birdfuse.audio.info import AudioInfo, CodedLayout, mark_before
from birdfuse.audio.signal import Frames, silence
from birdfuse.audio.source import Reader

_PRE_ROLL_S = 1.0
"""A lossy decoder needs the packets before a frame to get that frame right."""
_JITTER_S = 0.05
"""Lossy timestamps wander by less than this without any audio being lost."""
_BATCH_FRAMES = 1 << 16
_MAX_PADDING_FRAMES = 4096
_MAX_MP3_PACKET_BYTES = 2881
_MP3_TAG = re.compile(rb"ID3[\x02-\x04]|TAG|LYRICS")


def decode_coded(
    reader: Reader, info: AudioInfo, layout: CodedLayout, start: int, faults: list[str]
) -> Iterator[Frames]:
    """Yield the frames from `start` to the end. What is lost becomes silence, and is noted in `faults`."""
    warm = start - (0 if layout.lossless else round(_PRE_ROLL_S * info.rate_hz))
    mark, byte = mark_before(layout.marks, warm) if layout.marks else (0, 0)
    with open_track(reader, layout.demuxer, byte) as track:
        if warm > 0 and info.split_blocks and layout.demuxer not in BARE_STREAMS:
            track.seek((layout.origin + warm) / info.rate_hz)
        timeline = _Timeline(track, info, layout, start, faults, offset=mark if byte else -layout.origin)
        at = start
        for place, frames in timeline.batches(warm):
            yield from silence(place - at, info.channels, frames.dtype)
            if place + len(frames) > at:
                yield frames[max(0, at - place) :]
                at = place + len(frames)


class _Timeline:
    """Places frames by counting them, and by their timestamps at the start and after a loss."""

    def __init__(
        self, track: Track, info: AudioInfo, layout: CodedLayout, start: int, faults: list[str], offset: int
    ) -> None:
        self._track, self._info, self._start, self._faults = track, info, start, faults
        self._offset = offset
        self._frames_per_tick = float(track.tick_s * info.rate_hz)
        self._jitter = 0 if layout.lossless else round(_JITTER_S * info.rate_hz)
        self._fifo = av.AudioFifo()
        self._end = 0
        """The place after the last frame decoded."""
        self._lost = True

    def batches(self, warm: int) -> Iterator[tuple[int, Frames]]:
        """Yield runs of frames with their places. One array per packet would cost a fifth of the decoding."""
        for frame in self._frames(warm):
            place = self._place(frame)
            if place != self._end or self._fifo.samples >= _BATCH_FRAMES:
                yield from self._drain()
            frame.pts = None
            try:
                self._fifo.write(frame)
            except ValueError:  # the format differs from the last frame's
                yield from self._drain()
                self._fifo = av.AudioFifo()
                self._fifo.write(frame)
            self._end = place + frame.samples
        padding = self._end - self._info.frames
        for place, frames in self._drain():
            yield place, frames[:-padding] if 0 < padding < _MAX_PADDING_FRAMES else frames

    def _frames(self, warm: int) -> Iterator[av.AudioFrame]:
        warm_tick = (warm - self._offset) / self._frames_per_tick
        skipping = warm > 0 and self._info.split_blocks is not None
        mp3, rate_hz = self._track.demuxer == "mp3", self._info.rate_hz
        for packet in self._track.packets():
            if skipping and packet.pts is not None and packet.duration and packet.pts + packet.duration < warm_tick:
                continue
            if self._track.broken:
                self._track.broken, self._lost = False, True
                self._note("damaged", self._end)
            skipping = False
            try:
                frames = packet.decode()
            except av.FFmpegError:
                frames, self._lost = [], True
                if not (mp3 and _is_filler(bytes(packet))):
                    self._note("damaged", self._end)
            # An MP3 parser hands on whatever it could not parse with the next frame.
            if mp3 and frames and packet.size > _MAX_MP3_PACKET_BYTES and not _is_filler(bytes(packet)):
                self._note("damaged", self._end)
            for frame in frames:
                if frame.rate != rate_hz:
                    self._faults.append(f"the sample rate changes from {rate_hz} to {frame.rate} Hz part way")
                    return
                if self._lost and frame.pts and self._track.demuxer == "ogg":
                    # FFmpeg stamps a short Vorbis packet after a long one too late, but puts its end right.
                    frame.pts -= max(0, frame.samples - (packet.duration or frame.samples))
                yield frame
        if self._track.broken:
            self._note("damaged", self._end)

    def _place(self, frame: av.AudioFrame) -> int:
        if frame.pts is None:
            return self._end
        place = round(frame.pts * self._frames_per_tick) + self._offset
        if abs(place - self._end) <= self._jitter and not self._lost:
            return self._end
        if place > self._info.frames + self._jitter or (place < self._end and not self._lost):
            # The clock has jumped, as it does between the links of an Ogg chain.
            self._offset += self._end - place
            place = self._end
        elif place > max(self._end, self._start) + self._jitter and self._track.demuxer not in BARE_STREAMS:
            self._note("audio is missing", max(self._end, self._start))
        self._lost = False
        return place

    def _note(self, fault: str, place: int) -> None:
        if place >= self._start and not self._faults:
            self._faults.append(f"{fault} at {place / self._info.rate_hz:.1f} s")

    def _drain(self) -> Iterator[tuple[int, Frames]]:
        if batch := self._fifo.read():
            planes = [np.frombuffer(plane, _dtype(batch)) for plane in cast(list[bytes], batch.planes)]
            if batch.format.is_planar:
                frames = np.stack([plane[: batch.samples] for plane in planes]).T
            else:
                frames = planes[0][: batch.samples * batch.layout.nb_channels].reshape(batch.samples, -1)
            if frames.shape[1] != self._info.channels:  # as where two MP3s were joined
                frames = frames.mean(axis=1, keepdims=True).astype(frames.dtype).repeat(self._info.channels, axis=1)
            yield self._end - len(frames), frames


def _dtype(frame: av.AudioFrame) -> np.dtype[Any]:
    kind = {"u": "u", "s": "i"}.get(frame.format.name[0], "f")
    return np.dtype(f"{kind}{frame.format.bytes}")


def _is_filler(packet: bytes) -> bool:
    """Tags and trailing zeros take no time, so nothing is lost with them."""
    return not any(packet) or bool(_MP3_TAG.search(packet, 0, 256))
