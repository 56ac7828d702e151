import os
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from birdfuse.errors import DataError
from birdfuse.labels import read_labels
from birdfuse.species import Species

LABELS = "file,start_s,end_s,label\n"
RAVEN = "Selection\tView\tBegin Time (s)\tEnd Time (s)\tSpecies\n"
BIRDNET = (
    "Selection\tBegin Time (s)\tEnd Time (s)\tCommon Name\tSpecies Code\tConfidence\tBegin Path\tFile Offset (s)\n"
)
VERDICTS = "file,start_s,end_s,scientific_name,confidence,verdict,root,model\n"


def said(root, *names):
    """Each recording's species, then its events."""
    return {
        one.path.relative_to(root).as_posix(): [
            *one.species,
            *((event.start_s, event.end_s, event.scientific_name) for event in one.events),
        ]
        for one in read_labels([root / name for name in names or [""]]).recordings
    }


@pytest.mark.parametrize("data", ["", "labels.csv"])
def test_labels_csv_makes_unlisted_recordings_non_events(make, data):
    rows = "A.wav,1,2,Pica pica_Magpie\na,0,1,?\nb.wav,,,pica pica\nc.wav,0,5,noise\n"
    root = make("a.flac", "site/b.wav", "c.wav", "site/d.wav", tables={"labels.csv": LABELS + rows})
    expected = {
        "a.flac": [(0, 1, None), (1, 2, "Pica pica")],
        "site/b.wav": ["Pica pica"],
        "c.wav": [],
        "site/d.wav": [],
    }
    assert said(root, data) == expected


def test_a_misspelt_file_name_never_turns_a_bird_into_a_negative(make):
    root = make("a.wav", "007.wav", tables={"labels.csv": LABELS + "a.wav,0,1,wren\n7.wav,0,1,wren\n"})
    assert list(said(root)) == ["a.wav"]
    missing, unlisted = read_labels([root]).notes
    assert "7.wav (in labels.csv)" in missing
    assert "007.wav" in unlisted


def test_a_table_by_another_name_says_nothing_of_unlisted_recordings(make):
    root = make("a.wav", "b.wav", tables={"mine.csv": LABELS + "a.wav,0,1,wren\n"})
    assert said(root, "mine.csv") == said(root) == {"a.wav": [(0, 1, "wren")]}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("labels.csv", LABELS + "x/a.wav,2,1,wren", "line 2: the end, 1, is before the start, 2"),
        ("labels.csv", LABELS + "a.wav,1,2,wren", "'a.wav' could be .*x/a.wav or .*y/a.wav"),
        ("labels.csv", LABELS + "/A/b.wav,1,2,wren\n/B/b.wav,1,2,wren", "listed in two folders"),
        ("labels.csv", "file,label\nb.wav,wren", "column for start"),
        ("b.selections.txt", "Selection\tBegin Time (s)\tEnd Time (s)\n1\t0\t1", "no column names the species"),
        ("all.txt", BIRDNET + "1\t0\t3\tA\ta\t1\tb.wav\t0\n2\t9\t12\tA\ta\t1\tx/a.wav\t", r"Offset \(s\) is empty"),
        ("b.txt", "0\t1\twren\nsoon\t2\twren", "line 2: start 'soon' is not a number"),
        ("v.csv", VERDICTS + "b.wav,0,1,wren,0.5,rigth,,m", "line 2: the verdict is 'rigth'"),
        ("z.selections.txt", RAVEN + "1\tS\t0\t1\twren", "no labelled recordings"),
    ],
)
def test_faults(make, name, text, message):
    with pytest.raises(DataError, match=message):
        read_labels([make("x/a.wav", "y/a.wav", "b.wav", tables={name: text})])


def test_raven_tables(make):
    rows = "1\tWaveform 1\t1\t2\tGWWA_song\n1\tSpectrogram 1\t1\t2\tGWWA_song\n2\tS\t3\t4\tGWWA_call\n3\tS\t5\t6\n"
    tables = {"tables/x/a.1.Table.1.selections.txt": RAVEN + rows, "tables/y/a.1.Table.1.selections.txt": RAVEN}
    root = make("wav/x/a.1.wav", "wav/y/a.1.wav", "wav/x/a.wav", tables=tables)
    assert said(root) == {"wav/x/a.1.wav": [(1, 2, "GWWA"), (3, 4, "GWWA"), (5, 6, None)], "wav/y/a.1.wav": []}
    (note,) = read_labels([root]).notes
    assert "no table" in note
    assert "x/a.wav" in note


