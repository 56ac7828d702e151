"""Which recordings must stay on one side of a validation split."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path

from birdfuse.audio import printable
from birdfuse.labels.duplicates import find_duplicates
from birdfuse.labels.events import FILE_NAMES
from birdfuse.labels.locate import AudioIndex
from birdfuse.labels.xeno_canto import catalogue_number
from birdfuse.tabular import Row, fold, read_table

_CLIP = re.compile(r"(?:[01]\.\d+_\d+_)?(?P<source>.+)_\d+(?:\.\d+)?s_\d+(?:\.\d+)?s")
_MANIFEST_COLUMNS = {"group": (), "source_recording_id": (), "background_species": ()}


def manifest_rows(audio: AudioIndex) -> Iterator[tuple[Path, Row]]:
    """Each row of a `manifest.csv` in the folder or its parent, with the path that it would have under the folder."""
    real = audio.folder.resolve()
    places = {place.resolve(): (place, base) for base in (real, audio.folder) for place in (base, base.parent)}
    for place, base in places.values():
        index = audio if base == audio.folder else AudioIndex(base)
        for table in sorted(place.glob("[Mm][Aa][Nn][Ii][Ff][Ee][Ss][Tt].[Cc][Ss][Vv]")):
            for row in read_table(table, {"path": ("file", *FILE_NAMES)}, _MANIFEST_COLUMNS):
                if (path := index.named(row.text("path"), table)) and path.is_relative_to(base):
                    yield audio.folder / path.relative_to(base), row


class Groups:
    """Joins recordings that share any key, directly or through others."""

    def __init__(self) -> None:
        self._parent: dict[Hashable, Hashable] = {}
        self._reasons: dict[Path, str] = {}

    def join(self, path: Path, key: Hashable, reason: str) -> None:
        self._parent[self._leader(path)] = self._leader(key)
        self._reasons.setdefault(path, reason)

    def join_by_manifest(self, path: Path, row: Row) -> None:
        for column in ("group", "source_recording_id"):
            if row[column]:
                # Models record the grouping and are shared, so it names no more of the user's disk than this.
                place = f"{row.path.parent.name}/{row.path.name}"
                self.join(path, (row.path.resolve(), column, fold(row[column])), f"by `{column}` in {place}")
                return

    def settle(self, paths: Sequence[Path]) -> tuple[dict[Path, str], str]:
        """Name each group after its first recording, wherever the data lies, and say how they were grouped."""
        for source, related in _by_source(paths):
            for path in related:
                self.join(path, source, "by the recording that they were cut from")
        for same in find_duplicates(paths):
            for path in same:
                self.join(path, ("copy of", same[0]), "with their identical copies")
        names: dict[Hashable, str] = {}
        group_of = {path: names.setdefault(self._leader(path), f"{len(names):06} {path.name!a}") for path in paths}
        reasons = Counter(self._reasons.get(path, "with each recording as its own group") for path in paths)
        ways = "; ".join(f"{count} {reason}" for reason, count in reasons.most_common())
        return group_of, f"{len(paths)} recordings in {len(names)} groups: {printable(ways)}"

    def _leader(self, key: Hashable) -> Hashable:
        while (parent := self._parent.setdefault(key, key)) != key:
            self._parent[key] = self._parent[parent]
            key = parent
        return key


def _by_source(paths: Iterable[Path]) -> Iterator[tuple[str, list[Path]]]:
    """Files whose names show one source. Equal names alone do not: they repeat across recorders."""
    related: dict[str, list[Path]] = {}
    evident = set()
    for path in paths:
        number, clip = catalogue_number(path), _CLIP.fullmatch(path.stem)
        source = f"XC{number}" if number else clip["source"] if clip else path.stem
        related.setdefault(source, []).append(path)
        if number or clip:
            evident.add(source)
    return ((source, same) for source, same in related.items() if source in evident and len(same) > 1)
