"""Sharing files among workers, and joining what they find."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from birdfuse.audio import printable
from birdfuse.local.pool import Pool, count_workers
from birdfuse.local.tasks import Analyst, File, Outcome, Part, Reply, Settings, Task
from birdfuse.local.worker import WorkerDiedError, can_fork
from birdfuse.models import Model, Precision
from birdfuse.pipeline import Evidence, FileResult, detect, failed, shard_limit_s

SHARD_S = 60
"""Little enough that all cores finish together, and enough that handing it over costs next to nothing."""
MAX_TASK_FILES = 64
SMALL_RUN_FILES, SMALL_RUN_BYTES = 16, 4 * 2**20


class Step(NamedTuple):
    number: int
    share: float
    """How much of the file this step did."""
    audio_s: float
    result: FileResult | None
    """Given in a file's last step."""


def analyse(
    files: Iterable[tuple[str, Path]],
    model: Model,
    thresholds: Sequence[float] | None = None,
    workers: int | None = None,
    precision: Precision = "int8",
    *,
    shard_s: float = SHARD_S,
) -> Generator[FileResult, None, None]:
    """Yield a result for each `(name, path)`, in that order. `thresholds` has one per species, or is the model's."""
    analyst = open_analyst(model, thresholds, precision, shard_s)
    early: dict[int, FileResult] = {}
    due = 0
    with closing(run_steps((File(number, *file) for number, file in enumerate(files)), analyst, workers)) as steps:
        for step in steps:
            if step.result:
                early[step.number] = step.result
            while due in early:
                yield early.pop(due)
                due += 1


def open_analyst(
    model: Model, thresholds: Sequence[float] | None, precision: Precision, shard_s: float = SHARD_S
) -> Analyst:
    manifest = model.manifest
    thresholds = [manifest.threshold] * len(manifest.species) if thresholds is None else thresholds
    return Analyst(Settings(model, precision, tuple(thresholds), min(shard_s, shard_limit_s(manifest))))


def run_steps(files: Iterable[File], analyst: Analyst, workers: int | None) -> Generator[Step, None, None]:
    """Analyse files, taking them lazily and finishing them in any order."""
    size = count_workers(workers)
    named = (file._replace(name=printable(file.name)) for file in files)
    if not (first := list(islice(named, SMALL_RUN_FILES + 1))):
        return
    if len(first) <= SMALL_RUN_FILES and sum(stamp(file.path)[0] for file in first) <= SMALL_RUN_BYTES:
        # A fork is free, and keeps a decoder's crash from the caller. A fresh process takes longer than the work.
        size = min(size, max(2, len(first))) if can_fork() else 0
    with closing(Pool(analyst, size)) as pool:
        yield from _Schedule(chain(first, named), analyst.settings).run(pool)


def stamp(path: Path) -> tuple[int, int]:
    """A file's size, and when it last changed. Probing explains a file that has neither."""
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


class _Schedule:
    def __init__(self, files: Iterator[File], settings: Settings) -> None:
        self._files = files
        self._settings = settings
        self._begun: deque[Task] = deque()
        """Goes before new files, so that few files are open at a time."""
        self._handed_back: deque[File] = deque()
        self._evidence: dict[int, dict[int, Evidence]] = {}
        self._suspects: set[tuple[int, int]] = set()
        self._task_files = 1

    def run(self, pool: Pool) -> Iterator[Step]:
        running: dict[Future[Reply], Task] = {}
        while True:
            # With one task waiting for each worker, none idles while the caller stores a result.
            while len(running) < max(1, 2 * pool.size) and (task := self._next_task()):
                running[pool.submit(task)] = task
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task = running.pop(future)
                try:
                    reply = future.result()
                except WorkerDiedError as error:
                    reply = self._blame(task, error)
                if reply:
                    yield from self._join(task, reply[0]) if isinstance(task, Part) else self._take(task, reply)

    def _next_task(self) -> Task | None:
        while self._begun:
            task = self._begun.popleft()
            if not isinstance(task, Part) or task.file.number in self._evidence:
                return task
        again = [self._handed_back.popleft() for _ in range(min(self._task_files, len(self._handed_back)))]
        return again or list(islice(self._files, self._task_files))

    def _blame(self, task: Task, error: WorkerDiedError) -> Reply:
        """A worker may be killed for another's memory, so a file fails only by killing two, alone."""
        if not isinstance(task, Part) and len(task) > 1:
            self._begun.extend([file] for file in task)
            return []
        file, index = (task.file, task.span.index) if isinstance(task, Part) else (task[0], -1)
        if (file.number, index) in self._suspects:
            return [failed(file.name, f"the worker process died twice on this file ({error})")]
        self._suspects.add((file.number, index))
        self._begun.appendleft(task)
        return []

    def _take(self, files: list[File], reply: Reply) -> Iterator[Step]:
        self._handed_back.extend(files[len(reply) :])
        done_s = 0.0
        for file, outcome in zip(files, reply, strict=False):
            if isinstance(outcome, FileResult):
                done_s += outcome.duration_s or 0
                yield Step(file.number, 1, outcome.duration_s or 0, outcome)
            elif isinstance(outcome, list):
                done_s += self._settings.shard_s
                self._evidence[file.number] = {}
                self._begun.extend(Part(file, span) for span in outcome)
        fitting = int(len(reply) * self._settings.shard_s / max(done_s, 0.001))
        self._task_files = max(1, min(fitting, 2 * self._task_files, MAX_TASK_FILES))

    def _join(self, part: Part, outcome: Outcome) -> Iterator[Step]:
        file, span = part
        if (evidence := self._evidence.get(file.number)) is None:
            return
        if isinstance(outcome, FileResult):
            del self._evidence[file.number]
            yield Step(file.number, 1 - len(evidence) / span.count, 0, outcome)
        elif isinstance(outcome, Evidence):
            evidence[span.index] = outcome
            recipe, result = self._settings.model.manifest.recipe, None
            if len(evidence) == span.count:
                del self._evidence[file.number]
                ordered = [evidence[index] for index in range(span.count)]
                result = detect(file.name, span.info, ordered, recipe, self._settings.thresholds)
            yield Step(file.number, 1 / span.count, outcome.decoded_samples / recipe.rate_hz, result)
