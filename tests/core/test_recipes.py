import pytest
from hypothesis import given
from hypothesis import strategies as st

from birdfuse.errors import DataError
from birdfuse.recipes import load_recipe


def test_the_paper_recipe_has_table_3s_settings():
    recipe = load_recipe("paper")
    fitting = recipe.fitting
    assert (fitting.batch_size, fitting.learning_rate, fitting.epochs, fitting.from_starter) == (50, 0.001, 100, False)
    assert (recipe.rate_hz, recipe.pre_emphasis, recipe.window_samples, recipe.augmentation) == (
        44_100,
        0.95,
        13_230,
        None,
    )


def test_a_file_changes_only_what_it_names(tmp_path):
    path = tmp_path / "short.toml"
    path.write_bytes(b'\xef\xbb\xbfbase = "paper"\r\nwindow_s = 0.1\r\n[fusion]\r\nmode = "fe-fuse"\r\n')
    paper = load_recipe("paper")
    fusion = paper.fusion.model_copy(update={"mode": "fe-fuse"})
    assert load_recipe(path) == paper.model_copy(update={"name": "short", "window_s": 0.1, "fusion": fusion})


def test_another_kind_of_segmenter_replaces_the_whole_table(tmp_path):
    path = tmp_path / "r.toml"
    path.write_text('[segmenter]\nkind = "energy"\nframe_s = 0.05\noverlap = 0.3\nshare_of_peak = 0.5')
    assert load_recipe(path).segmenter == load_recipe("paper").segmenter


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"windw_s = 1", "windw_s: Extra inputs"),
        (b"window_s = nan", "window_s"),
        (b"[fitting]\nepochs = 0", "fitting.epochs"),
        (b'base = "fast"', "default, paper"),
        (b'channels = [{plugin = "mel"}, {plugin = "mel"}]', "one channel only"),
        (b"window_s = 0,3", "line 1"),
        ("window_s = 1".encode("utf-16"), "UTF-8"),
        (b"a = " + b"[" * 20_000, "TOML"),
        (b"#" * 70_000, "at most"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(DataError, match=f"bad.toml: .*{cause}"):
        load_recipe(tmp_path / "bad.toml")


@given(
    st.sampled_from(["base", "fitting", "segmenter", "channels", "network.stages", "segmenter.kind", "window_s"]),
    st.sampled_from(["-1", '"x"', "[]", "[[]]", "{ kind = [] }", "false", "2020-01-01"]),
)
def test_a_value_of_the_wrong_kind_is_a_data_error(tmp_path_factory, key, value):
    path = tmp_path_factory.getbasetemp() / "wrong.toml"
    path.write_text(f"{key} = {value}")
    with pytest.raises(DataError, match=r"wrong\.toml"):
        load_recipe(path)
