"""Decides whether a new version may replace the current one."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from birdfuse.errors import BirdfuseError
from birdfuse.evaluation import judge
from birdfuse.labels import LabelledRecording
from birdfuse.models import Manifest, Model
from birdfuse.tabular import fold
from birdfuse_services.jobs.model_records import Verdict

HELD_OUT_SHARE = 0.15
# Doing well on a few species says little of the rest.
MIN_COMPARED_SHARE = 0.5
NAMES_SHOWN = 5

Hashed = Sequence[tuple[LabelledRecording, str]]
"""Recordings with their content hashes."""


def unseen_groups(recordings: Hashed, *manifests: Manifest) -> list[Hashed]:
    """The groups of which none of these models learned any recording: an outing's recordings sound alike."""
    learned = {content_hash for manifest in manifests for content_hash in manifest.trained_on}
    groups = defaultdict(list)
    for recording, content_hash in recordings:
        groups[recording.group].append((recording, content_hash))
    unseen = [group for group in groups.values() if learned.isdisjoint(content_hash for _, content_hash in group)]
    return sorted(unseen, key=lambda group: min(content_hash for _, content_hash in group))


def choose_hold_out(recordings: Hashed, *manifests: Manifest) -> set[str]:
    """Hashes to keep out of training, so that this version and the next can be compared on every species."""
    totals, held = _count_species(recordings), Counter[str]()
    hashes: set[str] = set()
    for group in unseen_groups(recordings, *manifests):
        counts = _count_species(group)
        needed = any(held[name] < HELD_OUT_SHARE * totals[name] for name in counts)
        if needed and all(held[name] + count <= totals[name] / 2 for name, count in counts.items()):
            held += counts
            hashes.update(content_hash for _, content_hash in group)
    return hashes


def compare(new: Model, current: Model, recordings: Hashed) -> Verdict:
    """Compare cmAP over the current model's species, so that adding an easy or a hard species changes nothing."""
    kept = {fold(species.scientific_name) for species in new.manifest.species}
    reported = [species.scientific_name for species in current.manifest.species]
    if dropped := [name for name in reported if fold(name) not in kept]:
        more = f" and {len(dropped) - NAMES_SHOWN} more" if len(dropped) > NAMES_SHOWN else ""
        names = ", ".join(dropped[:NAMES_SHOWN]) + more
        return Verdict(promoted=False, reason=f"it drops species that the current version reports: {names}")
    unseen = [pair for group in unseen_groups(recordings, new.manifest, current.manifest) for pair in group]
    counts = _count_species(unseen)
    # With no recording that lacks a species, any ranking of it is perfect.
    species = [name for name in map(fold, reported) if 0 < counts[name] < len(unseen)]
    if len(species) < MIN_COMPARED_SHARE * len(reported):
        covered = f"recordings that are new to both cover {len(species)} of its {len(reported)} species"
        return _incomparable(f"{covered}; add some, from new outings and of several species")
    try:
        new_ap, current_ap = (_average_precisions(model, unseen) for model in (new, current))
    except BirdfuseError as error:
        return _incomparable(error)
    species = [name for name in species if name in new_ap and name in current_ap]
    if len(species) < MIN_COMPARED_SHARE * len(reported):
        return _incomparable("too many of the recordings that are new to both cannot be read")
    new_cmap, current_cmap = (fmean(figures[name] for name in species) for figures in (new_ap, current_ap))
    return Verdict(
        promoted=new_cmap >= current_cmap,
        reason=f"its cmAP is {new_cmap:.3f} against the earlier version's {current_cmap:.3f}, on {len(unseen)} "
        f"recordings that neither trained on, covering {len(species)} of {len(reported)} species",
        recordings=len(unseen),
        new_cmap=new_cmap,
        current_cmap=current_cmap,
    )


def _incomparable(cause: object) -> Verdict:
    return Verdict(promoted=False, reason=f"it cannot be compared with the current version: {cause}")


def _count_species(recordings: Hashed) -> Counter[str]:
    return Counter(fold(name) for recording, _ in recordings for name in recording.present_species)


def _average_precisions(model: Model, recordings: Hashed) -> Mapping[str, float]:
    figures = judge(model, [recording for recording, _ in recordings]).species
    return {fold(one.scientific_name): one.average_precision for one in figures if one.average_precision is not None}
