from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, balanced_accuracy_score

from birdfuse.labels.records import LabelledRecording
from birdfuse.metrics import UNTUNED_THRESHOLD, Outcomes, average_precision
from birdfuse.pipeline import Detection, FileResult


def outcomes(*rows):
    """Each row holds a recording's labels, then its scores for A and B."""
    recordings = [LabelledRecording(path=Path(), group="", **labels) for labels, *_ in rows]
    results = [
        FileResult(
            file="", status="ok", scores=scores, detections=[Detection(0, 1, *pair) for pair in enumerate(scores)]
        )
        for _, *scores in rows
    ]
    return Outcomes.collect(["A", "B"], recordings, results)


A, B, NOISE = {"species": ["A"]}, {"species": ["B"]}, {}


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6)), max_size=40))
def test_average_precision_is_scikit_learns_even_with_ties(pairs):
    relevant, scores = map(np.array, zip((True, 3), *pairs, strict=True))
    assert average_precision(relevant, scores) == pytest.approx(average_precision_score(relevant, scores))


def test_map_and_cmap_are_scikit_learns():
    rng = np.random.default_rng(0)
    truth, scores = (rng.random(60) < 0.2).astype(int), rng.random((60, 2))
    figures = outcomes(*(([A, B][true], *row) for true, row in zip(truth, scores.tolist(), strict=True))).figures(0.5)
    assert figures.map == pytest.approx(balanced_accuracy_score(truth, scores.argmax(axis=1)))
    assert figures.cmap == pytest.approx(average_precision_score(np.eye(2)[truth], scores))


@pytest.mark.parametrize("doubt", [{"background_species": ["b"]}, {"exhaustive": False}])
def test_a_species_that_may_be_there_is_neither_right_nor_wrong(doubt):
    figures = outcomes((A | doubt, 0.6, 0.9), (B, 0.1, 0.7), (A, 0.9, 0)).figures(0.5)
    assert (figures.map, figures.cmap, figures.species[1].precision) == (1, 1, 1)


def test_no_figure_is_given_where_nothing_could_be_wrong():
    figures = outcomes((A | {"exhaustive": False}, 0.6, 0.9)).figures(0.5)
    assert (figures.map, figures.cmap, figures.species[0].precision, figures.species[0].recall) == (None, None, None, 1)


def test_precision_recall_and_confusion_by_hand():
    result = outcomes((A, 0.9, 0), (A, 0.4, 0), (B, 0.8, 0.7), (NOISE, 0.6, 0), (NOISE, 0, 0))
    first = result.figures(0.5).species[0]
    assert (first.precision, first.recall, first.accuracy) == (pytest.approx(1 / 3), 0.5, 1)
    assert result.confusion(0.5) == [[1, 0, 1], [1, 0, 0], [1, 0, 1]]


def test_the_threshold_falls_between_right_and_wrong():
    assert 0.6 < outcomes((A, 0.8, 0.5), (B, 0.6, 0.9)).best_threshold() <= 0.8
    assert outcomes((NOISE, 0.1, 0.1)).best_threshold() == UNTUNED_THRESHOLD


@pytest.mark.parametrize(("faint", "expected"), [(0.65, 0.65), (0.35, 0.6)])
def test_the_threshold_gives_up_precision_for_recall_but_only_down_to_the_untuned_one(faint, expected):
    rows = [(A, 0.9, 0)] * 7 + [(A, faint, 0)] * 3 + [(NOISE, 0.7, 0)] * 20
    assert outcomes(*rows).best_threshold() == expected
