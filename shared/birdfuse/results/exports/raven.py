"""Raven selection tables: one for each recording that has detections, and one for all, end to end."""

from collections.abc import Iterator

from birdfuse.results.names import mirrored
from birdfuse.results.output import Output, tabbed
from birdfuse.results.recording import Recording
from birdfuse.tabular import as_text

_HEADER = tabbed(
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Common Name", "Species Code", "Confidence", "Begin Path", "File Offset (s)", "Scientific Name", "Annotation"),
)


class RavenWriter:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._combined = output.enter_context(output.create("raven.selections.txt"))
        self._sequence = output.enter_context(output.create("raven.list.txt"))
        self._combined.write(_HEADER)
        self._selections = 0
        self._elapsed_s = 0.0

    def add(self, recording: Recording) -> None:
        result = recording.result
        if result.duration_s is None:
            return
        if result.detections:
            with self._output.create(f"raven/{mirrored(recording.file)}.selections.txt") as file:
                file.writelines([_HEADER, *self._lines(recording, 0, 0.0)])
            self._combined.writelines(self._lines(recording, self._selections, self._elapsed_s))
        self._sequence.write(tabbed(as_text(self._output.audio_path(recording))))
        self._selections += len(result.detections)
        self._elapsed_s += result.duration_s

    def finish(self) -> None:
        pass

    def _lines(self, recording: Recording, selections: int, elapsed_s: float) -> Iterator[str]:
        path, model_rate_hz = as_text(self._output.audio_path(recording)), self._output.run.manifest.recipe.rate_hz
        high_hz = min(model_rate_hz, recording.result.rate_hz or model_rate_hz) / 2
        for number, (start_s, end_s, species, confidence) in enumerate(recording.result.detections, selections + 1):
            scientific, common = self._output.name_cells[species]
            box = (f"{elapsed_s + start_s:.3f}", f"{elapsed_s + end_s:.3f}", 0.0, high_hz)
            label = (common or scientific, f"{scientific}_{common}" if common else scientific, f"{confidence:.4f}")
            yield tabbed(number, "Spectrogram 1", 1, *box, *label, path, f"{start_s:.3f}", scientific, scientific)
