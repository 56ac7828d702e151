"""Names that clients give to files and jobs."""

import re

from birdfuse.errors import DataError
from birdfuse_services.jobs.errors import NotFoundError

MAX_NAME_BYTES = 900
"""S3 allows 1,024 in a key, and a job's prefix comes first."""
MAX_PART_BYTES = 255


def check_job_id(job_id: str) -> str:
    if not re.fullmatch("[0-9a-f]{18}", job_id):
        raise NotFoundError(f"there is no job {job_id[:40]!r}: an id has 18 hexadecimal digits")
    return job_id


def check_file_name(name: str) -> str:
    """Return a relative POSIX path that stays below any folder or prefix, or raise `DataError`."""
    size = len(name.encode(errors="replace"))
    if size > MAX_NAME_BYTES or any(len(part.encode(errors="replace")) > MAX_PART_BYTES for part in name.split("/")):
        raise DataError(f"{name[:60]!r}...: a name may have {MAX_NAME_BYTES} bytes, and each part {MAX_PART_BYTES}")
    # MinIO, like Windows, takes a backslash for a separator, and it trims each part.
    has_dots = any(part.strip() in (".", "..") for part in name.replace("\\", "/").split("/"))
    if has_dots or "" in name.split("/") or "\0" in name or name.encode(errors="replace").decode() != name:
        raise DataError(f"{name!r} must be a relative path in UTF-8, with no empty, '.' or '..' part")
    return name
