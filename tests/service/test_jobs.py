"""Jobs as a user sees them, through the client and the API."""

import csv
import io
import os

import pytest

from birdfuse.local import identify
from birdfuse.results import ResultOptions
from birdfuse_services.jobs.errors import ConflictError, NotFoundError, ServiceError
from tests.service.archive import BAD_FILES, finished_tables, record, tables


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_an_uploaded_folder_gives_identifys_tables(client, backend, hands, archive, identified, tmp_path):
    job = client.submit(archive)
    hands.drain()
    assert finished_tables(client, backend.store, job.id, tmp_path) == identified
    assert {row.file for row in client.files(job.id, "failed")} == BAD_FILES
    assert not list(backend.store.list("work/"))
    assert not backend.redis.keys("birdfuse:job*") + backend.redis.keys("birdfuse:queue:*")


def test_options_and_exports_match_identifys(client, hands, sources, archive, synthetic_model, tmp_path):
    options = {"min_confidence": 0, "formats": ["audacity", "raven"], "timezone": "UTC-4"}
    job = client.submit_prefix("field", options=ResultOptions.gather(**options))
    hands.drain()
    client.download_results(job.id, tmp_path / "job")
    identify([archive], tmp_path / "local", model=synthetic_model, workers=1, **options)
    ours, theirs = (
        {p.relative_to(f): p for p in f.rglob("*.[ct]*") if p.is_file()} for f in sorted(tmp_path.iterdir())
    )
    assert ours.keys() == theirs.keys()
    for name in ours:  # Raven's tables give the audio's full path where there is one.
        assert ours[name].read_text() == theirs[name].read_text().replace(f"{archive}/", "")
    report, local_report = ((tmp_path / name / "report.html").stat().st_size for name in ("job", "local"))
    assert report == pytest.approx(local_report, abs=1000)  # The same clips, under another title.


def test_odd_and_unreadable_files_give_identifys_rows(client, hands, synthetic_model, tmp_path):
    folder = tmp_path / "odd"
    for name in (os.fsdecode(b"latin-\xe9.wav"), "back\\slash.wav", "line\nbreak.wav", " spaced /a&b;c.wav"):
        record(folder / "made.wav", 3).rename((folder / name).parent.mkdir(exist_ok=True) or folder / name)
    (folder / "link.wav").symlink_to("nowhere")
    paths = [folder, record(folder / "made.wav", 3).rename(folder / "no-suffix")]
    job = client.submit(paths)
    hands.drain()
    client.download_results(job.id, tmp_path / "job")
    identify(paths, tmp_path / "local", model=synthetic_model, workers=1)
    assert tables(tmp_path / "job") == tables(tmp_path / "local")
    assert client.status(job.id).counts.ok == 5


@pytest.mark.parametrize("limit", [3, 1000])
def test_pages_hold_each_row_once(client, hands, sources, identified, limit):
    job = client.submit_prefix("field/")
    hands.drain()
    for table, column in (("files", "detections"), ("detections", "start_s")):
        listed, page = [], {"next": ""}
        while page["next"] is not None:
            page = client.request(
                "GET", f"/jobs/{job.id}/{table}", params={"after": page["next"], "limit": limit}
            ).json()
            assert len(page["items"]) <= limit
            listed += [(row["file"], row[column]) for row in page["items"]]
        assert listed == [(row["file"], float(row[column])) for row in rows(identified[f"{table}.csv"])]


def test_progress_rises_to_one_with_an_estimate(client, hands, sources):
    job, seen = client.submit_prefix("field"), []
    while hands.step():
        seen.append(client.status(job.id))
    progress = [status.progress for status in seen if status.counts.listed]
    assert progress == sorted(progress)
    assert len(set(progress)) > 4
    assert seen[-2].progress == pytest.approx(1)
    assert seen[-2].counts.model_dump(exclude={"audio_s"}) == pytest.approx(
        seen[-1].counts.model_dump(exclude={"audio_s"})
    )
    assert any(status.remaining_s for status in seen)


def test_status_names_a_plugin_with_no_worker(client, hands, sources):
    job = client.submit_prefix("field")
    hands.drain("segment", "spectrogram.stft", "spectrogram.chirplet", "fusion")
    assert client.status(job.id).waiting_for == [
        "spectrogram.mel: no worker is running; start `birdfuse worker spectrogram mel`"
    ]
    assert len(hands.ledger.leases("spectrogram.mel")) == 1


