"""A table of timed events for many recordings, usually `labels.csv`."""

from collections.abc import Iterator
from pathlib import Path

from birdfuse.labels.context import Context, timed
from birdfuse.labels.locate import AudioIndex
from birdfuse.labels.names import is_non_event, is_unnamed
from birdfuse.labels.records import LabelledRecording
from birdfuse.tabular import has_columns, read_table

FILE_NAMES = ("filename", "path", "filepath", "recording", "audio_file")
_COLUMNS = {
    "file": FILE_NAMES,
    "start": ("start_s", "start_time", "start_time_s", "begin", "begin_time_s", "onset", "onset_s"),
    "end": ("end_s", "end_time", "end_time_s", "stop", "offset_s"),
    "label": ("scientific_name", "species", "species_ebird_code", "annotation", "class"),
}


def covers_folder(table: Path) -> bool:
    """Whether recordings beside and below this table that it does not list are non-events."""
    return table.name.lower() == "labels.csv"


def recognises(table: Path) -> bool:
    """A table with confidences is a classifier's output, which is read only when the user names it."""
    return covers_folder(table) or (has_columns(table, _COLUMNS) and not has_columns(table, {"confidence": ()}))


def read(table: Path, audio: AudioIndex, context: Context) -> Iterator[LabelledRecording]:
    for row in read_table(table, _COLUMNS, {"common_name": (), "confidence": ()}):
        label = row["label"]
        if row["confidence"]:
            context.unchecked.add(table)
        if not (path := audio.named(row.text("file"), table)):
            context.missing(table, row["file"])
        elif row["start"] or row["end"]:
            yield timed(path, [context.event(row, label, row["common_name"])])
        elif not label or is_non_event(label):
            yield timed(path, [])
        elif is_unnamed(label):
            yield LabelledRecording(path=path, group="", exhaustive=False)
        else:
            yield LabelledRecording(path=path, group="", species=(context.names.add_label(label, row["common_name"]),))
