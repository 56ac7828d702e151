"""A uniform random sample of each species' detections, drawn in one pass."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from birdfuse.pipeline.detect import Detection
from birdfuse.results.recording import Recording
from birdfuse.results.tables import iso_time

MAX_CLIPS = 1500
MIN_CLIPS = 48
CLIPS_AN_HOUR = 36
"""Of audio analysed. It keeps the cost of cutting clips a small share of the run's."""
MAX_SAMPLES_A_SPECIES = 100


class Sample(NamedTuple):
    name: str
    """As `open_audio` takes it."""
    file: str
    """As the tables spell it."""
    site: str
    recorded_at: str
    detection: Detection


class Sampler:
    """Keeps one species' detections of lowest hash, and its most confident one.

    The hash takes no account of confidence, so any leading part of `drawn` is a fair sample for `calibrate`. It
    depends on the detection alone, so a rerun with more files keeps many of the samples that were already judged.
    """

    def __init__(self, scientific_name: str, size: int) -> None:
        self._name, self._size = scientific_name, size
        self._heap: list[tuple[int, Sample]] = []
        self._last_file: str | None = None
        self.best: Sample | None = None
        self.detections = 0
        self.files = 0

    def add(self, recording: Recording, detection: Detection) -> None:
        self.detections += 1
        self.files += recording.file != self._last_file
        self._last_file = recording.file
        if self.best is None or detection.confidence > self.best.detection.confidence:
            self.best = _sample(recording, detection)
        identity = f"{recording.file}\0{round(detection.start_s * 1000)}\0{self._name}"
        rank = -int.from_bytes(hashlib.blake2s(identity.encode(), digest_size=8).digest())
        if len(self._heap) < self._size:
            heapq.heappush(self._heap, (rank, _sample(recording, detection)))
        elif rank > self._heap[0][0]:
            heapq.heapreplace(self._heap, (rank, _sample(recording, detection)))

    def drawn(self) -> list[Sample]:
        return [sample for _, sample in sorted(self._heap, reverse=True)]


def _sample(recording: Recording, detection: Detection) -> Sample:
    recorded_at = iso_time(recording.local_time_at(detection.start_s))
    return Sample(recording.result.file, recording.file, recording.site, recorded_at, detection)


def clip_budget(duration_s: float, species: int) -> int:
    """Enough at least for each species' most confident detection and one drawn at random."""
    return min(MAX_CLIPS, max(MIN_CLIPS, 2 * species, round(CLIPS_AN_HOUR * duration_s / 3600)))


def share_out(samplers: Sequence[Sampler], clips: int) -> list[list[Sample]]:
    """Deal `clips` random samples in rounds, one to each species that has any left, in the order given."""
    queues = [sampler.drawn() for sampler in samplers]
    turns = sorted((turn, at) for at, queue in enumerate(queues) for turn in range(len(queue)))
    dealt = Counter(at for _, at in turns[:clips])
    return [queue[: dealt[at]] for at, queue in enumerate(queues)]
