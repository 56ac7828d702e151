"""CPU milliseconds per audio second in each stage, on one core, beside that stage's floor.

    python benchmarks/stages.py ARCHIVE [--model DIR] [--files N]

A floor is the one library call that the stage cannot do without, timed alone on data of the same size:
resampling, an FFT of the frames, or a matrix product. The networks' is their multiplications at the rate of one large
8-bit matrix product. ARCHIVE holds WAV files, and the model has the default recipe's three channels.
"""

import argparse
import math
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import soxr
from threadpoolctl import threadpool_limits

from birdfuse.audio import BLOCK_S, find_audio
from birdfuse.memory import keep_freed_memory
from birdfuse.models import Model, OnnxRuntime
from birdfuse.models.bundle import ONNX_FILES
from birdfuse.pipeline import detect, draw, gather_evidence, plan_file, segment
from birdfuse.pipeline.draw import BATCH_WINDOWS
from birdfuse.pipeline.passages import read_passages
from birdfuse.segmentation.noise_floor import FRAME_S

DECODE = "decode, resample, pre-emphasise"
SIDE = 512
PRODUCT = f"""<ir_version: 8, opset_import: ["" : 17]>
product (uint8[{SIDE}, {SIDE}] left) => (int32[{SIDE}, {SIDE}] result) {{ result = MatMulInteger(left, right) }}"""


def cpu_s(function, *inputs, repeats=200):
    function(*inputs)
    started = time.process_time()
    for _ in range(repeats):
        function(*inputs)
    return (time.process_time() - started) / repeats


def fft_s(frames, frame_samples):
    return cpu_s(lambda sound: np.fft.rfft(sound, norm="forward"), np.ones((frames, frame_samples), np.float32))


def drawing_floor_s(plugin):
    height, width, planes = plugin.shape
    if plugin.name != "chirplet":
        return fft_s(BATCH_WINDOWS * width, round(plugin.parameters.frame_s * plugin.rate_hz)) / BATCH_WINDOWS
    samples = round(plugin.parameters.bank.frame_s * plugin.rate_hz)
    frames, bank = (np.ones(shape, "f") for shape in ((BATCH_WINDOWS * width, samples), (samples, 2 * height * planes)))
    return cpu_s(np.matmul, frames, bank) / BATCH_WINDOWS


def network_floor_s(model):
    graph = onnx.shape_inference.infer_shapes(onnx.load(model.folder / ONNX_FILES["float32"])).graph
    sizes = {value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim] for value in graph.value_info}
    sizes |= {weights.name: weights.dims for weights in graph.initializer}
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    products = sum(math.prod(sizes[node.input[1]]) * math.prod(sizes[node.output[0]][2:]) for node in convolutions)
    product, options = onnx.parser.parse_model(PRODUCT), onnxruntime.SessionOptions()
    product.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((SIDE, SIDE), np.int8), "right"))
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(product.SerializeToString(), options)
    return products / SIDE**3 * cpu_s(session.run, None, {"left": np.ones((SIDE, SIDE), np.uint8)})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--files", type=int, default=120)
    arguments = parser.parse_args()
    keep_freed_memory()
    threadpool_limits(1)
    model, found = Model.load(arguments.model), find_audio([arguments.archive])
    recipe, thresholds = model.manifest.recipe, [model.manifest.threshold] * len(model.manifest.species)
    plugins, runtimes = model.open_plugins(), [OnnxRuntime(model, "int8"), OnnxRuntime(model, "float32")]
    spent_s, floors_s, audio_s, count = Counter(), Counter(), 0, 0

    def timed(stage, function, *inputs):
        started = time.process_time()
        result = function(*inputs)
        spent_s[stage] += time.process_time() - started
        return result

    for name in found.names[: arguments.files]:
        path = found.root / name
        span = timed("plan", plan_file, name, path, recipe, 600)[0]
        timed(DECODE, list, read_passages(path, span.info, recipe, 0, span.stop_block))
        windows, reading = timed("segment", segment, span, path, recipe)
        images = {plugin.name: timed(plugin.name, draw, windows, plugin) for plugin in plugins}
        scores = [timed(f"fuse, {runtime.name}", runtime.fuse, images) for runtime in runtimes]
        evidence = timed("detect", gather_evidence, reading, scores[0], recipe, thresholds)
        timed("detect", detect, name, span.info, [evidence], recipe, thresholds)
        audio_s += span.duration_s
        count += len(windows)
    spent_s["segment"] -= spent_s[DECODE]
    block = np.ones(BLOCK_S * span.info.rate_hz, np.float32)
    floors_s[DECODE] = audio_s / BLOCK_S * cpu_s(soxr.resample, block, span.info.rate_hz, recipe.rate_hz, "HQ")
    floors_s["segment"] = audio_s / BLOCK_S * fft_s(round(BLOCK_S / FRAME_S), round(FRAME_S * recipe.rate_hz))
    floors_s.update({plugin.name: count * drawing_floor_s(plugin) for plugin in plugins})
    floors_s["fuse, onnx-int8"] = count * network_floor_s(model)
    print(f"{count / audio_s:.2f} windows per audio second\n{'':34}   cost  floor")
    for stage, seconds in spent_s.items():
        floor = f"{1000 * floors_s[stage] / audio_s:7.3f}" if stage in floors_s else ""
        print(f"{stage:34}{1000 * seconds / audio_s:7.3f}{floor}")


if __name__ == "__main__":
    main()
