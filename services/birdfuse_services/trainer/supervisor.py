"""Takes training runs one at a time, and holds each while a child process works on it."""

import contextlib
import logging
import shutil
import time
from pathlib import Path

from birdfuse_services.jobs.errors import ConflictError, OutageError
from birdfuse_services.jobs.isolated import isolated
from birdfuse_services.jobs.logs import log_context
from birdfuse_services.jobs.model_records import TrainingRun
from birdfuse_services.jobs.settings import Settings
from birdfuse_services.jobs.store import Store
from birdfuse_services.jobs.training_runs import TrainingRuns
from birdfuse_services.trainer.attempt import attempt

POLL_S = 1
HEARTBEATS_PER_LEASE = 4
# Losing hours of training costs more than waiting a little longer than for a worker.
SILENT_LEASES = 3
WORK_SUFFIX = ".birdfuse-run"

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, settings: Settings, work: Path) -> None:
        self._settings, self._work = settings, work.absolute()
        self._store = Store(settings)
        self._runs = TrainingRuns(self._store)
        self._last_changes: dict[str, tuple[TrainingRun, float]] = {}
        self._seen_alive: set[str] = set()

    def run(self, watch: bool) -> None:
        """Without `watch`, return once every run has ended or is seen to be in a living trainer's hands."""
        while True:
            try:
                if not self._look_for_work() and not watch:
                    return
            except OutageError as error:
                log.warning("%s", error)
                self._last_changes.clear()  # No trainer could show a sign of life meanwhile.
            time.sleep(POLL_S)

    def _look_for_work(self) -> bool:
        """Carry out one run if one is free. Return whether there may be more to do."""
        self._store.create()
        runs = self._runs.unfinished()
        for folder in set(self._work.glob(f"*{WORK_SUFFIX}")) - set(map(self._folder, runs)):
            shutil.rmtree(folder, ignore_errors=True)
        for run in runs:
            if run.state == "queued" or self._is_abandoned(run):
                with contextlib.suppress(ConflictError), log_context(run=run.request.id):
                    self._carry_out(self._runs.claim(run))
                return True
        return any(run.owner not in self._seen_alive for run in runs)

    def _is_abandoned(self, run: TrainingRun) -> bool:
        """Judged by this process's own clock, so that machines need not agree on the time."""
        before, changed_at = self._last_changes.setdefault(run.request.id, (run, time.monotonic()))
        if run == before:
            return time.monotonic() - changed_at > SILENT_LEASES * self._settings.lease_s
        self._last_changes[run.request.id] = run, time.monotonic()
        self._seen_alive.add(run.owner)
        return False

    def _folder(self, run: TrainingRun) -> Path:
        return self._work / f"{run.request.id}{WORK_SUFFIX}"

    def _carry_out(self, run: TrainingRun) -> None:
        """Raises `ConflictError`, which stops the child, as soon as the run has ended or been taken over."""
        if run.attempts > self._settings.max_attempts:
            cause = f"training was killed or crashed {run.attempts - 1} times; see the trainer's log and its memory"
            self._runs.report(run, state="failed", message=cause, attempts=run.attempts - 1)
            return
        log.info("attempt %d starts", run.attempts)
        try:
            with isolated("trainer", attempt, self._settings, run, self._folder(run)) as process:
                while process.exitcode is None:
                    with contextlib.suppress(OutageError):
                        self._runs.report(run)
                    process.join(self._settings.lease_s / HEARTBEATS_PER_LEASE)
        except (SystemExit, KeyboardInterrupt):
            with contextlib.suppress(ConflictError, OutageError):
                self._runs.report(run, state="queued", attempts=run.attempts - 1)
            raise
        self._runs.report(run, state="queued")
        log.error("attempt %d ended early, with exit code %s", run.attempts, process.exitcode)
