import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from birdfuse import synthetic
from birdfuse.local import analyse, analysis, worker
from tests.local.scenes import NAMES, RATE_HZ, Trap, save, scene, wait_until


@pytest.fixture
def hear(model, tmp_path):
    """Give each sound's bouts as `(synthetic species, start_s, end_s)`, and its scores in the synthetic order."""
    known = [species.scientific_name for species in model.manifest.species]

    def hear(*sounds):
        files = [(f"{n}.wav", save(tmp_path / f"{n}.wav", sound)) for n, sound in enumerate(sounds)]
        for result in analyse(files, model):
            assert result.status == "ok"
            bouts = [(NAMES.index(known[bout.species]), bout.start_s, bout.end_s) for bout in result.detections]
            yield bouts, [result.scores[known.index(name)] for name in NAMES]

    return hear


@pytest.fixture
def in_workers(monkeypatch):
    monkeypatch.setattr(analysis, "SMALL_RUN_FILES", 0)


def test_results_do_not_depend_on_shards_workers_or_how_they_start(model, tmp_path, monkeypatch):
    sound = scene(45, [(9.6, 0), (19.9, 1), (21, 1), (29.5, 2), (39.99, 3)])
    files = [(name, save(tmp_path / name, sound)) for name in ("z.wav", "a.flac", "m.mp3")]
    thresholds = [0] * len(NAMES)
    whole = list(analyse(files, model, thresholds, workers=1, shard_s=600))
    assert [result.file for result in whole] == ["z.wav", "a.flac", "m.mp3"]
    assert all(len(result.detections) >= 4 for result in whole)
    assert list(analyse(files, model, thresholds, workers=3, shard_s=10)) == whole
    monkeypatch.setattr(analysis, "SMALL_RUN_FILES", 0)
    monkeypatch.setattr(worker, "can_fork", lambda: False)
    assert list(analyse(files, model, thresholds, workers=2, shard_s=20)) == whole


@pytest.mark.parametrize("duration_s", [5, 10, 10.2, 60.05])
def test_a_call_at_the_very_end_is_found(hear, duration_s):
    sound, call = scene(duration_s), synthetic.song(2, np.random.default_rng(0), RATE_HZ)[-RATE_HZ // 3 :]
    sound[-len(call) :] += 0.2 * call
    (([(species, _, end_s)], _),) = hear(sound)
    assert species == 2
    assert duration_s - 0.3 <= end_s <= duration_s


def test_digital_silence_gives_no_detection_and_no_nan(hear):
    for bouts, scores in hear(np.zeros(25 * RATE_HZ), np.zeros(5), np.pad(scene(5), 5 * RATE_HZ)):
        assert not bouts
        assert all(0 <= score < 0.2 for score in scores)


def test_one_clear_call_in_long_rain_is_reported_at_its_time(hear):
    (([(species, start_s, end_s)], scores),) = hear(scene(900, [(754.3, 1)]))
    assert (species, np.argmax(scores)) == (1, 1)
    assert 754 <= start_s < end_s <= 755.8


def test_two_species_may_overlap(hear):
    ((bouts, _),) = hear(scene(10, [(3, 0), (4, 0), (3.3, 3), (4.4, 3)]))
    (first, first_start_s, first_end_s), (second, second_start_s, second_end_s) = sorted(bouts)
    assert (first, second) == (0, 3)
    assert max(first_start_s, second_start_s) < min(first_end_s, second_end_s)


def test_a_score_does_not_fall_with_length_or_company(hear):
    short = scene(10, [(3, 0)])
    company = scene(60, [(start_s, 1) for start_s in range(2, 58, 3)], seed=1)
    alone, longer, joined = (scores for _, scores in hear(short, np.r_[short, scene(120)], np.r_[short, company]))
    assert 0.5 < alone[0] <= min(longer[0], joined[0])
    assert joined[1] > 0.5


def test_only_the_guilty_file_fails(model, tmp_path, in_workers):
    names = [f"{n}.wav" for n in range(12)]
    names[3], names[6], names[7], names[9] = "raises.wav", "kills.wav", "kills_once.wav", "kills_late.wav"
    files = [(name, Trap(save(tmp_path / name, scene(35 if "late" in name else 1)))) for name in names]
    results = list(analyse(files, model, workers=2, shard_s=10))
    assert [result.file for result in results] == names
    causes = {result.file: result.message for result in results if result.status != "ok"}
    assert causes == {
        "raises.wav": "unexpected fault: ZeroDivisionError('surprise')",
        "kills.wav": "the worker process died twice on this file (Killed)",
        "kills_late.wav": "the worker process died twice on this file (Killed)",
    }


def test_files_are_taken_lazily_and_workers_end_with_the_iterator(model, tmp_path, in_workers):
    path, taken = Trap(save(tmp_path / "a.wav", scene(1))), []
    results = analyse(((taken.append(n) or f"{n}.wav", path) for n in range(10**6)), model, workers=1)
    assert next(results).status == "ok"
    results.close()
    assert len(taken) < 1000
    assert not is_running(Path(f"{path}.opened").read_text().split()[0])


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("prelude", ["", "import threading; threading.Timer(600, print).start()"])
def test_a_busy_worker_dies_with_its_parent_whose_script_has_no_main_guard(synthetic_model, tmp_path, prelude):
    path = save(tmp_path / "hangs.wav", np.zeros(100 * RATE_HZ))
    (script := tmp_path / "script.py").write_text(
        f"{prelude}\nfrom birdfuse.local import analyse\nfrom birdfuse.models import Model\n"
        "from tests.local.scenes import Trap\nprint('begun', flush=True)\n"
        f"list(analyse([('a.wav', Trap({str(path)!r}))], Model.load({str(synthetic_model)!r}), workers=1))"
    )
    marks, environment = Path(f"{path}.opened"), os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen([sys.executable, script], env=environment, stdout=subprocess.PIPE) as parent:
        try:
            wait_until(lambda: marks.exists() and marks.read_text())
        finally:
            parent.kill()
        pid = int(marks.read_text())
        assert pid != parent.pid
        wait_until(lambda: not is_running(pid))
        assert parent.stdout.read() == b"begun\n"