def test_a_combined_birdnet_table_uses_file_offsets_and_drops_nocall(make):
    rows = (
        "1\t0\t3\tnocall\tnocall\t1.0\tD:\\cards\\x\\a.wav\t0\n2\t63\t66\tMagpie\teurmag\t0.8\tD:\\cards\\y\\a.wav\t3\n"
    )
    root = make("x/a.wav", "y/a.wav", "Pica pica_Magpie/c.wav", tables={"BirdNET_SelectionTable.txt": BIRDNET + rows})
    assert said(root) == {"x/a.wav": [], "y/a.wav": [(3, 6, "Pica pica")], "Pica pica_Magpie/c.wav": ["Pica pica"]}
    assert "classifier's scores" in read_labels([root]).notes[0]


def test_birdnet_results_yield_to_what_a_person_said(make):
    guess = "0\t3\tParus major, Great Tit\t0.4\n"
    tables = {"Pica pica_Magpie/a.BirdNET.results.txt": guess, "b.BirdNET.results.txt": guess, "b.txt": "1\t2\twren"}
    root = make("Pica pica_Magpie/a.wav", "b.wav", tables=tables)
    assert said(root) == {"Pica pica_Magpie/a.wav": ["Pica pica"], "b.wav": [(1, 2, "wren")]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "1.500000\t2.000000\tPica pica\r\n"),
        ("a_label.txt", "1,5\t2,0\tPica pica\n\\\t300,5\t4000,0\n"),
        ("a.wav.txt", "Dawn survey\n\n1.5\t2\tPica pica\n"),
        ("a.BirdNET.results.txt", "1.5\t2\tPica pica, Magpie, Eurasian\t0.9\n0\t3\tnocall\t1.0\n"),
        ("a.BirdNET.results.txt", "1.5\t2\tPica pica_Eurasian Magpie\t0.9\n"),
    ],
)
def test_audacity_dialects(make, name, text):
    root = make("a.wav", "b.wav", tables={name: text, "b.txt": "", "README.txt": "Labelled at dawn."})
    assert said(root) == said(root, name) == {"a.wav": [(1.5, 2, "Pica pica")]}


@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck), database=None)
@given(st.sets(st.tuples(st.integers(0, 10**6), st.integers(0, 999), st.sampled_from(["Pica pica", "ø"])), min_size=1))
def test_every_timed_format_gives_back_the_same_events(make, spans):
    events = sorted((start / 100, (start + length) / 100, name) for start, length, name in spans)
    layouts = {"labels.csv": (LABELS, "a.wav,{},{},{}\n"), "a.selections.txt": (RAVEN, "1\tS\t{}\t{}\t{}\n")}
    for name, (header, line) in {**layouts, "a.txt": ("", "{}\t{}\t{}\n")}.items():
        root = make("a.wav", tables={name: header + "".join(line.format(*event) for event in events)})
        assert said(root, name) == {"a.wav": events}


def test_birdclef_metadata(make):
    table = (
        "primary_label,secondary_labels,scientific_name,common_name,author,filename\n"
        "mag,\"['tit', 'zzz']\",Pica pica,Magpie,R1,mag/XC1.ogg\ntit,[''],Parus major,Great Tit,R1,XC2.ogg\n"
    )
    root = make("audio/mag/XC1.ogg", "audio/tit/XC2.ogg", "soundscapes/s.ogg", tables={"train_metadata.csv": table})
    magpie, tit = read_labels([root]).recordings
    assert (magpie.species, magpie.background_species) == (("Pica pica",), ("Parus major", "zzz"))
    assert (tit.species, tit.background_species, tit.group) == (("Parus major",), (), magpie.group)


def test_xeno_canto_metadata(make):
    table = (
        "id;gen;sp;en;rec;date;also;file-name\n1;Pica;pica;Magpie;R1;2020-01-01;['Parus major'];x.mp3\n"
        "12;Pica;pica;Magpie;R1;2020-01-02;[];old.mp3\n3;Mystery;mystery;Identity unknown;R1;;[];y.mp3\n"
    )
    labelled = read_labels([make("XC1 - Magpie.mp3", "old.mp3", "3.mp3", tables={"xc.csv": table})])
    first, second = labelled.recordings
    assert (first.species, first.background_species, second.path.name) == (("Pica pica",), ("Parus major",), "old.mp3")
    assert first.group != second.group
    assert "XC3" in labelled.notes[0]


