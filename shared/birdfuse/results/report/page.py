"""One self-contained page: a style sheet, the data as JSON, and the scripts that draw it."""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from birdfuse.atomic import staged

_ASSETS = Path(__file__).with_name("assets")


class Page:
    """Text reaches the page only as JSON or base64, so none of it can become markup."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def add_data(self, data: Mapping[str, object]) -> None:
        text = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
        self._file.write(f'<script type="application/json" id="data">{text}</script>\n'.encode())

    def add_bytes(self, name: str, content: bytes) -> None:
        self._file.write(
            b'<script type="text/plain" id="%b">%b</script>\n' % (name.encode(), base64.b64encode(content))
        )


@contextmanager
def write_page(path: Path, scripts: Sequence[str]) -> Iterator[Page]:
    """The page appears when the block ends. Its policy allows its own style and script, and no request at all."""
    style = _asset("style.css")
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in ("common", "charts", *scripts))
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    head = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<title>birdfuse</title><link rel="icon" href="data:,"><style>{style}</style></head>\n'
        "<body><noscript>This report needs JavaScript. It loads nothing from the network.</noscript>\n"
    )
    with staged(path) as draft, draft.open("wb") as file:
        file.write(head.encode())
        yield Page(file)
        file.write(f"<script>{script}</script></body></html>\n".encode())


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
