import pytest


@pytest.fixture
def make(tmp_path):
    """Write files under a fresh folder: recordings by name, each with bytes of its own, and tables as name=text."""

    def write(*recordings, tables=None):
        for name, text in {**{name: name for name in recordings}, **(tables or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return tmp_path

    return write
