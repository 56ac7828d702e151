"""`identify`: from paths to a folder of results."""

import json
import os
import shutil
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import get_args

from birdfuse.audio import FoundAudio, find_audio
from birdfuse.errors import DataError
from birdfuse.local.analysis import open_analyst, run_steps, stamp
from birdfuse.local.journal import Journal, open_journal
from birdfuse.local.pool import count_workers
from birdfuse.local.tasks import Analyst, File
from birdfuse.models import Model, Precision
from birdfuse.pipeline import FileResult
from birdfuse.pipeline.detect import BOUT_FLOOR
from birdfuse.results import ResultOptions, Run, Site, Totals, locate_audio, printable, write_results
from birdfuse.results.options import AnyPath
from birdfuse.results.publishing import STATE_FOLDER
from birdfuse.results.reading import DetectionRow, FileRow, read_detections, read_files
from birdfuse.results.run import RUN_FILE, read_run
from birdfuse.results.tables import TABLES
from birdfuse.results.writing import check_folder


@dataclass
class Progress:
    files: int
    reused: int
    """Files that an earlier run finished."""
    done: int
    """Reused files included."""
    failed: int = 0
    analysed_s: float = 0.0
    share: float = 0.0
    """Of this run's work, from 0 to 1."""
    notes: tuple[str, ...] = ()
    """Warnings that are known before the work starts."""


@dataclass(kw_only=True)
class Summary(Totals):
    out: Path
    reused: int
    analysed_s: float
    """The audio that this run analysed; `duration_s` also counts reused files."""
    notes: list[str]

    def iter_detections(self) -> Iterator[DetectionRow]:
        return read_detections(self.out)

    def iter_files(self) -> Iterator[FileRow]:
        return read_files(self.out)


def identify(
    paths: AnyPath | Iterable[AnyPath],
    out: AnyPath,
    *,
    model: AnyPath | Model | None = None,
    workers: int | None = None,
    precision: Precision = "int8",
    min_confidence: float | None = None,
    thresholds: AnyPath | Mapping[str, float] | None = None,
    species_list: AnyPath | Sequence[str] | None = None,
    formats: Iterable[str] | None = None,
    timezone: str | None = None,
    sites: AnyPath | Sequence[Site] | None = None,
    review_samples: int | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Summary:
    """Name the birds in these files and folders, and write the results to `out`, going on from any earlier run there.

    The options are those of `birdfuse identify`. A bad file fails alone; any other fault raises `BirdfuseError`.
    """
    out, workers = Path(out).absolute(), count_workers(workers)
    if precision not in get_args(Precision):
        raise DataError(f"precision must be {' or '.join(get_args(Precision))}, not {precision!r}")
    model = model if isinstance(model, Model) else Model.load(None if model is None else Path(model))
    options = ResultOptions.gather(
        min_confidence=min_confidence,
        thresholds=thresholds,
        species_list=species_list,
        formats=formats,
        timezone=timezone,
        sites=sites,
        review_samples=review_samples,
        fingerprint=model.manifest.fingerprint,
    )
    notes = tuple(options.check(model.manifest))
    found = _find([Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)])
    # Thresholds from the bout floor up only drop bouts. The journal keeps every bout, so that they can change freely.
    floors = [threshold if threshold < BOUT_FLOOR else 0.0 for threshold in options.thresholds_for(model.manifest)]
    analyst = open_analyst(model, floors, precision)
    runtime = analyst.scorer.runtime.name
    run = Run(manifest=model.manifest, runtime=runtime, options=options, audio_root=printable(str(found.root)))
    if out.exists() and not out.is_dir():
        raise DataError(f"{out}: this is a file; the results need a folder")
    try:
        with open_journal(out, json.dumps([version("birdfuse"), run.fingerprint, runtime, floors])) as journal:
            check_folder(out)
            with closing(_catch_up(found, journal, analyst, workers)) as states:
                for state in states:
                    if progress:
                        progress(replace(state, notes=notes))
            kept = _keep_earlier_tables(out, run, found)
            results = _recall(found, journal, options.thresholds_for(model.manifest))
            written = write_results(results, out, run, lambda file: nullcontext(locate_audio(found.root, file)))
    except OSError as error:
        cause = error.strerror or error
        raise DataError(f"{out}: cannot write: {cause}. Finished files are kept; mend that and run again") from error
    totals = asdict(written.totals)
    return Summary(**totals, out=out, reused=state.reused, analysed_s=state.analysed_s, notes=written.notes + kept)


def _find(paths: list[Path]) -> FoundAudio:
    found = find_audio(paths)
    if not found.names:
        raise DataError(f"{', '.join(map(str, paths[:5]))}: no audio files found")
    found.names.sort(key=printable)
    return found


def _catch_up(found: FoundAudio, journal: Journal, analyst: Analyst, workers: int) -> Generator[Progress, None, None]:
    """Analyse the files that the journal lacks. Yields once before the first, then after each step."""
    root, names = found
    due, due_bytes = bytearray(len(names)), 0
    for number, name in enumerate(names):
        if not journal.holds(path := root / name, now := stamp(path)):
            due[number] = True
            due_bytes += now[0] + 1
    reused = due.count(False)
    yield (state := Progress(len(names), reused, done=reused, share=float(reused == len(names))))
    stamps: dict[int, tuple[int, int]] = {}

    def take(number: int) -> File:
        # Stamped before it is read, a file that is still being copied in is analysed again next time.
        stamps[number] = stamp(path := root / names[number])
        return File(number, names[number], path)

    with closing(run_steps((take(number) for number in range(len(names)) if due[number]), analyst, workers)) as steps:
        for number, share, audio_s, result in steps:
            state.share = min(1.0, state.share + share * (stamps[number][0] + 1) / due_bytes)
            state.analysed_s += audio_s
            if result:
                journal.put(root / names[number], stamps.pop(number), result)
                state.done += 1
                state.failed += result.status == "failed"
            yield state


def _recall(found: FoundAudio, journal: Journal, thresholds: Sequence[float]) -> Iterator[FileResult]:
    for name in found.names:
        result = journal.get(found.root / name)
        detections = tuple(bout for bout in result.detections if bout.confidence >= thresholds[bout.species])
        yield result.model_copy(update={"file": printable(name), "detections": detections})


def _keep_earlier_tables(out: Path, run: Run, found: FoundAudio) -> list[str]:
    """Tables of another model, or of files that are not in this run, may be all that is left of a wiped card."""
    if not all((out / name).is_file() for name in (RUN_FILE, *TABLES)):
        return []
    earlier = read_run(out)
    if earlier.get("model", {}).get("fingerprint") != run.fingerprint:
        reason = "another model made"
    elif earlier.get("audio_root") != run.audio_root:
        reason = "were of another folder"
    elif _lacks_earlier_files(out, found):
        reason = "held files that are not in this run"
    else:
        return []
    folder = out / STATE_FOLDER / "earlier" / str((out / RUN_FILE).stat().st_mtime_ns)
    folder.mkdir(parents=True, exist_ok=True)
    for name in (RUN_FILE, *TABLES):
        shutil.copyfile(out / name, folder / name)
    return [f"These results replace tables that {reason}. Those are kept in {folder}"]


def _lacks_earlier_files(out: Path, found: FoundAudio) -> bool:
    names = map(printable, found.names)
    try:
        return not all(row.file in names for row in read_files(out))  # Both are in order, so one pass serves.
    except DataError:  # An edited table is set aside when the new one arrives.
        return False
