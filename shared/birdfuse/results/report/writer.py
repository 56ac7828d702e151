"""The report of a run: counts and samples gathered file by file, then written as one page."""

import hashlib
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from birdfuse.results.options import NEVER
from birdfuse.results.output import Output
from birdfuse.results.recording import Recording
from birdfuse.results.report.clips import add_clips, clip_rate_hz
from birdfuse.results.report.page import write_page
from birdfuse.results.report.sampling import MAX_CLIPS, MAX_SAMPLES_A_SPECIES, Sample, Sampler, clip_budget, share_out
from birdfuse.results.report.tally import Problems, Row, Tally
from birdfuse.results.run import Totals
from birdfuse.tabular import as_text

REPORT_FILE = "report.html"
MAX_SITES = 1000
MAX_DAYS = 5000
MAX_ZONES = 20

_SCRIPTS = ("activity", "species", "sound", "verdicts", "review", "results")

Clips = Mapping[Sample, object]


class ReportWriter:
    def __init__(self, output: Output) -> None:
        self._output = output
        species = len(output.species)
        self._asked = output.run.options.review_samples
        size = self._asked or MAX_SAMPLES_A_SPECIES
        self._samplers = [Sampler(one.scientific_name, size) for one in output.species]
        self._sites: Tally[str] = Tally(species, MAX_SITES)
        self._days: Tally[str] = Tally(species, MAX_DAYS)
        self._hours: Tally[int] = Tally(species, 24)
        self._totals, self._undated, self._problems = Totals(), Totals(), Problems()
        self._zones: set[str] = set()
        self._contents = hashlib.sha256()

    def add(self, recording: Recording) -> None:
        result = recording.result
        self._totals.add(result)
        self._contents.update(f"{recording.file}\0{result.duration_s}\0{len(result.detections)}\0".encode())
        if result.status != "ok":
            self._problems.add(result.status, recording.file, recording.message)
        if result.status == "failed":
            return
        site = self._sites[recording.site]
        site.seconds += result.duration_s or 0
        for detection in result.detections:
            site.counts[detection.species] += 1
            self._samplers[detection.species].add(recording, detection)
        if recording.started_at is None:
            self._undated.add(result)
        else:
            self._add_activity(recording)

    def _add_activity(self, recording: Recording) -> None:
        if len(self._zones) < MAX_ZONES:
            self._zones.add(recording.zone_name)
        starts_s: list[float] = [0]
        pieces: list[tuple[Row, Row]] = []
        for time, length_s in recording.hours():
            assert time is not None
            pieces.append((self._hours[time.hour], self._days[time.date().isoformat()]))
            starts_s.append(round(starts_s[-1] + length_s, 3))
            for row in pieces[-1]:
                row.seconds += length_s
        for detection in recording.result.detections:
            for row in pieces[bisect_right(starts_s, round(detection.start_s, 3), hi=len(pieces)) - 1]:
                row.counts[detection.species] += 1

    def finish(self) -> None:
        output, samplers = self._output, self._samplers
        heard = sorted((at for at, one in enumerate(samplers) if one.best), key=lambda at: -samplers[at].detections)
        budget = MAX_CLIPS if self._asked else clip_budget(self._totals.duration_s, len(heard))
        best = [sample for at in heard[:budget] if (sample := samplers[at].best)]
        drawn = share_out([samplers[at] for at in heard], budget - len(best))
        rate_hz = clip_rate_hz(output.run.manifest.recipe.rate_hz)
        with write_page(output.folder / REPORT_FILE, _SCRIPTS) as page:
            samples = [*best, *(sample for some in drawn for sample in some)]
            encoding, clips = add_clips(page, samples, output.open_audio, rate_hz)
            page.add_data(
                {
                    **self._describe_run(),
                    "clip_encoding": encoding,
                    "clip_rate_hz": rate_hz,
                    "species": [self._describe_species(at, some, clips) for at, some in zip(heard, drawn, strict=True)],
                    "sites": self._sites.describe(heard),
                    "hours": self._hours.describe(heard),
                    "days": self._days.describe(heard),
                }
            )

    def _describe_run(self) -> dict[str, object]:
        run, totals = self._output.run, self._totals
        root = run.audio_root or ""
        thresholds = sorted(threshold for threshold in self._output.thresholds if threshold != NEVER)
        least = " to ".join(f"{threshold:g}" for threshold in sorted({thresholds[0], thresholds[-1]}))
        # A folder keeps its verdicts as cards are added. A job has no folder, so its contents tell it from others.
        scope = hashlib.sha256(f"{run.fingerprint}\0{root or self._contents.hexdigest()}".encode()).hexdigest()[:16]
        return {
            "title": f"Birds in {folder}" if (folder := PurePosixPath(root).name) else "Birds detected",
            "facts": [f"minimum confidence {least}", f"model {run.fingerprint} ({run.runtime})"],
            "review": {"scope": scope, "cells": [as_text(root), run.fingerprint]},
            "sought_species": len(thresholds),
            "files": {"ok": totals.ok, "partial": totals.partial, "failed": totals.failed},
            "seconds": totals.duration_s,
            "undated": {"files": self._undated.files, "detections": self._undated.detections},
            "zones": sorted(self._zones),
            "problems": self._problems.describe(),
        }

    def _describe_species(self, at: int, drawn: Sequence[Sample], clips: Clips) -> dict[str, object]:
        sampler = self._samplers[at]
        assert sampler.best is not None
        return {
            **self._output.species[at].model_dump(),
            "detections": sampler.detections,
            "files": sampler.files,
            "best": self._describe_sample(sampler.best, clips),
            "samples": [self._describe_sample(sample, clips) for sample in drawn],
        }

    def _describe_sample(self, sample: Sample, clips: Clips) -> dict[str, object]:
        start_s, end_s, species, confidence = sample.detection
        name = self._output.name_cells[species][0]
        return {
            "file": sample.file,
            "site": sample.site,
            "recorded_at": sample.recorded_at,
            "start_s": start_s,
            "end_s": end_s,
            "confidence": confidence,
            "clip": clips.get(sample),
            "cells": [as_text(sample.file), f"{start_s:.3f}", f"{end_s:.3f}", name, f"{confidence:.4f}"],
        }
