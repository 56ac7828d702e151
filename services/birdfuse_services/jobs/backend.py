"""A process's connections."""

from dataclasses import dataclass

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from birdfuse_services.jobs.errors import OutageError
from birdfuse_services.jobs.settings import Settings
from birdfuse_services.jobs.store import Store

OUTAGES = (OutageError, redis.RedisError)
"""Catch these to wait and try again."""


@dataclass(frozen=True)
class Backend:
    settings: Settings
    store: Store
    redis: redis.Redis
    """Its replies are text."""

    @classmethod
    def open(cls, settings: Settings | None = None) -> "Backend":
        """Connects lazily, so it succeeds during an outage."""
        settings = settings or Settings.load()
        connection = redis.Redis.from_url(
            settings.redis_url.get_secret_value(),
            decode_responses=True,
            socket_connect_timeout=5,
            socket_timeout=15,
            retry=Retry(NoBackoff(), 1),
        )
        return cls(settings, Store(settings), connection)
