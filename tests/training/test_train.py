import json
import shutil

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import birdfuse
from birdfuse import synthetic
from birdfuse.errors import DataError
from birdfuse.labels import content_hash
from birdfuse.models.history import History
from birdfuse.recipes import load_recipe
from birdfuse.training import run
from birdfuse.training.networks import Networks
from birdfuse.training.stages import Stages
from birdfuse.training.work import work_folder
from birdfuse_services.cli.main import app

TINY = """
channels = [{ plugin = "mel", parameters = { height = 32, width = 16 } }]
network = { stem_width = 8, stages = [[8, 0], [16, 1]] }
fitting = { epochs = 3, epoch_windows = 256, head_epochs = 1, final_epochs = 2, from_starter = false }
"""


class Listener:
    """Keeps notes, and can press Ctrl-C at a given step."""

    def __init__(self, interrupt_at=None):
        self.notes, self.steps, self.interrupt_at = "", [], interrupt_at

    def note(self, message):
        self.notes += message + "\n"

    def progress(self, stage, done, total):
        if stage in ("Fitting SFIMs", "Fitting on every recording"):
            self.steps.append((stage, done))
            if (stage, done) == self.interrupt_at:
                raise KeyboardInterrupt


def write_recipe(folder, text):
    (folder / "recipe.toml").write_text(text)
    return folder / "recipe.toml"


def history(model):
    return History.model_validate_json((model.folder / "history.json").read_bytes())


def test_a_model_is_validated_on_recordings_that_it_did_not_train_on(synthetic_model, synthetic_data):
    model = birdfuse.Model.load(synthetic_model)
    manifest = model.manifest
    assert manifest.species == synthetic.SPECIES
    assert (len(manifest.trained_on), manifest.validation.recordings, manifest.licence) == (30, 10, "")
    assert set(manifest.trained_on) < set(map(content_hash, synthetic_data.rglob("*.wav")))
    assert manifest.validation.cmap == 1
    assert sum(each.fusion_weight or 0 for each in history(model).channels) == pytest.approx(1)
    assert [curve.name for curve in history(model).curves] == ["stft", "mel", "chirplet", "fusion"]


def test_evaluate_scores_new_recordings_and_accounts_for_bad_ones(synthetic_model, tmp_path):
    synthetic.write_training_set(tmp_path, seed=9, recordings=2)
    (tmp_path / "noise" / "broken.wav").write_text("no audio")
    (tmp_path / "Avis ignota").mkdir()
    soundfile.write(tmp_path / "Avis ignota" / "a.wav", np.zeros(8000), 8000)
    result = CliRunner().invoke(app, ["evaluate", str(synthetic_model), str(tmp_path), "--json"])
    figures = json.loads(result.stdout)
    assert (result.exit_code, figures["recordings"], figures["map"]) == (1, 11, 0.8)
    assert [each["average_precision"] for each in figures["species"]] == [1, 1, 1, 1, pytest.approx(1 / 11)]
    assert "broken.wav" in result.stderr
    assert "Avis ignota" in result.stderr


def test_evaluate_says_when_the_model_has_heard_the_recordings(synthetic_model, synthetic_data):
    assert "trained on 30 of these 40" in " ".join(birdfuse.evaluate(synthetic_model, synthetic_data).notes)


def test_plugins_lists_the_built_in_ones():
    lines = CliRunner().invoke(app, ["plugins"]).stdout.splitlines()
    assert {"stft", "mel", "chirplet"} <= {line.split()[0] for line in lines if "(from birdfuse)" in line}


def test_an_existing_model_is_never_touched(synthetic_model, synthetic_data):
    before = birdfuse.Model.load(synthetic_model)
    with pytest.raises(DataError, match="already exists"):
        birdfuse.train(synthetic_data, synthetic_model)
    assert birdfuse.Model.load(synthetic_model) == before


def test_two_runs_cannot_train_one_model(tmp_path):
    with work_folder(tmp_path / "model", "first", Listener()) as work:
        with pytest.raises(DataError, match="another run"), work_folder(tmp_path / "model", "second", Listener()):
            pass
        assert work.is_dir()


def test_a_species_with_no_sound_is_named_and_nothing_is_left_behind(synthetic_data, tmp_path):
    data = shutil.copytree(synthetic_data, tmp_path / "data")
    (data / "Avis muta").mkdir()
    soundfile.write(data / "Avis muta" / "a.wav", np.zeros(8000), 8000)
    with pytest.raises(DataError, match="no sound to learn from for Avis muta"):
        birdfuse.train(data, tmp_path / "model", from_scratch=True)
    assert list(tmp_path.iterdir()) == [data]


def test_an_interrupted_run_resumes_to_the_same_weights(synthetic_data, tmp_path):
    recipe, listener = write_recipe(tmp_path, TINY), Listener()
    straight = birdfuse.train(synthetic_data, tmp_path / "straight", recipe=recipe)
    listeners = [Listener(("Fitting SFIMs", 6)), Listener(("Fitting on every recording", 6))]
    for interrupting in listeners:
        with pytest.raises(KeyboardInterrupt):
            birdfuse.train(synthetic_data, tmp_path / "resumed", recipe=recipe, observer=interrupting)
    assert not (tmp_path / "resumed").exists()
    resumed = birdfuse.train(synthetic_data, tmp_path / "resumed", recipe=recipe, observer=listener)
    assert listeners[1].steps[0] == ("Fitting SFIMs", 5)
    assert listener.steps == [("Fitting on every recording", step) for step in range(5, 9)]
    assert resumed.manifest.validation == straight.manifest.validation
    for pair in zip(*(Networks.load(model).whole().get_weights() for model in (straight, resumed)), strict=True):
        np.testing.assert_allclose(*pair, atol=1e-5)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["recipe.toml", "resumed", "straight"]


