"""The workers, turned by hand in the test's own process, so that a test chooses the order of events."""

import base64
import json

from threadpoolctl import threadpool_limits

from birdfuse_services.fusion.worker import FusionWorker
from birdfuse_services.jobs.broker import LIST_SUFFIXES
from birdfuse_services.jobs.ledger import Ledger
from birdfuse_services.segmenter.worker import SegmentWorker
from birdfuse_services.spectrogram.worker import SpectrogramWorker


class Hands:
    def __init__(self, backend):
        threadpool_limits(1, "blas")  # As a real worker does: more threads round a product differently.
        self.backend, self.ledger = backend, Ledger(backend)
        drawers = [SpectrogramWorker(backend, name) for name in ("stft", "mel", "chirplet")]
        self.workers = {worker.queue: worker for worker in (SegmentWorker(backend), *drawers, FusionWorker(backend))}

    def take(self, queue):
        """Take the message that Celery would deliver next."""
        self.ledger.attend(queue, self.workers[queue].name)
        for suffix in LIST_SUFFIXES:
            if envelope := self.backend.redis.rpop(queue + suffix):
                return json.loads(base64.b64decode(json.loads(envelope)["body"]))[0][0]
        return None

    def step(self, *queues):
        """Give each worker one turn, and return the messages."""
        messages = []
        for queue in queues or self.workers:
            if message := self.take(queue):
                self.workers[queue].deliver(message)
                messages.append(message)
        return messages

    def drain(self, *queues):
        while self.step(*queues):
            pass
