"""The spectrogram plugin contract, and what plugins are built from."""

from birdfuse.spectrograms.contract import Spectrogram
from birdfuse.spectrograms.registry import create_plugin, installed_plugins, plugin_class

__all__ = ["Spectrogram", "create_plugin", "installed_plugins", "plugin_class"]
