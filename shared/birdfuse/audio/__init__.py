"""Finding recordings, reading their metadata, and decoding them block by block."""

from birdfuse.audio.blocks import Block, read_blocks, read_clip
from birdfuse.audio.find import FoundAudio, find_audio, is_audio_name
from birdfuse.audio.formats import probe
from birdfuse.audio.info import BLOCK_S, AudioInfo, RecorderMetadata
from birdfuse.audio.names import locate_audio, printable
from birdfuse.audio.source import Source

__all__ = [
    "BLOCK_S",
    "AudioInfo",
    "Block",
    "FoundAudio",
    "RecorderMetadata",
    "Source",
    "find_audio",
    "is_audio_name",
    "locate_audio",
    "printable",
    "probe",
    "read_blocks",
    "read_clip",
]
