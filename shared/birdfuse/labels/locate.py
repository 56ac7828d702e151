"""Finding the recording that a table means."""

import os
import re
from collections import defaultdict
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath

from birdfuse.audio import find_audio, is_audio_name, locate_audio
from birdfuse.errors import DataError
from birdfuse.tabular import fold

TABLE_TAG = re.compile(r"(?i)(\.Table\.\d+)?\.selections$|\.(BirdNET|birdfuse)\..*|\.(audacity|raven)$|[._ -]labels?$")
"""What tools add to a recording's name to name its table."""


def own_path(path: Path) -> Path:
    """Absolute, with links left as they are: a linked file is labelled by where the link is."""
    return Path(os.path.normpath(path.absolute()))


class AudioIndex:
    """The recordings under one folder, which is walked only when something asks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._found: dict[tuple[str, Path], Path | None] = {}
        self._moved_from: dict[tuple[Path, Path], list[str]] = {}

    @cached_property
    def paths(self) -> list[Path]:
        return [self.folder / name for name in find_audio([self.folder]).names]

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        by_stem = defaultdict(list)
        for path in self.paths:
            by_stem[_stem(path.name)].append(path)
        return by_stem

    def named(self, name: str, table: Path) -> Path | None:
        """The recording that a cell of `table` names, perhaps on another machine, or in another case or codec."""
        if (name, table) not in self._found:
            self._found[name, table] = self._search(name, table)
        return self._found[name, table]

    def named_like(self, table: Path) -> Path | None:
        """The recording that a table of its own is named after."""
        for name in (table.stem, TABLE_TAG.sub("", table.stem)):
            if paths := self._by_stem.get(_stem(name)):
                nearest = max(_nearness(path, table) for path in paths)
                return _only([path for path in paths if _nearness(path, table) == nearest], name, table)
        return None

    def _search(self, name: str, table: Path) -> Path | None:
        if os.path.isfile(spelt := own_path(locate_audio(table.parent, name))):  # noqa: PTH113
            return spelt
        written = PurePosixPath(name.replace("\\", "/"))
        if os.path.isfile(exact := own_path(table.parent / written)):  # noqa: PTH113 (any name may be tried)
            return exact
        folders = [fold(part) for part in written.parent.parts]
        absolute = written.is_absolute() or re.match(r"[A-Za-z]:", name)
        depths = {}
        for path in self._by_stem.get(_stem(written.name), ()):
            shared = _shared_tail(folders, [fold(part) for part in path.parent.parts])
            if shared == len(folders) or (absolute and shared >= len(path.parent.relative_to(self.folder).parts)):
                depths[path] = (shared, path.parent == exact.parent)
        if not depths:
            return None
        best = max(depths.values())
        found = _only([path for path, depth in depths.items() if depth == best], written.name, table)
        if absolute and self._moved_from.setdefault((table, found), folders) != folders:
            raise DataError(f"{table}: {written.name!r} is listed in two folders, and either could be {found}")
        return found


def _stem(name: str) -> str:
    return fold(name.rpartition(".")[0] if is_audio_name(name) else name)


def _shared_tail(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, reversed(first), reversed(second))))


def _nearness(path: Path, table: Path) -> tuple[bool, int, int]:
    """Beside the table is best; then the same subfolders in a parallel tree; then the closest branch."""
    here, there = list(path.parent.parts), list(table.parent.parts)
    return here == there, _shared_tail(here, there), _shared_tail(here[::-1], there[::-1])


def _only(paths: list[Path], name: str, table: Path) -> Path:
    paths = [path for path in paths if fold(path.name) == fold(name)] or paths
    if len(paths) > 1:
        raise DataError(f"{table}: {name!r} could be {paths[0]} or {paths[1]}; name it with its folder and suffix")
    return paths[0]
