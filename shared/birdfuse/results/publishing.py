"""Moving finished outputs into a folder that may also hold an earlier run's, and the user's own files."""

import contextlib
import hashlib
import itertools
import json
import os
from collections.abc import Iterable
from pathlib import Path

from birdfuse.atomic import staged
from birdfuse.errors import DataError
from birdfuse.results.run import RUN_FILE

STATE_FOLDER = ".birdfuse"
Digests = dict[str, list[str]]
"""For each file that we wrote, the checksums that it may have."""


def refuse_foreign(folder: Path, names: Iterable[str]) -> None:
    """Raise `DataError` if a file that we did not write has one of these names."""
    ours = _read_inventory(folder)
    for name in names:
        if name not in ours and os.path.lexists(folder / name):
            raise DataError(f"{folder / name} is in the way, and no run here wrote it; move it, or write elsewhere")


def publish(draft: Path, folder: Path) -> tuple[list[str], list[str]]:
    """Move the draft's files in and the earlier run's out. Return their names, and notes on what was set aside.

    Each file appears whole. `run.json` leaves first and arrives last, so a folder that has one holds one whole run.
    """
    old = _read_inventory(folder)
    paths = (Path(parent, name) for parent, _, names in os.walk(draft) for name in names)
    new = {path.relative_to(draft).as_posix(): _digest(path, sync=path.parent == draft) for path in paths}
    refuse_foreign(folder, new)
    _write_inventory(folder, old | {name: [*old.get(name, ()), digest] for name, digest in new.items()})
    notes = []
    for name in sorted(old, key=lambda name: name != RUN_FILE):
        path = folder / name
        if path.is_file() and _digest(path) not in old[name]:
            notes.append(f"{name} had been edited, so it is kept as {_set_aside(path).name}")
        elif name == RUN_FILE or name not in new:
            path.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (folder / parent).rmdir()
    names = sorted(new, key=lambda name: (name == RUN_FILE, name))
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    _write_inventory(folder, {name: [digest] for name, digest in new.items()})
    return names, notes


def _digest(path: Path, sync: bool = False) -> str:
    digest = hashlib.sha256()
    with path.open("rb+" if sync else "rb") as file:
        while block := file.read(2**16):
            digest.update(block)
        if sync:
            os.fsync(file.fileno())
    return digest.hexdigest()[:16]


def _set_aside(path: Path) -> Path:
    choices = (path.with_stem(f"{path.stem}.edited-{number}") for number in itertools.count(1))
    return path.rename(next(choice for choice in choices if not os.path.lexists(choice)))


def _read_inventory(folder: Path) -> Digests:
    path = folder / STATE_FOLDER / "outputs.json"
    try:
        digests = json.loads(path.read_bytes())
        return {name: digests[name] for name in digests if not {"", ".."} & set(name.split("/"))}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, AttributeError) as error:
        raise DataError(f"{path}: damaged ({error}); write to a new folder") from None


def _write_inventory(folder: Path, digests: Digests) -> None:
    with staged(folder / STATE_FOLDER / "outputs.json") as draft:
        draft.write_text(json.dumps(digests), "ascii")
