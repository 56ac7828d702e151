"""Metadata from xeno-canto's API, saved as a table: a row per recording."""

import re
from collections.abc import Iterator
from pathlib import Path

from birdfuse.labels.context import Context
from birdfuse.labels.locate import AudioIndex
from birdfuse.labels.names import is_unnamed, split_names
from birdfuse.labels.records import LabelledRecording
from birdfuse.tabular import fold, has_columns, read_table

_COLUMNS = {"id": (), "gen": ("genus",), "sp": ("specific_epithet",)}
_NOT_ONE_SPECIES = "sonus naturalis"  # What xeno-canto calls a soundscape.


def catalogue_number(path: Path) -> str | None:
    match = re.search(r"(?i)(?<![a-z])XC0*(\d+)", path.stem)
    return match[1] if match else None


def recognises(table: Path) -> bool:
    return has_columns(table, _COLUMNS)


def read(table: Path, audio: AudioIndex, context: Context) -> Iterator[LabelledRecording]:
    numbered: dict[str, list[Path]] = {}
    for path in audio.paths:
        numbered.setdefault(catalogue_number(path) or path.stem, []).append(path)
    for row in read_table(table, _COLUMNS, dict.fromkeys(("en", "rec", "date", "also", "file-name"), ())):
        number = row.text("id").upper().removeprefix("XC").removesuffix(".0")
        paths = numbered.get(number) or (
            row["file-name"] and list(filter(None, [audio.named(row["file-name"], table)]))
        )
        name = f"{row.text('gen')} {row.text('sp')}"
        if not paths:
            context.missing(table, f"XC{number}")
        elif is_unnamed(name) or fold(name) == _NOT_ONE_SPECIES:
            context.note("Left out, as xeno-canto names no species", f"XC{number}")
        else:
            for path in paths:
                yield LabelledRecording(
                    path=path,
                    group=fold(f"{row['rec']}|{row['date']}") if row["rec"] else "",
                    species=(context.names.add(name, row["en"]),),
                    background_species=tuple(map(context.names.add_label, split_names(row["also"]))),
                )
