"""A confidence threshold per species, from a reviewer's verdicts. docs/review.md gives the method."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from itertools import count, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from birdfuse.atomic import staged
from birdfuse.errors import DataError
from birdfuse.tabular import as_text, fold, read_table

if TYPE_CHECKING:
    from birdfuse.labels.verdicts import Verdict

FORMAT_VERSION = 1
DEFAULT_CERTAINTY = 0.9
MAX_PRECISION = 0.999


@dataclass(frozen=True)
class Calibration:
    """What one species' verdicts show. The fields are the columns of the thresholds file."""

    scientific_name: str
    threshold: float | None
    status: Literal["ok", "too few", "not reached"]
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
    from scipy.special import betainc, betaln

    if right <= precision * (right + wrong):
        return False
    log_above = betaln(right + 1, wrong + 1) + math.log(betainc(wrong + 1, right + 1, 1 - precision) / (1 - precision))
    log_at = right * math.log(precision) + wrong * math.log(1 - precision)
    return bool(log_above - log_at >= -math.log(1 - certainty))


def _calibrate_species(verdicts: list["Verdict"], precision: float, certainty: float) -> Calibration:
    from scipy.special import bdtr

    steps = []  # (threshold, judged, right), from the top. Equal confidences stand or fall together.
    judged = right = 0
    for confidence, tied in groupby(sorted(verdicts, key=lambda v: -v.confidence), key=lambda v: v.confidence):
        marks = [verdict.right for verdict in tied]
        judged, right = judged + len(marks), right + sum(marks)
        steps.append((confidence, judged, right))
    name, settings = verdicts[0].scientific_name, (precision, certainty, verdicts[0].model)
    for threshold, judged, right in reversed(steps):
        if shows_precision(right, judged - right, precision, certainty):
            return Calibration(name, threshold, "ok", len(verdicts), judged, right, *settings)
    best = min(len(verdicts), max(verdicts_needed(precision, certainty), len(verdicts) // 4))
    _, judged, right = next(step for step in steps if step[1] >= best)
    # A clean run at the very top leaves hope of a high threshold, however poor the rest are.
    hopeful = any(n >= min(best, len(verdicts) // 4) and r >= precision * n for _, n, r in steps)
    falls_short = not hopeful and bdtr(right, judged, precision) < 1 - certainty
    return Calibration(name, None, "not reached" if falls_short else "too few", len(verdicts), judged, right, *settings)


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
    required = {"scientific_name": ("species",), "threshold": ("min_confidence",)}
    for row in read_table(path, required, {"model": (), "format_version": ()}):
        if row["format_version"] and row.number("format_version") > FORMAT_VERSION:
            raise row.fault("a newer birdfuse wrote this file; upgrade to read it")
        if model and row["model"] and fold(row["model"]) != fold(model):
            raise row.fault(f"these thresholds are for model {row['model']}, not {model}; review and calibrate again")
        if row["threshold"]:
            name, threshold = " ".join(row.text("scientific_name").split()), row.number("threshold", 0, 1)
            if thresholds.setdefault(name, threshold) != threshold:
                raise row.fault(f"{name} already has another threshold")
    return thresholds
