"""Chooses validation recordings: whole groups, never heard by the model that training starts from."""

import random
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from birdfuse.labels.records import LabelledRecording


def split(
    recordings: Sequence[LabelledRecording],
    hashes: Sequence[str],
    *,
    share: float,
    seed: int,
    inherited: Collection[str] = (),
    hold_out: Collection[str] = (),
) -> tuple[list[int], list[int], list[int]]:
    """Return the indices to train on, those to validate on, and those of the latter that may be learned afterwards.

    Each species gives about `share`, and keeps half or more. A group with a hash in `hold_out` is never learned.
    """
    labels = [recording.present_species or {""} for recording in recordings]
    totals = Counter(name for names in labels for name in names)
    groups = _groups(recordings, hashes)
    random.Random(seed).shuffle(groups)
    held_out = {index for group in groups if any(hashes[each] in hold_out for each in group) for index in group}
    # Small groups go first, so that validation hears many outings and training keeps the large ones.
    groups.sort(key=lambda group: (group[0] not in held_out, len(group) > 3))
    given: Counter[str] = Counter()
    training, validation = [], []
    for group in groups:
        counts = Counter(name for index in group for name in labels[index])
        unheard = not any(hashes[index] in inherited for index in group)
        wanted = sum(
            min(n, share * totals[name] - given[name]) > n / 3 or not given[name] for name, n in counts.items()
        )
        affordable = all(
            given[name] + n <= min(totals[name] / 2, max(1, 2 * share * totals[name])) for name, n in counts.items()
        )
        # Verdicts on single detections say too little about a whole recording to score it.
        scorable = any(recordings[index].exhaustive or recordings[index].species for index in group)
        if group[0] in held_out or (unheard and scorable and affordable and 2 * wanted >= len(counts)):
            given += counts
            validation += group if unheard else []
        else:
            training += group
    return sorted(training), sorted(validation), sorted(set(validation) - held_out)


def _groups(recordings: Sequence[LabelledRecording], hashes: Sequence[str]) -> list[list[int]]:
    """Join recordings that share a group or are copies of one file."""
    count = len(recordings)
    firsts: dict[tuple[str, str], int] = {}
    links = [
        (index, firsts.setdefault(key, index))
        for index, recording in enumerate(recordings)
        for key in (("group", recording.group), ("hash", hashes[index]))
    ]
    _, components = connected_components(coo_array((np.ones(len(links)), np.transpose(links)), (count, count)), False)
    groups: dict[int, list[int]] = {}
    for index, component in enumerate(components.tolist()):
        groups.setdefault(component, []).append(index)
    return list(groups.values())