def test_verdicts_are_examples_and_hard_negatives(make, tmp_path):
    rows = (
        f"'=a.wav,0,1,Pica pica,0.9,right,{tmp_path / 'cards'},m\n"
        f"'=a.wav,5,6,Pica pica,0.9,wrong,{tmp_path / 'cards'},m\n"
        "b.wav,0,1,Pica pica,0.9,right,/moved,m\nb.wav,0,1,Pica pica,0.9,wrong,,m\nb.wav,2,3,Pica pica,0.9,,,m\n"
        "gone.wav,0,1,Pica pica,0.9,right,,m\n"
    )
    make("cards/=a.wav", "out/b.wav", "out/site/unreviewed.wav", tables={"out/verdicts.csv": VERDICTS + rows})
    for data in ("out/verdicts.csv", "out"):
        labelled = read_labels([tmp_path / data])
        first, second = labelled.recordings
        assert [(event.start_s, event.present) for event in first.events] == [(0, True), (5, False)]
        assert [event.scientific_name for event in second.events] == [None]
        assert (first.exhaustive, second.exhaustive) == (False, False)
        assert "gone.wav" in labelled.notes[0]


@pytest.mark.parametrize(
    ("table", "recording", "events", "first"),
    [
        ("Recording_1_Segment_01.Table.1.selections.txt", "Recording_1_Segment_01.wav", 0, None),
        ("Recording_1_Segment_04.Table.1.selections.txt", "Recording_1_Segment_04.wav", 141, "EATO"),
        ("13738.Table.1.selections.txt", "13738.mp3", 8, "GWWA"),
        ("MSD-0003_20180427_2minstart00.Table.1.selections.txt", "MSD-0003_20180427_2minstart00.wav", 10, "EATO"),
        ("canary.audacity.txt", "canary.wav", 19, "B1"),
        ("cold_forest_daylight_label.txt", "cold_forest_daylight.wav", 160, "1"),
        ("soundscape.BirdNET.results.txt", "soundscape.wav", 33, "Baeolophus bicolor"),
        ("soundscape_de.BirdNET.selection.table.txt", "soundscape_de.wav", 33, "amegfi"),
        ("soundscape_r.BirdNET.results.csv", "example/soundscape.wav", 33, "Baeolophus bicolor"),
        ("birdclef2022_train_metadata_head.csv", "train_audio/afrsil1/XC175522.ogg", 0, "Euodice cantans"),
        ("xc_metadata_head.csv", "XC468022.mp3", 0, "Acrocephalus schoenobaenus"),
    ],
)
def test_real_tables(make, shared_data, table, recording, events, first):
    root = make(recording)
    (found,) = read_labels([root / shutil.copy(shared_data / "label-files" / table, root)]).recordings
    assert (len(found.events), min(found.present_species, default=None)) == (events, first)


@pytest.mark.parametrize(
    "table", [VERDICTS + "caf\\xe9.wav,0,1,wren,0.9,right,,m\n", LABELS + "caf\\xe9.wav,0,1,wren\n"]
)
def test_names_that_are_not_utf8_are_found_as_our_tables_spell_them(tmp_path, table):
    (folder := tmp_path / os.fsdecode(b"\xff")).mkdir()
    (folder / (name := os.fsdecode(b"caf\xe9.wav"))).write_text("a")
    (folder / "t.csv").write_text(table)
    (folder / "manifest.csv").write_text("path,group\ncaf\\xe9.wav,may\n")
    assert said(folder, "t.csv") == {name: [(0, 1, "wren")]}
    assert read_labels([folder / "t.csv"]).grouping.endswith("\\xff/manifest.csv")


def test_a_label_with_one_name_of_a_known_species_gets_the_other(make):
    rows = "a.wav,0,1,magpie\na.wav,1,2,Parus major\na.wav,2,3,Robin\na.wav,3,4,Turdus migratorius_Robin\n"
    labels = ("Pica pica_Magpie", "Parus major_Great Tit", "Erithacus rubecula_Robin", "Bubo bubo_Eagle-Owl")
    known = list(map(Species.from_label, labels))
    labelled = read_labels([make("a.wav", tables={"labels.csv": LABELS + rows})], known)
    assert labelled.species == (known[1], known[0], Species.from_label("Turdus migratorius_Robin"))
    make(tables={"labels.csv": LABELS + "a.wav,0,1,Pica pica_Urraca\n"})
    assert read_labels([make()], known).species[0].common_name == "Urraca"


def test_our_own_audacity_export_yields_to_a_persons_labels(make):
    guesses = {f"results/audacity/{name}.wav.labels.txt": "5\t6\towl\n" for name in "ab"}
    root = make("a.wav", "b.wav", tables={"a.txt": "0\t1\twren\n", "results/run.json": "{}", **guesses})
    assert said(root) == {"a.wav": [(0, 1, "wren")], "b.wav": [(5, 6, "owl")]}
    assert "check them first (1)" in read_labels([root]).notes[0]
