"""From the paths that a user gives to one set of labelled recordings."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from birdfuse.audio import is_audio_name
from birdfuse.errors import DataError
from birdfuse.labels import audacity, birdclef, events, folders, raven, verdicts, xeno_canto
from birdfuse.labels.context import Context, timed
from birdfuse.labels.groups import Groups, manifest_rows
from birdfuse.labels.locate import AudioIndex, own_path
from birdfuse.labels.names import split_names
from birdfuse.labels.records import Event, LabelledRecording, LabelledSet
from birdfuse.species import Species

_UNCHECKED = "Taken as true, though they hold a classifier's scores; check them first"


class Format(Protocol):
    def recognises(self, table: Path) -> bool: ...

    def read(self, table: Path, audio: AudioIndex, context: Context) -> Iterator[LabelledRecording]:
        """Yield what the table says, in any number of parts per recording. `group` is an outing, or empty."""


FORMATS: tuple[Format, ...] = (verdicts, raven, birdclef, xeno_canto, events, audacity)


def read_labels(paths: Sequence[Path], known: Iterable[Species] = ()) -> LabelledSet:
    """Read folders and tables in any of the formats of docs/labels.md. Raise `DataError` if one labels nothing.

    A label that gives only one name of a `known` species, such as a model's, gets the other.
    """
    context, groups = Context(), Groups()
    indexes: dict[Path, AudioIndex] = {}
    parts = defaultdict(list)
    for path in dict.fromkeys(map(own_path, paths)):
        folder = path if path.is_dir() else path.parent
        audio = indexes.setdefault(folder, AudioIndex(folder))
        found = list(_read_folder(audio, context) if path == folder else _read_named_table(path, audio, context))
        # One empty table among many, as a shell's wildcard gives them, is no reason to stop.
        if not found and path == folder:
            raise _nothing_in(path, context)
        for part in found:
            parts[part.path].append(part)
            if part.group:
                groups.join(part.path, ("outing", part.group), "by recordist and outing")
    if not parts:
        raise _nothing_in(", ".join(map(str, paths)), context)
    holding = {above for folder in {path.parent for path in parts} for above in (folder, *folder.parents)}
    for folder in filter(holding.__contains__, indexes):
        _apply_manifests(indexes[folder], parts, groups, context)
    group_of, grouping = groups.settle(list(parts))
    context.names.add_known(known)
    species = context.names.unified()
    recordings = tuple(_merge(parts[path], group, species, context) for path, group in group_of.items())
    present = sorted({name for recording in recordings for name in recording.present_species})
    return LabelledSet(
        recordings=recordings,
        species=tuple(map(species.__getitem__, present)),
        grouping=grouping,
        notes=context.notes(),
    )


def read_noise(folder: Path) -> tuple[LabelledRecording, ...]:
    """Every recording under a folder as a non-event, in groups whose names no `read_labels` group has."""
    audio, groups = AudioIndex(own_path(folder)), Groups()
    if not folder.is_dir() or not audio.paths:
        raise DataError(f"{folder}: not a folder with recordings in it")
    for path, row in manifest_rows(audio):
        groups.join_by_manifest(path, row)
    group_of, _ = groups.settle(audio.paths)
    return tuple(LabelledRecording(path=path, group=f"noise {group}") for path, group in group_of.items())


def _nothing_in(where: object, context: Context) -> DataError:
    expected = "give a folder of species folders, or one that holds both the audio and its label tables"
    return DataError("\n".join([f"{where}: no labelled recordings; {expected}", *context.notes()]))


def _format_of(table: Path) -> Format | None:
    return next((candidate for candidate in FORMATS if candidate.recognises(table)), None)


def _read_named_table(table: Path, audio: AudioIndex, context: Context) -> Iterator[LabelledRecording]:
    if not table.is_file():
        raise DataError(f"{table}: no such folder or table")
    if is_audio_name(table.name):
        raise DataError(f"{table}: a recording has no label by itself; give its folder or its table")
    parts = list((_format_of(table) or events).read(table, audio, context))
    yield from parts
    if table in context.unchecked:
        context.note(_UNCHECKED, table)
    if events.covers_folder(table):
        yield from _read_unlisted(audio, {part.path for part in parts}, [table], context)


def _read_folder(audio: AudioIndex, context: Context) -> Iterator[LabelledRecording]:
    formats = _recognise_tables(audio, context)
    read = {table: list(found.read(table, audio, context)) for table, found in formats.items()}
    labelling = [table for table in formats if formats[table] is not verdicts]
    by_people = {part.path for table in labelling if table not in context.unchecked for part in read[table]}
    in_species_folder = {path for path in audio.paths if formats and folders.evident_label(path, audio.folder)}
    listed = set()
    for table, parts in read.items():
        for part in parts:
            if table in context.unchecked:
                # BirdNET writes its results beside the audio: they yield to anything that a person has said.
                if part.path in by_people or part.path in in_species_folder:
                    continue
                context.note(_UNCHECKED, table)
            if part.path not in in_species_folder or (part.present_species and formats[table] is not verdicts):
                listed.add(part.path)
            yield part
    # Where verdicts judge the recordings here, those are field recordings, and their folders are sites.
    in_use = [table for table in formats if any(part.path.is_relative_to(audio.folder) for part in read[table])]
    yield from _read_unlisted(audio, listed, labelling or in_use, context)


def _recognise_tables(audio: AudioIndex, context: Context) -> dict[Path, Format]:
    formats, stems = {}, {path.stem for path in audio.paths}
    for table in _tables_under(audio):
        if found := _format_of(table):
            formats[table] = found
        elif table.suffix.lower() != ".txt" or table.stem in stems:
            context.note("Not read, as they are not labels in a known format", table)
    return formats


def _read_unlisted(
    audio: AudioIndex, listed: set[Path], tables: list[Path], context: Context
) -> Iterator[LabelledRecording]:
    """Label by its folder each recording that no table lists, or take it as a non-event where that is safe."""
    # A name that matches nothing may be a slip for one of the unlisted recordings, which would then hold a bird.
    covering = {table.parent: table not in context.incomplete for table in tables if events.covers_folder(table)}
    folder_of = {}
    for path in audio.paths:
        if path in listed:
            continue
        cover = next((covering[parent] for parent in path.parents if parent in covering), None)
        if not is_audio_name(path.name):
            context.note("Left out, as the folder cannot be listed", path)
        elif label := folders.evident_label(path, audio.folder) or (
            not tables and folders.top_folder(path, audio.folder)
        ):
            folder_of[path] = label
        elif cover:
            yield timed(path, [])
        elif cover is None:
            context.note("Left out, as no table or species folder labels them", path)
        else:
            context.note("Left out, not taken as non-events, as labels.csv names recordings that are missing", path)
    yield from folders.read(folder_of, context)


def _tables_under(audio: AudioIndex) -> list[Path]:
    places = {path.parent for path in audio.paths}  # These include linked folders, which os.walk does not enter.
    for folder, subfolders, _ in os.walk(audio.folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        places.add(Path(folder))
    paths = (path for place in places for path in place.iterdir() if path.suffix.lower() in (".csv", ".tsv", ".txt"))
    return sorted(p for p in paths if p.is_file() and p.name[0] != "." and p.name.lower() != "manifest.csv")


def _apply_manifests(
    audio: AudioIndex, parts: dict[Path, list[LabelledRecording]], groups: Groups, context: Context
) -> None:
    for path, row in manifest_rows(audio):
        if path in parts:
            groups.join_by_manifest(path, row)
            others = tuple(map(context.names.add_label, split_names(row["background_species"])))
            parts[path].append(LabelledRecording(path=path, group="", background_species=others, exhaustive=False))


def _merge(
    parts: list[LabelledRecording], group: str, species: dict[str, Species], context: Context
) -> LabelledRecording:
    """Put together all that is said of one recording, under one spelling of each species."""

    def spelt(names: Iterable[str]) -> set[str]:
        return {species[name].scientific_name for name in names}

    said: dict[tuple[float, float, str], set[bool]] = defaultdict(set)
    for event in (event for part in parts for event in part.events):
        name = species[event.scientific_name].scientific_name if event.scientific_name else ""
        said[event.start_s, event.end_s, name].add(event.present)
    agreed = []
    for (start_s, end_s, name), present in sorted(said.items()):
        if disputed := len(present) > 1:
            context.note("Not used, as they are judged both right and wrong", f"{parts[0].path} at {start_s:g} s")
        agreed.append(
            Event(
                start_s=start_s, end_s=end_s, scientific_name=None if disputed else name or None, present=any(present)
            )
        )
    heard = spelt(name for part in parts for name in part.species)
    return LabelledRecording(
        path=parts[0].path,
        group=group,
        species=tuple(sorted(heard)),
        events=tuple(agreed),
        background_species=tuple(sorted(spelt(name for part in parts for name in part.background_species) - heard)),
        absent_species=tuple(sorted(spelt(name for part in parts for name in part.absent_species) - heard)),
        exhaustive=any(part.exhaustive for part in parts),
    )
