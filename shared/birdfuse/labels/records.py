"""What is known about labelled recordings, whichever format it came from."""

from pathlib import Path

from birdfuse.records import Record
from birdfuse.species import Species


class Event(Record):
    """A stretch of a recording in which a species is heard, or is known not to be."""

    start_s: float
    end_s: float
    scientific_name: str | None
    """None for a sound that the labeller could not name: it is neither an example nor a negative."""
    present: bool = True


class LabelledRecording(Record):
    """One audio file. With no species, no events and `exhaustive` set, it is a non-event."""

    path: Path
    group: str
    """Recordings of one group, such as an outing, stay on one side of the validation split."""
    species: tuple[str, ...] = ()
    """Scientific names heard somewhere in the file, at times unknown."""
    events: tuple[Event, ...] = ()
    background_species: tuple[str, ...] = ()
    """Audible but not the subject: neither examples nor negatives."""
    absent_species: tuple[str, ...] = ()
    """Known not to be anywhere in the file. Adds nothing when `exhaustive` is set."""
    exhaustive: bool = True
    """Whether every species and time that is not labelled counts as absent."""

    @property
    def present_species(self) -> frozenset[str]:
        timed = (event.scientific_name for event in self.events if event.present and event.scientific_name)
        return frozenset((*self.species, *timed))


class LabelledSet(Record):
    recordings: tuple[LabelledRecording, ...]
    species: tuple[Species, ...]
    """Each species that is present in some recording, sorted by scientific name."""
    grouping: str
    """How recordings were grouped, in words for the user."""
    notes: tuple[str, ...] = ()
    """What was left out and why, in words for the user."""
