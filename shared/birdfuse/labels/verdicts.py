"""The verdicts that a reviewer saves from the report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from birdfuse.audio import locate_audio
from birdfuse.labels.context import Context, span_s
from birdfuse.labels.locate import AudioIndex, own_path
from birdfuse.labels.records import Event, LabelledRecording
from birdfuse.tabular import Row, fold, has_columns, read_table

_COLUMNS = {
    "file": (),
    "start": ("start_s",),
    "end": ("end_s",),
    "scientific_name": ("species",),
    "confidence": (),
    "verdict": (),
}
_MEANINGS = {
    **dict.fromkeys(("right", "correct", "yes", "y", "true", "1"), True),
    **dict.fromkeys(("wrong", "incorrect", "no", "n", "false", "0"), False),
}
_UNDECIDED = ("", "unsure", "?")


@dataclass(frozen=True)
class Verdict:
    table: Path
    root: str
    file: str
    start_s: float
    end_s: float
    scientific_name: str
    confidence: float
    right: bool
    model: str


def read_verdicts(tables: Iterable[Path]) -> tuple[list[Verdict], list[Verdict]]:
    """One verdict per detection, however often it was saved; and apart, the detections judged both ways."""
    judged = defaultdict(list)
    for table in tables:
        for row in read_table(table, _COLUMNS, {"root": (), "model": ()}):
            if fold(row["verdict"]) not in _UNDECIDED:
                one = _verdict(row)
                judged[one.model, one.root, one.file, one.start_s, one.end_s, fold(one.scientific_name)].append(one)
    agreed: list[Verdict] = []
    disputed: list[Verdict] = []
    for same in judged.values():
        (agreed if len({one.right for one in same}) == 1 else disputed).append(same[0])
    return agreed, disputed


def recognises(table: Path) -> bool:
    return has_columns(table, {"file": (), "verdict": ()})


def read(table: Path, audio: AudioIndex, context: Context) -> Iterator[LabelledRecording]:
    """Disagreements pass through: they are settled when every table has been read."""
    for row in read_table(table, _COLUMNS, {"root": ()}):
        if fold(row["verdict"]) in _UNDECIDED:
            continue
        one = _verdict(row)
        folders = [table.parent / one.root, table.parent]
        names = [one.file, normalize("NFC", one.file), normalize("NFD", one.file)]  # Copying may recompose accents.
        places = (own_path(locate_audio(folder, name)) for folder in folders for name in names)
        if path := next(filter(Path.is_file, places), None):
            name = context.names.add(one.scientific_name)
            event = Event(start_s=one.start_s, end_s=one.end_s, scientific_name=name, present=one.right)
            yield LabelledRecording(path=path, group="", events=(event,), exhaustive=False)
        else:
            context.missing(table, one.file)


def _verdict(row: Row) -> Verdict:
    if (right := _MEANINGS.get(fold(row["verdict"]))) is None:
        raise row.fault(f"the verdict is {row['verdict']!r}, not right or wrong")
    name, confidence = " ".join(row.text("scientific_name").split()), row.number("confidence", 0, 1)
    return Verdict(row.path, row["root"], row.text("file"), *span_s(row), name, confidence, right, row["model"])
