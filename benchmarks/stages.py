"""CPU milliseconds per audio second in each stage, on one core.

python benchmarks/stages.py ARCHIVE [--model DIR] [--files N]
"""

import argparse
import time
from collections import Counter
from pathlib import Path

from threadpoolctl import threadpool_limits

from birdfuse.audio import find_audio
from birdfuse.local.worker import keep_freed_memory
from birdfuse.models import Model, OnnxRuntime
from birdfuse.pipeline import detect, draw, gather_evidence, plan_file, segment
from birdfuse.pipeline.passages import read_passages


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--files", type=int, default=40)
    arguments = parser.parse_args()
    keep_freed_memory()
    threadpool_limits(1)
    model, found = Model.load(arguments.model), find_audio([arguments.archive])
    recipe, thresholds = model.manifest.recipe, [model.manifest.threshold] * len(model.manifest.species)
    plugins, runtimes = model.open_plugins(), [OnnxRuntime(model, "int8"), OnnxRuntime(model, "float32")]
    spent_s, audio_s, count = Counter(), 0, 0

    def timed(stage, function, *inputs):
        started = time.process_time()
        result = function(*inputs)
        spent_s[stage] += time.process_time() - started
        return result

    for name in found.names[: arguments.files]:
        path = found.root / name
        span = timed("plan", plan_file, name, path, recipe, 600)[0]
        timed("decode, resample, pre-emphasise", list, read_passages(path, span.info, recipe, 0, span.stop_block))
        windows, reading = timed("segment", segment, span, path, recipe)
        images = {plugin.name: timed(plugin.name, draw, windows, plugin) for plugin in plugins}
        scores = [timed(f"fuse, {runtime.name}", runtime.fuse, images) for runtime in runtimes]
        evidence = timed("detect", gather_evidence, reading, scores[0], recipe, thresholds)
        timed("detect", detect, name, span.info, [evidence], recipe, thresholds)
        audio_s += span.duration_s
        count += len(windows)
    spent_s["segment"] -= spent_s["decode, resample, pre-emphasise"]
    print(f"{count / audio_s:.2f} windows per audio second")
    for stage, seconds in spent_s.items():
        print(f"{stage:34}{1000 * seconds / audio_s:7.3f}")


if __name__ == "__main__":
    main()
