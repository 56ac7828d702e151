"""What a trainer's child process does instead of training. They must be importable there."""

import os
import signal
import threading

from birdfuse_services.jobs.store import Store
from birdfuse_services.jobs.training_runs import TrainingRuns


def crash(settings, run, folder):
    os.kill(os.getpid(), signal.SIGKILL)


def get_cancelled(settings, run, folder):
    TrainingRuns(Store(settings)).cancel(run.request.id)
    threading.Event().wait()
