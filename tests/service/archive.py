"""A small archive with every kind of file, and the tables that `identify` makes of it."""

import numpy as np
import soundfile

from birdfuse import synthetic
from birdfuse.results.tables import TABLES

RATE_HZ = 32_000
# Small enough that the archive makes several listings, pages and shards, and cuts its long file.
SMALL_CUTS = {
    "birdfuse.pipeline.plan.MAX_SHARD_S": 30,
    "birdfuse_services.segmenter.listing.PAGE_FILES": 5,
    "birdfuse_services.segmenter.listing.LISTING_KEYS": 8,
}
BAD_FILES = {"site-b/corrupt.wav", "site-b/empty.wav"}


def record(path, duration_s, seed=0):
    calls = [
        (start_s, (seed + at) % len(synthetic.SPECIES)) for at, start_s in enumerate(np.arange(1, duration_s, 4.7))
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, synthetic.soundscape(duration_s, calls, np.random.default_rng(seed), RATE_HZ), RATE_HZ)
    return path


def write_archive(folder):
    record(folder / "long_20260501_040000.wav", 95)
    for number in range(8):
        record(folder / f"site/20260501_05{number:02}00.WAV", 6, number)
    record(folder / "site-b/=dawn é #1 100%+?.flac", 12)
    record(folder / "site-b/lossy.ogg", 8)
    cut = record(folder / "site-b/cut.wav", 10)
    cut.write_bytes(cut.read_bytes()[:400_000])
    soundfile.write(folder / "site.silence.wav", np.zeros(RATE_HZ), RATE_HZ)
    (folder / "site-b/corrupt.wav").write_bytes(np.random.default_rng(0).bytes(5000))
    (folder / "site-b/empty.wav").touch()
    (folder / "notes.txt").write_text("not audio")
    return folder


def put_folder(store, prefix, folder):
    for path in folder.rglob("*"):
        if path.is_file():
            store.put_file(f"{prefix}/{path.relative_to(folder).as_posix()}", path)


def tables(folder):
    return {name: (folder / name).read_bytes().decode() for name in TABLES}


def finished_tables(client, store, job_id, folder):
    """Check that a job is done, has accounted for every file and has left no tensors. Return its tables."""
    job = client.status(job_id)
    assert (job.state, job.message) == ("done", "")
    assert job.counts.files == job.counts.ok + job.counts.partial + job.counts.failed
    assert not list(store.list("tensors/"))
    client.download_results(job_id, folder)
    return tables(folder)