def test_validation_recordings_are_learned_only_once_judged_and_held_out_ones_never(
    synthetic_data, tmp_path, monkeypatch
):
    events, fit_final, validate = [], Stages.fit_final, run.validate
    paths = sorted(synthetic_data.rglob("*.wav"))

    def watched_validate(manifest, networks, plugins, recordings, observer):
        events.append({recording.path for recording in recordings})
        return validate(manifest, networks, plugins, recordings, observer)

    def watched_fit_final(self, networks, names, rows):
        events.append(len(set(self._corpus.recordings[rows])))
        fit_final(self, networks, names, rows)

    monkeypatch.setattr(run, "validate", watched_validate)
    monkeypatch.setattr(Stages, "fit_final", watched_fit_final)
    recipe = write_recipe(tmp_path, TINY)
    model = birdfuse.train(synthetic_data, tmp_path / "model", recipe=recipe, hold_out={content_hash(paths[0])})
    judged, learned = events
    assert paths[0] in judged
    assert model.manifest.validation.recordings == len(judged) == len(paths) - history(model).training_recordings > 1
    assert learned == len(paths) - 1
    assert set(model.manifest.trained_on) == set(map(content_hash, paths[1:]))


def test_a_model_with_nothing_new_to_validate_on_keeps_its_parents_threshold(synthetic_model, synthetic_data, tmp_path):
    parent = birdfuse.Model.load(shutil.copytree(synthetic_model, tmp_path / "parent"))
    heard = tuple(map(content_hash, synthetic_data.rglob("*.wav")))
    recipe = parent.manifest.recipe
    recipe = recipe.model_copy(update={"fitting": recipe.fitting.model_copy(update={"epochs": 1, "epoch_windows": 64})})
    birdfuse.Model.seal(parent.folder, parent.manifest.model_copy(update={"trained_on": heard, "threshold": 0.77}))
    manifest = birdfuse.train(synthetic_data, tmp_path / "child", recipe=recipe, start_from=parent.folder).manifest
    assert (manifest.validation.recordings, manifest.threshold) == (0, 0.77)


def test_timed_events_train_from_the_starter_with_its_licence_and_no_noise(tmp_path):
    rng, rows = np.random.default_rng(0), ["file,start_s,end_s,label"]
    (tmp_path / "data").mkdir()
    for number in range(8):
        calls = [(1, number % 2), (4, 2 if number == 0 else number % 2)]
        soundfile.write(tmp_path / "data" / f"{number}.wav", synthetic.soundscape(7, calls, rng), 48_000)
        rows += [f"{number}.wav,{start_s},{start_s + 1},{'ABC'[index]}" for start_s, index in calls]
    (tmp_path / "data" / "8.wav").write_text("no audio")
    (tmp_path / "data" / "labels.csv").write_text("\n".join(rows))
    recipe, listener = write_recipe(tmp_path, "fitting = { epochs = 4, head_epochs = 1, final_epochs = 1 }"), Listener()
    manifest = birdfuse.train(tmp_path / "data", tmp_path / "model", recipe=recipe, observer=listener).manifest
    starter = birdfuse.Model.load().manifest
    assert manifest.licence == starter.licence
    assert set(manifest.trained_on) > set(starter.trained_on)
    assert manifest.validation.cmap == 1
    assert "C" in manifest.thin_species
    for said in ("CC BY-NC-SA", "Grouping: ", "8.wav: left out", "rely on for C"):
        assert said in listener.notes


@pytest.mark.parametrize(
    ("window_s", "mode"),
    [(0.3, "fe-fuse"), *(pytest.param(window_s, "re-fuse", marks=pytest.mark.slow) for window_s in (0.1, 0.5))],
)
def test_the_paper_recipe_learns_with_small_images(synthetic_data, tmp_path, window_s, mode):
    fields = load_recipe("paper").model_dump()
    for channel in fields["channels"]:
        channel["parameters"] |= {"height": 32, "width": 16}
    fields["network"] |= {"stem_width": 8, "stages": [[8, 1], [16, 1]]}
    fields["fitting"] |= {"epochs": 40, "head_epochs": 60, "batch_size": 16, "learning_rate": 0.005}
    fields["fusion"]["mode"] = mode
    recipe = type(load_recipe()).model_validate(fields | {"window_s": window_s})
    model = birdfuse.train(sorted(synthetic_data.glob("Syn*")), tmp_path / "model", recipe=recipe)
    assert (model.manifest.hidden_classes, model.manifest.licence) == ((), "")
    assert model.manifest.validation.map >= 0.85
    for curve in history(model).curves:
        assert len(curve.loss) - 1 - np.argmin(curve.validation_loss) <= recipe.fitting.patience_epochs
