"""How a species is named."""

from birdfuse.records import Record


class Species(Record):
    """A class of sound. `scientific_name` identifies it, and holds the plain name where there is no other."""

    scientific_name: str
    common_name: str = ""

    @classmethod
    def from_label(cls, label: str) -> "Species":
        """Read `Scientific name_Common name`, or a plain name."""
        scientific_name, _, common_name = label.partition("_")
        return cls(scientific_name=" ".join(scientific_name.split()), common_name=" ".join(common_name.split()))
