"""Faults, with real processes. After each the job must finish unaided, with the tables of a clean run."""

import csv
import io
import json
import re
import shutil
import signal
import sys
import time
from pathlib import Path

import httpx
import pytest

from birdfuse.models import Model
from birdfuse_services.jobs import broker
from birdfuse_services.jobs.ledger import Ledger, backlog_key
from birdfuse_services.jobs.model_records import DEFAULT_MODEL
from birdfuse_services.jobs.registry import Registry
from birdfuse_services.jobs.servers import HOST, free_ports
from tests.service.archive import BAD_FILES, finished_tables, put_folder
from tests.service.stack import Servers, Stack, wait_until

pytestmark = pytest.mark.slow

LEASE_S = 4
WORKERS = {"segment": "segment", "stft": "spectrogram.stft", "mel": "spectrogram.mel"}
WORKERS |= {"chirplet": "spectrogram.chirplet", "fusion": "fusion"}


class Rig(Stack):
    def __init__(self, servers, folder):
        quick = {"BIRDFUSE_LEASE_S": str(LEASE_S), "BIRDFUSE_RECONCILE_S": "0.3", "BIRDFUSE_MAX_ATTEMPTS": "2"}
        super().__init__(servers.environment(database=0) | quick | {"BIRDFUSE_JOB_SHARDS": "4"}, folder)
        self.servers, self.ledger, self.faults = servers, Ledger(self.backend), folder / "faults"
        self.faults.mkdir()

    def start_worker(self, name, **environment):
        variables = {"FAULTS": str(self.faults), "PYTHONPATH": str(Path(__file__).parents[2])} | environment
        self.start(name, program=(sys.executable, "-m", "tests.service.faulty"), **variables)

    def revive(self):
        """Do as Kubernetes or `up` would."""
        for name in WORKERS:
            if name not in self.children or not self.children[name].running:
                self.start_worker(name)

    def submit_held(self, stage):
        """Start a job, and return its id when a task of this stage has stored its work but not reported it."""
        (self.faults / f"hold-{stage}").touch()
        job = self.client.submit_prefix("field")
        wait_until((self.faults / "held").exists, f"a task at the {stage} stage")
        return job.id

    def release(self):
        for switch in self.faults.iterdir():
            switch.unlink()

    def finish(self, job_id):
        wait_until(lambda: self.revive() or self.client.status(job_id).state != "running", "the job", 400)
        # A worker that was slow to find that it had lost its task may still write; the reconciler sweeps that.
        wait_until(lambda: not list(self.backend.store.list("tensors/")), "the tensors to go")
        wait_until(lambda: not self.backend.redis.keys(backlog_key("*")), "the queues to empty")
        return finished_tables(self.client, self.backend.store, job_id, self.folder / job_id)

    def log(self, name, job_id):
        lines = (self.folder / f"{name}.log").read_text().splitlines()
        return [json.loads(line) for line in lines if line.endswith("}") and f'"job": "{job_id}"' in line]


@pytest.fixture(scope="module")
def shared_rig(tmp_path_factory, synthetic_model, archive):
    with Servers(tmp_path_factory.mktemp("servers")) as servers, Rig(servers, tmp_path_factory.mktemp("rig")) as rig:
        Registry(rig.backend.store).publish(DEFAULT_MODEL, synthetic_model)
        put_folder(rig.sources, "field", archive)
        rig.revive()
        rig.start("reconciler", "api")
        yield rig


@pytest.fixture
def rig(shared_rig):
    shared_rig.revive()
    yield shared_rig
    shared_rig.release()


def test_corrupt_files_among_good_ones(rig, archive, identified):
    job = rig.client.submit(archive)
    assert rig.finish(job.id) == identified
    assert {row.file for row in rig.client.files(job.id, "failed")} == BAD_FILES
    assert {"job", "shard", "stage", "seconds"} <= rig.log("fusion", job.id)[0].keys()


@pytest.mark.parametrize(
    ("worker", "stage"), [*WORKERS.items(), ("segment", "plan"), ("fusion", "gather"), ("fusion", "finish")]
)
def test_a_worker_is_killed_mid_task(rig, identified, worker, stage):
    job_id = rig.submit_held(stage)
    assert rig.backend.redis.hlen(backlog_key(WORKERS[worker]))
    rig.children[worker].kill()
    rig.release()
    assert rig.finish(job_id) == identified


def test_sigterm_lets_the_task_finish(rig, identified):
    job_id = rig.submit_held("spectrogram.mel")
    (lease,) = (lease for lease in rig.ledger.leases("spectrogram.mel") if lease.owner)
    worker = rig.children["mel"]
    worker.signal(signal.SIGTERM)
    time.sleep(LEASE_S + 1)
    assert worker.running
    rig.release()
    assert worker.process.wait(120) == 0
    assert lease.task not in [lease.task for lease in rig.ledger.leases("spectrogram.mel")]
    assert rig.finish(job_id) == identified


def test_a_busy_worker_reserves_no_other_message(rig, identified):
    job_id = rig.submit_held("spectrogram.mel")
    wait_until(lambda: len(rig.ledger.leases("spectrogram.mel")) >= 3, "a backlog")
    reserved = [json.loads(entry) for entry in rig.backend.redis.hvals("unacked")]
    ids = [message["headers"]["id"] for message, _, queue in reserved if queue == "spectrogram.mel"]
    assert sum(task_id.startswith(job_id) for task_id in ids) <= 1
    rig.release()
    assert rig.finish(job_id) == identified


