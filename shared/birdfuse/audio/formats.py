from birdfuse.audio.info import AudioInfo
from birdfuse.audio.source import Source
from birdfuse.errors import AudioError
from birdfuse.records import Floats


def decode(source: Source) -> tuple[Floats, int]:
    import av
    import numpy as np

    try:
        if hasattr(source, "seek"):
            source.seek(0)
        with av.open(source if hasattr(source, "seek") else str(source), "r", metadata_errors="replace") as container:
            stream = container.streams.audio[0]
            planar = av.AudioResampler("fltp")
            parts = [out.to_ndarray() for frame in container.decode(stream) for out in planar.resample(frame)]
            return np.concatenate(parts, axis=1).mean(axis=0), stream.rate
    except (av.FFmpegError, IndexError, ValueError) as error:
        raise AudioError("not a readable audio file") from error


def probe(source: Source, name: str) -> AudioInfo:
    samples, rate_hz = decode(source)
    return AudioInfo(rate_hz=rate_hz, channels=1, duration_s=len(samples) / rate_hz)
