"""Raven selection tables, for one recording or for a sequence of them."""

from collections.abc import Iterator
from pathlib import Path

from birdfuse.errors import DataError
from birdfuse.labels.context import Context, timed
from birdfuse.labels.locate import AudioIndex
from birdfuse.labels.records import LabelledRecording
from birdfuse.tabular import has_columns, read_table

_TIMES = {"start": ("Begin Time (s)",), "end": ("End Time (s)",)}
_LABELS = ("Scientific Name", "Species", "Species Code", "Common Name", "Annotation", "Label", "Class", "Tags")
_OPTIONAL = {
    **dict.fromkeys(_LABELS, ()),
    "recording": ("Begin Path", "Begin File"),
    "File Offset (s)": (),
    "Confidence": (),
}


def recognises(table: Path) -> bool:
    return table.name.lower().endswith(".selections.txt") or has_columns(table, {"Selection": (), **_TIMES})


def read(table: Path, audio: AudioIndex, context: Context) -> Iterator[LabelledRecording]:
    rows = read_table(table, _TIMES, _OPTIONAL)
    column = next((name for name in _LABELS if any(row[name] for row in rows)), "")
    if rows and not any(name in rows[0].cells for name in _LABELS):
        raise DataError(f"{table}: no column names the species; call it one of {', '.join(_LABELS)}")
    if any(row["Confidence"] for row in rows):
        context.unchecked.add(table)
    is_sequence = len({row["recording"] for row in rows} - {""}) > 1
    namesake = None if is_sequence else audio.named_like(table)
    if not rows and namesake:
        yield timed(namesake, [])
    elif not rows:
        context.missing(table, "the one named like the table")
    for row in rows:
        path = namesake or (audio.named(row["recording"], table) if row["recording"] else None)
        if not path:
            context.missing(table, row["recording"] or "the one named like the table")
            continue
        # In a sequence, Begin Time counts from the start of the first recording.
        start_s = row.seconds("File Offset (s)") if is_sequence or row["File Offset (s)"] else None
        common_name = row["Common Name"] if column != "Common Name" else ""
        yield timed(path, [context.event(row, row[column], common_name, start_s)])
