"""Audacity label tracks: start, end and label, with no header."""

import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

from birdfuse.labels.context import Context, timed
from birdfuse.labels.locate import TABLE_TAG, AudioIndex
from birdfuse.labels.records import LabelledRecording
from birdfuse.tabular import first_lines, read_headerless

_TIME = r'[ "]*\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?[ "]*'
_FREQUENCY_LINE = "\\"


def recognises(table: Path) -> bool:
    """An empty file is a track with no labels only if its name says that it is a track."""
    if table.suffix.lower() != ".txt":
        return False
    lines = [line for line in first_lines(table) if line.strip()]
    if not lines:
        return bool(TABLE_TAG.search(table.stem))
    return any(re.match(rf"{_TIME}\t{_TIME}(?:\t[^\t]*){{0,2}}\s*$", line) for line in lines)


def read(table: Path, audio: AudioIndex, context: Context) -> Iterator[LabelledRecording]:
    lines = read_headerless(table, ("start", "end", "label", "confidence"))
    below_title = dropwhile(lambda row: not re.fullmatch(_TIME, row["start"].removeprefix("-")), lines)
    rows = [row for row in below_title if row["start"] != _FREQUENCY_LINE]
    if any(row["confidence"] for row in rows) or _is_our_export(table):
        context.unchecked.add(table)
    if path := audio.named_like(table):
        yield timed(path, [context.event(row, row["label"]) for row in rows])
    else:
        context.missing(table, "the one named like the table")


def _is_our_export(table: Path) -> bool:
    """Its tracks show no confidence, so only their place tells them from a person's."""
    return any(folder.name == "audacity" and folder.with_name("run.json").is_file() for folder in table.parents)
