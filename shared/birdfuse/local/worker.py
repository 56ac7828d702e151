"""One worker process, seen from both sides.

`multiprocessing` is not used: its fresh processes run the caller's script again, and its pools cannot tell which task
killed a worker.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from typing import IO, Any, NoReturn

from threadpoolctl import threadpool_limits

from birdfuse.errors import BirdfuseError
from birdfuse.local.tasks import Analyst, Reply, Task
from birdfuse.memory import keep_freed_memory

_START = "import sys; sys.path[:] = sys.argv[2:]; from birdfuse.local.worker import main; main(int(sys.argv[1]))"


class WorkerDiedError(Exception):
    """The process ended before it replied. The message says how."""


def can_fork() -> bool:
    """A fork starts at once with the model loaded, but a lock that another thread holds stays locked in it."""
    threaded = {"tensorflow", "jax", "torch", "grpc"} & sys.modules.keys()
    return sys.platform == "linux" and threading.active_count() == 1 and not threaded


class Worker:
    def __init__(self, analyst: Analyst) -> None:
        self._unsent_settings = None
        self._process: subprocess.Popen[bytes] | _Fork
        if can_fork():
            self._process = _Fork(analyst)
        else:
            self._unsent_settings = analyst.settings
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(os.getpid()), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
                start_new_session=True,
            )

    def call(self, task: Task) -> Reply:
        if settings := self._unsent_settings:
            self._unsent_settings = None
            try:
                self._exchange(settings)
            except WorkerDiedError as error:
                raise BirdfuseError(f"a worker process could not start ({error})") from None
        reply: Reply = self._exchange(task)
        return reply

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> int:
        """Kill the process, and return its exit status."""
        self.kill()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with contextlib.suppress(OSError):
                pipe.close()
        return self._process.wait()

    def _exchange(self, message: object) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        try:
            _send(message, self._process.stdin)
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self.close()
            raise WorkerDiedError(signal.strsignal(-status) if status < 0 else f"exit status {status}") from None


class _Fork:
    """The part of `Popen` that `Worker` uses."""

    def __init__(self, analyst: Analyst) -> None:
        parent, (task_read, task_write), (reply_read, reply_write) = os.getpid(), os.pipe(), os.pipe()
        self._status: int | None = None
        self._pid = os.fork()
        if not self._pid:
            _serve(parent, os.fdopen(task_read, "rb"), os.fdopen(reply_write, "wb"), analyst)
        os.close(task_read)
        os.close(reply_write)
        self.stdin, self.stdout = os.fdopen(task_write, "wb"), os.fdopen(reply_read, "rb")

    def kill(self) -> None:
        if self._status is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)

    def wait(self) -> int:
        if self._status is None:
            self._status = 1
            with contextlib.suppress(ChildProcessError):  # A caller that ignores SIGCHLD leaves nothing to wait for.
                self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return self._status


def main(parent: int) -> NoReturn:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A plugin's print must not land among the replies.
    analyst = Analyst(pickle.load(sys.stdin.buffer))
    _send("ready", replies)
    _serve(parent, sys.stdin.buffer, replies, analyst)


def _serve(parent: int, tasks: IO[bytes], replies: IO[bytes], analyst: Analyst) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if os.name == "posix":
            threading.Thread(target=_die_with, args=[parent], daemon=True).start()
        keep_freed_memory()
        threadpool_limits(1)
        while True:
            _send(analyst(pickle.load(tasks)), replies)
    finally:
        os._exit(1)  # A fork must not run its parent's clean-up.


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()
