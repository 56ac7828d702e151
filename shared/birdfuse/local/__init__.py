"""Running the stages on this machine's cores."""

from birdfuse.local.analysis import analyse
from birdfuse.local.identification import Progress, Summary, identify

__all__ = ["Progress", "Summary", "analyse", "identify"]
