"""Reads the shipped recipes, and users' TOML files that change them."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from birdfuse.errors import DataError
from birdfuse.recipes.records import Recipe
from birdfuse.records import explain

SHIPPED = ("default", "paper")
MAX_RECIPE_BYTES = 64 * 1024


def load_recipe(source: str | Path = "default") -> Recipe:
    """Return a shipped recipe by name, or a TOML file's changes to its `base` recipe."""
    try:
        return Recipe.model_validate(_shipped(str(source)) if source in SHIPPED else _customised(Path(source)))
    except ValidationError as error:
        raise DataError(f"{source}: {explain(error)}") from error
    except (ValueError, RecursionError) as error:
        raise DataError(f"{source}: not a UTF-8 TOML file: {error}") from error


def _shipped(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))


def _customised(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise DataError(f"{path}: no such recipe; give a TOML file or one of: {', '.join(SHIPPED)}")
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise DataError(f"{path}: a recipe may hold {MAX_RECIPE_BYTES} bytes at most")
    changes = tomllib.loads(path.read_text("utf-8-sig"))
    if (base := changes.pop("base", "default")) not in SHIPPED:
        raise DataError(f"{path}: base is {base!r}, but must be one of: {', '.join(SHIPPED)}")
    fields = _shipped(base) | {"name": path.stem}
    for key, value in changes.items():
        old = fields.get(key)
        same_kind = isinstance(old, dict) and isinstance(value, dict) and value.get("kind") in (None, old.get("kind"))
        fields[key] = fields[key] | value if same_kind else value
    return fields
