"""The true length of a file that FFmpeg decodes, and where decoding can restart in it."""

import re
import struct
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

import av

from birdfuse.audio.container import BARE_STREAMS, NOT_AUDIO, Track, open_track
from birdfuse.audio.info import (
    BLOCK_S,
    MAX_DAYS,
    AudioInfo,
    CodedLayout,
    Mark,
    add_mark,
    check_length,
    check_shape,
    cut_short,
)
from birdfuse.audio.metadata import read_metadata
from birdfuse.audio.source import Reader
from birdfuse.errors import AudioError

_RESTART_BLOCKS = 30
_TRIAL_PACKETS = 6
_SHORTFALL_S = 0.1
"""Codec delay and padding explain a smaller difference from the header's length."""
_ROUGH_LENGTHS = ("asf", "wav")
"""Demuxers whose stated length includes a buffering delay, or comes from a bit rate."""
_MAX_OGG_PAGE_BYTES = 65_307


class _Extent(NamedTuple):
    duration_s: float
    problem: str = ""
    seekable: bool = True
    marks: tuple[Mark, ...] = ()


def probe_coded(reader: Reader, name: str, chunks: Mapping[bytes, bytes]) -> AudioInfo:
    with open_track(reader) as track:
        first, first_byte = _first_frame(track)
        check_shape(first.rate, first.layout.nb_channels)
        origin_s = float((first.pts or 0) * track.tick_s)
        codec = track.stream.codec_context.name
        lossless = codec.startswith(("pcm_", "flac", "alac")) and track.demuxer not in ("asf", "matroska")
        if track.demuxer in BARE_STREAMS:
            extent = _bare_extent(reader, track, origin_s, first, first_byte)
        elif track.demuxer == "ogg":
            extent = _ogg_extent(reader, track)
        else:
            extent = _timed_extent(reader, track, origin_s)._replace(seekable=lossless or track.demuxer == "mov")
        comments = "\n".join([*track.container.metadata.values(), *track.stream.metadata.values()])
    frames = round(extent.duration_s * first.rate)
    check_length(frames, first.rate)
    origin = round(origin_s * first.rate)
    return AudioInfo(
        rate_hz=first.rate,
        channels=first.layout.nb_channels,
        duration_s=frames / first.rate,
        problem=extent.problem,
        metadata=read_metadata(name, chunks, comments),
        split_blocks=(1 if lossless else _RESTART_BLOCKS) if extent.seekable else None,
        layout=CodedLayout(demuxer=track.demuxer, lossless=lossless, origin=origin, marks=extent.marks),
    )


def _first_frame(track: Track) -> tuple[av.AudioFrame, int]:
    """Decode a little, since headers misstate the rate of some codecs and any bytes can look like one MP3 frame."""
    bare = track.demuxer in BARE_STREAMS
    frames: list[av.AudioFrame] = []
    positions: list[int] = []
    failures = 0
    for packet in islice(track.packets(), 100):
        positions.append(packet.pos or 0)
        try:
            frames += packet.decode()
        except av.FFmpegError:
            failures += 1
        if len(frames) >= (_TRIAL_PACKETS if bare else 1):
            break
    if not frames or (bare and 2 * failures >= len(frames)):
        raise AudioError(NOT_AUDIO if failures or bare else "the file has a header but no audio")
    return frames[0], positions[0]


def _stated_s(track: Track) -> float:
    return float((track.stream.duration or 0) * track.tick_s)


def _timed_extent(reader: Reader, track: Track, origin_s: float) -> _Extent:
    """Trust the last packet's timestamp over the header. Read the whole file only if its end cannot be sought."""
    stated_s = _stated_s(track)
    track.seek(origin_s + max(0, (stated_s or MAX_DAYS * 86_400) - 1))
    end_s = _end_s(track)
    if not end_s:
        with open_track(reader, track.demuxer) as again:
            end_s = _end_s(again)
    held_s = end_s - origin_s
    if stated_s - held_s > _SHORTFALL_S and track.demuxer not in _ROUGH_LENGTHS:
        return _Extent(held_s, cut_short(held_s, stated_s))
    return _Extent(min(held_s, stated_s) if held_s - stated_s < _SHORTFALL_S and stated_s else held_s)


def _end_s(track: Track) -> float:
    ends = (packet.pts + (packet.duration or 0) for packet in track.packets() if packet.pts is not None)
    return float(max(ends, default=0) * track.tick_s)


def _ogg_extent(reader: Reader, track: Track) -> _Extent:
    """FFmpeg takes the length from the last page, so it only remains to check that page."""
    tail = reader.read(max(0, reader.size - _MAX_OGG_PAGE_BYTES), _MAX_OGG_PAGE_BYTES)
    page = tail[tail.rfind(b"OggS\0") :]
    segments = page[26] if len(page) > 26 else 0
    whole = len(page) >= 27 + segments + sum(page[27 : 27 + segments])
    problem = "" if whole else "cut short: its last page is incomplete"
    chained = len(page) > 26 and page[14:18] != reader.read(14, 4) and len(track.container.streams) == 1
    if chained or not _stated_s(track):  # timestamps start again in each link of a chain
        with open_track(reader, track.demuxer) as again:
            ticks = sum(packet.duration or 0 for packet in again.packets())
        return _Extent(float(ticks * track.tick_s), problem, seekable=False)
    delay = getattr(track.stream.codec_context, "delay", 0)
    return _Extent(_stated_s(track) - delay / track.stream.rate, problem)


def _bare_extent(reader: Reader, track: Track, origin_s: float, first: av.AudioFrame, first_byte: int) -> _Extent:
    """Count the packets, unless the file is too short to split and its header accounts for its size."""
    stated_s, stated_bytes = _stated_s(track), _xing_bytes(reader, first_byte)
    surplus_bytes = reader.size - first_byte - stated_bytes
    if stated_bytes and -2000 < surplus_bytes <= 128 and stated_s <= _RESTART_BLOCKS * BLOCK_S:
        return _Extent(stated_s)
    marks: list[Mark] = []
    end = 0
    frames_per_tick = float(track.tick_s * first.rate)
    with open_track(reader, track.demuxer) as again:
        for count, packet in enumerate(again.packets()):
            if packet.pts is not None:
                end = packet.pts + (packet.duration or 0)
                if count % 64 == 0 and packet.pos is not None:
                    frame = round(packet.pts * frames_per_tick - origin_s * first.rate)
                    add_mark(marks, frame, packet.pos if count else 0, reader.size)
    held_s = float(end * track.tick_s) - origin_s
    if stated_bytes and abs(held_s - stated_s) < _SHORTFALL_S:
        held_s = min(held_s, stated_s)  # without the encoder's padding
    if stated_bytes and surplus_bytes < 0 and stated_s - held_s > _SHORTFALL_S:
        return _Extent(held_s, cut_short(held_s, stated_s), marks=tuple(marks))
    return _Extent(held_s, marks=tuple(marks))


def _xing_bytes(reader: Reader, first_byte: int) -> int:
    """The size that an encoder noted in the silent frame before an MP3's audio, or 0."""
    start = max(0, first_byte - 1441)
    found = re.search(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{8}", reader.read(start, first_byte - start), re.S)
    return struct.unpack(">I", found[0][-4:])[0] if found else 0
