"""Gathers a run's recordings, and says which of them validate."""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from birdfuse.audio import probe
from birdfuse.errors import AudioError, DataError
from birdfuse.labels import content_hash, read_labels, read_noise
from birdfuse.labels.records import LabelledRecording
from birdfuse.species import Species
from birdfuse.tabular import fold
from birdfuse.training.corpus import Corpus
from birdfuse.training.observer import Observer
from birdfuse.training.splitting import split
from birdfuse.training.targets import PRESENT

THIN_GROUPS = 3
THIN_WINDOWS = 50


@dataclass(frozen=True)
class Material:
    recordings: Sequence[LabelledRecording]
    hashes: Sequence[str]
    species: Sequence[Species]
    other_species: Sequence[str]
    grouping: str
    training: Sequence[int]
    validation: Sequence[int]
    """With `training`: indices into `recordings`."""
    final: Sequence[int]
    """Those to validate on that may be learned afterwards: all but the ones that the caller holds out."""

    @classmethod
    def gather(
        cls,
        data: Sequence[Path],
        noise: Path | None,
        other_species: Path | None,
        *,
        validation_share: float,
        seed: int,
        known: Sequence[Species] = (),
        inherited: Collection[str],
        hold_out: Collection[str],
        observer: Observer,
    ) -> "Material":
        own = read_labels(data, known)
        if not own.species:
            raise DataError(f"{', '.join(map(str, data))}: no species is labelled there")
        others = read_labels([other_species], known) if other_species else None
        for note in (*own.notes, *(others.notes if others else ())):
            observer.note(note)
        sources = own.recordings, others.recordings if others else (), read_noise(noise) if noise else ()
        recordings = [
            # Group names mean something only within their own source.
            recording.model_copy(update={"group": f"{source}/{recording.group}"})
            for source, listed in enumerate(sources)
            for recording in listed
            if _is_readable(recording, observer)
        ]
        if not recordings:
            raise DataError(f"{', '.join(map(str, data))}: no recording can be read")
        hashes = [content_hash(recording.path) for recording in recordings]
        training, validation, final = split(
            recordings, hashes, share=validation_share, seed=seed, inherited=inherited, hold_out=hold_out
        )
        named = {fold(species.scientific_name) for species in own.species}
        hidden = sorted({name for each in recordings for name in each.present_species if fold(name) not in named})
        denied = {event.scientific_name or "" for each in recordings for event in each.events if not event.present}
        if idle := sorted(name for name in denied - {*hidden} if fold(name) not in named):
            observer.note(f"These have only wrong verdicts and no examples, so they are left out: {', '.join(idle)}.")
        return cls(recordings, hashes, own.species, hidden, own.grouping, training, validation, final)

    @property
    def digest(self) -> str:
        """Changes with any recording, label or side, but not with where the files lie."""
        labels = [recording.model_dump_json(exclude={"path"}) for recording in self.recordings]
        sides = self.training, self.validation, self.final
        return hashlib.sha256(repr((labels, self.hashes, sides)).encode()).hexdigest()

    def thin_species(self, corpus: Corpus) -> dict[str, str]:
        """Say why each thin species is thin. Raises `DataError` for one with nothing at all to train on."""
        present = corpus.targets[corpus.rows_of(self.training)] == PRESENT
        windows = dict(zip(corpus.classes.reported, present.sum(axis=0).tolist(), strict=False))
        if empty := [name for name, count in windows.items() if not count]:
            raise DataError(f"no sound to learn from for {', '.join(empty)}: add recordings, or remove the label")
        pairs = {(name, recording.group) for recording in self.recordings for name in recording.present_species}
        groups = Counter(name for name, _ in pairs)
        return {
            name: f"{count} windows to train on; groups of recordings: {groups[name]}"
            for name, count in windows.items()
            if count < THIN_WINDOWS or groups[name] < THIN_GROUPS
        }


def _is_readable(recording: LabelledRecording, observer: Observer) -> bool:
    path = recording.path
    try:
        info = probe(path, path.name)
    except AudioError as error:
        observer.note(f"{path}: left out: {error}")
        return False
    if info.problem:
        observer.note(f"{path}: used as far as it goes: {info.problem}")
    if late := sum(event.start_s >= info.duration_s for event in recording.events):
        observer.note(f"{path}: labels that start after its end are left out: {late}")
    return True
