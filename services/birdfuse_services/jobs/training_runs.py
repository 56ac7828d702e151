"""Training runs. Each is one record in the object store, changed only by conditional writes."""

import contextlib
import secrets
from collections.abc import Iterator

from birdfuse_services.jobs.errors import ConflictError, NotFoundError
from birdfuse_services.jobs.model_records import TrainingRequest, TrainingRun, check_name, now
from birdfuse_services.jobs.revise import revise
from birdfuse_services.jobs.store import Store

RUNS = "training/runs/"
# An empty object for each unfinished run, so that a trainer's poll does not grow with the past.
UNFINISHED = "training/unfinished/"


class TrainingRuns:
    def __init__(self, store: Store) -> None:
        self._store = store

    def create(self, request: TrainingRequest) -> TrainingRun:
        self._store.put(UNFINISHED + request.id, b"")
        self._store.put_record(RUNS + request.id, TrainingRun(request=request, created_at=now()), if_absent=True)
        if (run := self.get(request.id)).request != request:
            raise ConflictError(f"another training run has the id {request.id}")
        return run

    def get(self, run_id: str) -> TrainingRun:
        try:
            return self._store.get_record(RUNS + check_name(run_id), TrainingRun)
        except NotFoundError:
            raise NotFoundError(f"there is no training run {run_id}") from None

    def after(self, run_id: str) -> Iterator[TrainingRun]:
        """In order of id, which by default is the order of creation."""
        for entry in self._store.list(RUNS, after=run_id and RUNS + check_name(run_id)):
            yield self._store.get_record(entry.key, TrainingRun)

    def unfinished(self) -> list[TrainingRun]:
        runs = []
        for entry in self._store.list(UNFINISHED):
            with contextlib.suppress(NotFoundError):  # It is still being created.
                if (run := self.get(entry.key.removeprefix(UNFINISHED))).finished:
                    self._store.delete([entry.key])
                else:
                    runs.append(run)
        return runs

    def cancel(self, run_id: str) -> TrainingRun:
        def stop(run: TrainingRun) -> TrainingRun:
            if run.finished and run.state != "cancelled":
                raise ConflictError(f"training run {run_id} has already ended")
            return run.model_copy(update={"state": "cancelled", "message": ""})

        return revise(self._store, RUNS + self.get(run_id).request.id, TrainingRun, stop)

    def claim(self, seen: TrainingRun) -> TrainingRun:
        """Take a run over. Raise `ConflictError` if it has changed since it was seen."""

        def take(run: TrainingRun) -> TrainingRun:
            if run != seen:
                raise ConflictError(f"training run {run.request.id} is not free")
            fields = {"state": "running", "message": "starting", "attempts": run.attempts + 1}
            return run.model_copy(update=fields | {"owner": secrets.token_hex(8)})

        return revise(self._store, RUNS + seen.request.id, TrainingRun, take)

    def report(self, claimed: TrainingRun, **fields: object) -> TrainingRun:
        """Change fields and show a sign of life. Raise `ConflictError` if the run is no longer this attempt's."""

        def change(run: TrainingRun) -> TrainingRun:
            if (run.state, run.owner) != ("running", claimed.owner):
                raise ConflictError(f"training run {run.request.id} has ended, or another trainer has it")
            return run.model_copy(update=fields | {"heartbeats": run.heartbeats + 1})

        return revise(self._store, RUNS + claimed.request.id, TrainingRun, change)
