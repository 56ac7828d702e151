import hashlib

import pytest

from birdfuse.errors import DataError
from birdfuse.labels import content_hash, read_labels, read_noise

BLACKBIRD, WREN = "Turdus merula_Blackbird", "Troglodytes troglodytes_Wren"


def groups(recordings):
    members = {}
    for recording in recordings:
        members.setdefault(recording.group, set()).add(recording.path.stem)
    return sorted(sorted(stems) for stems in members.values())


@pytest.mark.parametrize(
    ("folder", "species"),
    [
        (BLACKBIRD, [("Turdus merula", "Blackbird")]),
        ("robin", [("robin", "")]),
        ("robin,wren", [("robin", ""), ("wren", "")]),
        (f"{BLACKBIRD}, {WREN}", [("Troglodytes troglodytes", "Wren"), ("Turdus merula", "Blackbird")]),
        ("Corvus corone_Crow, Carrion", [("Corvus corone", "Crow, Carrion")]),
        (
            f"Corvus corone_Crow,Carrion,{BLACKBIRD}",
            [("Corvus corone", "Crow,Carrion"), ("Turdus merula", "Blackbird")],
        ),
        ("Warbler, Yellow", [("Warbler, Yellow", "")]),
        ("Parus major, Pica pica", [("Parus major", ""), ("Pica pica", "")]),
        ("Turdus_merula", [("Turdus merula", "")]),
        ("Turdus_merula_Common Blackbird", [("Turdus merula", "Common Blackbird")]),
        ("great_spotted_woodpecker", [("great spotted woodpecker", "")]),
        ("Dog_Dog", [("Dog", "Dog")]),
        (f"train/{BLACKBIRD}/2024", [("Turdus merula", "Blackbird")]),
        ("train/robin", [("robin", "")]),
        ("robin/2024", [("robin", "")]),
        (f"{BLACKBIRD},Noise", [("Turdus merula", "Blackbird")]),
        *((name, []) for name in ("Noise", "background", "OTHER", "silence", "Noise_Noise")),
    ],
)
def test_folder_names(make, folder, species):
    labelled = read_labels([make(f"{folder}/a.WAV", f"{folder}/._a.wav", f"{folder}/notes.txt")])
    (recording,) = labelled.recordings
    assert [(one.scientific_name, one.common_name) for one in labelled.species] == species
    assert recording.species == tuple(name for name, _ in species)
    assert recording.exhaustive


def test_a_leading_dash_rules_out_that_species_alone(make):
    labelled = read_labels([make(f"-{BLACKBIRD}/a.wav")])
    (recording,) = labelled.recordings
    assert (recording.absent_species, recording.exhaustive, labelled.species) == (("Turdus merula",), False, ())


def test_spellings_of_one_species_are_one(make):
    root = make("x/turdus  MERULA/a.wav", f"y/{BLACKBIRD}/b.wav", "y/blackbird/c.wav")
    labelled = read_labels([root / "x", root / "y"])
    assert {recording.species for recording in labelled.recordings} == {("Turdus merula",)}
    assert [one.common_name for one in labelled.species] == ["Blackbird"]


def test_a_species_folder_may_be_given_itself_but_a_flat_folder_is_no_species(make):
    root = make(f"{BLACKBIRD}/a.wav", "recordings/b.wav")
    assert read_labels([root / BLACKBIRD]).recordings[0].species == ("Turdus merula",)
    with pytest.raises(DataError, match=r"(?s)recordings: no labelled recordings.*b\.wav"):
        read_labels([root / BLACKBIRD, root / "recordings"])


def test_loose_and_unknown_recordings_are_left_out_with_a_note(make):
    labelled = read_labels([make("robin/a.wav", "loose.wav", "Unknown/c.wav")])
    assert [recording.path.name for recording in labelled.recordings] == ["a.wav"]
    assert ["loose.wav" in note for note in labelled.notes] == [True, False]


