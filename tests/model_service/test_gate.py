from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from birdfuse import synthetic
from birdfuse.labels import LabelledRecording, content_hash
from birdfuse.models import Model
from birdfuse_services.trainer import gate
from tests.model_service.models import manifest, model_with_swapped_species


def changed(model, **fields):
    return Model(model.folder, model.manifest.model_copy(update=fields))


@pytest.fixture(scope="module")
def good(synthetic_model):
    return Model.load(synthetic_model)


@pytest.fixture(scope="module")
def bad(synthetic_model, tmp_path_factory):
    return Model.load(model_with_swapped_species(synthetic_model, tmp_path_factory.mktemp("bad") / "model"))


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Two new recordings of each species, from one outing a species."""
    folder, rng, made = tmp_path_factory.mktemp("new"), np.random.default_rng(77), []
    for index, species in enumerate(synthetic.SPECIES):
        for take in range(2):
            path = folder / f"{index}-{take}.wav"
            soundfile.write(path, synthetic.soundscape(4, [(1, index)], rng, 24_000), 24_000)
            recording = LabelledRecording(path=path, group=str(index), species=(species.scientific_name,))
            made.append((recording, content_hash(path)))
    return made


def test_only_a_version_that_does_no_worse_passes(good, bad, recordings):
    better, same, worse = (gate.compare(*pair, recordings) for pair in ((good, bad), (good, good), (bad, good)))
    assert (better.promoted, same.promoted, worse.promoted) == (True, True, False)
    assert worse.new_cmap == better.current_cmap < better.new_cmap
    assert f"{worse.new_cmap:.3f} against" in worse.reason


def test_an_outing_that_either_version_learned_from_is_not_compared_on(good, bad, recordings):
    learned = (recordings[0][1],)
    for pair in ((changed(good, trained_on=learned), bad), (good, changed(bad, trained_on=learned))):
        assert gate.compare(*pair, recordings).recordings == len(recordings) - 2


def test_with_nothing_to_tell_the_versions_apart_none_passes(good, bad, recordings):
    all_learned = changed(bad, trained_on=tuple(content for _, content in recordings))
    for verdict in (gate.compare(good, all_learned, recordings), gate.compare(bad, good, recordings[:2])):
        assert not verdict.promoted
        assert "cannot be compared" in verdict.reason


def test_doing_well_on_a_few_species_is_not_enough(good, bad, recordings):
    birdless = recordings[2][0].model_copy(update={"species": ()}), recordings[2][1]
    verdict = gate.compare(good, bad, [*recordings[:2], birdless])
    assert not verdict.promoted
    assert "cover 1 of its 4 species" in verdict.reason


def test_a_version_that_drops_a_species_does_not_pass(good, bad, recordings):
    verdict = gate.compare(changed(good, species=good.manifest.species[1:]), bad, recordings)
    assert not verdict.promoted
    assert verdict.reason.endswith(f"reports: {good.manifest.species[0].scientific_name}")


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 5), st.booleans()), max_size=30))
def test_the_hold_out_is_whole_unseen_outings_and_leaves_every_species_its_half(rows):
    recordings = [
        (LabelledRecording(path=Path("x"), group=f"{name}{outing}", species=(name,)), str(index))
        for index, (name, outing, _) in enumerate(rows)
    ]
    learned = {str(index) for index, (*_, seen) in enumerate(rows) if seen}
    held = gate.choose_hold_out(recordings, manifest(species="ab", trained_on=sorted(learned)))
    assert held.isdisjoint(learned)
    for name in "abc":
        groups = {}
        for recording, content in recordings:
            if recording.species == (name,):
                groups.setdefault(recording.group, set()).add(content)
        everything = set().union(*groups.values())
        assert all(group <= held or group.isdisjoint(held) for group in groups.values())
        assert len(everything & held) <= len(everything) / 2
        possible = any(group.isdisjoint(learned) and len(group) <= len(everything) / 2 for group in groups.values())
        assert bool(everything & held) == possible
