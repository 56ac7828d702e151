"""The chunks of a WAV or RF64 file, as recorders really leave them."""

import re
import struct
from typing import NamedTuple

from birdfuse.audio.metadata import CHUNKS
from birdfuse.audio.source import Reader
from birdfuse.errors import AudioError

_MAX_CHUNKS = 1_000
_MAX_CHUNK_BYTES = 1 << 16
_UNSET_SIZES = (0, 0x7FFF_F000, 0x7FFF_FFFF, 0xFFFF_FFFF)
"""What writers put in a header that they mean to finish later."""
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
_SLACK_BYTES = 4096


class Riff(NamedTuple):
    chunks: dict[bytes, bytes]
    """The start of each chunk that describes the audio."""
    start_byte: int
    stop_byte: int
    """Where the audio should stop. This is past the end of a file that was cut short."""


def read_riff(reader: Reader) -> Riff:
    chunks: dict[bytes, bytes] = {}
    data: tuple[int, int] | None = None
    at = 12
    for _ in range(_MAX_CHUNKS):
        head = reader.read(at, 8)
        if len(head) < 8 or (data and not _CHUNK_NAME.match(head)):
            break
        name, size = struct.unpack("<4sI", head)
        at += 8
        if name == b"data" and not data:
            size = _data_bytes(reader, at, size, chunks.get(b"ds64", b""))
            data = (at, at + size)
        elif name in (b"fmt ", b"ds64", *CHUNKS) and len(chunks.get(name, b"")) < _MAX_CHUNK_BYTES:
            chunks[name] = chunks.get(name, b"") + reader.read(at, min(size, _MAX_CHUNK_BYTES))
        elif name == b"RIFF":
            chunks[name] = b""
        at = _after(reader, at, size)
    if not data or len(chunks.get(b"fmt ", b"")) < 16:
        raise AudioError(f"the WAV header is damaged: it has no {'format' if data else 'data'} chunk")
    return Riff(chunks, *data)


def _after(reader: Reader, start: int, size: int) -> int:
    """Odd chunks should be padded, but some recorders leave the byte out."""
    stop = start + size
    return stop + 1 if size % 2 and not _is_chunk(reader, stop) else stop


def _is_chunk(reader: Reader, at: int) -> bool:
    head = reader.read(at, 8)
    if head[:4] in CHUNKS:  # even if it is cut short
        return True
    return bool(_CHUNK_NAME.match(head)) and at + 8 + int.from_bytes(head[4:], "little") <= reader.size


def _data_bytes(reader: Reader, start: int, stated: int, ds64: bytes) -> int:
    held = reader.size - start
    if stated == 0xFFFF_FFFF and len(ds64) >= 16:
        stated = int.from_bytes(ds64[8:16], "little")
    if stated in _UNSET_SIZES and not _is_chunk(reader, start + stated):
        return held
    if held - stated < _SLACK_BYTES:
        return stated
    stated += (held - stated) >> 32 << 32  # past 4 GiB, the size wraps round
    after = _after(reader, start, stated)
    if _is_chunk(reader, after):
        return stated
    # Power can fail between two updates of the header. Then audio follows, rather than a tag or padding.
    tail = reader.read(after, _SLACK_BYTES)
    return stated if tail.startswith((b"ID3", b"TAG", b"APETAGEX")) or not any(tail) else held
