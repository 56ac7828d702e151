"""Small recordings of every kind, and ways to read them back."""

import io
import struct

import av
import numpy as np

from birdfuse.audio import probe, read_blocks
from birdfuse.errors import AudioError

CODECS = {
    "mp3": "libmp3lame", "aac": "aac", "m4a": "aac", "opus": "libopus", "flac": "flac",
    "aiff": "pcm_s16be", "wma": "wmav2", "webm": "libopus",
}  # fmt: skip


def song(duration_s, rate_hz):
    """A tone that wanders between 0.6 and 2.4 kHz and never repeats, so that any shift in time shows."""
    t = np.arange(round(duration_s * rate_hz)) / rate_hz
    return (0.4 * np.sin(2 * np.pi * (1500 * t + 200 * np.sin(3 * t) + 400 * np.sin(0.71 * t)))).astype(np.float32)


def pcm(samples):
    return np.round(samples * 32768).astype("<i2").tobytes()


def chunk(name, body, size=None):
    return name + struct.pack("<I", len(body) if size is None else size) + body + b"\0" * (len(body) % 2)


def form(rate_hz=8000, channels=1, bits=16, tag=1):
    frame_bytes = channels * bits // 8 % 65536
    return chunk(
        b"fmt ", struct.pack("<HHIIHH", tag, channels, rate_hz, rate_hz * frame_bytes % 2**32, frame_bytes, bits)
    )


def riff(*chunks):
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks))


def wav(samples, rate_hz=8000, before=b"", after=b""):
    channels = samples.shape[1] if samples.ndim > 1 else 1
    return riff(form(rate_hz, channels), before, chunk(b"data", pcm(samples)), after)


def comment(text):
    return chunk(b"LIST", b"INFO" + chunk(b"ICMT", text.encode() + b"\0"))


def encode(path, samples, rate_hz, *, codec=None, layout="mono", tags=None, **options):
    with av.open(str(path), "w", container_options=options) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec or CODECS[path.suffix[1:]], rate=rate_hz, layout=layout)
        if stream.name == "libmp3lame":
            stream.options = {"abr": "1", "compression_level": "9"}
        elif stream.name == "libopus":
            stream.options = {"compression_level": "0"}
        elif stream.name == "aac":
            stream.options = {"aac_coder": "fast"}
        stream.bit_rate = 32_000
        for start in range(0, len(samples), 10 * rate_hz):
            piece = np.ascontiguousarray(samples[start : start + 10 * rate_hz]).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(piece, format="flt", layout=layout)
            frame.rate, frame.pts = rate_hz, start
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def blocks_and_fault(source, info, rate_hz=8000, margin_s=0.5, **span):
    blocks = []
    try:
        blocks.extend(read_blocks(source, info, rate_hz=rate_hz, margin_s=margin_s, **span))
    except AudioError as error:
        return blocks, str(error)
    return blocks, ""


def join(blocks):
    return np.concatenate([block.samples[block.lead : block.lead + block.length] for block in blocks])


def read(source, rate_hz=8000, name="a.wav"):
    """The probe's findings, every sample, and the fault that ended the reading."""
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    info = probe(source, name)
    blocks, fault = blocks_and_fault(source, info, rate_hz)
    return info, join(blocks), fault


def error_db(got, wanted):
    return 10 * np.log10(1e-20 + np.mean((got - wanted) ** 2) / np.mean(wanted**2))


class Metered(io.BytesIO):
    """Counts what is read, and fails like a store once `reads_left` is spent."""

    def __init__(self, data, reads_left=np.inf, failure=None):
        super().__init__(data)
        self.bytes_read, self.reads, self.reads_left, self.failure = 0, 0, reads_left, failure

    def read(self, count=-1):
        self.reads += 1
        if self.reads > self.reads_left:
            raise self.failure
        data = super().read(count)
        self.bytes_read += len(data)
        return data
