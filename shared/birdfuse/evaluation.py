"""Measures a model on labelled recordings, by running `identify`'s own stages on them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from birdfuse.errors import DataError
from birdfuse.labels import content_hash, read_labels
from birdfuse.labels.records import LabelledRecording
from birdfuse.local import analyse
from birdfuse.metrics import Outcomes
from birdfuse.models import Model
from birdfuse.models.manifest import Figures
from birdfuse.tabular import fold


class Evaluation(Figures):
    threshold: float
    failed: dict[str, str]
    """The recordings that could not be read, and why. They count in no figure."""
    notes: tuple[str, ...]


def evaluate(model: str | Path | Model | None, data: str | Path | Iterable[str | Path]) -> Evaluation:
    """Measure a model, or with None the starter model, on labelled folders."""
    paths = [Path(data)] if isinstance(data, str | Path) else list(map(Path, data))
    model = model if isinstance(model, Model) else Model.load(model)
    labelled = read_labels(paths, model.manifest.species)
    result = judge(model, labelled.recordings)
    if not result.recordings:
        causes = [f"{file}: {cause}" for file, cause in result.failed.items()]
        raise DataError(f"{', '.join(map(str, paths))}: no labelled recording can be read. {' '.join(causes[:3])}")
    return result.model_copy(update={"notes": (*labelled.notes, *result.notes)})


def judge(model: Model, recordings: Sequence[LabelledRecording]) -> Evaluation:
    """A labelled species that the model does not know scores 0, so that no model gains by knowing fewer."""
    manifest = model.manifest
    files = [(str(recording.path), recording.path) for recording in recordings]
    results = list(analyse(files, model, [0.0] * len(manifest.species)))
    read = [index for index, result in enumerate(results) if result.status != "failed"]
    known = [species.scientific_name for species in manifest.species]
    labelled = {name for index in read for name in recordings[index].present_species}
    known_keys = set(map(fold, known))
    unknown = sorted(name for name in labelled if fold(name) not in known_keys)
    outcomes = Outcomes.collect(known + unknown, [recordings[i] for i in read], [results[i] for i in read])

    notes = [f"The model does not know these species, which score 0: {', '.join(unknown)}."] if unknown else []
    figures = outcomes.figures(manifest.threshold)
    if unranked := [s.scientific_name for s in figures.species if s.recordings and s.average_precision is None]:
        notes.append(f"No recording is known to lack these species, so cmAP leaves them out: {', '.join(unranked)}.")
    trained_on = set(manifest.trained_on)
    if heard := sum(content_hash(recordings[index].path) in trained_on for index in read):
        notes.append(f"The model trained on {heard} of these {len(read)} recordings, so the figures flatter it.")
    return Evaluation(
        **dict(figures),
        threshold=manifest.threshold,
        failed={result.file: result.message for result in results if result.status == "failed"},
        notes=tuple(notes),
    )
