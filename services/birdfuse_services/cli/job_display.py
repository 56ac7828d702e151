"""Shows uploads and jobs in a terminal or a log."""

import sys
import threading
import time
from contextlib import ExitStack
from datetime import timedelta

import typer

from birdfuse_services.cli.terminal import visible
from birdfuse_services.jobs.records import JobStatus

LOG_INTERVAL_S = 30


class JobDisplay(ExitStack):
    """A bar on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._said: set[str] = set()
        self._logged_s = time.monotonic()
        self._sent_bytes = 0
        self._bar = None
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            self._bar = self.enter_context(Progress(console=Console(stderr=True), transient=True))
            self._task = self._bar.add_task("", total=1)

    def upload(self, more: int, total: int) -> None:
        with self._lock:
            self._sent_bytes += more
            self._show(
                self._sent_bytes / (total or 1), f"uploaded {self._sent_bytes / 1e6:,.0f} of {total / 1e6:,.0f} MB"
            )

    def job(self, job: JobStatus) -> None:
        self.say("waiting for", job.waiting_for)
        self._show(job.progress, describe_progress(job))

    def say(self, label: str, lines: list[str]) -> None:
        """Print each line once."""
        for line in lines:
            if line not in self._said:
                self._said.add(line)
                print(visible(f"{label}: {line}"), file=sys.stderr)

    def _show(self, share: float, text: str) -> None:
        if self._bar:
            self._bar.update(self._task, completed=share, description=text)
        elif time.monotonic() - self._logged_s > LOG_INTERVAL_S:
            self._logged_s = time.monotonic()
            typer.echo(f"{share:4.0%}  {text}", err=True)


def describe_progress(job: JobStatus) -> str:
    left = "" if job.remaining_s is None else f", about {timedelta(seconds=round(job.remaining_s))} left"
    return f"{job.counts.files:,} files{'' if job.counts.listed else ' found so far'}{left}"


def print_job(job: JobStatus) -> None:
    counts = job.counts
    lines = [
        ("Job", job.id),
        ("State", job.state + (f": {job.message}" if job.message else "")),
        ("Model", str(job.model)),
        *([("Progress", f"{job.progress:.0%} of {describe_progress(job)}")] if job.state == "running" else []),
        ("Files", f"{counts.files:,}: {counts.ok:,} ok, {counts.partial:,} partial, {counts.failed:,} failed"),
        ("Audio", str(timedelta(seconds=round(counts.audio_s)))),
        ("Detections", f"{counts.detections:,}"),
        *(("Waiting for", text) for text in job.waiting_for),
        *(("Warning", text) for text in job.notes),
    ]
    for label, text in lines:
        typer.echo(visible(f"{label + ':':<13}{text}"))
