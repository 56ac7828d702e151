"""Jobs and commands for the tests that run real processes."""

import csv
import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from birdfuse import synthetic
from birdfuse_services.jobs import layout
from birdfuse_services.jobs.servers import Child
from tests.service.stack import TOKEN, wait_until

PROGRAM = (sys.executable, "-m", "birdfuse_services.cli")
TABLES = ("detections.csv", "species.csv", "files.csv")


def write_archive(folder):
    """File `N.wav` holds species N, twice."""
    folder.mkdir()
    rng = np.random.default_rng(11)
    for index in range(len(synthetic.SPECIES)):
        sound = synthetic.soundscape(20, [(3, index), (12, index)], rng, 24_000)
        soundfile.write(folder / f"{index}.wav", sound, 24_000)
    return folder


def birdfuse(stack, *arguments, **environment):
    """Run a command as a user of this stack, and return what it prints."""
    variables = os.environ | {"BIRDFUSE_URL": stack.url, "BIRDFUSE_TOKEN": TOKEN} | environment
    result = subprocess.run([*PROGRAM, *map(str, arguments)], env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def start_command(stack, name, *arguments, **environment):
    """Start `sync` or `trainer` as one of the stack's children."""
    variables = os.environ | stack.environment | {"TMPDIR": str(stack.folder)} | environment
    stack.children[name] = Child(name, [*PROGRAM, *map(str, arguments)], variables, stack.folder / f"{name}.log")
    stack.children[name].start()
    return stack.children[name]


def wait_for_hold_up(stack, job, words):
    def held_up():
        status = stack.client.status(job.id)
        assert status.state == "running", status
        return any(words in cause for cause in status.waiting_for)

    wait_until(held_up, f"the job's status to say {words!r}")


def finish(stack, job, folder):
    """Return the job's tables, once it has ended with every file ok and no tensors left."""

    def ended():
        for child in stack.children.values():
            assert child.running, child.log.read_text()
        return stack.client.status(job.id).state != "running"

    wait_until(ended, "the job", timeout_s=400)
    status = stack.client.status(job.id)
    assert (status.state, status.counts.ok) == ("done", status.counts.files), status
    scratch = [f"{prefix}{job.id}" for prefix in layout.SCRATCH]
    wait_until(lambda: not any(list(stack.backend.store.list(prefix)) for prefix in scratch), "the tensors to go")
    stack.client.download_results(job.id, folder)
    return read_tables(folder)


def read_tables(folder):
    return {name: list(csv.DictReader((folder / name).read_text("utf-8-sig").splitlines())) for name in TABLES}


def scores_of(tables):
    return {(row["file"], row["scientific_name"]): float(row["score"]) for row in tables["species.csv"]}


def assert_close(tables, expected):
    """The same rows, with scores within 0.001 before they are rounded for the table."""
    for name in TABLES:
        for row, expected_row in zip(tables[name], expected[name], strict=True):
            for column, cell in expected_row.items():
                if column in ("score", "confidence"):
                    assert float(row[column]) == pytest.approx(float(cell), abs=0.001 + 1e-9)
                else:
                    assert row[column] == cell
