"""Bounds, fairness and recovery, with the order of events chosen by the test."""

import time
from unittest import mock

import pytest

from birdfuse.errors import PluginError
from birdfuse.models import OnnxRuntime
from birdfuse_services.jobs.broker import waiting_ids
from birdfuse_services.jobs.errors import OutageError
from birdfuse_services.jobs.ledger import backlog_key
from birdfuse_services.jobs.tasks import Task
from birdfuse_services.reconciler.loop import Reconciler
from tests.service.archive import finished_tables

LEASE_S = 0.2
BRIEF_LEASES = pytest.mark.parametrize("environment", [{"BIRDFUSE_LEASE_S": str(LEASE_S)}], indirect=True, ids=[""])


@pytest.fixture
def environment(environment, request):
    limits = {"BIRDFUSE_JOB_SHARDS": "4", "BIRDFUSE_TOTAL_SHARDS": "6", "BIRDFUSE_LEASE_S": "600"}
    return environment | limits | getattr(request, "param", {})


@pytest.fixture
def reconcile(backend):
    """One pass, after every lease has lapsed."""
    reconciler = Reconciler(backend)
    return lambda: time.sleep(1.5 * LEASE_S) or reconciler.reconcile()


def reach(hands, queue):
    while not any(lease.task.unit.kind == "shard" for lease in hands.ledger.leases(queue)):
        assert any(hands.step(other) for other in hands.workers)


def test_shards_in_flight_are_bounded_and_every_queue_shows_its_work(client, backend, hands, sources):
    jobs, most = [client.submit_prefix(prefix) for prefix in ("field", "field/long")], 0
    while hands.step():
        flying = backend.redis.smembers("birdfuse:shards")
        most = max(most, len(flying))
        assert all(sum(unit.startswith(job.id) for unit in flying) <= 4 for job in jobs)
        assert {entry.key.split("/", 1)[1].rpartition("/")[0] for entry in backend.store.list("tensors/")} <= flying
        for queue in hands.workers:
            assert backend.redis.hlen(backlog_key(queue)) == len(waiting_ids(backend.redis, queue))
    assert 4 < most <= 6
    assert [client.status(job.id).state for job in jobs] == ["done", "done"]


@pytest.mark.parametrize("environment", [{"BIRDFUSE_JOB_SHARDS": "32", "BIRDFUSE_TOTAL_SHARDS": "64"}], indirect=True)
def test_a_small_job_overtakes_a_large_one(client, hands, sources, archive):
    for number in range(4):
        sources.put_file(f"large/{number}.wav", archive / "long_20260501_040000.wav")
    large = client.submit_prefix("large")
    hands.step()
    hands.drain("segment")
    assert len(hands.ledger.leases("spectrogram.mel")) == 16
    small = client.submit_prefix("field/site-b/lossy")
    while client.status(small.id).state == "running":
        hands.step()
    assert client.status(large.id).progress < 0.6


def test_jobs_that_wait_for_a_plugin_leave_room_for_others(client, backend, hands, sources):
    for number in range(10):
        hands.ledger.open(f"{number:018x}.1", ["absent"])
    hands.step("spectrogram.stft", "spectrogram.mel", "spectrogram.chirplet")
    job = client.submit_prefix("field/site-b/lossy")
    hands.drain()
    assert client.status(job.id).state == "done"


def test_a_second_delivery_changes_nothing(client, backend, hands, sources, identified, tmp_path):
    job = client.submit_prefix("field")
    while messages := hands.step():
        counts = client.status(job.id).counts
        for message in messages:
            hands.workers[message["queue"]].deliver(message)
        assert client.status(job.id).counts == counts
    assert finished_tables(client, backend.store, job.id, tmp_path) == identified


@BRIEF_LEASES
def test_a_lost_message_is_sent_again_and_a_waiting_one_is_not(client, backend, hands, sources, reconcile):
    client.submit_prefix("field")
    reconcile()
    assert backend.redis.llen("segment") == 1
    lost = hands.take("segment")
    reconcile()
    assert hands.take("segment") == lost
    assert not backend.redis.keys("*:attempts")


@BRIEF_LEASES
@pytest.mark.parametrize("error", [OutageError("Serving is away"), PluginError("it draws otherwise"), OSError("disk")])
def test_waiting_is_shown_and_counts_against_no_file(client, hands, sources, reconcile, error):
    job = client.submit_prefix("field/site-b/lossy")
    reach(hands, "spectrogram.mel")
    with mock.patch.object(hands.workers["spectrogram.mel"], "handle", side_effect=error):
        for _ in range(4):
            assert hands.step("spectrogram.mel")
            assert f"spectrogram.mel: {error}" in client.status(job.id).waiting_for
            reconcile()
    hands.drain()
    assert client.status(job.id).counts.ok == 1


