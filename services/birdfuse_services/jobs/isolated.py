"""Runs heavy work in a process of its own, so that its memory comes back and its crash harms nothing else."""

import contextlib
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from multiprocessing.process import BaseProcess

from birdfuse.errors import BirdfuseError
from birdfuse_services.jobs.logs import start_logging
from birdfuse_services.jobs.monitor import start_monitor
from birdfuse_services.jobs.settings import Settings


def start_supervisor(service: str) -> Settings:
    """Start logging, and make SIGTERM raise `SystemExit`, so that blocks unwind and stop their children."""
    settings = Settings.load()
    start_logging(service, settings.log_level)
    start_monitor(settings)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    return settings


@contextlib.contextmanager
def isolated(service: str, work: Callable[..., None], settings: Settings, *arguments: object) -> Iterator[BaseProcess]:
    """Start `work(settings, *arguments)`. It ends when the block ends, or when this process dies."""
    process = multiprocessing.get_context("spawn").Process(target=_run, args=(service, work, settings, *arguments))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        if process.pid:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.join()


def _run(service: str, work: Callable[..., None], settings: Settings, *arguments: object) -> None:
    os.setsid()  # Whatever it starts then dies with it.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    threading.Thread(target=_die_with_parent, daemon=True).start()
    start_logging(service, settings.log_level)
    try:
        work(settings, *arguments)
    except Exception as error:
        logging.getLogger(__name__).error("%s", error, exc_info=not isinstance(error, BirdfuseError))
        sys.exit(1)


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.killpg(0, signal.SIGKILL)
