"""Measure what an audio hour costs each part of the service, and print the capacity plan's tables.

    python benchmarks/capacity.py ARCHIVE [--model DIR] [--write]

ARCHIVE is a folder of WAV files, as for benchmarks/service.py. --write puts the tables into docs/capacity.md.
The figures are CPU time, bytes and counts, so other load on the machine moves them little.
"""

import argparse
import math
import os
import platform
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from service import Bench

from birdfuse.models import STARTER_FOLDER, Model
from birdfuse.results import Run, write_results
from birdfuse_services.cli.local_service import LocalService
from birdfuse_services.jobs import layout
from birdfuse_services.jobs.model_records import DEFAULT_MODEL
from birdfuse_services.jobs.servers import HOST, Child, free_ports
from birdfuse_services.jobs.store import decode_record

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "capacity.md"
ROUNDS = 3
IDLE_S = 10
FINISH_COPIES = 40
BUSY_SHARE = 0.7
# Audio hours, and the hours that they may take.
PLANS = {"1,000 h in 15 min": (1_000, 0.25), "1,000,000 h in 3 days": (1_000_000, 72)}
SHARED_STAGES = {"list": "segment", "plan": "segment", "gather": "fusion"}
STORE_UNITS = ("requests", "MB read", "MB written")
# What one server is taken to give each second.
LIMITS = {
    "The store's network, 10 Gbit/s out": (("store", "MB read"), 1250),
    "The store's disk, 500 MB/s written": (("store", "MB written"), 500),
    "The store's CPU, 16 cores": (("minio", "CPU s"), 16),
    "S3's rate for one prefix, 3,500 requests/s": (("store", "requests"), 3500),
    "Redis, one core": (("redis", "CPU s"), 1),
}


def cost_of_jobs(bench):
    """Per audio hour, by queue or process, with what the idle service uses in the same time taken off."""
    bench.timed(lambda: bench.client.submit_prefix("archive"))  # Loads the model and fills the caches.
    first = bench.meters()
    time.sleep(IDLE_S)
    before, started = bench.meters(), time.monotonic()
    jobs = [bench.client.submit_prefix("archive") for _ in range(ROUNDS)]
    jobs = [bench.client.wait(job.id) for job in jobs]
    idle_share, hours = (time.monotonic() - started) / IDLE_S, sum(job.counts.audio_s for job in jobs) / 3600
    assert all(job.counts.ok == job.counts.files for job in jobs)
    costs = Counter()
    for (stage, unit), total in bench.meters().items():
        amount = max(0, total - before[stage, unit] - idle_share * (before[stage, unit] - first[stage, unit])) / hours
        costs[SHARED_STAGES.get(stage, stage), unit] += amount
        if unit in STORE_UNITS and stage != "finish":
            costs["store", unit] += amount
    return costs, jobs[0]


def use_serving(bench):
    """Put the fusion workers on the tests' stand-in for TensorFlow Serving, fed by `birdfuse sync`."""
    data, (port,) = bench.service.data, free_ports(1)
    variables = bench.children["api"].environment | {"BIRDFUSE_MONITOR_PORT": "", "PYTHONPATH": str(ROOT)}
    config = data / "served" / "models.config"
    commands = {
        "sync": ["birdfuse_services.cli", "sync", str(config.parent), "--watch"],
        "serving": ["tests.serving.stand_in", f"--port={port}", f"--model_config_file={config}"],
    }
    commands["serving"] += ["--tensorflow_intra_op_parallelism=1", "--tensorflow_inter_op_parallelism=1"]
    for name, command in commands.items():
        child = bench.children[name] = Child(name, [sys.executable, "-m", *command], variables, data / f"{name}.log")
        bench.service.callback(child.kill)
        child.start()
        while not config.exists():
            assert child.running, child.log.read_text()
            time.sleep(0.5)
    for name, child in bench.children.items():
        if name.startswith("fusion"):
            child.stop()
            child.environment["BIRDFUSE_SERVING_ADDRESS"] = f"{HOST}:{port}"
            child.start()


def cost_of_finishing(bench, job, model):
    """CPU seconds and bytes of tables per audio hour in a long job, whose report has stopped growing."""
    store = bench.service.backend.store
    pages = [store.get(entry.key) for entry in store.list(layout.results_prefix(job.id))]

    def results():
        for copy in range(FINISH_COPIES):
            for page in pages:
                for result in decode_record(page, layout.PageResults, "a page").files:
                    yield result.model_copy(update={"file": f"{copy:03}/{result.file}"})

    def no_clips(name):
        raise OSError(name)

    folder, started = bench.service.data / "finished", time.process_time()
    write_results(results(), folder, Run(manifest=Model.load(model).manifest, runtime="none"), no_clips)
    cpu_s, hours = time.process_time() - started, job.counts.audio_s / 3600
    table_bytes = sum(path.stat().st_size for path in folder.glob("*.csv"))
    return {
        ("outputs", "CPU s"): cpu_s / FINISH_COPIES / hours,
        ("outputs", "MB"): table_bytes / FINISH_COPIES / hours / 1e6,
        ("pages", "MB"): sum(map(len, pages)) / hours / 1e6,
        ("audio", "MB"): job.counts.bytes_found / hours / 1e6,
        ("audio", "files"): job.counts.files / hours,
        ("audio", "detections"): job.counts.detections / hours,
    }


def peaks_mb(bench):
    peaks = Counter()
    for name in bench.children:
        role = re.sub(r"-\d+$", "", name)
        peaks[role] = max(peaks[role], bench.memory_mb(name, "VmHWM"))
    return peaks


