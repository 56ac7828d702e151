"""Faults that a user can mend. Each message names the thing at fault and the cause."""


class BirdfuseError(Exception):
    """The root of every error that is shown without a traceback."""


class AudioError(BirdfuseError):
    """A recording cannot be read. The message gives the cause alone: the caller knows the file."""


class DataError(BirdfuseError):
    """A folder, table, recipe or option cannot be used."""


class ModelError(BirdfuseError):
    """A model is missing, damaged or too new."""


class PluginError(BirdfuseError):
    """A spectrogram plugin is missing, broken or no longer draws what a model learned."""
