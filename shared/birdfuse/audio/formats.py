"""Telling formats apart by their content, and choosing the decoder. FFmpeg is loaded only for a file that needs it."""

from collections.abc import Generator

from birdfuse.audio.info import AudioInfo, CodedLayout, PcmLayout, cut_short
from birdfuse.audio.metadata import read_metadata
from birdfuse.audio.riff import read_riff
from birdfuse.audio.signal import Frames
from birdfuse.audio.source import Reader, Source, open_source
from birdfuse.audio.wav import decode_wav, probe_wav
from birdfuse.errors import AudioError

_HEAD_BYTES = 4096
_WILDLIFE_ACOUSTICS = "Wildlife Acoustics' compressed {} format is not supported: convert it to WAV with Kaleidoscope"
_REFUSED = {
    b"WAac": _WILDLIFE_ACOUSTICS.format("WAC"),
    b"\x1f\x8b\x08": "compressed with gzip: unpack it first",
    b"PK\x03\x04": "a zip archive: unpack it first",
}


def probe(source: Source, name: str) -> AudioInfo:
    """Describe a recording, or raise AudioError with the cause. `name` only gives hints, such as the time."""
    with open_source(source) as reader:
        head = reader.read(0, _HEAD_BYTES)
        _refuse_known_faults(head)
        if head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:12] == b"WAVE":
            return _probe_riff(reader, name)
        return _probe_coded(reader, name, {})


def _probe_riff(reader: Reader, name: str) -> AudioInfo:
    riff = read_riff(reader)
    if info := probe_wav(reader, riff, name, read_metadata(name, riff.chunks)):
        return info
    if name.lower().endswith(".w4v"):
        raise AudioError(_WILDLIFE_ACOUSTICS.format("W4V"))
    info = _probe_coded(reader, name, riff.chunks)
    if riff.stop_byte <= reader.size:
        return info
    stated_s = info.duration_s * (riff.stop_byte - riff.start_byte) / (reader.size - riff.start_byte)
    return info.model_copy(update={"problem": cut_short(info.duration_s, stated_s)})


def _probe_coded(reader: Reader, name: str, chunks: dict[bytes, bytes]) -> AudioInfo:
    from birdfuse.audio.coded_probe import probe_coded

    return probe_coded(reader, name, chunks)


def _refuse_known_faults(head: bytes) -> None:
    if not head:
        raise AudioError("the file is empty")
    if not head.strip(b"\0"):
        raise AudioError("the file starts with zeros where its header should be")
    for magic, cause in _REFUSED.items():
        if head.startswith(magic):
            raise AudioError(cause)


def decode(reader: Reader, info: AudioInfo, start: int, faults: list[str]) -> Generator[Frames, None, None]:
    """Yield the frames from `start` to the true end, adding to `faults` any damage on the way."""
    if isinstance(info.layout, PcmLayout):
        yield from decode_wav(reader, info.channels, info.layout, start)
    elif isinstance(info.layout, CodedLayout):
        from birdfuse.audio.coded import decode_coded

        yield from decode_coded(reader, info, info.layout, start, faults)
    else:
        raise ValueError("this AudioInfo did not come from probe()")
