"""`birdfuse submit`, `status`, `results`, `cancel`, `retry` and `delete`."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from birdfuse.errors import DataError
from birdfuse_services.cli import result_options as options
from birdfuse_services.cli.terminal import visible

if TYPE_CHECKING:
    from birdfuse_services.client import Client

SOME_FAILED, INTERRUPTED = 1, 130
PROBLEMS_SHOWN = 5
PANEL = "Using a service"

JobId = Annotated[str, typer.Argument(metavar="JOB", help="The id that `submit` printed.")]

app = typer.Typer()


@app.command(rich_help_panel=PANEL)
def submit(
    paths: Annotated[list[Path] | None, typer.Argument(help="Recordings or folders to upload.", readable=False)] = None,
    prefix: Annotated[str | None, typer.Option(help="A prefix in the source bucket, or s3://BUCKET/PREFIX.")] = None,
    model: Annotated[str | None, typer.Option(help="NAME or NAME:VERSION.", show_default="starter")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the job to end.")] = False,
    out: Annotated[Path | None, typer.Option(help="Wait, then download the results into this folder.")] = None,
    min_confidence: options.MinConfidence = None,
    thresholds: options.Thresholds = None,
    species_list: options.SpeciesList = None,
    formats: options.Formats = None,
    timezone: options.Timezone = None,
    sites: options.Sites = None,
    review_samples: options.ReviewSamples = None,
) -> None:
    """Start a job on the service at BIRDFUSE_URL, and print its id. An upload that was stopped goes on."""
    from birdfuse.results import ResultOptions
    from birdfuse.results.writing import check_folder
    from birdfuse_services.cli.job_display import JobDisplay

    if bool(paths) == (prefix is not None):
        raise DataError("give either paths to upload or --prefix")
    if out:
        check_folder(out)
    with _connect() as client:
        chosen = ResultOptions.gather(
            min_confidence=min_confidence,
            thresholds=thresholds,
            species_list=species_list,
            formats=formats,
            timezone=timezone,
            sites=sites,
            review_samples=review_samples,
            fingerprint=_fingerprint(client, model) if thresholds else None,
        )
        with JobDisplay() as display:
            if paths:
                job = client.submit(paths, model=model, options=chosen, on_upload=display.upload)
            else:
                job = client.submit_prefix(prefix or "", model=model, options=chosen)
        typer.echo(job.id)
        if wait or out:
            _collect(client, job.id, out, display_notes=job.notes)
        else:
            display.say("warning", job.notes)
            display.say("waiting for", job.waiting_for)


@app.command(rich_help_panel=PANEL)
def status(
    job_id: Annotated[str | None, typer.Argument(metavar="[JOB]", help="Without it, list the newest jobs.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many jobs to list.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print each job as a line of JSON.")] = False,
) -> None:
    """Show how far a job is, and what holds it up."""
    from birdfuse_services.cli.job_display import print_job
    from birdfuse_services.cli.listing import print_records

    with _connect() as client:
        jobs = [client.status(job_id)] if job_id else list(islice(client.jobs(), limit))
    if job_id and not as_json:
        return print_job(jobs[0])
    rows = ((j.id, j.created_at, j.state, f"{j.progress:.0%}", j.counts.files, j.counts.failed, j.model) for j in jobs)
    return print_records(
        jobs if as_json else None, ("job", "created", "state", "done", "files", "failed", "model"), rows
    )


@app.command(rich_help_panel=PANEL)
def results(job_id: JobId, out: Annotated[Path, typer.Option(help="The folder for the results.")]) -> None:
    """Wait for a job to end, and download its tables, exports and report."""
    from birdfuse.results.writing import check_folder

    check_folder(out)
    with _connect() as client:
        if client.status(job_id).state == "open":
            raise DataError(f"job {job_id} is still waiting for its uploads")
        _collect(client, job_id, out, display_notes=[])


@app.command(rich_help_panel=PANEL)
def cancel(job_id: JobId) -> None:
    """Stop a job. `retry` takes it up again."""
    with _connect() as client:
        typer.echo(f"Job {job_id} is {client.cancel(job_id).state}.")


@app.command(rich_help_panel=PANEL)
def retry(job_id: JobId) -> None:
    """Analyse again a job's failed and partial files, or go on with a cancelled job."""
    with _connect() as client:
        typer.echo(f"Job {job_id} is {client.retry(job_id).state}.")


@app.command(rich_help_panel=PANEL)
def delete(job_id: JobId) -> None:
    """Delete a job with its uploads and results. Audio in a source bucket stays."""
    with _connect() as client:
        client.delete(job_id)
    typer.echo(f"Job {job_id} is deleted.")


def _connect() -> "Client":
    from birdfuse_services.client import Client

    return Client()


def _fingerprint(client: "Client", model: str | None) -> str | None:
    from birdfuse_services.jobs.model_records import DEFAULT_MODEL, split_version

    name, number = split_version(model or DEFAULT_MODEL)
    named = client.model(name)
    return next((v.fingerprint for v in named.versions if v.version == (number or named.current.version)), None)


def _collect(client: "Client", job_id: str, out: Path | None, display_notes: list[str]) -> None:
    from birdfuse_services.cli.job_display import JobDisplay, print_job

    try:
        with JobDisplay() as display:
            display.say("warning", display_notes)
            job = client.wait(job_id, display.job)
    except KeyboardInterrupt:
        typer.echo(f"The job goes on. Fetch it with `birdfuse results {job_id} --out DIR`.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    if job.state != "done":
        raise DataError(
            visible(f"job {job_id} failed: {job.message}" if job.message else f"job {job_id} was cancelled")
        )
    print_job(job)
    if out:
        display.say("warning", client.download_results(job_id, out))
        typer.echo(visible(f"Results:     {out}; open {out / 'report.html'} to look and listen"))
    if job.counts.failed:
        for row in islice(client.files(job_id, "failed"), min(job.counts.failed, PROBLEMS_SHOWN)):
            typer.echo(visible(f"failed: {row.file}: {row.message}"), err=True)
        raise typer.Exit(SOME_FAILED)
