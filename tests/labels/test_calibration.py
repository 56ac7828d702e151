from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import quad
from typer.testing import CliRunner

from birdfuse.calibration import calibrate, read_thresholds, shows_precision, verdicts_needed
from birdfuse.errors import DataError
from birdfuse.labels.verdicts import Verdict
from birdfuse_services.cli.commands.calibrate import app

HEADER = "file,start_s,end_s,scientific_name,confidence,verdict,root,model\n"


def one_species(confidences, rights, precision=0.9):
    pairs = zip(confidences, rights, strict=True)
    verdicts = [Verdict(Path("v.csv"), "", "a.wav", 0, 1, "wren", score, bool(right), "m") for score, right in pairs]
    return calibrate(verdicts, precision)[0]


def ranked(rights):
    return one_species(np.linspace(1, 0.01, len(rights)).tolist(), rights)


def test_the_evidence_agrees_with_numerical_integration():
    for right in range(10, 130, 7):
        for wrong in range(5):
            area, _ = quad(lambda p, r=right, w=wrong: (p / 0.9) ** r * ((1 - p) / 0.1) ** w, 0.9, 1)
            assert shows_precision(right, wrong, 0.9, 0.9) == (area / 0.1 >= 10)


@pytest.mark.parametrize(
    ("rights", "status", "judged"),
    [
        ([1] * 10, "too few", 10),
        ([1] * 33, "too few", 33),
        ([1] * 34, "ok", 34),
        ([1] * 60 + [0] * 40, "ok", 61),
        ([1, 0] + [1] * 98, "ok", 100),
        ([1] * 20 + [0] * 20, "too few", 20),
        ([0, 1] * 20, "not reached", 10),
        ([1, 0] * 3, "too few", 3),
        ([0, 1, 1, 1, 1, 1] * 200, "not reached", 300),
    ],
)
def test_statuses(rights, status, judged):
    result = ranked(rights)
    assert (result.status, result.judged, result.right) == (status, judged, sum(rights[:judged]))
    assert result.threshold == (np.linspace(1, 0.01, len(rights))[judged - 1] if status == "ok" else None)


def test_equal_confidences_stand_or_fall_together():
    assert one_species([0.9] * 80, [1] * 50 + [0] * 30).status == "not reached"


@pytest.mark.parametrize(("low", "high", "least_found"), [(0.895, 0.895, 0), (0.7, 1, 0), (0.2, 2, 0.8)])
def test_a_threshold_rarely_falls_short_of_its_precision(low, high, least_found):
    """The chance of being right runs from `low` at confidence 0 to `high` at 1, and stops at 1."""
    random, grid = np.random.default_rng(0), np.linspace(0, 1, 1001)
    chance = np.minimum(1, low + (high - low) * grid)
    true_precisions = []
    for _ in range(100):
        drawn = random.integers(len(grid), size=120)
        result = one_species(grid[drawn].tolist(), random.random(120) < chance[drawn])
        if result.threshold is not None:
            true_precisions.append(chance[grid >= result.threshold].mean())
    assert sum(precision < 0.9 for precision in true_precisions) <= 10
    assert len(true_precisions) >= 100 * least_found


def test_a_lower_precision_needs_fewer_verdicts():
    assert [verdicts_needed(precision, 0.9) for precision in (0.8, 0.9, 0.95)] == [16, 34, 71]


def run(root, *arguments):
    return CliRunner().invoke(app, [str(root / "v.csv"), *map(str, arguments)], catch_exceptions=False)


def test_the_command_writes_what_identify_reads(make):
    rows = "".join(f"a.wav,{i},{i + 1},'=wren,0.{50 + i},right,,m\n" for i in range(40))
    rows += "a.wav,0,1,[owl],0.9,right,,m\n" * 40 + "b.wav,0,1,[owl],0.9,right,,m\nb.wav,0,1,[owl],0.9,wrong,,m\n"
    root = make(tables={"v.csv": HEADER + rows})
    output = run(root, "--out", root / "t.csv").output
    assert read_thresholds(root / "t.csv", "m") == {"=wren": 0.5}
    assert "\n'=wren," in (root / "t.csv").read_text()
    for words in ("[owl]", "1 of the top 1 right; needs 33 more", "both right and wrong (1)", "1 of 2 species"):
        assert words in output
    with pytest.raises(DataError, match="for model m, not other"):
        read_thresholds(root / "t.csv", "other")


@pytest.mark.parametrize(
    ("rows", "out", "precision", "message"),
    [
        ("a.wav,0,1,wren,0.9,right,,m\na.wav,0,1,owl,0.9,right,,n\n", "t.csv", 0.9, "different models"),
        ("a.wav,0,1,wren,0.9,,,m\n", "t.csv", 0.9, "no verdicts"),
        ("a.wav,0,1,wren,90,right,,m\n", "t.csv", 0.9, "line 2: confidence '90' is above 1"),
        ("a.wav,0,1,wren,0.9,right,,m\n", "t.csv", 90, "precision must be"),
        ("a.wav,0,1,wren,0.9,right,,m\n", "v.csv", 0.9, "not a table of thresholds"),
    ],
)
def test_refusals_write_nothing(make, rows, out, precision, message):
    root = make(tables={"v.csv": HEADER + rows})
    with pytest.raises(DataError, match=message):
        run(root, "--out", root / out, "--precision", precision)
    assert [path.read_text() for path in root.iterdir()] == [HEADER + rows]


@pytest.mark.parametrize(
    ("rows", "message"),
    [("wren;50;1", "above 1"), ("wren;0,5;1\nWren;0,6;1", "another threshold"), ("wren;0,5;2", "newer birdfuse")],
)
def test_bad_thresholds(make, rows, message):
    with pytest.raises(DataError, match=message):
        read_thresholds(make(tables={"t.csv": f"Species;Threshold;format_version\n{rows}"}) / "t.csv")


def test_only_a_table_of_thresholds_is_replaced_and_names_do_not_steer_the_terminal(make):
    tables = {"v.csv": HEADER + "a.wav,0,1,\x1b]0;wren,0.9,right,,m\n", "t.csv": "species,threshold\nowl,0.5\n"}
    root = make(tables=tables | {"labels.csv": "file,start_s,end_s,label\n"})
    with pytest.raises(DataError, match="not a table of thresholds"):
        run(root, "--out", root / "labels.csv")
    assert "\\x1b]0;wren" in run(root, "--out", root / "t.csv").output
    assert read_thresholds(root / "t.csv") == {}
