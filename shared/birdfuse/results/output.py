"""The writers' protocol, and what each is given."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Protocol, TextIO

from birdfuse.audio import Source
from birdfuse.results.recording import Recording
from birdfuse.results.run import Run
from birdfuse.tabular import as_text

OpenAudio = Callable[[str], AbstractContextManager[Source]]
"""Opens a recording by its `FileResult.file`."""
WriteRow = Callable[[Iterable[object]], object]


class Output(ExitStack):
    """A draft folder. All that writers put in it is published together, once each has finished."""

    def __init__(self, folder: Path, run: Run, open_audio: OpenAudio) -> None:
        super().__init__()
        self.folder = folder
        self.run = run
        self.open_audio = open_audio
        self.species = run.manifest.species
        self.thresholds = run.options.thresholds_for(run.manifest)
        self.name_cells = [(as_text(one.scientific_name), as_text(one.common_name)) for one in self.species]
        """Each species' two names, guarded for a table."""

    def create(self, name: str) -> TextIO:
        """Open a text file, which the caller closes."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("w", encoding="utf-8", newline="")

    def table(self, name: str, header: Sequence[str]) -> WriteRow:
        """Start a CSV that stays open to the end. The caller guards text cells with `as_text`."""
        return self.enter_context(open_table(self.folder / name, header))

    def audio_path(self, recording: Recording) -> str:
        """As full a path as is known."""
        return f"{self.run.audio_root.rstrip('/')}/{recording.file}" if self.run.audio_root else recording.file


class Writer(Protocol):
    def __init__(self, output: Output) -> None: ...

    def add(self, recording: Recording) -> None:
        """Called for every file, failed ones too, in order of name."""

    def finish(self) -> None:
        """Called once, unless the writing failed."""


@contextmanager
def open_table(path: Path, header: Sequence[str]) -> Iterator[WriteRow]:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_row = csv.writer(file, lineterminator="\n").writerow
        write_row(header)
        yield write_row


def tabbed(*cells: object) -> str:
    """A line for the programs that split on tabs and know no quoting."""
    return "\t".join(str(cell).replace("\t", " ").replace("\n", " ") for cell in cells) + "\n"
