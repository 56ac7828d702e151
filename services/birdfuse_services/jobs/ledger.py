"""What is queued, running and still to do. It lives in Redis, and a job that it has lost is replayed from the store.

birdfuse:jobs               the runs, scored by how many units each has in flight
birdfuse:job:RUN:*          a run's units to do and in flight, counters, attempts and problems
birdfuse:shards             every unit in flight
birdfuse:queues             the name of every queue
birdfuse:queue:QUEUE        the queue's unfinished tasks, waiting or running, each with its lease
birdfuse:workers:QUEUE      the queue's workers, scored by when each counts as dead
"""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kombu.exceptions import KombuError
from redis import RedisError

from birdfuse_services.jobs import broker
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.records import Counts
from birdfuse_services.jobs.tasks import FUSION, SEGMENT, Outcome, Task, spectrogram_queue

log = logging.getLogger(__name__)


def backlog_key(queue: str) -> str:
    """A hash that is not empty while the queue has unfinished work. Autoscalers watch it."""
    return f"birdfuse:queue:{queue}"


class Lease(NamedTuple):
    task: Task
    owner: str
    """Empty while the task waits."""
    lapsed: bool


class Ledger:
    """A task's methods apply only if `owner` holds it, and say whether they did."""

    def __init__(self, backend: Backend) -> None:
        # redis-py types each reply as perhaps awaitable.
        self._redis: Any = backend.redis
        self._script = self._redis.register_script(Path(__file__).with_suffix(".lua").read_text("utf-8"))
        self._limits = backend.settings.model_dump(include={"lease_s", "job_shards", "total_shards", "max_attempts"})
        self.celery = broker.create_celery(backend.settings)

    def open(self, run: str, plugins: Sequence[str]) -> None:
        """Start a run from its first listing, unless it is under way."""
        self._call("open", run=run, draws=list(map(spectrogram_queue, plugins)))

    def drop(self, run: str) -> None:
        self._call("drop", run=run)

    def admit(self) -> None:
        self._call("admit")

    def attend(self, queue: str, worker: str) -> None:
        """Count a worker as live for one lease."""
        self._call("attend", queue=queue, worker=worker)

    def leave(self, queue: str, worker: str) -> None:
        self._redis.zrem(f"birdfuse:workers:{queue}", worker)

    def claim(self, task: Task, owner: str) -> bool:
        return bool(self._change("lease", task, "", new_owner=owner))

    def renew(self, task: Task, owner: str) -> bool:
        return bool(self._change("lease", task, owner, new_owner=owner))

    def seize(self, lease: Lease, owner: str) -> bool:
        return bool(self._change("lease", lease.task, lease.owner, new_owner=owner, if_lapsed=True))

    def complete(self, task: Task, owner: str, outcome: Outcome) -> bool:
        """Send a shard on to its next stage, or end the unit and admit what follows."""
        return bool(self._change("complete", task, owner, units=list(map(str, outcome.units)), counts=outcome.counts))

    def replace(self, task: Task, owner: str, outcome: Outcome) -> bool:
        """End the unit at whatever stage it has reached."""
        return bool(self._change("replace", task, owner, units=list(map(str, outcome.units)), counts=outcome.counts))

    def resend(self, task: Task, owner: str) -> bool:
        return bool(self._change("resend", task, owner))

    def postpone(self, task: Task, owner: str, problem: str) -> bool:
        """Leave the task for the reconciler to send again, and show `problem` in the job's status."""
        return bool(self._change("postpone", task, owner, problem=problem))

    def strike(self, task: Task, owner: str) -> int:
        """Count a crash against the task's suspect, if it has one, or else against the task. Return the task's."""
        return self._change("strike", task, owner)

    def suspect(self, task: Task, owner: str, file: str) -> int:
        """Lay any crash of the task on this file, until another is named. Return how many it has caused."""
        return self._change("suspect", task, owner, file=file)

    def runs(self) -> set[str]:
        return set(self._redis.zrange("birdfuse:jobs", 0, -1))

    def queues(self) -> list[str]:
        return sorted({SEGMENT, FUSION, *self._redis.smembers("birdfuse:queues")})

    def leases(self, queue: str) -> list[Lease]:
        now = self._now()
        entries = {task_id: json.loads(entry) for task_id, entry in self._redis.hgetall(backlog_key(queue)).items()}
        return [Lease(Task.parse(queue, id_), e["owner"], e["deadline"] <= now) for id_, e in entries.items()]

    def workers(self, queue: str) -> set[str]:
        return set(self._redis.zrangebyscore(f"birdfuse:workers:{queue}", self._now(), "+inf"))

    def counts(self, run: str) -> Counts:
        stored = self._redis.hgetall(f"birdfuse:job:{run}:counts")
        return Counts.model_validate({name: float(amount) for name, amount in stored.items()})

    def obstacles(self, run: str, plugins: Sequence[str]) -> list[str]:
        """Say what holds a run up."""
        roles = {
            SEGMENT: SEGMENT,
            **{spectrogram_queue(name): f"spectrogram {name}" for name in plugins},
            FUSION: FUSION,
        }
        absent = [
            f"{queue}: no worker is running; start `birdfuse worker {role}`"
            for queue, role in roles.items()
            if not self.workers(queue)
        ]
        return absent + [f"{q}: {text}" for q, text in self._redis.hgetall(f"birdfuse:job:{run}:problems").items()]

    def idle_s(self, run: str) -> float:
        """How long ago one of the run's tasks last completed."""
        now = self._now()
        return now - float(self._redis.hget(f"birdfuse:job:{run}:about", "moved_at") or now)

    def _now(self) -> float:
        """Redis's clock is the only one, so that machines need not agree."""
        seconds, microseconds = self._redis.time()
        return float(seconds + microseconds / 1e6)

    def _change(self, operation: str, task: Task, owner: str, **arguments: object) -> int:
        return self._call(operation, queue=task.queue, id=task.id, owner=owner, **arguments)

    def _call(self, operation: str, **arguments: object) -> int:
        result, outbox = self._script(args=[operation, json.dumps(self._limits | arguments)])
        try:
            for queue, task_id, priority in outbox:
                broker.send(self.celery, Task.parse(queue, task_id), int(priority))
        except (KombuError, RedisError, OSError) as error:
            log.warning("a message was not sent, and is left to the reconciler: %s", error)
        return int(result)
