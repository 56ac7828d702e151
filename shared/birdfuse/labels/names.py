"""What a label says, and which labels mean the same species."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from birdfuse.audio import printable
from birdfuse.species import Species
from birdfuse.tabular import fold

NON_EVENTS = frozenset({"noise", "background", "other", "silence", "nocall"})
_UNNAMED = frozenset({"", "unknown", "unk", "unkn", "unid", "unidentified", "n/a", "na", "-", "mystery mystery"})
_BINOMIAL = re.compile(r"[A-Z][a-z]+(?: [a-z]{2,}){1,2}")


def is_non_event(label: str) -> bool:
    return set(fold(label).split("_")) <= NON_EVENTS


def is_unnamed(label: str) -> bool:
    """Whether the labeller did not know, or was unsure."""
    return fold(label.partition("_")[0]) in _UNNAMED or "?" in label


def is_binomial(name: str) -> bool:
    return bool(_BINOMIAL.fullmatch(" ".join(name.split())))


def parse_label(label: str) -> Species:
    """Read `Scientific name_Common name`, `Scientific name, Common name`, or a name with underscores for spaces."""
    if "_" not in label and is_binomial(label.partition(",")[0]):
        label = label.replace(",", "_", 1)
    species = Species.from_label(label)
    head, tail = species.scientific_name, species.common_name
    if " " in head or head == tail:
        return species
    if head.isupper() and head.isalpha():  # A banding code, followed by a name or by a type of call: `GWWA_song`.
        return Species(scientific_name=head, common_name="" if tail.islower() else tail)
    if " " not in tail.partition("_")[0]:  # Cutting `Turdus_merula` at the underscore would merge all thrushes.
        rest = Species.from_label(tail)
        if rest.scientific_name.islower() and not rest.common_name.islower() and head.istitle():
            return Species(scientific_name=f"{head} {rest.scientific_name}", common_name=rest.common_name)
        return Species(scientific_name=" ".join(label.replace("_", " ").split()))
    return species


class SpeciesNames:
    """Gathers every spelling, then gives one `Species` for all those that mean the same."""

    def __init__(self) -> None:
        self._seen: Counter[tuple[str, str]] = Counter()
        self._parsed: dict[str, Species] = {}

    def add(self, name: str, common_name: str = "") -> str:
        name = " ".join(name.split())
        self._seen[name, " ".join(common_name.split())] += 1
        return name

    def add_label(self, label: str, common_name: str = "") -> str:
        if label not in self._parsed:
            self._parsed[label] = parse_label(printable(label))
        species = self._parsed[label]
        return self.add(species.scientific_name, common_name or species.common_name)

    def add_known(self, known: Iterable[Species]) -> None:
        """Lend a model's pairs of names, except where the data gives that common name to a binomial of its own."""
        taken = {fold(common_name) for name, common_name in self._seen if is_binomial(name)}
        for species in known:
            if fold(species.common_name) not in taken:
                self._seen[species.scientific_name, species.common_name] += 0  # The data's own spelling comes first.

    def unified(self) -> dict[str, Species]:
        """Map each name that was added to its species. A code or common name joins the binomial that shares it."""
        spellings = defaultdict(list)
        for name, common_name in sorted(self._seen, key=lambda pair: (-self._seen[pair], pair)):
            spellings[fold(name)].append((name, common_name))
        species = {key: _best_spelling(pairs) for key, pairs in spellings.items()}
        owners = defaultdict(set)
        for key, pairs in spellings.items():
            for name, common_name in pairs:
                if is_binomial(name) and fold(common_name) not in ("", key):
                    owners[fold(common_name)].add(key)
        for key, one in species.items():
            if not (one.common_name and is_binomial(one.scientific_name)):
                owner = owners[fold(one.common_name or key)]
                species[key] = species[min(owner)] if len(owner) == 1 else one
        return {name: species[fold(name)] for name, _ in self._seen}


def _best_spelling(pairs: Iterable[tuple[str, str]]) -> Species:
    names, common_names = zip(*pairs, strict=True)
    return Species(scientific_name=max(names, key=is_binomial), common_name=max(common_names, key=bool))


def split_names(cell: str) -> list[str]:
    """Read `A; B`, `A, B` or `['A', 'B']`."""
    separators = "[;|]" if re.search("[;|_]", cell) and not cell.startswith("[") else ","
    names = (name.strip().strip("'\"") for name in re.split(separators, cell.strip("[]")))
    return [name for name in names if not is_unnamed(name)]