def test_every_message_is_delivered_twice(rig, identified):
    job, repeated = rig.client.submit_prefix("field"), set()

    def repeat():
        for queue in WORKERS.values():
            for task in {lease.task for lease in rig.ledger.leases(queue)} - repeated:
                broker.send(rig.ledger.celery, task, 0)
                repeated.add(task)
        return rig.client.status(job.id).state != "running"

    wait_until(repeat, "the job")
    for task in repeated:  # And once more, long after.
        broker.send(rig.ledger.celery, task, 0)
    wait_until(lambda: not any(broker.waiting_ids(rig.backend.redis, queue) for queue in WORKERS.values()), "delivery")
    assert repeated
    assert rig.finish(job.id) == identified


def test_a_worker_wakes_after_losing_its_lease(rig, identified):
    job_id = rig.submit_held("segment")
    rig.children["segment"].signal(signal.SIGSTOP)
    try:
        wait_until(lambda: not any(lease.owner for lease in rig.ledger.leases("segment")), "the lease to be taken")
    finally:
        rig.children["segment"].signal(signal.SIGCONT)
    rig.release()
    assert rig.finish(job_id) == identified


@pytest.mark.parametrize("server", ["redis", "minio"])
def test_a_server_is_away_for_several_leases(rig, identified, server):
    job_id = rig.submit_held("spectrogram.stft")
    getattr(rig.servers, server).kill()
    rig.release()
    time.sleep(2 * LEASE_S)
    getattr(rig.servers, server).start()
    processes = [child.process for child in rig.children.values()]
    assert rig.finish(job_id) == identified
    assert all(process.poll() is None for process in processes)


@pytest.mark.parametrize("stage", ["spectrogram.mel", "gather"])
def test_redis_is_wiped(rig, identified, stage):
    job_id = rig.submit_held(stage)
    rig.backend.redis.flushall()
    rig.release()
    assert rig.finish(job_id) == identified
    assert any("replaying" in line["message"] for line in rig.log("reconciler", job_id))


def test_the_api_and_the_reconciler_are_restarted(rig, identified):
    job_id = rig.submit_held("fusion")
    for name in ("api", "reconciler"):
        rig.children[name].kill()
    rig.release()
    rig.start("reconciler", "api")
    assert rig.finish(job_id) == identified


@pytest.mark.parametrize("stage", ["plan", "spectrogram.chirplet"])
def test_only_the_file_that_kills_its_worker_fails(rig, identified, stage):
    guilty = "site/20260501_050300.WAV"
    (rig.faults / f"poison-{stage}").write_text(guilty)
    job = rig.client.submit_prefix("field")
    tables = rig.finish(job.id)
    for name, text in tables.items():
        ours, clean = ([row for row in t.splitlines() if not row.startswith(guilty)] for t in (text, identified[name]))
        assert ours == clean
    (row,) = (row for row in csv.DictReader(io.StringIO(tables["files.csv"])) if row["file"] == guilty)
    assert (row["status"], row["message"]) == (
        "failed",
        f"given up after 2 tries at the {stage} stage: it crashed its worker",
    )
    rig.release()
    rig.client.retry(job.id)
    assert rig.finish(job.id) == identified


def test_a_job_keeps_its_model_when_another_is_promoted(rig, identified, synthetic_model, tmp_path):
    model = Model.load(shutil.copytree(synthetic_model, tmp_path / "stricter"))
    Model.seal(model.folder, model.manifest.model_copy(update={"threshold": 1.0}))
    job_id = rig.submit_held("list")
    newer = rig.client.publish_model(DEFAULT_MODEL, model.folder)
    rig.client.promote_model(DEFAULT_MODEL, newer.version)
    try:
        later = rig.client.submit_prefix("field")
        rig.release()
        assert rig.finish(job_id) == identified
        assert later.model == newer
        assert rig.finish(later.id) != identified
    finally:
        rig.client.rollback_model(DEFAULT_MODEL)


def test_a_hung_task_takes_its_worker_down(rig, identified):
    rig.start_worker("stft", BIRDFUSE_TASK_LIMIT_S="5")
    job_id = rig.submit_held("spectrogram.stft")
    assert rig.children["stft"].process.wait(120) == 1
    rig.release()
    assert rig.finish(job_id) == identified


def test_a_worker_serves_its_probe_and_metrics(rig):
    (port,) = free_ports(1)
    rig.start_worker("fusion", BIRDFUSE_MONITOR_PORT=str(port))
    job = rig.client.submit_prefix("field/site")
    rig.finish(job.id)
    assert httpx.get(f"http://{HOST}:{port}/healthz", timeout=60).status_code == 200
    metrics = httpx.get(f"http://{HOST}:{port}/metrics", timeout=60).text
    assert float(re.search(r"^birdfuse_audio_seconds_total (.+)", metrics, re.M)[1]) >= 8 * 6
    assert 'birdfuse_stage_seconds_count{stage="fusion"}' in metrics
