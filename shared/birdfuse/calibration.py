"""A confidence threshold per species, from a reviewer's verdicts. docs/review.md gives the method."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, fields
from itertools import count, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from birdfuse.atomic import staged
from birdfuse.errors import DataError
from birdfuse.tabular import as_text, fold, read_table

if TYPE_CHECKING:
    from birdfuse.labels.verdicts import Verdict

FORMAT_VERSION = 1
DEFAULT_CERTAINTY = 0.9
MAX_PRECISION = 0.999
THRESHOLD_COLUMNS = {"scientific_name": ("species",), "threshold": ("min_confidence",)}

Status = Literal["ok", "too few", "not reached"]


@dataclass(frozen=True)
class Calibration:
    """What one species' verdicts show. The fields are the columns of the thresholds file."""

    scientific_name: str
    threshold: float | None
    status: Status
    verdicts: int
    judged: int
    """The most confident verdicts, on which the status rests. When it is `ok`, those at or above the threshold."""
    right: int
    """How many of the `judged` are right."""
    precision: float
    certainty: float
    model: str


def calibrate(
    verdicts: Sequence["Verdict"], precision: float, certainty: float = DEFAULT_CERTAINTY
) -> list[Calibration]:
    """Find, for each species, the lowest reviewed confidence above which `precision` holds with `certainty`."""
    if not 0 < precision <= MAX_PRECISION:
        raise DataError(f"precision must be above 0 and at most {MAX_PRECISION}, such as 0.9, not {precision:g}")
    if not 0.5 <= certainty < 1:
        raise DataError(f"certainty must be at least 0.5 and below 1, not {certainty:g}")
    if not verdicts:
        raise DataError("there are no verdicts: mark some detections right or wrong in the report first")
    models = {fold(verdict.model): verdict for verdict in verdicts}
    if len(models) > 1:
        sources = "; ".join(f"{verdict.model or 'none named'} in {verdict.table}" for verdict in models.values())
        raise DataError(f"the verdicts judge different models, whose confidences do not compare: {sources}")
    by_species = defaultdict(list)
    for verdict in verdicts:
        by_species[fold(verdict.scientific_name)].append(verdict)
    return [_calibrate_species(by_species[name], precision, certainty) for name in sorted(by_species)]


def verdicts_needed(precision: float, certainty: float, wrong: int = 0) -> int:
    """The fewest verdicts that show `precision` when `wrong` of them are wrong."""
    return wrong + next(right for right in count(1) if shows_precision(right, wrong, precision, certainty))


def shows_precision(right: int, wrong: int, precision: float, certainty: float) -> bool:
    """Whether these counts are `1 / (1 - certainty)` times likelier above `precision`, on average, than at it.

    This ratio is a martingale, so by Ville's inequality trying every threshold in turn does not add to the risk, as
    it would with a binomial interval at each.
    """
    return _log_likelihood_ratio(right, wrong, precision) >= -math.log(1 - certainty)


def _log_likelihood_ratio(right: int, wrong: int, precision: float) -> float:
    from scipy.special import betainc, betaln

    share_above = betainc(wrong + 1, right + 1, 1 - precision)
    if not share_above:
        return -math.inf
    log_above = betaln(right + 1, wrong + 1) + math.log(share_above / (1 - precision))
    return float(log_above - right * math.log(precision) - wrong * math.log(1 - precision))


class _Cut(NamedTuple):
    """The verdicts at or above one confidence."""

    threshold: float
    right: int
    wrong: int


def _cuts(verdicts: list["Verdict"]) -> Iterator[_Cut]:
    """From the most confident down. Equal confidences stand or fall together."""
    right = wrong = 0
    for confidence, tied in groupby(sorted(verdicts, key=lambda v: -v.confidence), key=lambda v: v.confidence):
        marks = [verdict.right for verdict in tied]
        right, wrong = right + marks.count(True), wrong + marks.count(False)
        yield _Cut(confidence, right, wrong)


def _calibrate_species(verdicts: list["Verdict"], precision: float, certainty: float) -> Calibration:
    from scipy.special import bdtr

    def result(status: Status, cut: _Cut) -> Calibration:
        name, model, threshold = (
            verdicts[0].scientific_name,
            verdicts[0].model,
            cut.threshold if status == "ok" else None,
        )
        judged = cut.right + cut.wrong
        return Calibration(name, threshold, status, len(verdicts), judged, cut.right, precision, certainty, model)

    cuts = list(_cuts(verdicts))
    if passed := [cut for cut in cuts if shows_precision(cut.right, cut.wrong, precision, certainty)]:
        return result("ok", passed[-1])
    # Giving up takes evidence too: no cut that keeps a quarter of the verdicts may look good enough.
    broad = [cut for cut in cuts if cut.right + cut.wrong >= len(verdicts) / 4]
    best = max(broad, key=lambda cut: bdtr(cut.right, cut.right + cut.wrong, precision))
    if bdtr(best.right, best.right + best.wrong, precision) < 1 - certainty:
        return result("not reached", best)
    return result("too few", max(broad, key=lambda cut: _log_likelihood_ratio(cut.right, cut.wrong, precision)))


def write_thresholds(calibrations: Iterable[Calibration], path: Path) -> None:
    with staged(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*(field.name for field in fields(Calibration)), "format_version"])
        for cells in map(astuple, calibrations):
            writer.writerow([*(as_text(cell) if isinstance(cell, str) else cell for cell in cells), FORMAT_VERSION])


def read_thresholds(path: Path, model: str | None = None) -> dict[str, float]:
    """Map scientific names to thresholds, leaving out species that have none.

    Given a `model` fingerprint, refuse a file that names another.
    """
    thresholds: dict[str, float] = {}
    spellings: dict[str, str] = {}
    for row in read_table(path, THRESHOLD_COLUMNS, {"model": (), "format_version": ()}):
        if row["format_version"] and row.number("format_version") > FORMAT_VERSION:
            raise row.fault("a newer birdfuse wrote this file; upgrade to read it")
        if model and row["model"] and fold(row["model"]) != fold(model):
            raise row.fault(f"these thresholds are for model {row['model']}, not {model}; review and calibrate again")
        if row["threshold"]:
            name, threshold = " ".join(row.text("scientific_name").split()), row.number("threshold", 0, 1)
            if thresholds.setdefault(spellings.setdefault(fold(name), name), threshold) != threshold:
                raise row.fault(f"{name} already has another threshold")
    return thresholds
