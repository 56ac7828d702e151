import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from typer.testing import CliRunner

from birdfuse.errors import DataError
from birdfuse.local import analyse, identify
from birdfuse.local.journal import JOURNAL_FILE
from birdfuse.models import bundle
from birdfuse.results import ResultOptions, Run, write_results
from birdfuse.results.clips import cut_clips
from birdfuse.results.tables import TABLES
from birdfuse_services.cli.main import app
from tests.local.scenes import NAMES, save, scene
from tests.model_service.models import model_with_swapped_species
from tests.results.runs import contents, rows

FILE = "20260501_040000.WAV"


@pytest.fixture
def cards(tmp_path):
    for species in range(3):
        save(tmp_path / f"cards/card{species}/{FILE}", scene(6, [(2, species)], seed=species))
    return tmp_path / "cards"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def command(*arguments, prelude="", **options):
    program = f"{prelude}\nfrom birdfuse_services.cli.main import main\nmain()"
    line = [sys.executable, "-c", program, "identify", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, **options)


def test_every_file_is_accounted_for_and_a_bad_one_fails_alone(cards, out, synthetic_model):
    (cards / "empty.wav").touch()
    (cards / "._hidden.wav").write_text("not audio")
    (cards / "short.wav").write_bytes((cards / "card0" / FILE).read_bytes()[:-50_000])
    heavy = "{'tensorflow', 'scipy', 'pandas', 'av', 'pyarrow'}"
    prelude = f"import atexit, sys; atexit.register(lambda: print('loaded', {heavy} & set(sys.modules)))"
    done = command(cards, "--out", out, "--model", synthetic_model, "--timezone", "UTC-4", prelude=prelude)
    assert done.returncode == 1
    assert "3 ok, 1 partial, 1 failed" in done.stdout
    assert "loaded set()" in done.stdout
    assert "failed: empty.wav: the file is empty" in done.stderr
    assert rows(out / "files.csv", "status") == ["ok", "ok", "ok", "failed", "partial"]
    found = rows(out / "detections.csv", "scientific_name", "site")
    assert found == [(NAMES[0], "card0"), (NAMES[1], "card1"), (NAMES[2], "card2"), (NAMES[0], "")]
    assert rows(out / "files.csv", "recorded_at")[0] == "2026-05-01T04:00:00-04:00"


def test_nothing_to_run_is_status_2_and_writes_nothing(tmp_path, out, synthetic_model):
    done = command(tmp_path, "--out", out, "--model", synthetic_model)
    assert (done.returncode, done.stderr) == (2, f"error: {tmp_path}: no audio files found\n")
    assert not out.exists()


def test_the_starter_model_states_its_limits(cards, out, synthetic_model, monkeypatch):
    monkeypatch.setattr(bundle, "STARTER_FOLDER", synthetic_model)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    done = CliRunner().invoke(app, ["identify", str(cards), "--out", str(out)])
    assert done.exit_code == 0
    assert all(words in done.output for words in ("only 4 birds of Puerto Rico", "non-commercial", "birdfuse train"))


def test_the_summary_iterates_over_typed_rows(cards, out, synthetic_model):
    states = []
    summary = identify(str(cards), str(out), model=str(synthetic_model), progress=states.append)
    assert (summary.files, summary.ok, summary.detections, summary.duration_s) == (3, 3, 3, 18)
    assert [(row.scientific_name, row.recorded_at.hour) for row in summary.iter_detections()] == [
        (name, 4) for name in NAMES[:3]
    ]
    assert [state.done for state in states] == [0, 1, 2, 3]
    assert states[-1].share == pytest.approx(1)


def test_rows_of_a_long_file_are_in_numeric_order(tmp_path, out, model):
    path = save(tmp_path / "long.wav", scene(125, [(9, 1), (20, 0), (102, 3), (119.7, 2)]))
    starts_s = [row.start_s for row in identify(path, out, model=model).iter_detections()]
    assert starts_s == pytest.approx([9, 20, 102, 119.7], abs=0.4)


def test_names_in_any_script_or_in_none(tmp_path, synthetic_model):
    root = tmp_path / os.fsdecode(b"\xff root")
    for name in ("鸟, ø.wav", os.fsdecode(b"caf\xe9.wav"), "cafe.wav"):
        save(root / name, scene(4, [(1, 0)]))
    model = shutil.copytree(synthetic_model, tmp_path / "模型 ø")
    for reused in (0, 3):
        summary = identify(root, root / "out", model=model, formats=["raven", "parquet"])
        assert (summary.reused, summary.notes) == (reused, [])
    assert [row.file for row in summary.iter_detections()] == [r"caf\xe9.wav", "cafe.wav", "鸟, ø.wav"]
    assert cut_clips(root / "out", tmp_path / "clips") == (3, 1, [])


