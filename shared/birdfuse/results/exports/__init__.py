"""Detections in other programs' formats, one module each."""

from birdfuse.results.exports.audacity import AudacityWriter
from birdfuse.results.exports.birdnet_csv import BirdnetCsvWriter
from birdfuse.results.exports.kaleidoscope import KaleidoscopeWriter
from birdfuse.results.exports.parquet import ParquetWriter
from birdfuse.results.exports.raven import RavenWriter
from birdfuse.results.options import Format
from birdfuse.results.output import Writer

EXPORTS: dict[Format, type[Writer]] = {
    "raven": RavenWriter,
    "audacity": AudacityWriter,
    "kaleidoscope": KaleidoscopeWriter,
    "birdnet-csv": BirdnetCsvWriter,
    "parquet": ParquetWriter,
}
