"""Finding the recordings under some paths."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from birdfuse.errors import DataError

# .wac, .w4v and .wma are listed so that they fail with a reason, and are not passed over in silence.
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
    given = sorted({_existing(path) for path in paths})
    folders = [path for path in given if path.is_dir()]
    root = Path(os.path.commonpath([path if path in folders else path.parent for path in given]))
    names = {path.relative_to(root).as_posix() for path in set(given).difference(folders)}
    names.update(_walk(root, folders))
    return FoundAudio(root, sorted(names))


def _existing(path: Path) -> Path:
    try:
        path.lstat()
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    # Links keep the names that the user knows, except where `..` makes a name depend on them.
    return path.resolve() if ".." in path.parts else path.absolute()


def _walk(root: Path, folders: list[Path]) -> Iterator[str]:
    """Enter each folder once. Links wait until the real folders are done, so a folder keeps its real name."""
    real = [f"{folder.relative_to(root).as_posix()}/".removeprefix("./") for folder in reversed(folders)]
    linked: list[str] = []
    seen: set[tuple[int, int]] = set()
    while real or linked:
        prefix = real.pop() if real else linked.pop(linked.index(min(linked)))
        try:
            status = (root / prefix).stat()
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            with os.scandir(root / prefix) as entries:
                for entry in entries:
                    if not entry.name.startswith(".") and _is_folder(entry):
                        (linked if entry.is_symlink() else real).append(f"{prefix}{entry.name}/")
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
