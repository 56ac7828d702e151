"""Brings Redis into line with the object store, and sends again what was lost. Several may run at once."""

import logging
import secrets
import signal
import threading
import time

from prometheus_client import Gauge
from redis import RedisError

from birdfuse.errors import BirdfuseError
from birdfuse_services.jobs import layout
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.blame import blame
from birdfuse_services.jobs.broker import waiting_ids
from birdfuse_services.jobs.catalogue import active_runs, read_job
from birdfuse_services.jobs.errors import NotFoundError
from birdfuse_services.jobs.ledger import Lease, Ledger
from birdfuse_services.jobs.logs import log_context, start_logging
from birdfuse_services.jobs.monitor import RETRIES, Pulse, start_monitor
from birdfuse_services.jobs.tasks import split_run

log = logging.getLogger(__name__)

PULSE_PATIENCE_S = 600
QUEUE_TASKS = Gauge("birdfuse_queue_tasks", "Unfinished tasks, waiting or running.", ["queue"])
QUEUE_WORKERS = Gauge("birdfuse_queue_workers", "Live workers.", ["queue"])
JOBS_RUNNING = Gauge("birdfuse_jobs_running", "Jobs under way.")
JOB_IDLE = Gauge("birdfuse_job_idle_seconds", "The longest that a running job has gone without completing a task.")
RECONCILED_AT = Gauge("birdfuse_reconciled_timestamp_seconds", "When a pass last succeeded in full.")


class Reconciler:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._store, self._ledger = backend, backend.store, Ledger(backend)
        self._name = f"reconciler-{secrets.token_hex(4)}"
        self._in_touch_since = time.monotonic()

    def serve(self) -> None:
        settings, stopping = self._backend.settings, threading.Event()
        start_logging("reconciler", settings.log_level)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        start_monitor(settings, pulse := Pulse(PULSE_PATIENCE_S + settings.reconcile_s))
        log.info("reconciler started")
        while not stopping.is_set():
            pulse.beat()
            self.reconcile()
            stopping.wait(settings.reconcile_s)

    def reconcile(self) -> None:
        is_whole = True
        for step in (self._mend_queues, self._match_runs, self._sweep):
            try:
                step()
            except (BirdfuseError, RedisError) as error:
                log.warning("a pass was cut short: %s", error)
                is_whole = False
                if isinstance(error, RedisError):
                    self._in_touch_since = time.monotonic()
        if is_whole:
            RECONCILED_AT.set_to_current_time()

    def _mend_queues(self) -> None:
        for queue in self._ledger.queues():
            leases, workers = self._ledger.leases(queue), self._ledger.workers(queue)
            QUEUE_TASKS.labels(queue).set(len(leases))
            QUEUE_WORKERS.labels(queue).set(len(workers))
            lapsed = [lease for lease in leases if lease.lapsed]
            waiting = waiting_ids(self._backend.redis, queue) if lapsed else set()
            for lease in lapsed:
                with log_context(**lease.task.log_fields):
                    if lease.owner:
                        self._take_back(lease, is_owner_alive=lease.owner in workers)
                    elif lease.task.id not in waiting:
                        self._resend(lease, "")
        self._ledger.admit()

    def _take_back(self, lease: Lease, is_owner_alive: bool) -> None:
        # While Redis was away nobody could renew a lease, so workers get one lease's time to show that they live.
        if time.monotonic() - self._in_touch_since < self._backend.settings.lease_s:
            return
        if not self._ledger.seize(lease, self._name):
            return
        if is_owner_alive:
            self._resend(lease, self._name)
        else:
            blame(self._backend, self._ledger, lease.task, self._name, "it crashed its worker")

    def _resend(self, lease: Lease, owner: str) -> None:
        if self._ledger.resend(lease.task, owner):
            log.info("sending the task again")
            RETRIES.labels(lease.task.queue, "resent").inc()

    def _match_runs(self) -> None:
        # A run is marked before it is opened, so reading in this order never drops a new one.
        opened, active = self._ledger.runs(), active_runs(self._store)
        for run in opened - active:
            self._ledger.drop(run)
        for run in active:
            self._check_run(run, run in opened)
        JOBS_RUNNING.set(len(active))
        JOB_IDLE.set(max(map(self._ledger.idle_s, active), default=0))

    def _check_run(self, run: str, is_opened: bool) -> None:
        job_id, number = split_run(run)
        try:
            job = read_job(self._store, job_id)
        except NotFoundError:
            job = None
        if job and job.run == run and job.state == "running":
            if not is_opened:
                log.info("replaying the job from the object store", extra={"job": job_id})
                self._ledger.open(run, job.plugins)
        elif not job or job.round >= number:  # A marker ahead of its job is a start under way.
            self._store.delete([layout.ACTIVE + run])
            self._ledger.drop(run)

    def _sweep(self) -> None:
        """Delete what tasks wrote after their run had ended."""
        folders = [entry.key for root in layout.SCRATCH for entry in self._store.list(root, recursive=False)]
        active = active_runs(self._store) if folders else set()
        for folder in folders:
            if folder.split("/")[1] not in active:
                self._store.delete_prefix(folder)
