"""The birdfuse command, with small shards and with faults that a test switches on by files in `FAULTS`.

hold-STAGE     a task of that stage does its work, writes `held`, and waits for this file to go before it reports
poison-STAGE   the worker dies at a task that covers the recording named in this file
"""

import os
import signal
import time
from pathlib import Path

import pytest

from birdfuse_services.cli.main import main
from birdfuse_services.fusion import finishing
from birdfuse_services.jobs.ledger import Ledger
from birdfuse_services.jobs.worker import Worker
from birdfuse_services.jobs.workspace import Workspace
from birdfuse_services.segmenter import planning
from tests.service.archive import SMALL_CUTS

FAULTS = Path(os.environ["FAULTS"])


def die_if_poisoned(stage, files):
    switch = FAULTS / f"poison-{stage}"
    if switch.exists() and switch.read_text() in files:
        os.kill(os.getpid(), signal.SIGKILL)


def hold(stage):
    if (switch := FAULTS / f"hold-{stage}").exists():
        (FAULTS / "held").touch()
        while switch.exists():
            time.sleep(0.02)


def add_faults():
    attempt, complete, plan_file, end_run = Worker._attempt, Ledger.complete, planning.plan_file, finishing.end_run

    def poisoned_attempt(self, task):
        if task.unit.kind == "shard" and (FAULTS / f"poison-{task.stage}").exists():
            spans = Workspace(self.backend, task.run).plan(task.unit).spans[task.unit.first : task.unit.stop]
            die_if_poisoned(task.stage, [span.file for span in spans])
        attempt(self, task)

    def held_complete(self, task, *rest):
        if task.stage != "finish":
            hold(task.stage)
        return complete(self, task, *rest)

    Worker._attempt = poisoned_attempt
    planning.plan_file = lambda file, *rest: die_if_poisoned("plan", [file]) or plan_file(file, *rest)
    Ledger.complete = held_complete
    # The last task reports by ending the run. Held after that, it has nothing to lose, and the reconciler drops it.
    finishing.end_run = lambda *arguments, **named: hold("finish") or end_run(*arguments, **named)


if __name__ == "__main__":
    for target, value in SMALL_CUTS.items():
        pytest.MonkeyPatch().setattr(target, value)
    add_faults()
    main()
