"""The report of a training."""

from pathlib import Path

from birdfuse.models import Manifest
from birdfuse.models.history import FUSION, History
from birdfuse.results.report.page import write_page


def write_training_report(path: Path, manifest: Manifest, history: History) -> None:
    figures = {one.scientific_name: one.model_dump() for one in manifest.validation.species}
    species = [
        {
            **one.model_dump(),
            "thin": one.scientific_name in manifest.thin_species,
            **figures.get(one.scientific_name, {}),
        }
        for one in manifest.species
    ]
    with write_page(path, ["training"]) as page:
        page.add_data(
            {
                **history.model_dump(exclude={"confusion"}),
                "title": "Training report",
                "facts": [f"model {manifest.fingerprint}", f"recipe {manifest.recipe.name}", f"seed {manifest.seed}"],
                "fusion": FUSION,
                "threshold": manifest.threshold,
                "validation": manifest.validation.model_dump(exclude={"species"}),
                "species": species,
                "confusion": [{at: count for at, count in enumerate(row) if count} for row in history.confusion],
            }
        )
