"""What training takes from labels: targets, the split, sampling and augmentation."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from birdfuse import synthetic
from birdfuse.labels.records import Event, LabelledRecording
from birdfuse.recipes import load_recipe
from birdfuse.spectrograms import create_plugin
from birdfuse.training.augmentation import Augmenter
from birdfuse.training.corpus import Corpus
from birdfuse.training.feeds import BalancedFeed, plain_batch
from birdfuse.training.harvest import clip_samples, harvest
from birdfuse.training.observer import SilentObserver
from birdfuse.training.sampling import balanced_samplers
from birdfuse.training.splitting import split
from birdfuse.training.targets import BACKGROUND, Classes, label_windows

CLASSES = Classes(("A", "B", "C"), (BACKGROUND,))
RECIPE = load_recipe()


def recording(group="", **labels):
    return LabelledRecording(path=Path(), group=str(group), **labels)


def event(start_s, end_s, name, present=True):
    return Event(start_s=start_s, end_s=end_s, scientific_name=name, present=present)


def targets(starts_s, loud=None, **labels):
    loud = np.array(loud or [True] * len(starts_s))
    return label_windows(recording(**labels), CLASSES, np.array(starts_s, float), 0.3, loud).tolist()


def test_a_files_label_covers_its_loud_windows_and_background_species_are_never_negatives():
    assert targets([0, 1], [True, False], species=["A"], background_species=["b"]) == [[1, -1, 0, 0], [0, -1, 0, 1]]


def test_timed_events_label_the_windows_that_hold_them():
    events = [event(1, 1.1, "A"), event(1.05, 3, "B"), event(5, 5.2, None), event(7, 7, "C")]
    assert targets([0, 0.72, 0.95, 2, 5, 6.9], events=events) == [
        [0, 0, 0, 1],
        [-1, -1, 0, -1],
        [1, 1, 0, 0],
        [0, 1, 0, 0],
        [-1, -1, -1, -1],
        [0, 0, 1, 0],
    ]


def test_verdicts_speak_of_their_own_species_alone():
    events = [event(1, 2, "A"), event(4, 5, "B", present=False)]
    expected = [[1, -1, -1, 0], [-1, 0, -1, -1], [-1, -1, -1, -1]]
    assert targets([1.2, 4.2, 8], events=events, exhaustive=False) == expected


def test_verdicts_alone_still_tell_species_apart(tmp_path):
    path = tmp_path / "a.wav"
    soundfile.write(path, synthetic.soundscape(60, [(2, 0), (25, 1), (41, 1)], np.random.default_rng(0)), 48_000)
    labelled = LabelledRecording(path=path, group="", events=[event(2, 3, "A"), event(41, 42, "B")], exhaustive=False)
    corpus = Corpus.build(tmp_path / "clips", [labelled], CLASSES, RECIPE, SilentObserver())
    assert np.unique(corpus.targets, axis=0).tolist() == [[0, 1, 0, 0], [1, 0, 0, 0]]


def test_pauses_in_a_long_event_are_not_examples(tmp_path):
    sound = np.random.default_rng(0).normal(0, 0.01, 240_000)
    sound[120_000:122_400] += 0.3 * np.sin(np.arange(2400))
    soundfile.write(tmp_path / "a.wav", sound, 24_000)
    clips, _ = harvest(
        LabelledRecording(path=tmp_path / "a.wav", group="", events=[event(0, 10, "A")]), CLASSES, RECIPE, 0
    )
    assert clips.targets.tolist() == [[1, 0, 0, 0]]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [({"species": ["A"]}, 1), ({"events": [event(2.95, 3.15, "A"), event(4.95, 5.15, "A")]}, 2)],
    ids=["the whole file", "each call"],
)
def test_only_a_close_label_makes_an_example_of_a_faint_sound(tmp_path, labels, expected):
    sound = np.random.default_rng(0).normal(0, 0.01, 240_000)
    for start, gain in (72_000, 0.008), (120_000, 0.3):
        sound[start : start + 2400] += gain * np.sin(np.arange(2400))
    soundfile.write(tmp_path / "a.wav", sound, 24_000)
    clips, _ = harvest(LabelledRecording(path=tmp_path / "a.wav", group="", **labels), CLASSES, RECIPE, 0)
    assert ((clips.targets[:, 0] == 1) & (clips.strengths_db > 0)).sum() == expected


@given(
    st.lists(st.tuples(st.sampled_from("ABC"), st.integers(0, 12), st.integers(0, 40)), min_size=1), st.integers(0, 9)
)
def test_no_group_copy_or_inherited_recording_crosses_the_split(rows, seed):
    recordings = [recording(group, species=[name]) for name, group, _ in rows]
    hashes = [str(content) for *_, content in rows]
    training, validation, _ = split(recordings, hashes, share=0.3, seed=seed, inherited={"0", "1"})
    assert sorted(training + validation) == list(range(len(rows)))
    for column in (1, 2):
        assert not {rows[index][column] for index in training} & {rows[index][column] for index in validation}
    assert not {"0", "1"} & {hashes[index] for index in validation}
    assert {rows[index][0] for index in training} == {name for name, *_ in rows}


def test_each_species_gives_about_its_share_and_held_out_recordings_are_never_trained_on():
    recordings = [recording(index, species=["AB"[index % 2]]) for index in range(40)]
    hashes = list(map(str, range(40)))
    _, validation, final = split(recordings, hashes, share=0.2, seed=0, hold_out={"7"})
    assert set(validation) - set(final) == {7}
    assert np.bincount(np.array(validation) % 2).tolist() == [4, 4]


@pytest.fixture(scope="module")
def corpus():
    """1,000 clips of A, which is a 3 kHz tone; 10 each of B and of noise; and 5 that are only known not to be A."""
    rows = [[1, -1, 0, 0]] * 1000 + [[0, 1, 0, 0]] * 10 + [[0, 0, 0, 1]] * 10 + [[0, -1, -1, -1]] * 5
    tone = (30_000 * np.sin(2 * np.pi * np.arange(clip_samples(RECIPE)) / 8)).astype(np.int16)
    recordings = np.repeat([0, 1, 2, 3], [1000, 10, 10, 5])
    sound, weights, timed = np.tile(tone, (len(rows), 1)), np.ones(len(rows), "f"), np.zeros(len(rows), bool)
    return Corpus(CLASSES, sound, np.array(rows, np.int8), weights, recordings, timed)


def test_a_rare_species_is_drawn_as_often_as_a_common_one(corpus):
    examples, background = balanced_samplers(corpus, np.arange(1025))
    common, rare, noise, hard_negatives = np.bincount(
        corpus.recordings[examples.draw(20_000, np.random.default_rng(0))]
    )
    assert rare == pytest.approx(common, rel=0.05)
    assert min(noise, hard_negatives) > 1000
    assert set(corpus.recordings[background.rows]) == {2}


def test_augmentation_moves_pitch_within_its_bounds_and_a_strangers_far_beyond(corpus):
    rng = np.random.default_rng(0)
    augmenter, strangers = Augmenter(RECIPE, RECIPE.augmentation, rng), np.arange(200) >= 100
    sound = augmenter.sound(augmenter.spectra(corpus.sound[:200], rng, strangers=strangers), rng)
    changes = np.abs(np.abs(np.fft.rfft(sound)).argmax(axis=1) / 0.3 / 3000 - 1)
    assert 0.7 * RECIPE.augmentation.speed_change < changes[:100].max() < RECIPE.augmentation.speed_change + 0.015
    assert changes[100:].min() > 0.2


def test_clips_with_timed_labels_are_changed_less(corpus):
    def rows_off_pitch(timed):
        clips = replace(corpus, timed=np.full(len(corpus.sound), timed))
        feed = BalancedFeed(clips, np.arange(1000), RECIPE, [plugin], 0)
        rows = np.concatenate([feed.batch(0, step).inputs["mel"].mean(axis=(2, 3)) for step in range(8)])
        return np.abs(rows.argmax(axis=1) - tone_row).mean()

    plugin = create_plugin("mel", {}, 24_000, 7200)
    tone_row = plain_batch(corpus, np.arange(1), [plugin]).inputs["mel"].mean(axis=(2, 3)).argmax()
    assert 0 < rows_off_pitch(timed=True) < rows_off_pitch(timed=False) / 2


def test_one_other_species_is_drawn_no_more_often_than_a_reported_one(corpus):
    targets = np.eye(4, dtype=np.int8)[corpus.recordings]
    examples, _ = balanced_samplers(replace(corpus, targets=targets), np.arange(1025))
    first, second, other, _ = np.bincount(corpus.recordings[examples.draw(20_000, np.random.default_rng(0))])
    assert other == pytest.approx((first + second) / 2, rel=0.05)


@pytest.mark.parametrize(("clips", "inherited", "windows"), [(1000, False, 6000), (1000, True, 3000), (20, True, 1040)])
def test_an_epoch_is_sized_to_a_small_set(corpus, clips, inherited, windows):
    feed = BalancedFeed(corpus, np.arange(clips), RECIPE, [], 0, inherited=inherited)
    assert 0 <= feed.steps * RECIPE.fitting.batch_size - windows < RECIPE.fitting.batch_size


def test_batches_repeat_exactly_and_leave_the_corpus_alone(corpus):
    before = corpus.targets.copy()
    feeds = [
        BalancedFeed(corpus, np.arange(1000), RECIPE, [create_plugin("mel", {}, 24_000, 7200)], 3) for _ in range(2)
    ]
    first, again, other = feeds[0].batch(1, 2), feeds[1].batch(1, 2), feeds[1].batch(2, 1)
    np.testing.assert_array_equal(first.inputs["mel"], again.inputs["mel"])
    assert (first.inputs["mel"] != other.inputs["mel"]).any()
    np.testing.assert_array_equal(corpus.targets, before)
    assert (first.targets[first.targets[:, 0] == 1, 1] == -1).all()
