"""Cutting the samples' audio out of their recordings, and packing it small."""

import io
import struct
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby

import numpy as np

from birdfuse.audio import BLOCK_S, AudioInfo, Source, probe, read_blocks, read_clip
from birdfuse.errors import AudioError
from birdfuse.records import Floats
from birdfuse.results.output import OpenAudio
from birdfuse.results.report.page import Page
from birdfuse.results.report.sampling import Sample
from birdfuse.results.report.tally import shortened

LEAD_S = 0.5
MIN_CLIP_S = 2.0
MAX_CLIP_S = 3.0
MAX_MU_LAW_CLIPS = 120
"""MP3 is a quarter of the size, but takes several times as long, and loading its encoder would show in a short run."""

_PEAK = 0.7
_MAX_PREDICTION = 0.97
_ENCODER_THREADS = 2
_MAX_WAITING = 16
_ENDS_EARLY = "the recording now ends before it"


def clip_rate_hz(model_rate_hz: int) -> int:
    """A rate that MP3 and every browser take, and that holds what the model heard."""
    return 24_000 if model_rate_hz <= 24_000 else 48_000


def clip_span_s(sample: Sample) -> tuple[float, float]:
    """The detection with some context, or the start of a long one."""
    start_s, end_s = sample.detection.start_s, sample.detection.end_s
    length_s = min(MAX_CLIP_S, max(MIN_CLIP_S, end_s - start_s + 2 * LEAD_S))
    first_s = round(max(0, start_s - max(LEAD_S, (length_s - end_s + start_s) / 2)), 3)
    return first_s, first_s + length_s


def add_clips(
    page: Page, samples: Iterable[Sample], open_audio: OpenAudio, rate_hz: int
) -> tuple[str, dict[Sample, dict[str, object]]]:
    """Put each sample's audio in the page. Return the encoding, and where each clip is or why it is missing."""
    ordered = sorted(set(samples), key=lambda sample: (sample.name, clip_span_s(sample), sample.detection))
    encoding, encode = ("mu-law", encode_mu_law) if len(ordered) <= MAX_MU_LAW_CLIPS else ("mp3", encode_mp3)
    clips: dict[Sample, dict[str, object]] = {}
    waiting: deque[tuple[str, Future[bytes]]] = deque()
    with ThreadPoolExecutor(_ENCODER_THREADS) as pool:
        for sample, sound in _read(ordered, open_audio, rate_hz):
            name = f"clip-{len(clips)}"
            clips[sample] = {"id": name, "start_s": clip_span_s(sample)[0]}
            if isinstance(sound, str):
                clips[sample]["problem"] = sound
            else:
                waiting.append((name, pool.submit(encode, _levelled(sound), rate_hz)))
            while len(waiting) > (_MAX_WAITING if len(clips) < len(ordered) else 0):
                name, encoded = waiting.popleft()
                page.add_bytes(name, encoded.result())
    return encoding, clips


def _read(ordered: Sequence[Sample], open_audio: OpenAudio, rate_hz: int) -> Iterator[tuple[Sample, Floats | str]]:
    """Yield each sample with its sound, or with the reason that it has none."""
    for name, group in groupby(ordered, key=lambda sample: sample.name):
        left = deque(group)
        try:
            with open_audio(name) as source:
                for sound in _cut(source, probe(source, name), list(map(clip_span_s, left)), rate_hz):
                    yield left.popleft(), sound
            problem = _ENDS_EARLY
        except Exception as error:  # The source may be any caller's; the results are worth more than a clip.
            problem = _explain(error)
        yield from ((sample, problem) for sample in left)


def _cut(
    source: Source, info: AudioInfo, spans_s: Sequence[tuple[float, float]], rate_hz: int
) -> Iterator[Floats | str]:
    if info.split_blocks is None:
        yield from _cut_in_one_pass(source, info, spans_s, rate_hz)
        return
    for start_s, end_s in spans_s:
        try:
            sound = read_clip(source, info, start_s, end_s, rate_hz)
        except Exception as error:
            yield _explain(error)
        else:
            yield sound if len(sound) else _ENDS_EARLY


def _cut_in_one_pass(
    source: Source, info: AudioInfo, spans_s: Sequence[tuple[float, float]], rate_hz: int
) -> Iterator[Floats | str]:
    """For a format that cannot seek, where each `read_clip` would decode from the start."""
    left = deque(spans_s)
    stop_block = int(left[-1][0] // BLOCK_S) + 1
    for block in read_blocks(source, info, rate_hz=rate_hz, margin_s=MAX_CLIP_S, stop_block=stop_block):
        while left and left[0][0] // BLOCK_S == block.index:
            start, stop = (block.lead + round((at - block.index * BLOCK_S) * rate_hz) for at in left.popleft())
            yield block.samples[start:stop] if start < len(block.samples) else _ENDS_EARLY


def _explain(error: Exception) -> str:
    """Another error's text could tell a service's users about its insides."""
    return shortened(str(error)) if isinstance(error, AudioError) else "the recording could not be read"


def _levelled(sound: Floats) -> Floats:
    """Field recordings are mostly too quiet to hear on a laptop."""
    centred: Floats = sound - sound.mean()
    return centred * np.float32(_PEAK / max(float(np.abs(centred).max()), 1e-6))


def encode_mu_law(sound: Floats, rate_hz: int) -> bytes:
    """Two float32s, `prediction` and `scale`, then an int8 a sample for `sound[n] - prediction * sound[n - 1]`.

    The prediction takes wind and hum out before rounding, whose noise would otherwise bury a faint call.
    """
    correlation = float((sound[1:] * sound[:-1]).sum() / max((sound * sound).sum(), 1e-12))
    prediction = min(_MAX_PREDICTION, max(0, correlation))
    rest = sound.copy()
    rest[1:] -= prediction * sound[:-1]
    scale = max(float(np.abs(rest).max()), 1e-12)
    codes = np.copysign(np.rint(np.log2(1 + np.abs(rest) * (255 / scale)) * (127 / 8)), rest)
    return struct.pack("<ff", prediction, scale) + codes.astype(np.int8).tobytes()


def encode_mp3(sound: Floats, rate_hz: int) -> bytes:
    """At a constant two bits a sample. Left to itself, the encoder would cut off the highest calls."""
    import av

    packed = io.BytesIO()
    with av.open(packed, "w", format="mp3", options={"id3v2_version": "0"}) as container:
        options = {"b": str(2 * rate_hz), "cutoff": str(rate_hz // 2), "compression_level": "7"}
        stream = container.add_stream("mp3", rate=rate_hz, layout="mono", options=options)
        frame = av.AudioFrame.from_ndarray(sound[None], format="fltp", layout="mono")
        frame.sample_rate = rate_hz
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return packed.getvalue()
