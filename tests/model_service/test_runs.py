"""Who holds a training run, and runs that end before any training."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from birdfuse_services.jobs.errors import ConflictError
from birdfuse_services.jobs.model_records import TrainingRequest
from birdfuse_services.jobs.training_runs import TrainingRuns
from birdfuse_services.trainer import supervisor
from tests.model_service import attempts


@pytest.fixture
def runs(backend):
    return TrainingRuns(backend.store)


@pytest.fixture
def queued(runs):
    return runs.create(TrainingRequest(model="birds", data=["birds"]))


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(supervisor, "POLL_S", 0.05)


def supervise(backend, folder, **settings):
    supervisor.Supervisor(backend.settings.model_copy(update=settings), folder / "work").run(watch=False)


def test_of_many_trainers_one_gets_a_run(runs, queued):
    with ThreadPoolExecutor(8) as threads:
        claims = [threads.submit(runs.claim, queued) for _ in range(8)]
    assert sorted(type(claim.exception()).__name__ for claim in claims) == [*["ConflictError"] * 7, "NoneType"]
    assert runs.get(queued.request.id).attempts == 1


def test_a_replaced_or_cancelled_attempt_can_change_nothing(runs, queued):
    first = runs.claim(queued)
    second = runs.claim(first)
    with pytest.raises(ConflictError):
        runs.report(first, state="done")
    runs.cancel(queued.request.id)
    with pytest.raises(ConflictError):
        runs.report(second, state="done")
    assert runs.unfinished() == []


def test_a_living_trainers_run_is_left_alone(backend, runs, queued, tmp_path):
    claimed, stop = runs.claim(queued), threading.Event()
    with ThreadPoolExecutor() as threads:
        beating = threads.submit(lambda: [runs.report(claimed) for _ in iter(lambda: stop.wait(0.1), True)])
        try:
            supervise(backend, tmp_path)
        finally:
            stop.set()
    assert beating.exception() is None
    assert runs.get(queued.request.id).owner == claimed.owner


def test_a_run_that_keeps_crashing_fails(backend, runs, queued, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "attempt", attempts.crash)
    runs.claim(queued)  # By a trainer that then died.
    supervise(backend, tmp_path, lease_s=0.2)
    run = runs.get(queued.request.id)
    assert run.state == "failed"
    assert "crashed 3 times" in run.message


def test_cancelling_stops_the_work(backend, runs, queued, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "attempt", attempts.get_cancelled)
    before = set(multiprocessing.active_children())
    supervise(backend, tmp_path, lease_s=0.2)
    assert runs.get(queued.request.id).state == "cancelled"
    assert set(multiprocessing.active_children()) <= before


def test_unusable_labels_fail_their_run_with_the_cause(backend, client, tmp_path):
    outside = tmp_path / "outside.wav"
    tables = {"garbled": "file,start_s,end_s,species\na.wav,soon,2,Aus bus\n"}
    tables["straying"] = f"file,start_s,end_s,species\n{outside},1,2,Aus bus\n"
    outside.write_text("not in the data set")
    for name, table in tables.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.wav").write_text("a")
        (tmp_path / name / "labels.csv").write_text(table)
        client.upload_dataset(name, tmp_path / name)
        client.start_training(TrainingRequest(id=name, model="birds", data=[name]))
    supervise(backend, tmp_path)
    garbled, straying = client.training_runs()
    assert (garbled.state, garbled.attempts, straying.state) == ("failed", 1, "failed")
    assert garbled.message.startswith("garbled/labels.csv")
    assert "outside its data set" in straying.message
    assert list((tmp_path / "work").iterdir()) == []
