"""The one function that writes a run's results."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from birdfuse.pipeline import FileResult
from birdfuse.results.daily import DAILY_TABLES, DailyWriter
from birdfuse.results.exports import EXPORTS
from birdfuse.results.output import OpenAudio, Output, Writer
from birdfuse.results.publishing import STATE_FOLDER, publish, refuse_foreign
from birdfuse.results.recording import Recording
from birdfuse.results.report import REPORT_FILE, ReportWriter
from birdfuse.results.run import RUN_FILE, Run, Totals, read_run, write_run
from birdfuse.results.sites import SiteFinder
from birdfuse.results.tables import TABLES, TableWriter


class Written(NamedTuple):
    totals: Totals
    names: list[str]
    """Every output, relative to the folder; `run.json` is last."""
    notes: list[str]
    """Warnings for the user."""


def check_folder(folder: Path) -> None:
    """Raise `DataError` before the work if its results could not be written here."""
    refuse_foreign(folder, (*TABLES, *DAILY_TABLES, REPORT_FILE, RUN_FILE))
    if (folder / RUN_FILE).exists():
        read_run(folder)


def write_results(results: Iterable[FileResult], folder: Path, run: Run, open_audio: OpenAudio) -> Written:
    """Write the tables, exports and report of `results`, which come in order of name, holding one at a time.

    If that fails, the folder keeps what it had. The caller sees that only one process writes to it.
    """
    check_folder(folder)
    draft = folder / STATE_FOLDER / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        with Output(draft, run, open_audio) as output:
            totals, notes = _feed_writers(results, output)
        write_run(draft, run, totals, notes)
        names, set_aside = publish(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return Written(totals, names, notes + set_aside)


def _feed_writers(results: Iterable[FileResult], output: Output) -> tuple[Totals, list[str]]:
    options = output.run.options
    notes = options.check(output.run.manifest)
    kinds: list[type[Writer]] = [TableWriter, DailyWriter, *(EXPORTS[name] for name in set(options.formats))]
    writers = [kind(output) for kind in (*kinds, ReportWriter)]
    sites, totals = SiteFinder(options.sites), Totals()
    for result in results:
        recording = Recording.place(result, sites.find(result.file, result.metadata.recorder_id), options.timezone)
        totals.add(result)
        for writer in writers:
            writer.add(recording)
    for writer in writers:
        writer.finish()
    if unused := sorted({site.site for site in sites.unused}):
        notes.append(
            f"{len(sites.unused)} of the sites table's rows match no file: {', '.join(unused[:20])}. "
            "Write each folder as the names in files.csv begin"
        )
    return totals, notes
