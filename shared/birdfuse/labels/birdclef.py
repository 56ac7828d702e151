"""BirdCLEF's training metadata: a row per recording, with species as eBird codes."""

from collections.abc import Iterator
from pathlib import Path

from birdfuse.labels.context import Context
from birdfuse.labels.locate import AudioIndex
from birdfuse.labels.names import split_names
from birdfuse.labels.records import LabelledRecording
from birdfuse.tabular import fold, has_columns, read_table

_COLUMNS = {"primary_label": (), "filename": ()}
_OUTING = ("author", "date", "latitude", "longitude")


def recognises(table: Path) -> bool:
    return has_columns(table, _COLUMNS)


def read(table: Path, audio: AudioIndex, context: Context) -> Iterator[LabelledRecording]:
    optional = dict.fromkeys(("scientific_name", "common_name", "secondary_labels", *_OUTING), ())
    rows = read_table(table, _COLUMNS, optional)
    name_of = {fold(row.text("primary_label")): row["scientific_name"] or row["primary_label"] for row in rows}
    for row in rows:
        if not (path := audio.named(row.text("filename"), table)):
            context.missing(table, row["filename"])
            continue
        name = context.names.add(name_of[fold(row["primary_label"])], row["common_name"])
        others = (name_of.get(fold(code), code) for code in split_names(row["secondary_labels"]))
        yield LabelledRecording(
            path=path,
            group=fold("|".join(row[column] for column in _OUTING)) if row["author"] else "",
            species=(name,),
            background_species=tuple(map(context.names.add_label, others)),
        )
