"""A job on workers that come and go as under KEDA."""

import contextlib
import json
import signal
import threading
import time
from datetime import datetime

import pytest

from birdfuse.results import ResultOptions
from birdfuse_services.jobs.broker import waiting_ids
from birdfuse_services.jobs.ledger import Ledger
from tests.deploy.keda import Scaler, queue_of
from tests.deploy.kubernetes import Manifests
from tests.deploy.rehearsal import Rehearsal
from tests.service.archive import finished_tables
from tests.service.stack import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]

WORKERS = [f"worker-{name}" for name in ("segment", "stft", "mel", "chirplet", "fusion")]
LOG_ROUNDING_S = 0.005


@contextlib.contextmanager
def sampled(scalers):
    """Yield a list for each worker, which fills with (asked at, length, answered at)."""
    samples, done = {name: [] for name in scalers}, threading.Event()

    def sample():
        while not done.wait(0.02):
            for name, scaler in scalers.items():
                samples[name].append((time.time(), scaler.length(), time.time()))

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def tasks_done(folder, name):
    lines = (line for log in folder.glob(f"{name}*.log") for line in log.read_text().splitlines())
    return [json.loads(line) for line in lines if "task done" in line]


def lengths_during(task, samples):
    """What KEDA read between the start and the end that a worker logged for a task."""
    end = datetime.fromisoformat(task["time"]).timestamp()
    start = end - task["seconds"] + LOG_ROUNDING_S
    return [length for asked_at, length, answered_at in samples if start < asked_at and answered_at < end]


def stop_in_mid_task(rehearsal, name, scaler):
    """Start a queue's first worker, and send it SIGTERM while a frozen store holds it inside its task."""
    backend, store = rehearsal.backend(), rehearsal.children["store"]
    store.signal(signal.SIGSTOP)
    worker = rehearsal.children[name] = rehearsal.launch(name)
    queue = queue_of(rehearsal, name)
    wait_until(lambda: any(lease.owner for lease in Ledger(backend).leases(queue)), f"{name} to take a task")
    if queue == "segment":
        assert not waiting_ids(backend.redis, queue), "Celery's own list would let KEDA scale to zero now"
    worker.signal(signal.SIGTERM)
    assert scaler.length() > 0
    store.signal(signal.SIGCONT)
    worker.wait(180)
    assert worker.process.returncode == 0


def test_workers_come_and_go_in_mid_job_and_keda_sees_all_unfinished_work(images, secrets, recordings, tmp_path):
    manifests, (archive, identified) = Manifests("overlays/onnx"), recordings
    with Rehearsal(manifests.plan(secrets), images, tmp_path) as rehearsal:
        rehearsal.start("redis", "store", "api", "reconciler")
        rehearsal.start("publish")
        scalers = {name: Scaler(manifests, rehearsal, secrets, name) for name in WORKERS}
        client = rehearsal.client()
        assert not any(scaler.length() for scaler in scalers.values())
        job = client.submit(archive, options=ResultOptions(min_confidence=0))

        with sampled(scalers) as samples:
            for name, scaler in scalers.items():
                wait_until(scaler.length, f"KEDA to see work for {name}")
                stop_in_mid_task(rehearsal, name, scaler)
                assert tasks_done(tmp_path, name), "it finished its task before it left"
                rehearsal.launch(f"{name}-2", rehearsal.plan.containers[name])
            wait_until(lambda: client.status(job.id).state != "running", "the job")
            wait_until(lambda: not any(scaler.length() for scaler in scalers.values()), "every key to reach zero")
        assert finished_tables(client, rehearsal.backend().store, job.id, tmp_path / "results") == identified

    while_busy = []
    for name in WORKERS:
        # The last task ends the job part way through, which takes it out of its queue.
        done = [task for task in tasks_done(tmp_path, name) if task["stage"] != "finish"]
        assert {task["job"] for task in done} == {job.id}
        assert len({task["shard"] for task in done}) == len(done) >= 3, "each task is done once"
        while_busy += [length for task in done for length in lengths_during(task, samples[name])]
    assert min(while_busy) > 0