@pytest.mark.parametrize(("name", "message"), [("absent", "no such folder"), ("a.wav", "no label by itself")])
def test_paths_that_are_not_data(make, name, message):
    with pytest.raises(DataError, match=message):
        read_labels([make("a.wav") / name])


def test_a_manifest_in_the_parent_groups_only_the_rows_under_data(make):
    manifest = (
        "path,group,background_species\ntrain/robin/a.wav,g1,Pica pica;ROBIN\nTRAIN\\wren\\b.wav,g1,\n"
        "test/robin/c.wav,g1,Parus major\nmore/robin/d.wav,g1,\n"
    )
    names = ("train/robin/a.wav", "train/wren/b.wav", "train/robin/c.wav", "test/robin/c.wav", "more/robin/d.wav")
    root = make(*names, tables={"manifest.csv": manifest})
    labelled = read_labels([root / "train", root / "more"])
    assert groups(labelled.recordings) == [["a", "b", "d"], ["c"]]
    assert [recording.background_species for recording in labelled.recordings] == [("Pica pica",), (), (), ()]
    assert f"3 by `group` in {root.name}/manifest.csv; 1 with each recording as its own" in labelled.grouping


def test_equal_ids_in_different_manifests_are_different_groups(make):
    tables = {"x/manifest.csv": "path,group\nrobin/a.wav,1", "y/manifest.csv": "path,group\nrobin/b.wav,1"}
    root = make("x/robin/a.wav", "y/robin/b.wav", tables=tables)
    assert groups(read_labels([root / "x", root / "y"]).recordings) == [["a"], ["b"]]


def test_links_are_judged_by_their_own_path(make):
    manifest = "path,group\ntrain/wren/a.wav,1\ntrain/wren/b.wav,1"
    root = make("store/robin/x.wav", "set/train/wren/b.wav", tables={"set/manifest.csv": manifest})
    (root / "set/train/wren/a.wav").symlink_to(root / "store/robin/x.wav")
    (root / "shortcut").symlink_to(root / "set/train")
    for data in ("set/train", "shortcut"):
        recordings = read_labels([root / data]).recordings
        assert (recordings[0].path, recordings[0].species) == (root / data / "wren/a.wav", ("wren",))
        assert groups(recordings) == [["a", "b"]]


def test_clips_of_one_recording_and_copies_share_a_group(make):
    clips = ["0.912_1_dawn_1_3.00s_6.00s", "0.500_2_dawn_1_9.0s_12.0s", "0.700_1_dawn_2_3.00s_6.00s"]
    names = [f"robin/{clips[0]}.wav", f"wren/{clips[1]}.wav", f"wren/{clips[2]}.wav", "robin/XC12_0.wav"]
    root = make(*names, "wren/XC12_1.wav", "robin/1.wav", "wren/1.wav", tables={"wren/copy.wav": "robin/1.wav"})
    expected = [sorted(clips[:2]), [clips[2]], ["1"], ["1", "copy"], ["XC12_0", "XC12_1"]]
    assert groups(read_labels([root]).recordings) == expected


def test_noise_is_grouped_by_group_then_source_then_file(make):
    manifest = "path,group,source_recording_id\nn/a.wav,g,1\nn/robin/b.wav,g,2\nn/c.wav,,3\nn/d.wav,,3"
    root = make("n/a.wav", "n/robin/b.wav", "n/c.wav", "n/d.wav", "n/e.wav", tables={"manifest.csv": manifest})
    noise = read_noise(root / "n")
    assert groups(noise) == [["a", "b"], ["c", "d"], ["e"]]
    assert all(recording.exhaustive and not recording.present_species for recording in noise)
    with pytest.raises(DataError, match="not a folder with recordings"):
        read_noise(root / "absent")


def test_content_hash(make):
    assert content_hash(make("a.wav") / "a.wav") == hashlib.sha256(b"a.wav").hexdigest()[:32]
