"""File names as tables show them, and names for the files that we make."""

import hashlib
import os
import re
from pathlib import Path

MAX_NAME_BYTES = 200
"""File systems allow 255, and suffixes follow."""


def printable(name: str) -> str:
    r"""Spell bytes that are not UTF-8, and carriage returns, as `\xNN`."""
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace").replace("\r", r"\x0d")


def locate_audio(root: Path, file: str) -> Path:
    """The path of a file that the tables name: undoes `printable`."""
    path = root / file
    if "\\x" not in str(path) or os.path.lexists(path):
        return path
    return Path(os.fsdecode(re.sub(rb"\\x([89a-f][0-9a-f]|0d)", lambda m: bytes([int(m[1], 16)]), bytes(path))))


def safe_name(text: str) -> str:
    """One visible, portable part of a path. A text that had to change gets a checksum, so it stays distinct."""
    name = re.sub(r'[\x00-\x1f/\\:*?"<>|]|^\.|[. ]$', "_", text)
    name = name.encode()[:MAX_NAME_BYTES].decode(errors="ignore")
    return name if name and name == text else f"{name}~{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def mirrored(file: str) -> str:
    """A recording's relative name, fit to use below an output folder. The suffix stays: a.wav is not a.flac."""
    return "/".join(map(safe_name, file.split("/")))
