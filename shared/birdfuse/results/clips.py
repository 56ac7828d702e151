"""Cutting detections out of their recordings, to listen to."""

import hashlib
import heapq
import wave
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from birdfuse.atomic import staged
from birdfuse.audio import AudioInfo, locate_audio, probe, read_clip
from birdfuse.errors import AudioError, DataError
from birdfuse.results.names import safe_name
from birdfuse.results.output import open_table
from birdfuse.results.reading import DetectionRow, read_detections
from birdfuse.results.run import read_run
from birdfuse.results.tables import iso_time
from birdfuse.tabular import as_text

MAX_CLIP_S = 60
MAX_PADDING_S = 10
INDEX_FILE = "clips.csv"
_INDEX_COLUMNS = ("clip", *DetectionRow._fields)
_MAX_SOURCE_BYTES = 140


class Clips(NamedTuple):
    clips: int
    species: int
    problems: list[str]
    """One for each recording that could not be read."""


def cut_clips(
    results: Path,
    out: Path,
    *,
    per_species: int = 10,
    seed: int | None = None,
    padding_s: float = 1.0,
    audio_root: Path | None = None,
) -> Clips:
    """Make `out`, with a folder of WAVs per species: the most confident detections or, given a seed, random ones."""
    if per_species < 1 or not 0 <= padding_s <= MAX_PADDING_S:
        raise DataError(f"ask for 1 or more clips per species, and 0 to {MAX_PADDING_S} s of padding")
    recorded_root = read_run(results).get("audio_root")
    root = audio_root or (recorded_root and locate_audio(Path(), recorded_root))
    if not root or not root.is_dir():
        where = f"{root}: no such folder" if root else f"{results}: these results name no audio folder"
        raise DataError(f"{where}; say where the recordings are with --audio")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DataError(f"{out}: already in use; give a new or empty folder")
    chosen = choose(read_detections(results), per_species, seed)
    with staged(out.resolve()) as draft:
        draft.mkdir()
        return _write_clips(chosen, root, draft, padding_s)


def choose(detections: Iterable[DetectionRow], per_species: int, seed: int | None) -> list[tuple[int, DetectionRow]]:
    """Each species' pick, with ranks from 1. A random pick keeps the lowest hashes, so a larger one extends it."""
    heaps: defaultdict[str, list[tuple[float, int, DetectionRow]]] = defaultdict(list)
    for position, row in enumerate(detections):
        merit = row.confidence
        if seed is not None:
            identity = f"{seed} {row.file} {row.start_s} {row.scientific_name}"
            merit = -int.from_bytes(hashlib.sha256(identity.encode()).digest()[:6])
        heap = heaps[row.scientific_name]
        (heapq.heappush if len(heap) < per_species else heapq.heappushpop)(heap, (merit, -position, row))
    return [(rank, row) for heap in heaps.values() for rank, (*_, row) in enumerate(sorted(heap, reverse=True), 1)]


def _write_clips(chosen: Sequence[tuple[int, DetectionRow]], root: Path, folder: Path, padding_s: float) -> Clips:
    written: list[tuple[str, DetectionRow]] = []
    problems = []
    for file, picks in groupby(sorted(chosen, key=lambda pick: pick[1][:2]), key=lambda pick: pick[1].file):
        try:
            if PurePosixPath(file).is_absolute() or ".." in PurePosixPath(file).parts:
                raise AudioError("it lies outside the audio folder")
            info = probe(path := locate_audio(root, file), file)
            for rank, row in picks:
                _write_clip(path, info, row, padding_s, folder / (name := _clip_name(rank, row)))
                written.append((name, row))
        except AudioError as error:
            problems.append(f"{file}: {error}")
    with open_table(folder / INDEX_FILE, _INDEX_COLUMNS) as write_row:
        for name, row in sorted(written, key=lambda clip: clip[0]):
            cells = (name, *row[:-2], iso_time(row.recorded_at), row.site)
            write_row(as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return Clips(len(written), len({row.scientific_name for _, row in written}), problems)


def _clip_name(rank: int, row: DetectionRow) -> str:
    species = "_".join(filter(None, (row.scientific_name, row.common_name)))
    source = str(PurePosixPath(row.file).with_suffix("")).replace("/", "_")
    # The times stay last, since training groups clips by what comes before them.
    source = safe_name(source.encode()[-_MAX_SOURCE_BYTES:].decode(errors="ignore"))
    name = f"{row.confidence:.3f}_{rank}_{source}_{row.start_s:.2f}s_{row.end_s:.2f}s"
    return f"{safe_name(species)}/{name}.wav"


def _write_clip(path: Path, info: AudioInfo, row: DetectionRow, padding_s: float, target: Path) -> None:
    end_s = min(row.end_s, row.start_s + MAX_CLIP_S)
    sound = read_clip(path, info, row.start_s - padding_s, end_s + padding_s, info.rate_hz)
    if not len(sound):
        raise AudioError(f"it no longer holds audio at {row.start_s:g} s")
    target.parent.mkdir(exist_ok=True)
    with wave.open(str(target), "wb") as file:
        file.setparams((1, 2, info.rate_hz, len(sound), "NONE", ""))
        file.writeframes(np.clip(np.rint(sound * 2**15), -(2**15), 2**15 - 1).astype(np.int16).tobytes())
