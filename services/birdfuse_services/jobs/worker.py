"""A Celery worker for one queue. It runs one task at a time, in its own process, under a lease."""

import abc
import contextlib
import functools
import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

from celery import signals
from redis import RedisError
from threadpoolctl import threadpool_limits

from birdfuse.errors import BirdfuseError
from birdfuse.memory import keep_freed_memory
from birdfuse_services.jobs import monitor
from birdfuse_services.jobs.backend import OUTAGES, Backend
from birdfuse_services.jobs.blame import blame, fail_job
from birdfuse_services.jobs.broker import TASK_NAME, has_messages
from birdfuse_services.jobs.catalogue import erase_leftovers
from birdfuse_services.jobs.ledger import Ledger
from birdfuse_services.jobs.logs import log_context, start_logging
from birdfuse_services.jobs.store import TRAFFIC
from birdfuse_services.jobs.tasks import MESSAGE_VERSION, Outcome, Task, split_run
from birdfuse_services.jobs.workspace import JobError, LostTensorError, Workspace

log = logging.getLogger(__name__)

RENEWALS_PER_LEASE = 4
PULSE_PATIENCE_S = 120
DEAF_LIMIT_S = 90
"""Above the 32 s that Celery may wait between tries to reconnect."""


class Worker(abc.ABC):
    def __init__(self, backend: Backend, queue: str) -> None:
        self.backend, self.queue = backend, queue
        self.ledger = Ledger(backend)
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        self._workspace = functools.lru_cache(maxsize=16)(functools.partial(Workspace, backend))
        self._running: tuple[Task, float] | None = None
        self._hearing = monitor.Pulse(DEAF_LIMIT_S)

    @abc.abstractmethod
    def handle(self, workspace: Workspace, task: Task) -> Outcome:
        """Load, compute and store. Doing it twice must change nothing."""

    def serve(self) -> None:
        """Work until SIGTERM, which lets the running task finish."""
        settings, app = self.backend.settings, self.ledger.celery
        start_logging(self.queue, settings.log_level)
        signals.setup_logging.connect(
            lambda **_: None, weak=False
        )  # Any receiver stops Celery from setting up its own.
        threadpool_limits(1)
        keep_freed_memory()

        def deliver(message: dict[str, Any]) -> None:  # Celery takes only a plain, named function.
            self.deliver(message)

        app.task(deliver, name=TASK_NAME, shared=False)
        pulse, stopping = monitor.Pulse(PULSE_PATIENCE_S + settings.lease_s), threading.Event()
        monitor.start_monitor(settings, pulse)
        keeper = threading.Thread(target=self._keep_alive, args=(pulse, stopping), daemon=True)
        keeper.start()
        log.info("worker %s started", self.name)
        alone = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        worker = app.Worker(hostname=self.name, queues=[self.queue], pool="solo", concurrency=1, quiet=True, **alone)
        try:
            worker.start()
        finally:
            stopping.set()
            keeper.join()
            with contextlib.suppress(RedisError):
                self.ledger.leave(self.queue, self.name)
        raise SystemExit(worker.exitcode)

    def deliver(self, message: dict[str, Any]) -> None:
        """Run a message's task, unless it is done or another worker has it."""
        self._hearing.beat()
        if message["format_version"] > MESSAGE_VERSION:
            log.error("message format %s needs a newer birdfuse", message["format_version"])
            return
        task = Task.model_validate(message)
        with log_context(**task.log_fields):
            try:
                if self.ledger.claim(task, self.name):
                    self._running = task, time.monotonic()
                    self._attempt(task)
            except (*OUTAGES, BirdfuseError) as error:
                # The lease lapses while this worker lives, which the reconciler holds against no file.
                log.warning("the task is left to the reconciler: %s", error)
            finally:
                self._hearing.beat()
                self._running = None

    def _attempt(self, task: Task) -> None:
        kept = True
        try:
            with _measured(task):
                outcome = self.handle(self._workspace(task.run), task)
        except RedisError:
            raise
        except LostTensorError:
            kept = self.ledger.replace(task, self.name, Outcome([task.unit]))
            monitor.RETRIES.labels(self.queue, "lost").inc()
        except JobError as error:
            fail_job(self.backend, self.ledger, task.run, str(error))
        except (BirdfuseError, OSError) as error:  # An outage, a model refused, a full disk: none is the audio's fault.
            log.warning("the task must wait: %s", error)
            kept = self.ledger.postpone(task, self.name, str(error))
            monitor.RETRIES.labels(self.queue, "postponed").inc()
        except Exception as error:
            log.exception("the task crashed")
            blame(self.backend, self.ledger, task, self.name, f"{type(error).__name__}: {error}")
        else:
            kept = self.ledger.complete(task, self.name, outcome)
        if not kept:
            erase_leftovers(self.backend.store, split_run(task.run)[0])

    def _keep_alive(self, pulse: monitor.Pulse, stopping: threading.Event) -> None:
        while not stopping.is_set():
            pulse.beat()
            try:
                if fault := self.check_in():
                    log.error("%s, so the worker exits", fault)
                    os._exit(1)
            except RedisError:
                self._hearing.beat()
            stopping.wait(self.backend.settings.lease_s / RENEWALS_PER_LEASE)

    def check_in(self) -> str:
        """Renew the worker's leases. Return any fault that only a new process can mend."""
        self.ledger.attend(self.queue, self.name)
        if (running := self._running) or not has_messages(self.backend.redis, self.queue):
            self._hearing.beat()
        if running:
            task, started = running
            self.ledger.renew(task, self.name)
            if task.unit.kind != "finish" and time.monotonic() - started > self.backend.settings.task_limit_s:
                return f"task {task.id} hung"
        return "" if self._hearing else "messages are waiting, and Celery delivers none"


@contextlib.contextmanager
def _measured(task: Task) -> Iterator[None]:
    started, started_cpu, traffic = time.monotonic(), time.process_time(), TRAFFIC.copy()
    yield
    seconds, traffic = time.monotonic() - started, TRAFFIC - traffic
    monitor.STAGE_SECONDS.labels(task.stage).observe(seconds)
    monitor.STAGE_CPU.labels(task.stage).inc(time.process_time() - started_cpu)
    monitor.STORE_REQUESTS.labels(task.stage).inc(traffic["requests"])
    for direction in ("read", "written"):
        monitor.STORE_BYTES.labels(task.stage, direction).inc(traffic[direction])
    log.info("task done", extra={"seconds": round(seconds, 3)})
