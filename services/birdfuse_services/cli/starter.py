"""`make starter DATA=...`: rebuilds the model that ships in the package, with its card and credits."""

import csv
import shutil
import sys
from pathlib import Path

from birdfuse.atomic import staged
from birdfuse.models import STARTER_FOLDER, Manifest, Model
from birdfuse.models.bundle import SAVED_MODEL_FOLDER
from birdfuse.recipes import load_recipe
from birdfuse.training import train
from birdfuse_services.cli.training_display import TerminalObserver

LICENCE = "CC BY-NC-SA 4.0 (non-commercial use only)"
FITTING = {"epochs": 66, "final_epochs": 36, "epoch_windows": 20_000}
# Its 118 classes are too many for exemplars, which would also take the folder past 10 MB.
FUSION = {"exemplars": 0}
WORK = Path("build/starter")
# These licences do not allow a derived work under ours.
REFUSED_LICENCES = ("/by-nc-nd/", "/by-nd/", "/by-sa/")

CARD = """\
# The birdfuse starter model

It knows the {count} birds of Puerto Rico below, and no others. It is also where `birdfuse train` starts from.
Its recordings are mostly close and made by hand-held microphones; expect less of it on distant, crowded sound.

## Licence and credits

[{licence}](https://creativecommons.org/licenses/by-nc-sa/4.0/). A model trained from it inherits that licence.

It learned from bird recordings that their recordists labelled and shared through xeno-canto, of these species and
{others} others, and from noise in ESC-10 and other open collections. `CREDITS.csv` gives each recording's author,
licence and source.

## Validation

On {figures.recordings} recordings, from outings that it had not yet learned: MAP {figures.map:.2f} and
cmAP {figures.cmap:.2f}. They include other birds and noise, and they set its threshold, {threshold:g}.
Its last epochs then learned them too.
`report.html` has the details. Figures on the test recordings are in birdfuse's `docs/benchmarks.md`.

| Species | Recordings | Average precision | Recall |
|---|---|---|---|
"""


def link_allowed(source: Path, target: Path) -> list[dict[str, str]]:
    """Mirror a set's training recordings whose licence allows it, and return their manifest rows."""
    with (source / "manifest.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row.get("split", "train") == "train"]
    rows = [row for row in rows if not any(refused in row["licence"] for refused in REFUSED_LICENCES)]
    shutil.rmtree(target, ignore_errors=True)
    for row in rows:
        (target / row["path"]).parent.mkdir(parents=True, exist_ok=True)
        (target / row["path"]).symlink_to((source / row["path"]).resolve())
    with (target / "manifest.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return rows


def write_credits(path: Path, rows: list[dict[str, str]]) -> None:
    credits = {
        (
            row["source_recording_id"],
            row.get("recordist") or row["author"],
            row["licence"],
            row.get("source_url") or f"https://github.com/{row['github_repo']}",
        )
        for row in rows
    }
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [("recording", "author", "licence", "source"), *sorted(credits)]
        )


def model_card(manifest: Manifest) -> str:
    card = CARD.format(
        count=len(manifest.species),
        others=len(manifest.hidden_classes) - 1,
        licence=manifest.licence,
        figures=manifest.validation,
        threshold=manifest.threshold,
    )
    for species, each in zip(manifest.species, manifest.validation.species, strict=True):
        measured = f"{each.average_precision:.2f} | {each.recall:.2f}" if each.recordings else "- | -"
        card += f"| {species.common_name} (*{species.scientific_name}*) | {each.recordings} | {measured} |\n"
    return card


def main(data: Path) -> None:
    rows = [row for name in ("puerto-rico", "other-birds", "noise") for row in link_allowed(data / name, WORK / name)]
    recipe = load_recipe()
    changes = {"fitting": recipe.fitting.model_copy(update=FITTING), "fusion": recipe.fusion.model_copy(update=FUSION)}
    recipe = recipe.model_copy(update=changes)
    shutil.rmtree(WORK / "model", ignore_errors=True)
    with TerminalObserver() as observer:
        model = train(
            WORK / "puerto-rico/train",
            WORK / "model",
            noise=WORK / "noise/train",
            other_species=WORK / "other-birds",
            recipe=recipe,
            from_scratch=True,
            licence=LICENCE,
            observer=observer,
        )
    shutil.rmtree(STARTER_FOLDER, ignore_errors=True)
    with staged(STARTER_FOLDER) as draft:
        # The SavedModel would double the package's size; it is exported when the model is first served.
        shutil.copytree(model.folder, draft, ignore=shutil.ignore_patterns(SAVED_MODEL_FOLDER))
        write_credits(draft / "CREDITS.csv", rows)
        (draft / "MODEL_CARD.md").write_text(model_card(model.manifest), "utf-8")
        Model.seal(draft, model.manifest)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1], "puerto-rico").is_dir():
        sys.exit("usage: make starter DATA=FOLDER, where FOLDER holds puerto-rico/, other-birds/ and noise/")
    main(Path(sys.argv[1]))
