"""Time the service on this machine, from submit to downloaded results, with the service already up.

    python benchmarks/service.py ARCHIVE [--model DIR] [--only archive,small,...] [--scale 0.1]

ARCHIVE is a folder of 16-bit WAV files of 60 s; the figures in the docs are for two hours of them. The rows:

    archive   the archive, uploaded by `birdfuse submit`, and each stage's cost per audio hour
    small     10,000 files of 5 s against the same audio in files of 60 s, both already in the bucket
    many      submit and status times and the API's memory in a job of 100,000 files of 0.3 s
    clip      one clip of 10 s, with the service idle and while a large job runs
    kill      how soon a killed worker's task is done by its successor
"""

import argparse
import contextlib
import io
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import soundfile
from prometheus_client.parser import text_string_to_metric_families

from birdfuse.models import STARTER_FOLDER
from birdfuse_services.cli.local_service import SOURCE_BUCKET, LocalService
from birdfuse_services.client import Client
from birdfuse_services.jobs.ledger import Ledger
from birdfuse_services.jobs.model_records import DEFAULT_MODEL
from birdfuse_services.jobs.servers import HOST, free_ports
from birdfuse_services.jobs.store import Store


class Bench:
    def __init__(self, service, archive, scale):
        self.service, self.archive, self.scale = service, archive, scale
        self.client = Client(service.url, service.token)
        self.sources = Store(service.backend.settings, SOURCE_BUCKET)
        self.children = {child.name: child for child in (*service.servers, *service.services)}
        self.clip = service.data / "clip.wav"
        self.clip.write_bytes(next(self.pieces(10)))

    def pieces(self, length_s):
        """The archive, over and over, as WAV files of this length."""
        for path in itertools.cycle(sorted(self.archive.iterdir())):
            sound, rate_hz = soundfile.read(path, dtype="int16")
            length = round(length_s * rate_hz)
            for start in range(0, len(sound) - length + 1, length):
                soundfile.write(file := io.BytesIO(), sound[start : start + length], rate_hz, format="WAV")
                yield file.getvalue()

    @contextlib.contextmanager
    def bucket_of(self, count, length_s):
        prefix, pieces = f"{count}x{length_s}", enumerate(itertools.islice(self.pieces(length_s), count))
        with ThreadPoolExecutor(8) as pool:
            while batch := list(itertools.islice(pieces, 64)):
                list(pool.map(lambda piece: self.sources.put(f"{prefix}/{piece[0]:07d}.wav", piece[1]), batch))
        yield prefix
        self.sources.delete_prefix(f"{prefix}/")

    def collect(self, job):
        job = self.client.wait(job.id)
        self.client.download_results(job.id, self.service.data / "results" / job.id)
        assert job.counts.ok == job.counts.files, job
        return job

    def timed(self, submit):
        started = time.perf_counter()
        job = self.collect(submit())
        return time.perf_counter() - started, job

    def command(self, path):
        """Return the wall and CPU seconds of `birdfuse submit`, its start-up included."""
        out = tempfile.mkdtemp(dir=self.service.data)
        variables = os.environ | {"BIRDFUSE_URL": self.service.url, "BIRDFUSE_TOKEN": self.service.token}
        before, started = sum(os.times()[2:4]), time.perf_counter()
        command = [sys.executable, "-m", "birdfuse_services.cli", "submit", path, "--wait", "--out", out]
        subprocess.run(command, env=variables, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started, sum(os.times()[2:4]) - before

    def memory_mb(self, name, field="VmRSS"):
        lines = Path(f"/proc/{self.children[name].process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1000

    def meters(self):
        """Running totals, by stage or process and by what is counted."""
        totals = Counter({("redis", "commands"): self.service.backend.redis.info()["total_commands_processed"]})
        names = {"birdfuse_stage_cpu_seconds_total": "CPU s", "birdfuse_store_requests_total": "requests"}
        for name, child in self.children.items():
            ticks = Path(f"/proc/{child.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
            cpu_s = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
            totals["all processes", "CPU s"] += cpu_s
            if "worker" not in child.command:
                totals[name, "CPU s"] += cpu_s
                continue
            text = httpx.get(f"http://{HOST}:{child.environment['BIRDFUSE_MONITOR_PORT']}/metrics").text
            for sample in (sample for family in text_string_to_metric_families(text) for sample in family.samples):
                if sample.name in names:
                    totals[sample.labels["stage"], names[sample.name]] += sample.value
                elif sample.name == "birdfuse_store_bytes_total":
                    totals[sample.labels["stage"], f"MB {sample.labels['direction']}"] += sample.value / 1e6
        return totals

    def print_costs(self, before, audio_s):
        rows = defaultdict(list)
        for (stage, unit), amount in sorted((self.meters() - before).items()):
            rows[stage].append(f"{amount * 3600 / audio_s:,.3f} {unit}")
        print("  per audio hour:")
        for stage, cells in rows.items():
            print(f"    {stage:<22}{', '.join(cells)}")


def archive(bench):
    before = bench.meters()
    walls_s, cpus_s = zip(*(bench.command(bench.archive) for _ in range(3)), strict=True)
    audio_s = next(bench.client.jobs()).counts.audio_s
    print(f"archive: {audio_s / 3600:.2f} h in {', '.join(f'{s:.1f}' for s in walls_s)} s, upload included")
    bench.print_costs(before, 3 * audio_s)
    print(f"    {'client':<22}{statistics.mean(cpus_s) * 3600 / audio_s:.3f} CPU s")
    print("  peak MB:", ", ".join(f"{name} {bench.memory_mb(name, 'VmHWM'):.0f}" for name in bench.children))


def small(bench):
    speeds = []
    for length_s in (5, 60):
        with bench.bucket_of(max(1, round(50_000 * bench.scale / length_s)), length_s) as prefix:
            before = bench.meters()
            seconds, job = bench.timed(lambda: bench.client.submit_prefix(prefix))
            speeds.append(job.counts.audio_s / seconds)
            print(f"small: {job.counts.files:,} files of {length_s} s in {seconds:.1f} s, {speeds[-1]:,.0f}x real time")
            bench.print_costs(before, job.counts.audio_s)
    print(f"  5 s files run at {speeds[0] / speeds[1]:.2f} of the throughput of 60 s files")


def many(bench):
    with bench.bucket_of(round(100_000 * bench.scale), 0.3) as prefix:
        memory_mb, status_ms, started = [bench.memory_mb("api")], [], time.perf_counter()
        job = bench.client.submit_prefix(prefix)
        submit_s = time.perf_counter() - started
        while job.state == "running":
            time.sleep(0.2)
            asked = time.perf_counter()
            job = bench.client.status(job.id)
            status_ms.append(1000 * (time.perf_counter() - asked))
            memory_mb.append(bench.memory_mb("api"))
        bench.collect(job)
        total_s, listed = time.perf_counter() - started, sum(1 for _ in bench.client.files(job.id))
        memory_mb.append(bench.memory_mb("api"))
    status_ms.sort()
    print(f"many: {listed:,} files in {total_s:.0f} s; submit answered in {submit_s:.2f} s")
    middle, high = (status_ms[int(share * len(status_ms))] for share in (0.5, 0.99))
    print(f"  status: median {middle:.0f} ms, 99th percentile {high:.0f} ms, most {status_ms[-1]:.0f} ms")
    print(f"  API memory: {memory_mb[0]:.0f} MB before, {max(memory_mb):.0f} MB at most")


def clip(bench):
    def times():
        return ", ".join(f"{bench.timed(lambda: bench.client.submit(bench.clip))[0]:.2f}" for _ in range(3))

    print(f"clip: idle, {times()} s by the Python client; {bench.command(bench.clip)[0]:.2f} s by the command")
    with bench.bucket_of(max(300, round(900 * bench.scale)), 60) as prefix:
        large = bench.client.submit_prefix(prefix)
        bench.client.wait(bench.client.submit(bench.clip).id)  # By now the large job has filled the queues.
        print(f"  beside a large job, {times()} s; that job was then {bench.client.status(large.id).state}")
        bench.client.delete(large.id)


def kill(bench):
    ledger, job = Ledger(bench.service.backend), bench.client.submit(bench.archive)
    while not (running := [lease for lease in ledger.leases("fusion") if lease.owner]):
        time.sleep(0.005)
    for name, child in bench.children.items():
        if name.startswith("fusion"):
            child.kill()
    killed = time.perf_counter()
    list(bench.service.revive())
    while running[0].task in [lease.task for lease in ledger.leases("fusion")]:
        time.sleep(0.1)
    print(f"kill: the killed fusion worker's task was done {time.perf_counter() - killed:.1f} s later")
    bench.collect(job)


def main():
    rows = {row.__name__: row for row in (archive, small, many, clip, kill)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--model", type=Path, default=STARTER_FOLDER)
    parser.add_argument("--only", default=",".join(rows))
    parser.add_argument("--scale", type=float, default=1, help="scales the file counts; at 1 it needs 12 GB of disk")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as data, LocalService(Path(data), *free_ports(1)) as service:
        service.start()
        bench = Bench(service, arguments.archive, arguments.scale)
        bench.client.publish_model(DEFAULT_MODEL, arguments.model)
        print(f"first job, which loads the model: {bench.timed(lambda: bench.client.submit(bench.clip))[0]:.2f} s")
        for name in arguments.only.split(","):
            rows[name](bench)


if __name__ == "__main__":
    main()
