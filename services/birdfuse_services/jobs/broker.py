"""Celery, used as a plain carrier of messages: no results, no retries, no chords. The ledger does the accounting."""

import json
import ssl

from celery import Celery
from redis import Redis

from birdfuse_services.jobs.settings import Settings
from birdfuse_services.jobs.tasks import Task

TASK_NAME = "birdfuse.task"
# Kombu keeps a queue as one list for each priority.
LIST_SUFFIXES = ("", "\x06\x163", "\x06\x166", "\x06\x169")


def create_celery(settings: Settings) -> Celery:
    url = settings.redis_url.get_secret_value()
    app = Celery("birdfuse", broker=url, set_as_current=False)
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={"socket_connect_timeout": 5, "socket_timeout": 15, "socket_keepalive": True},
        # Left alone, Kombu accepts any certificate.
        broker_use_ssl={"ssl_cert_reqs": ssl.CERT_REQUIRED} if url.startswith("rediss://") else None,
        # The solo pool fetches nothing while it works, so it needs no limit. With one, an acknowledgement that failed
        # while Redis was away would hold its place for ever, and the worker would never take another message.
        worker_prefetch_multiplier=0,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
    )
    return app


def send(app: Celery, task: Task, priority: int) -> None:
    """Try once."""
    with app.producer_or_acquire() as producer:
        producer.connection.ensure_connection(max_retries=0)
        message = task.model_dump(mode="json")
        app.send_task(TASK_NAME, [message], task_id=task.id, queue=task.queue, priority=priority, producer=producer)


def has_messages(redis: Redis, queue: str) -> bool:
    return bool(redis.exists(*(queue + suffix for suffix in LIST_SUFFIXES)))


def waiting_ids(redis: Redis, queue: str) -> set[str]:
    """The tasks that have a message in a queue."""
    with redis.pipeline() as pipeline:
        for suffix in LIST_SUFFIXES:
            pipeline.lrange(queue + suffix, 0, -1)
        return {json.loads(message)["headers"]["id"] for messages in pipeline.execute() for message in messages}