def measure(archive, model):
    with tempfile.TemporaryDirectory() as data, LocalService(Path(data), *free_ports(1)) as service:
        service.start()
        bench = Bench(service, archive, 1)
        bench.client.publish_model(DEFAULT_MODEL, model)
        for path in archive.iterdir():
            bench.sources.put_file(f"archive/{path.name}", path)
        costs, job = cost_of_jobs(bench)
        peaks = peaks_mb(bench)
        costs.update(cost_of_finishing(bench, job, model))
        use_serving(bench)
        served, served_peaks = cost_of_jobs(bench)[0], peaks_mb(bench)
    for name, new_name in (("fusion", "client"), ("serving", "serving"), ("sync", "sync")):
        costs[new_name, "CPU s"], peaks[new_name] = served[name, "CPU s"], served_peaks[name]
    return costs, peaks, job.counts.audio_s / 3600


def figure(number):
    """Two significant digits."""
    return f"{float(f'{number:.2g}'):,f}".rstrip("0").rstrip(".")


def size(megabytes):
    unit, scale = next((pair for pair in (("TB", 1e6), ("GB", 1e3)) if megabytes >= pair[1]), ("MB", 1))
    return f"{figure(megabytes / scale)} {unit}"


def table(title, header, rows):
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def scaled_parts(costs):
    """Each part that grows by replicas: its name in the costs, its label, and the cores of one replica."""
    queues = ["segment", *sorted({stage for stage, _ in costs if stage.startswith("spectrogram.")})]
    return [
        *((queue, f"`{queue}`", 1) for queue in queues),
        ("fusion", "`fusion` on ONNX Runtime", 1),
        ("client", "or `fusion` as Serving's client", 1),
        ("serving", "with Serving (its stand-in)", 2),
    ]


def cost_table(costs, peaks):
    rows = []
    others = [("minio", "Object store"), ("redis", "Redis"), ("reconciler", "Reconciler"), ("api", "API")]
    for name, label, *_ in (*scaled_parts(costs), *others):
        traffic = [figure(costs[name, unit]) if costs[name, unit] else "" for unit in STORE_UNITS]
        rows.append([label, figure(costs[name, "CPU s"]), *traffic, figure(peaks[name.removeprefix("spectrogram.")])])
    return table(
        "One audio hour", ["Part", "CPU s", "Store requests", "MB read", "MB written", "Peak memory, MB"], rows
    )


def plan_column(costs, audio_h, wall_h):
    rate = audio_h / wall_h / 3600
    # A fusion worker is idle while Serving works for it.
    held_s = costs + Counter({("client", "CPU s"): costs["serving", "CPU s"]})
    replicas = {
        f"Replicas: {label}": f"{math.ceil(rate * held_s[name, 'CPU s'] / cores / BUSY_SHARE):,}"
        for name, label, cores in scaled_parts(costs)
    }
    read, written, requests = (costs["store", unit] for unit in ("MB read", "MB written", "requests"))
    return replicas | {
        "Object store's cores": figure(rate * costs["minio", "CPU s"]),
        "Redis commands a second": figure(rate * costs["redis", "commands"]),
        "Redis commands in all": figure(audio_h * costs["redis", "commands"]),
        "Store requests a second": figure(rate * requests),
        "Store requests in all": figure(audio_h * requests),
        "Read and written a second": f"{size(rate * read)}, {size(rate * written)}",
        "Read and written in all": f"{size(audio_h * read)}, {size(audio_h * written)}",
        "Files": figure(audio_h * costs["audio", "files"]),
        "Stored: audio": size(audio_h * costs["audio", "MB"]),
        "Stored: results": size(audio_h * (costs["pages", "MB"] + costs["outputs", "MB"])),
        "Stored until a job ends: plans and evidence": size(audio_h * costs["fusion", "MB written"]),
        "Writing the tables: minutes of one core": figure(audio_h * costs["outputs", "CPU s"] / 60),
        "Writing the tables: room in `/tmp`": size(audio_h * costs["outputs", "MB"]),
    }


def report(costs, peaks, hours):
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    intro = (
        f"Measured on {os.cpu_count()} cores of {cpu[1] if cpu else platform.machine()}, over {ROUNDS} jobs of "
        f"{figure(hours)} h.\nAn audio hour was {figure(costs['audio', 'files'])} files, {size(costs['audio', 'MB'])}, "
        f"{figure(costs['audio', 'detections'])} detections and {figure(costs['redis', 'commands'])} Redis commands.\n"
    )
    columns = [plan_column(costs, *plan) for plan in PLANS.values()]
    plan = table("The plan", ["", *PLANS], [[label, *(column[label] for column in columns)] for label in columns[0]])
    limits = LIMITS | {"One job's tables, written by one core": (("outputs", "CPU s"), 1)}
    ceilings = sorted((supply / costs[key] * 86_400, label) for label, (key, supply) in limits.items() if costs[key])
    rows = [[label, figure(per_day)] for per_day, label in ceilings]
    return "\n".join([intro, cost_table(costs, peaks), plan, table("Ceilings", ["Limit", "Audio hours a day"], rows)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--model", type=Path, default=STARTER_FOLDER)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    print(text := report(*measure(arguments.archive, arguments.model)))
    if arguments.write:
        before, _, after = re.split(r"<!-- (?:start|end) of the measured tables -->\n", PAGE.read_text("utf-8"))
        marked = f"<!-- start of the measured tables -->\n{text}\n<!-- end of the measured tables -->\n"
        PAGE.write_text(before + marked + after, "utf-8")


if __name__ == "__main__":
    main()