def test_a_rerun_does_only_new_changed_and_failed_files(cards, out, model, tmp_path):
    (link := cards / "link.wav").symlink_to(tmp_path / "later.wav")
    assert identify(cards, out, model=model).failed == 1
    before = contents(out)
    assert identify(cards, out, model=model).reused == 3
    assert contents(out) == before
    save(link.readlink(), scene(2))
    save(cards / "card1" / FILE, scene(6, [(2, 3)]))
    shutil.rmtree(cards / "card2")
    summary = identify(cards, out, model=model)
    assert (summary.files, summary.reused, summary.failed, summary.analysed_s) == (3, 1, 0, 8)
    identify(cards, tmp_path / "fresh", model=model)
    assert contents(out) == contents(tmp_path / "fresh")
    assert (Path(summary.notes[0].partition("kept in ")[2]) / "detections.csv").read_bytes() == before["detections.csv"]


@pytest.mark.parametrize(
    ("options", "reused"),
    [
        ({"min_confidence": 0}, 3),
        ({"min_confidence": 0.25}, 3),
        ({"min_confidence": 0.97, "thresholds": {NAMES[0]: 0.3}}, 3),
        ({"species_list": NAMES[1:2], "timezone": "UTC"}, 3),
        ({"min_confidence": 0.01}, 0),
    ],
)
def test_new_options_give_what_the_pipeline_would(cards, out, model, tmp_path, options, reused):
    identify(cards, out, model=model, min_confidence=0.5)
    assert identify(cards, out, model=model, **{"min_confidence": 0.5} | options).reused == reused
    run = Run(manifest=model.manifest, runtime="", options=ResultOptions.gather(**{"min_confidence": 0.5} | options))
    files = [(name, cards / name) for name in sorted(contents(cards))]
    results = analyse(files, model, run.options.thresholds_for(model.manifest))
    write_results(results, tmp_path / "direct", run, lambda file: nullcontext(cards / file))
    assert all((out / name).read_bytes() == (tmp_path / "direct" / name).read_bytes() for name in TABLES)


def test_another_model_or_runtime_is_never_mixed_in_and_destroys_nothing(cards, out, model, tmp_path):
    identify(cards, out, model=model)
    first = contents(out)
    other = identify(cards, out, model=model_with_swapped_species(model.folder, tmp_path / "other"))
    assert other.reused == 0
    assert "another model" in other.notes[0]
    assert rows(out / "detections.csv", "scientific_name") != NAMES[:3]
    assert identify(cards, out, model=model, precision="float32").reused == 0
    assert json.loads((out / "run.json").read_text())["runtime"] == "onnx-float32"
    assert identify(cards, out, model=model).reused == 3
    assert contents(out) == first


def test_an_equal_name_size_and_time_on_another_card_is_another_file(cards, out, model):
    for card in range(2):
        os.utime(cards / f"card{card}" / FILE, (1, 1))
        summary = identify(cards / f"card{card}", out, model=model)
        assert [(row.file, row.scientific_name) for row in summary.iter_detections()] == [(FILE, NAMES[card])]
    assert identify(cards, out, model=model).reused == 2


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_goes_on(cards, out, model, stop, status):
    prelude = (
        "import os; from birdfuse_services.cli.commands.identify import _Display\n"
        f"_Display.show = lambda self, state: state.done == 2 and os.kill(os.getpid(), {int(stop)})"
    )
    done = command(cards, "--out", out, "--model", model.folder, prelude=prelude)
    assert (done.returncode, contents(out)) == (status, {})
    assert "Traceback" not in done.stderr
    summary = identify(cards, out, model=model)
    assert (summary.reused, summary.detections) == (2, 3)


def test_running_out_of_room_is_a_clear_error_that_keeps_the_work(cards, out, model):
    for number in range(20):
        os.link(cards / "card0" / FILE, cards / f"{number}.wav")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))  # noqa: E731
    done = command(cards, "--out", out, "--model", model.folder, preexec_fn=limit)
    assert (done.returncode, contents(out)) == (2, {})
    assert done.stderr.startswith(f"error: {out}: cannot write")
    summary = identify(cards, out, model=model)
    assert 0 < summary.reused < summary.detections == 23


def test_two_runs_on_one_folder_are_refused(cards, out, model):
    rivals = []

    def start_rival(state):
        if state.done == 1:
            rivals.append(command(cards, "--out", out, "--model", model.folder))

    assert identify(cards, out, model=model, progress=start_rival).ok == 3
    assert rivals[0].returncode == 2
    assert "another run is writing here" in rivals[0].stderr


def test_a_newer_or_damaged_journal_is_refused(cards, out, model):
    identify(cards, out, model=model)
    with closing(sqlite3.connect(out / JOURNAL_FILE)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(DataError, match="newer birdfuse"):
        identify(cards, out, model=model)
    (out / JOURNAL_FILE).write_text("junk" * 1000)
    with pytest.raises(DataError, match="damaged"):
        identify(cards, out, model=model)
