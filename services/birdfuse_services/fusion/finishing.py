"""From evidence to each page's results, and from those to a job's outputs."""

import functools
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

from birdfuse.pipeline import Evidence, FileResult, detect
from birdfuse.results import Run, write_results
from birdfuse_services.jobs import layout
from birdfuse_services.jobs.catalogue import end_run
from birdfuse_services.jobs.layout import PageResults, ShardEvidence
from birdfuse_services.jobs.monitor import FILES
from birdfuse_services.jobs.records import Counts
from birdfuse_services.jobs.tasks import Outcome, Unit
from birdfuse_services.jobs.workspace import JobError, Workspace

UPLOAD_THREADS = 8


def gather_page(workspace: Workspace, unit: Unit) -> Outcome:
    plan, store = workspace.plan(unit), workspace.store
    evidence: dict[int, Evidence] = {}
    runtimes = set()
    for key in workspace.scored_shards(unit):
        shard = store.get_record(key, ShardEvidence)
        evidence |= shard.spans
        runtimes.add(shard.runtime)
    results = list(plan.settled)
    for at, span in enumerate(plan.spans):
        if span.index == 0:
            spans = [evidence[at + index] for index in range(span.count)]
            results.append(detect(span.file, span.info, spans, workspace.manifest.recipe, workspace.thresholds))
    page = PageResults(files=tuple(sorted(results, key=lambda result: result.file)))
    for runtime in runtimes - {""}:
        store.put(layout.runtimes_prefix(workspace.job_id) + runtime, b"")
    store.put_record(layout.results_prefix(workspace.job_id) + unit.page_name, page)
    for result in results:
        FILES.labels(result.status).inc()
    return Outcome(counts=page.tally())


def finish_job(workspace: Workspace) -> Outcome:
    store, found = workspace.store, Counts(listed=True)
    prefix = layout.runtimes_prefix(workspace.job_id)
    runtime = "+".join(entry.key.removeprefix(prefix) for entry in store.list(prefix)) or "none"
    run = Run(manifest=workspace.manifest, runtime=runtime, options=workspace.options)
    with tempfile.TemporaryDirectory(prefix="birdfuse-") as temporary, ThreadPoolExecutor(UPLOAD_THREADS) as pool:
        folder, outputs = Path(temporary), layout.outputs_prefix(workspace.run)
        written = write_results(_results(workspace, found), folder, run, functools.partial(_open_audio, workspace))
        if not found.files:
            raise JobError("no audio files were found")
        list(pool.map(lambda name: store.put_file(outputs + name, folder / name), written.names))
    for earlier in range(1, workspace.round):
        store.delete_prefix(layout.outputs_prefix(f"{workspace.job_id}.{earlier}"))
    totals = {name: getattr(written.totals, name) for name in ("ok", "partial", "failed", "detections")}
    counts = found.model_copy(update=totals | {"audio_s": written.totals.duration_s, "bytes_done": found.bytes_found})
    store.delete_prefix(f"tensors/{workspace.run}/")
    end_run(store, workspace.run, "done", counts, notes=written.notes)
    return Outcome()


def _results(workspace: Workspace, found: Counts) -> Iterator[FileResult]:
    """Follow the listings, so that a page with no results is an error and not a gap. Count them into `found`."""
    for number, listing in enumerate(workspace.listings()):
        for page, sizes in enumerate(listing.pages):
            found.files += len(sizes)
            found.bytes_found += sum(sizes.values())
            yield from workspace.results(Unit(kind="gather", listing=number, page=page)).files


def _open_audio(workspace: Workspace, file: str) -> BinaryIO:
    return workspace.open_audio(file, workspace.audio_size(file) or 0)
