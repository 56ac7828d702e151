"""The list task: the next stretch of a job's objects becomes pages of files."""

import itertools
from collections.abc import Iterable, Iterator

from birdfuse.audio import is_audio_name
from birdfuse_services.jobs import layout
from birdfuse_services.jobs.errors import NotFoundError
from birdfuse_services.jobs.layout import Listing
from birdfuse_services.jobs.store import Entry
from birdfuse_services.jobs.tasks import Outcome, Unit
from birdfuse_services.jobs.workspace import JobError, Workspace

LISTING_KEYS = 5000
PAGE_FILES = 480
PAGE_BYTES = 512 * 2**20


def list_files(workspace: Workspace, unit: Unit) -> Outcome:
    try:
        listing = workspace.listing(unit.listing)
    except NotFoundError:
        # The bucket may change between two tries, so the first listing to be stored is the one that counts.
        key = layout.listing_key(workspace.job_id, unit.listing)
        workspace.store.put_record(key, _read_bucket(workspace, unit.listing), if_absent=True)
        listing = workspace.listing(unit.listing)
    if listing.files_so_far > (limit := workspace.settings.max_job_files):
        raise JobError(f"the job has more files than the limit of {limit}")
    units = [Unit(kind="plan", listing=unit.listing, page=page) for page in range(len(listing.pages))]
    if listing.next_after is not None:
        units.append(Unit(kind="list", listing=unit.listing + 1))
    sizes = [size for page in listing.pages for size in page.values()]
    return Outcome(units, {"files": len(sizes), "bytes_found": sum(sizes), "listed": int(listing.next_after is None)})


def _read_bucket(workspace: Workspace, number: int) -> Listing:
    before = workspace.listing(number - 1) if number else Listing(pages=(), files_so_far=0, next_after="")
    origin = workspace.job.origin
    entries = list(itertools.islice(workspace.sources.list(origin.prefix, after=before.next_after or ""), LISTING_KEYS))
    named = (Entry(key.removeprefix(origin.root), size) for key, size in entries)
    # An upload counts whatever its suffix, as does a file that is named to `identify`.
    files = [file for file in named if not workspace.job.prefix or is_audio_name(file.key)]
    return Listing(
        pages=tuple(_cut_pages(files)),
        files_so_far=before.files_so_far + len(files),
        next_after=entries[-1].key if len(entries) == LISTING_KEYS else None,
    )


def _cut_pages(files: Iterable[Entry]) -> Iterator[dict[str, int]]:
    page: dict[str, int] = {}
    page_bytes = 0
    for name, size in files:
        if page and (len(page) == PAGE_FILES or page_bytes + size > PAGE_BYTES):
            yield page
            page, page_bytes = {}, 0
        page[name] = size
        page_bytes += size
    if page:
        yield page
