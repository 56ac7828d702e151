"""An Audacity label track for each recording that has detections."""

from birdfuse.results.names import mirrored
from birdfuse.results.output import Output, tabbed
from birdfuse.results.recording import Recording


class AudacityWriter:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._labels = ["_".join(filter(None, names)) for names in output.name_cells]

    def add(self, recording: Recording) -> None:
        if not recording.result.detections:
            return
        with self._output.create(f"audacity/{mirrored(recording.file)}.labels.txt") as file:
            for start_s, end_s, species, _ in recording.result.detections:
                file.write(tabbed(f"{start_s:.3f}", f"{end_s:.3f}", self._labels[species]))

    def finish(self) -> None:
        pass
