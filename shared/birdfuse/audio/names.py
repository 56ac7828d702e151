"""File names as tables spell them."""

import os
import re
from pathlib import Path


def printable(name: str) -> str:
    r"""Spell bytes that are not UTF-8, and carriage returns, as `\xNN`."""
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace").replace("\r", r"\x0d")


def locate_audio(root: Path, file: str) -> Path:
    """The path of a file that the tables name: undoes `printable`."""
    path = root / file
    if "\\x" not in str(path) or os.path.lexists(path):
        return path
    return Path(os.fsdecode(re.sub(rb"\\x([89a-f][0-9a-f]|0d)", lambda m: bytes([int(m[1], 16)]), bytes(path))))
