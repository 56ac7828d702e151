"""What the formats share while they are read."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from birdfuse.audio import printable
from birdfuse.labels.names import SpeciesNames, is_non_event, is_unnamed
from birdfuse.labels.records import Event, LabelledRecording
from birdfuse.tabular import Row

_EXAMPLES = 3


@dataclass
class Context:
    names: SpeciesNames = field(default_factory=SpeciesNames)
    unchecked: set[Path] = field(default_factory=set)
    """Tables that hold a classifier's scores."""
    incomplete: set[Path] = field(default_factory=set)
    """Tables that name a recording which was not found."""
    _noted: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))

    def note(self, what: str, item: object) -> None:
        self._noted[what][printable(str(item))] = None

    def missing(self, table: Path, name: str) -> None:
        self.incomplete.add(table)
        self.note("Left out, as the recording was not found", f"{name} (in {table.name})")

    def notes(self) -> tuple[str, ...]:
        return tuple(
            f"{what} ({len(items)}): {', '.join(list(items)[:_EXAMPLES])}{', ...' * (len(items) > _EXAMPLES)}"
            for what, items in self._noted.items()
        )

    def event(self, row: Row, label: str, common_name: str = "", start_s: float | None = None) -> Event | None:
        """The event in a row's `start` and `end` columns, moved to `start_s` if given. None for a non-event."""
        start, end = span_s(row)
        if is_non_event(label):
            return None
        name = None if is_unnamed(label) else self.names.add_label(label, common_name)
        if start_s is not None:
            start, end = start_s, round(start_s + end - start, 9)
        return Event(start_s=start, end_s=end, scientific_name=name)


def timed(path: Path, events: Iterable[Event | None]) -> LabelledRecording:
    """A recording that was labelled from end to end. Groups are settled later."""
    return LabelledRecording(path=path, group="", events=tuple(filter(None, events)))


def span_s(row: Row) -> tuple[float, float]:
    start, end = row.seconds("start"), row.seconds("end")
    if end < start:
        raise row.fault(f"the end, {row['end']}, is before the start, {row['start']}")
    return start, end
