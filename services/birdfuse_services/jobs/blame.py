"""What follows when a task crashes or takes its worker down."""

import itertools
import logging

from birdfuse.pipeline import Evidence
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.catalogue import end_run
from birdfuse_services.jobs.layout import ShardEvidence
from birdfuse_services.jobs.ledger import Ledger
from birdfuse_services.jobs.monitor import FAILURES, RETRIES
from birdfuse_services.jobs.tasks import Outcome, Task, Unit
from birdfuse_services.jobs.workspace import Workspace

log = logging.getLogger(__name__)

SPLIT_AFTER_CRASHES = 2
SPLIT_PARTS = 16


def blame(backend: Backend, ledger: Ledger, task: Task, owner: str, cause: str) -> None:
    """Send the task again. A shard that keeps crashing is split, until one span stands alone and can be given up."""
    crashes, unit, limit = ledger.strike(task, owner), task.unit, backend.settings.max_attempts
    message = f"given up after {crashes} tries at the {task.stage} stage: {cause}"
    if unit.stop - unit.first > 1 and crashes >= SPLIT_AFTER_CRASHES:
        log.warning("splitting the shard: %s", cause)
        Workspace(backend, task.run).delete_tensors(unit)
        ledger.replace(task, owner, Outcome(split(unit)))
        RETRIES.labels(task.queue, "split").inc()
    elif unit.stop - unit.first == 1 and crashes >= limit:
        log.error("%s", message)
        workspace = Workspace(backend, task.run)
        evidence = Evidence(decoded_samples=0, problem=message)
        workspace.put_evidence(unit, ShardEvidence(runtime="", spans={unit.first: evidence}))
        workspace.delete_tensors(unit)
        ledger.replace(task, owner, Outcome(counts=workspace.plan(unit).work_done(unit.first, unit.stop)))
        FAILURES.labels("span").inc()
    elif unit.kind != "shard" and crashes >= 2 * limit:
        fail_job(backend, ledger, task.run, message)
    else:
        log.warning("sending the task again: %s", cause)
        ledger.resend(task, owner)
        RETRIES.labels(task.queue, "crash").inc()


def split(shard: Unit) -> list[Unit]:
    edges = {shard.first + (shard.stop - shard.first) * part // SPLIT_PARTS for part in range(SPLIT_PARTS + 1)}
    return list(itertools.starmap(shard.shard, itertools.pairwise(sorted(edges))))


def fail_job(backend: Backend, ledger: Ledger, run: str, message: str) -> None:
    log.error("the job failed: %s", message)
    end_run(backend.store, run, "failed", ledger.counts(run), message=message)
    ledger.drop(run)
    FAILURES.labels("job").inc()
