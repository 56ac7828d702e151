"""Finds plugins through entry points. The built-in ones come the same way."""

import functools
from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import ValidationError

from birdfuse.errors import PluginError
from birdfuse.records import explain
from birdfuse.spectrograms.contract import Spectrogram

GROUP = "birdfuse.spectrograms"


@functools.cache
def installed_plugins() -> dict[str, list[EntryPoint]]:
    """Return the entry points that claim each name, without importing them."""
    claims: dict[str, list[EntryPoint]] = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        claims.setdefault(entry.name, []).append(entry)
    return claims


def plugin_class(name: str) -> type[Spectrogram[Any]]:
    claims = installed_plugins().get(name)
    if not claims:
        raise PluginError(f"spectrogram plugin {name!r} is not installed; there are: {', '.join(installed_plugins())}")
    if len(claims) > 1:
        raise PluginError(f"spectrogram plugin {name!r} is claimed by {' and '.join(e.value for e in claims)}")
    try:
        found = claims[0].load()
    except Exception as error:
        raise PluginError(f"spectrogram plugin {name!r} cannot be imported: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Spectrogram)) or found.__abstractmethods__:
        raise PluginError(f"spectrogram plugin {name!r} must subclass Spectrogram and define shape and __call__")
    if getattr(found, "name", None) != name or not hasattr(found, "version") or not hasattr(found, "Parameters"):
        raise PluginError(f"spectrogram plugin {name!r} must set name (to {name!r}), version and Parameters")
    return found


def create_plugin(name: str, parameters: Mapping[str, object], rate_hz: int, window_samples: int) -> Spectrogram[Any]:
    found = plugin_class(name)
    try:
        return found(found.Parameters.model_validate(parameters), rate_hz, window_samples)
    except ValueError as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise PluginError(f"spectrogram plugin {name!r} refuses its parameters: {cause}") from error
