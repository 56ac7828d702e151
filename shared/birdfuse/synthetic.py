"""Invented birds, for the demo and the tests. No real recording is needed to try birdfuse."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from birdfuse.records import Floats
from birdfuse.species import Species


class Voice(NamedTuple):
    start_hz: float
    end_hz: float
    note_s: float
    gap_s: float
    notes: int
    vibrato_hz: float = 0
    overtone: float = 0.05


VOICES = {
    "Synthetica ascendens_Rising Whistler": Voice(2200, 3600, 0.2, 0.12, 3),
    "Synthetica cadens_Falling Piper": Voice(7000, 4800, 0.12, 0.15, 4),
    "Synthetica tremula_Trembling Warbler": Voice(4200, 4200, 0.4, 0.1, 2, vibrato_hz=28),
    "Synthetica ululans_Low Hooter": Voice(900, 750, 0.22, 0.2, 3, overtone=0.5),
}
SPECIES = tuple(map(Species.from_label, VOICES))


def song(species_index: int, rng: np.random.Generator, rate_hz: int = 48_000) -> Floats:
    """Return about a second of song with a peak of 1, a little different each time."""
    voice = list(VOICES.values())[species_index]
    pitch, pace = rng.uniform(0.95, 1.05), rng.uniform(0.85, 1.15)
    times_s = np.arange(round(voice.note_s * pace * rate_hz)) / rate_hz
    pitch_hz = np.geomspace(voice.start_hz, voice.end_hz, len(times_s)) * pitch
    pitch_hz *= 1 + 0.1 * np.sin(2 * np.pi * voice.vibrato_hz * times_s)
    phase = 2 * np.pi * np.cumsum(pitch_hz) / rate_hz
    overtone = voice.overtone * np.sin(2 * phase) * (2 * pitch_hz < rate_hz / 2)
    note = (np.sin(phase) + overtone) * np.sqrt(np.hanning(len(times_s)))
    gap_samples = round(voice.gap_s * pace * rate_hz)
    notes = np.tile(np.pad(note, (0, gap_samples)), voice.notes)[:-gap_samples]
    return np.asarray(notes / np.abs(notes).max(), np.float32)


def soundscape(
    duration_s: float, calls: Iterable[tuple[float, int]], rng: np.random.Generator, rate_hz: int = 48_000
) -> Floats:
    """Return hiss and raindrops, with a song at each `(start_s, species_index)`."""
    sound = rng.standard_normal(round(duration_s * rate_hz), np.float32) * np.float32(rng.uniform(0.003, 0.012))
    drop = np.exp(-np.arange(rate_hz // 100) / (0.001 * rate_hz))
    additions: list[tuple[float, NDArray[np.floating]]] = [
        (start_s, drop * rng.standard_normal(len(drop)) * rng.uniform(0.01, 0.1))
        for start_s in rng.uniform(0, duration_s, rng.poisson(duration_s))
    ]
    additions += [(start_s, song(index, rng, rate_hz) * rng.uniform(0.1, 0.3)) for start_s, index in calls]
    for start_s, addition in additions:
        place = sound[round(start_s * rate_hz) :][: len(addition)]
        place += addition[: len(place)]
    return sound


def write_training_set(folder: Path, seed: int = 0, recordings: int = 8) -> None:
    """Write a folder per species, and one of noise, each with this many recordings of 8 s."""
    rng = np.random.default_rng(seed)
    for index, label in enumerate([*VOICES, "noise"]):
        (folder / label).mkdir(parents=True, exist_ok=True)
        for number in range(recordings):
            calls = [(start_s + rng.uniform(0, 1), index) for start_s in (0.2, 2.8, 5.4) if label in VOICES]
            soundfile.write(folder / label / f"take{index}{number:02}.wav", soundscape(8, calls, rng, 24_000), 24_000)
