"""How training tells its caller what it is doing."""

from typing import Protocol


class Observer(Protocol):
    def note(self, message: str) -> None:
        """Something that the user should read."""

    def progress(self, stage: str, done: int, total: int) -> None:
        """`done` of a stage's `total` steps are finished."""


class SilentObserver(Observer):
    """Says nothing."""

    def note(self, message: str) -> None:
        return

    def progress(self, stage: str, done: int, total: int) -> None:
        return
