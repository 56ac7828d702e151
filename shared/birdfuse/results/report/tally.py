"""Counts that grow with the number of sites, days and kinds of fault, up to a limit, and never with the files."""

import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

MAX_CAUSES = 40
"""For failed files, and again for partial ones."""
MAX_FILES_A_CAUSE = 50
MAX_TEXT_CHARACTERS = 300

Key = TypeVar("Key", str, int)


class Row:
    """The recording effort at one site, hour or day, and each species' detections there."""

    __slots__ = ("counts", "seconds")

    def __init__(self, species: int) -> None:
        self.seconds = 0.0
        self.counts = array("I", [0]) * species

    def describe(self, species: Sequence[int]) -> dict[str, object]:
        return {"seconds": round(self.seconds, 3), "counts": [self.counts[at] for at in species]}


class Tally(Generic[Key]):
    """A row for each of the first `limit` keys, and one that the rest share."""

    def __init__(self, species: int, limit: int) -> None:
        self._species, self._limit = species, limit
        self._rows: dict[Key, Row] = {}
        self._rest = Row(species)

    def __getitem__(self, key: Key) -> Row:
        if key not in self._rows and len(self._rows) < self._limit:
            self._rows[key] = Row(self._species)
        return self._rows.get(key, self._rest)

    def describe(self, species: Sequence[int]) -> dict[str, object]:
        rows = [{"key": key, **self._rows[key].describe(species)} for key in sorted(self._rows)]
        return {"rows": rows, "rest": self._rest.describe(species) if self._rest.seconds else None}


@dataclass
class _Group:
    status: str
    cause: str
    count: int = 0
    files: list[dict[str, str]] = field(default_factory=list)


class Problems:
    """Files grouped by cause, so that a thousand empty ones cannot hide the one that failed otherwise."""

    def __init__(self) -> None:
        self._groups: dict[str, dict[str, _Group]] = {"failed": {}, "partial": {}}

    def add(self, status: str, file: str, message: str) -> None:
        groups, message = self._groups[status], shortened(message)
        kind = re.sub(r"\b\d+(?:\.\d+)?\b", "…", message)
        if kind not in groups and len(groups) >= MAX_CAUSES:
            kind = "other causes"
        group = groups.setdefault(kind, _Group(status, message))
        if group.cause != message:
            group.cause = kind
        group.count += 1
        if len(group.files) < MAX_FILES_A_CAUSE:
            group.files.append({"file": shortened(file), "message": message})

    def describe(self) -> list[dict[str, object]]:
        ranked = (sorted(groups.values(), key=lambda group: -group.count) for groups in self._groups.values())
        return [vars(group) for groups in ranked for group in groups]


def shortened(text: str) -> str:
    half = MAX_TEXT_CHARACTERS // 2
    return text if len(text) <= MAX_TEXT_CHARACTERS else f"{text[:half]}…{text[1 - half :]}"