def test_retry_analyses_only_what_was_not_ok(client, backend, hands, sources, archive, identified, tmp_path):
    sources.put("field/long_20260501_040000.wav", b"not yet copied")
    job = client.submit_prefix("field")
    hands.drain()
    assert client.status(job.id).counts.failed == len(BAD_FILES) + 1
    sources.put_file("field/long_20260501_040000.wav", archive / "long_20260501_040000.wav")
    sources.delete(["field/site-b/lossy.ogg"])  # Reading it again would fail it.
    assert client.retry(job.id).state == "running"
    hands.drain()
    assert finished_tables(client, backend.store, job.id, tmp_path) == identified


def test_a_cancelled_job_stops_and_can_go_on(client, backend, hands, sources, identified, tmp_path):
    job = client.submit_prefix("field")
    while not list(backend.store.list(f"jobs/{job.id}/results/")):
        hands.step()
    assert client.cancel(job.id).state == "cancelled"
    hands.drain()
    assert client.status(job.id).state == "cancelled"
    assert not list(backend.store.list("tensors/")) + backend.redis.keys("birdfuse:queue:*")
    with pytest.raises(ConflictError, match="no results"):
        client.download_results(job.id, tmp_path)
    client.retry(job.id)
    hands.drain()
    assert finished_tables(client, backend.store, job.id, tmp_path) == identified
    assert client.cancel(job.id).state == "done"


def test_delete_leaves_nothing_but_the_users_audio(client, backend, hands, sources, archive):
    before = list(sources.list("")), list(backend.store.list(""))
    jobs = [client.submit_prefix("field"), client.submit(archive / "site")]
    hands.drain()
    jobs.append(client.submit_prefix("field"))
    for _ in range(5):
        hands.step()
    for job in jobs:
        client.delete(job.id)
        with pytest.raises(NotFoundError):
            client.status(job.id)
    hands.drain()
    assert (list(sources.list("")), list(backend.store.list(""))) == before


def test_an_interrupted_upload_sends_only_what_is_missing(client, hands, archive, monkeypatch):
    upload, sent = client.upload, []

    def failing(route, file, on_bytes):
        if file.name == "cut.wav":
            raise ServiceError("the line dropped")
        upload(route, file, on_bytes)

    monkeypatch.setattr("birdfuse_services.client.jobs.THREADS", 1)
    monkeypatch.setattr(client, "upload", failing)
    with pytest.raises(ServiceError, match="dropped"):
        client.submit(archive)
    monkeypatch.setattr(client, "upload", lambda route, file, on_bytes: sent.append(file.name) or upload(route, file))
    job = client.submit(archive)
    assert "cut.wav" in sent
    assert "long_20260501_040000.wav" not in sent
    assert [listed.id for listed in client.jobs()] == [job.id]
    again = client.submit(archive)
    assert [listed.id for listed in client.jobs()] == [again.id, job.id]


def test_an_idempotency_key_makes_one_job(client, hands, sources):
    first, second = (client.submit_prefix("field", idempotency_key="monday") for _ in range(2))
    assert (first.id, first.round) == (second.id, second.round)
    with pytest.raises(ConflictError, match="different request"):
        client.submit_prefix("field/site", idempotency_key="monday")


@pytest.mark.parametrize(
    ("prefix", "first", "count"),
    [("field/site", "20260501_050000.WAV", 8), ("field/long", "long_20260501_040000.wav", 1)],
)
def test_a_prefix_is_a_folder_or_the_start_of_names(client, hands, sources, prefix, first, count):
    job = client.submit_prefix(f"s3://{sources.bucket}/{prefix}")
    hands.drain()
    files = [row.file for row in client.files(job.id)]
    assert (files[0], len(files)) == (first, count)


def test_a_prefix_with_no_audio_fails_with_a_reason(client, hands, sources):
    job = client.submit_prefix("field/notes")
    hands.drain()
    assert (client.status(job.id).state, client.status(job.id).message) == ("failed", "no audio files were found")


def test_a_file_that_vanishes_fails_alone(client, hands, sources):
    job = client.submit_prefix("field/site")
    hands.step("segment")
    sources.delete(["field/site/20260501_050300.WAV"])
    hands.drain()
    assert [(row.file, row.message) for row in client.files(job.id, "failed")] == [
        ("20260501_050300.WAV", "it is no longer in the bucket")
    ]
