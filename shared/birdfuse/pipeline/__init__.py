"""The stages, as plain functions: plan, segment, draw, fuse (a runtime), detect. Every driver calls these."""

from birdfuse.pipeline.detect import Detection, Evidence, FileResult, detect, failed, gather_evidence
from birdfuse.pipeline.draw import draw
from birdfuse.pipeline.plan import Shard, Span, pack_shards, plan_file, shard_limit_s
from birdfuse.pipeline.scorer import Scorer
from birdfuse.pipeline.segment import Segments, SpanReading, segment

__all__ = [
    "Detection",
    "Evidence",
    "FileResult",
    "Scorer",
    "Segments",
    "Shard",
    "Span",
    "SpanReading",
    "detect",
    "draw",
    "failed",
    "gather_evidence",
    "pack_shards",
    "plan_file",
    "segment",
    "shard_limit_s",
]
