"""Names for the files that we make."""

import hashlib
import re

MAX_NAME_BYTES = 200
"""File systems allow 255, and suffixes follow."""


def safe_name(text: str) -> str:
    """One visible, portable part of a path. A text that had to change gets a checksum, so it stays distinct."""
    name = re.sub(r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$', "_", text)
    name = name.encode()[:MAX_NAME_BYTES].decode(errors="ignore")
    return name if name and name == text else f"{name}~{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def mirrored(file: str) -> str:
    """A recording's relative name, fit to use below an output folder. The suffix stays: a.wav is not a.flac."""
    return "/".join(map(safe_name, file.split("/")))
