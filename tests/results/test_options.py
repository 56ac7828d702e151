import pytest

from birdfuse.errors import DataError
from birdfuse.results import ResultOptions, Site
from birdfuse.results.options import MAX_NAMES, NEVER
from tests.results.runs import MANIFEST


@pytest.mark.parametrize(
    "text",
    [
        " Parus major_Great Tit \r\n\r\nDodo\r\n",
        "\ufeffPARUS  MAJOR\nDodo",
        "great tit\nDodo",
        "Parus_major\nDodo",
        "Renamed major_Great Tit\nDodo",
        "Scientific name,Notes\nParus major,common\nDodo,",
    ],
)
def test_a_species_list_matches_names_as_people_write_them(tmp_path, text):
    (path := tmp_path / "list.txt").write_text(text, "utf-8")
    options = ResultOptions.gather(species_list=path, min_confidence=0.4)
    assert options.thresholds_for(MANIFEST) == [NEVER, 0.4, NEVER]
    assert options.unmatched(MANIFEST) == ["Dodo"]
    assert "'Dodo'" in options.check(MANIFEST)[0]


def test_a_list_that_would_report_nothing_is_refused(tmp_path):
    with pytest.raises(DataError, match="knows no species on the list"):
        ResultOptions(species=["Dodo"]).check(MANIFEST)
    (path := tmp_path / "list.txt").write_text("\n")
    with pytest.raises(DataError, match="is empty"):
        ResultOptions.gather(species_list=path)


def test_a_species_own_threshold_comes_first_and_must_be_for_this_model(tmp_path):
    (path := tmp_path / "thresholds.csv").write_text("scientific_name,threshold,model\nFROG,0.8,abc\nDodo,0.1,abc\n")
    options = ResultOptions.gather(thresholds=path, fingerprint="abc")
    assert options.thresholds_for(MANIFEST) == [MANIFEST.threshold, MANIFEST.threshold, 0.8]
    assert options.unmatched(MANIFEST) == ["Dodo"]
    with pytest.raises(DataError, match="for model abc"):
        ResultOptions.gather(thresholds=path, fingerprint="other")


def test_options_survive_json():
    options = ResultOptions.gather(
        thresholds={"frog": 0.5}, formats=["Raven,parquet", "raven"], timezone="+5:30", sites=[Site(site="a")]
    )
    assert options.formats == ("parquet", "raven")
    assert ResultOptions.model_validate_json(options.model_dump_json()) == options


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"min_confidence": 80}, "min_confidence"),
        ({"min_confidence": float("nan")}, "min_confidence"),
        ({"formats": ["xlsx"]}, "choose from raven"),
        ({"species_list": ["a"] * (MAX_NAMES + 1)}, "at most"),
        ({"sites": "absent.csv"}, "absent.csv"),
    ],
)
def test_bad_options_are_refused(given, cause):
    with pytest.raises(DataError, match=cause):
        ResultOptions.gather(**given)


@pytest.mark.parametrize("option", ["species_list", "thresholds", "sites"])
def test_a_missing_file_is_named(tmp_path, option):
    with pytest.raises(DataError, match=r"gone\.csv: No such file"):
        ResultOptions.gather(**{option: tmp_path / "gone.csv"})
