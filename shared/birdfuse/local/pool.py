"""Worker processes, each waited on by one thread."""

import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

from threadpoolctl import ThreadpoolController

from birdfuse.errors import DataError
from birdfuse.local.tasks import Analyst, Reply, Task
from birdfuse.local.worker import Worker, WorkerDiedError

MAX_WORKERS = 256


def count_workers(workers: int | None) -> int:
    """By default, one for each core that this process may use."""
    if workers is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(cores, MAX_WORKERS)
    if not 1 <= workers <= MAX_WORKERS:
        raise DataError(f"workers must be from 1 to {MAX_WORKERS}, not {workers}")
    return workers


class Pool:
    """A task whose worker dies ends in `WorkerDiedError`, and a new worker takes the next. Size 0 runs in-process."""

    def __init__(self, analyst: Analyst, size: int) -> None:
        self.size = size
        self._analyst = analyst
        self._blas = None if size else ThreadpoolController()
        # Every fork comes before the first thread.
        self._workers = [Worker(analyst) for _ in range(size)]
        self._idle: SimpleQueue[int] = SimpleQueue()
        for slot in range(size):
            self._idle.put(slot)
        self._threads = ThreadPoolExecutor(max(1, size), "birdfuse")
        self._replacing = threading.Lock()
        self._closed = False

    def submit(self, task: Task) -> Future[Reply]:
        if self._blas is None:
            return self._threads.submit(self._call, task)
        done: Future[Reply] = Future()
        with self._blas.limit(limits=1):
            done.set_result(self._analyst(task))
        return done

    def close(self) -> None:
        with self._replacing:
            self._closed = True
            for worker in self._workers:
                worker.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.close()

    def _call(self, task: Task) -> Reply:
        slot = self._idle.get()
        try:
            return self._workers[slot].call(task)
        except WorkerDiedError:
            with self._replacing:
                if not self._closed:
                    self._workers[slot] = Worker(self._analyst)
            raise
        finally:
            self._idle.put(slot)