@BRIEF_LEASES
@pytest.mark.parametrize("is_alive", [True, False])
def test_a_lapsed_lease_counts_only_if_its_worker_is_dead(client, backend, hands, sources, reconcile, is_alive):
    client.submit_prefix("field")
    task = Task.model_validate(hands.take("segment"))
    assert hands.ledger.claim(task, "worker")
    assert not hands.ledger.claim(task, "another")
    backend.redis.zadd("birdfuse:workers:segment", {"worker": time.time() + 600 if is_alive else 0})
    reconcile()
    assert waiting_ids(backend.redis, "segment") == {task.id}
    assert not hands.ledger.renew(task, "worker")
    assert bool(backend.redis.keys("*:attempts")) != is_alive


def test_a_replay_scores_no_shard_twice(client, backend, hands, sources, identified, reconcile, tmp_path):
    job, runtime = client.submit_prefix("field"), OnnxRuntime.fuse
    with mock.patch.object(OnnxRuntime, "fuse", autospec=True, side_effect=runtime) as fuse:
        while fuse.call_count < 4:
            hands.step()
        backend.redis.flushdb()
        reconcile()
        hands.drain()
        replayed = fuse.call_count
        client.submit_prefix("field")
        hands.drain()
        assert fuse.call_count == 2 * replayed
    assert finished_tables(client, backend.store, job.id, tmp_path) == identified


def test_a_shard_whose_tensors_are_gone_starts_again(client, backend, hands, sources):
    job = client.submit_prefix("field/site-b/lossy")
    reach(hands, "fusion")
    backend.store.delete_prefix("tensors/")
    hands.drain()
    assert client.status(job.id).counts.ok == 1


def test_a_crash_on_one_span_leaves_a_long_file_partial(client, hands, sources):
    job, fusion = client.submit_prefix("field/long"), hands.workers["fusion"]
    handle = fusion.handle
    fusion.handle = lambda workspace, task: 1 / 0 if task.unit.first == 1 else handle(workspace, task)
    hands.drain()
    (row,) = client.files(job.id)
    assert (row.status, row.duration_s) == ("partial", 65)
    assert row.message == "given up after 3 tries at the fusion stage: ZeroDivisionError: division by zero"


def test_a_job_whose_results_cannot_be_written_fails_and_can_be_retried(client, hands, sources):
    job = client.submit_prefix("field/site-b/lossy")
    with mock.patch("birdfuse_services.fusion.finishing.write_results", side_effect=MemoryError):
        hands.drain()
    assert "given up after 6 tries at the finish stage" in client.status(job.id).message
    client.retry(job.id)
    hands.drain()
    assert (client.status(job.id).state, client.status(job.id).message) == ("done", "")


@pytest.mark.parametrize("environment", [{"BIRDFUSE_MAX_JOB_FILES": "3"}], indirect=True)
def test_a_job_with_too_many_files_fails_at_once(client, hands, sources):
    job = client.submit_prefix("field")
    hands.step("segment")
    assert client.status(job.id).message == "the job has more files than the limit of 3"


def test_the_reconciler_sweeps_only_what_ended_runs_left(client, backend, hands, sources, reconcile):
    client.submit_prefix("field")
    reach(hands, "fusion")
    live = list(backend.store.list("tensors/"))
    backend.store.put(f"tensors/{'0' * 18}.1/shard/windows", b"late")
    reconcile()
    assert list(backend.store.list("tensors/")) == live


def test_a_newer_message_is_left_for_a_newer_worker(client, hands, sources):
    client.submit_prefix("field")
    hands.workers["segment"].deliver(hands.take("segment") | {"format_version": 99})
    assert [(lease.task.unit.kind, lease.owner) for lease in hands.ledger.leases("segment")] == [("list", "")]


def test_an_idle_worker_that_hears_no_waiting_message_gives_up(client, hands, sources):
    worker, later = hands.workers["segment"], time.monotonic() + 1000
    with mock.patch("birdfuse_services.jobs.monitor.time", monotonic=lambda: later):
        assert worker.check_in() == ""
    client.submit_prefix("field")
    with mock.patch("birdfuse_services.jobs.monitor.time", monotonic=lambda: later + 1000):
        assert "Celery delivers none" in worker.check_in()
