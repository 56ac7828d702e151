"""Finding the recordings under some paths."""

import heapq
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from birdfuse.errors import DataError

# .wac, .w4v and .wav.gz are listed so that they fail with a reason, and are not passed over in silence.
SUFFIXES = (
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".aifc", ".caf"),
    *(".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".wac", ".w4v", ".wma", ".wav.gz"),
)


class FoundAudio(NamedTuple):
    root: Path
    names: list[str]
    """Sorted, unique, POSIX-style and relative to `root`. A folder that cannot be listed is named too."""


def is_audio_name(name: str) -> bool:
    """Whether a POSIX-style relative name has an audio suffix and no hidden part."""
    return name.lower().endswith(SUFFIXES) and "/." not in f"/{name}"


def find_audio(paths: Sequence[Path]) -> FoundAudio:
    """List the recordings in these files and folder trees. A file given by name counts whatever its suffix."""
    if not paths:
        raise DataError("no audio file or folder was given")
    given = {_existing(path) for path in paths}
    folders = set(filter(os.path.isdir, given))
    root = Path(os.path.commonpath([path if path in folders else path.parent for path in given]))
    names = {path.relative_to(root).as_posix() for path in given - folders}
    names.update(_walk(root, folders))
    return FoundAudio(root, sorted(names))


def _existing(path: Path) -> Path:
    try:
        path.lstat()
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    # Links keep the names that the user knows, except where `..` makes a name depend on them.
    return path.resolve() if ".." in path.parts else path.absolute()


def _walk(root: Path, folders: set[Path]) -> Iterator[str]:
    """Enter each folder once. Links wait until the real folders are done, so a folder keeps its real name."""
    real = sorted(f"{folder.relative_to(root).as_posix()}/".removeprefix("./") for folder in folders)
    linked: list[str] = []
    starts = {folder.resolve() for folder in folders}
    # A link back up the tree must not draw in the neighbours of the folders given.
    seen = {parent for folder in starts for parent in folder.parents if starts.isdisjoint([parent, *parent.parents])}
    while real or linked:
        prefix = heapq.heappop(real or linked)
        try:
            if (folder := (root / prefix).resolve()) in seen:
                continue
            seen.add(folder)
            with os.scandir(folder) as entries:
                for entry in entries:
                    if not entry.name.startswith(".") and _is_folder(entry):
                        heapq.heappush(linked if entry.is_symlink() else real, f"{prefix}{entry.name}/")
                    elif is_audio_name(entry.name):
                        yield prefix + entry.name
        except OSError as error:
            if not prefix:
                raise DataError(f"{root}: {error.strerror}") from error
            yield prefix.removesuffix("/")


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads to itself
        return False
