import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from birdfuse.audio import probe
from birdfuse.pipeline import Detection, SpanReading, detect, gather_evidence, pack_shards, plan_file
from birdfuse.recipes import load_recipe

RECIPE = load_recipe().model_copy(update={"evidence_weights": (0.5, 0.3, 0.2), "repeat_weights": (0.15, 0.1)})
tables = st.lists(st.lists(st.floats(0, 1, width=32), min_size=2, max_size=2), min_size=1, max_size=30)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("audio") / "a.wav"
    soundfile.write(path, np.zeros(95 * 8000), 8000)
    return path


def run(path, scores, starts_s=None, cuts=(), thresholds=(0, 0), problem=""):
    scores = np.array(scores, np.float32).reshape(-1, 2)
    starts = np.round(24_000 * np.array(0.5 * np.arange(len(scores)) if starts_s is None else starts_s)).astype(int)
    evidence = [
        gather_evidence(
            SpanReading(starts=s.tolist(), decoded_samples=240_000, problem=problem), rows, RECIPE, thresholds
        )
        for s, rows in zip(np.split(starts, cuts), np.split(scores, cuts), strict=True)
    ]
    return detect("a.wav", probe(path, "a.wav"), evidence, RECIPE, thresholds)


def test_near_windows_make_one_bout_and_species_may_overlap(path):
    result = run(path, [[0.9, 0], [0.9, 0.99], [0.9, 0], [0.96, 0]], [1, 1.5, 2.75, 4.25])
    assert result.detections == (Detection(1, 3.05, 0, 0.9), Detection(1.5, 1.8, 1, 0.9), Detection(4.25, 4.55, 0, 0.8))
    assert result.scores == (pytest.approx(1 - 0.04**0.5 * 0.1 ** (0.3 + 0.2 + 0.15), abs=1e-6), 0.9)


def test_repeats_raise_a_files_score_but_not_its_bouts_confidence(path):
    result = run(path, [[0.75, 0.75]] * 3 + [[0.75, 0]] * 4)
    assert [each.confidence for each in result.detections] == [0.75, 0.75]
    assert result.scores == (pytest.approx(1 - 0.25**1.25, abs=1e-6), 0.75)


def test_faint_evidence_still_ranks_files(path):
    assert run(path, [[2e-5, 4e-5]]).scores == (1e-5, 2e-5)


def test_each_species_has_its_own_threshold(path):
    assert [each.species for each in run(path, [[0.99, 0.99]], thresholds=(0.95, 0.5)).detections] == [1]
    assert [each.species for each in run(path, [[0.2, 0.2]] * 3, thresholds=(0.1, 0.3)).detections] == [0]


def test_a_file_without_windows_scores_zero(path):
    result = run(path, [])
    assert (result.status, result.detections, result.scores) == ("ok", (), (0, 0))


def test_a_span_that_broke_off_makes_the_file_partial(path):
    result = run(path, [[0.9, 0]], problem="cut short")
    assert (result.status, result.message, len(result.detections)) == ("partial", "cut short", 1)


@given(tables, st.lists(st.integers(0, 30), max_size=4))
def test_cuts_change_nothing(path, scores, cuts):
    whole, cut = run(path, scores), run(path, scores, cuts=sorted(cuts))
    assert (whole.detections, whole.scores) == (cut.detections, cut.scores)


@given(tables, tables)
def test_more_audio_never_lowers_a_score_and_no_bout_passes_it(path, scores, more):
    longer = run(path, scores + more)
    assert all(np.array(longer.scores) >= run(path, scores).scores)
    assert all(each.confidence <= longer.scores[each.species] for each in longer.detections)


@pytest.mark.parametrize("limit_s", [1, 10, 35, 600])
def test_shards_hold_every_second_once(path, limit_s):
    spans = plan_file("a.wav", path, RECIPE, limit_s)
    shards = list(pack_shards(spans * 3, limit_s))
    assert [span.first_block for span in spans[1:]] == [span.stop_block for span in spans[:-1]]
    assert [span for shard in shards for span in shard.spans] == spans * 3
    assert sum(shard.duration_s for shard in shards) == 3 * 95
    assert max(shard.duration_s for shard in shards) <= max(10, limit_s)
