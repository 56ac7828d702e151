"""The paper's experiments on any labelled folder: Table 4, for windows of 100, 300 and 500 ms, under two splits.

    python benchmarks/paper.py DATA [--small] [--windows 0.1,0.3,0.5] [--seed 0]

Figures are the paper's MAP, on held-out windows. As in the paper, those windows also decide when training stops.
Full size needs a GPU; `--small` uses 32 x 32 images, a quarter of the widths and one block a stage.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from birdfuse.memory import keep_freed_memory
from birdfuse.models import Channel
from birdfuse.recipes import Recipe, load_recipe
from birdfuse.spectrograms import create_plugin
from birdfuse.training.backend import keras
from birdfuse.training.corpus import Corpus
from birdfuse.training.material import Material
from birdfuse.training.networks import Networks
from birdfuse.training.observer import SilentObserver
from birdfuse.training.stages import Stages
from birdfuse.training.targets import Classes

QUIET = SilentObserver()


def paper_recipe(window_s, small, mode):
    fields = load_recipe("paper").model_dump() | {"window_s": window_s}
    fields["fusion"]["mode"] = mode
    if small:
        fields["network"] |= {"stem_width": 8, "stages": [[8, 1], [16, 1], [32, 1], [64, 1]]}
        for channel in fields["channels"]:
            channel["parameters"] |= {"height": 32, "width": 32}
    return Recipe(**fields)


def table_4(corpus, training_rows, test_rows, recipes, seed, folder):
    """Return the MAP of each SFIM, then of each recipe's fusion of those same SFIMs."""
    recipe = recipes[0]
    plugins = [create_plugin(c.plugin, c.parameters, recipe.rate_hz, recipe.window_samples) for c in recipe.channels]
    channels, classes = list(map(Channel.describe, plugins)), len(corpus.classes)
    stages = Stages(corpus, training_rows, test_rows, recipe, plugins, seed=seed, folder=folder, observer=QUIET)
    keras.utils.set_random_seed(seed)
    fitted = Networks.build(recipe, channels, classes)
    curves = stages.fit_sfims(fitted, list(fitted.sfims))
    for each in recipes:
        curves += stages.fit_head(replace(Networks.build(each, channels, classes), sfims=fitted.sfims))
    return [curve.validation_accuracy[np.argmin(curve.validation_loss)] for curve in curves]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--windows", default="0.1,0.3,0.5")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    keep_freed_memory()
    threadpool_limits(1, "blas")
    seed = arguments.seed
    material = Material.gather(
        [arguments.data], None, None, validation_share=0.3, seed=seed, inherited=(), hold_out=(), observer=QUIET
    )
    classes = Classes(tuple(species.scientific_name for species in material.species), ())
    print("| Window | Windows | Split | STFT | Mel | Chirplet | Re-fuse | Fe-fuse |\n" + "|---" * 8 + "|")
    for window_s in map(float, arguments.windows.split(",")):
        recipes = [paper_recipe(window_s, arguments.small, mode) for mode in ("re-fuse", "fe-fuse")]
        with tempfile.TemporaryDirectory() as work:
            corpus = Corpus.build(Path(work, "clips"), material.recordings, classes, recipes[0], QUIET)
            count = len(corpus.recordings)
            splits = {
                "random": np.random.default_rng(seed).permutation(count) >= 0.7 * count,
                "by recording": np.isin(corpus.recordings, material.validation),
            }
            for name, held_out in splits.items():
                (folder := Path(work, name)).mkdir()
                figures = table_4(corpus, np.flatnonzero(~held_out), np.flatnonzero(held_out), recipes, seed, folder)
                cells = " | ".join(f"{figure:.3f}" for figure in figures)
                print(f"| {1000 * window_s:.0f} ms | {count} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
