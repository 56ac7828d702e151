"""A folder per species, by BirdNET's conventions."""

from collections.abc import Collection, Iterable
from pathlib import Path

from birdfuse.labels.context import Context
from birdfuse.labels.names import is_binomial, is_non_event, is_unnamed
from birdfuse.labels.records import LabelledRecording
from birdfuse.tabular import fold

_SPLITS = ("train", "training", "train_audio", "val", "validation", "test")


def evident_label(path: Path, root: Path) -> str | None:
    """The first folder from `root` down to `path` whose name can only be a label, and not a site or a split."""
    *below, _ = path.relative_to(root).parts
    for name in below or [root.name]:
        scientific_name, _, common_name = name.removeprefix("-").partition("_")
        if is_non_event(name) or (is_binomial(scientific_name) and common_name.strip()[:1].isalpha()):
            return name
    return None


def top_folder(path: Path, root: Path) -> str | None:
    names = path.parent.relative_to(root).parts
    return next((name for name in names if fold(name) not in _SPLITS), names[-1] if names else None)


def read(folder_of: dict[Path, str], context: Context) -> Iterable[LabelledRecording]:
    """Label each recording by the name of its folder."""
    folders = set(folder_of.values())
    alone = {fold(part) for name in folders if "," not in name for part in name.removeprefix("-").split("_")}
    labels_of = {name: split_labels(name, alone) for name in folders}
    for path, folder in folder_of.items():
        labels = [label for label in labels_of[folder] if not is_non_event(label)]
        if any(is_unnamed(label.removeprefix("-")) for label in labels):
            context.note("Left out, as the folder does not name a species", path)
            continue
        present = tuple(context.names.add_label(label) for label in labels if not label.startswith("-"))
        absent = tuple(context.names.add_label(label[1:]) for label in labels if label.startswith("-"))
        exhaustive = bool(present) or not absent
        yield LabelledRecording(path=path, group="", species=present, absent_species=absent, exhaustive=exhaustive)


def split_labels(folder: str, known: Collection[str] = ()) -> list[str]:
    """Cut at commas, except one inside a name, as in `Corvus corone_Crow, Carrion`. `known` names are folded."""
    labels: list[str] = []
    for part in filter(str.strip, folder.split(",")):
        label = part.strip()
        certain = not labels or "_" in label or label.startswith("-") or is_non_event(label) or fold(label) in known
        if certain or ("_" not in labels[-1] and (part == part.lstrip() or _alike(labels[-1], label))):
            labels.append(label)
        else:
            labels[-1] += f",{part}"
    return labels


def _alike(first: str, second: str) -> bool:
    """Two binomials or two codes are a list; `Warbler, Yellow` is one name."""
    return (is_binomial(first) and is_binomial(second)) or (first.isupper() and second.isupper())
