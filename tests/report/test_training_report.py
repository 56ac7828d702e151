import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.report import made_up_manifest, numbered_species
from birdfuse.models.history import FUSION, ChannelFigures, Curve, History
from birdfuse.models.manifest import Figures, SpeciesFigures
from birdfuse.results.report import write_training_report
from tests.report.reports import table_of

pytestmark = pytest.mark.slow


def open_report(page, folder, confusion, validation=None, curves=(), channels=()):
    manifest = made_up_manifest(numbered_species(len(confusion) - 1))
    changes = {"validation": validation or manifest.validation, "thin_species": ("Avis species1",)}
    history = History(
        curves=curves,
        channels=channels,
        confusion=confusion,
        grouping="by <b>outing</b>",
        training_recordings=9,
        training_windows=900,
    )
    write_training_report(folder / "report.html", manifest.model_copy(update=changes), history)
    page.goto((folder / "report.html").as_uri())


def test_it_shows_curves_channels_species_and_confusion(page, tmp_path):
    species = [
        SpeciesFigures(
            scientific_name=f"Avis species{at}",
            recordings=4,
            average_precision=mean,
            accuracy=1,
            precision=sure,
            recall=0.75,
        )
        for at, mean, sure in [(1, 0.4, None), (0, 0.9, 0.6)]
    ]
    open_report(
        page,
        tmp_path,
        [[3, 0, 1], [2, 1, 1], [0, 0, 5]],
        Figures(recordings=13, map=0.5, cmap=0.65, species=species),
        [
            Curve(name="mel", loss=[0.9, 0.3], validation_loss=[0.8, 0.5], validation_accuracy=[0.2, 0.7]),
            Curve(name=FUSION, loss=[0.2], validation_loss=[0.4], validation_accuracy=[0.8]),
        ],
        [
            ChannelFigures(name="mel", map=0.4, cmap=0.6, fusion_weight=1),
            ChannelFigures(name=FUSION, map=0.5, cmap=0.65, fusion_weight=None),
        ],
    )
    expect(page.get_by_role("img", name="Validation loss").locator("title")).to_have_text(
        ["mel, epoch 1: 0.800", "mel, epoch 2: 0.500", "fusion, epoch 1: 0.400"]
    )
    assert table_of(page, "#channels") == [["mel", "0.60", "0.40", "1.00"], ["fusion", "0.65", "0.50", "\N{EN DASH}"]]
    assert table_of(page, "#species") == [
        ["Bird 1 Avis species1 (little data)", "4", "\N{EN DASH}", "0.75", "0.40"],
        ["Bird 0 Avis species0", "4", "0.60", "0.75", "0.90"],
    ]
    assert table_of(page, "#confusion") == [
        ["Bird 0", "3", "·", "1"],
        ["Bird 1", "2", "1", "1"],
        ["None of these species", "·", "·", "5"],
    ]
    expect(page.locator("main")).to_contain_text("by <b>outing</b>")


def test_it_says_so_when_nothing_was_held_out(page, tmp_path):
    open_report(page, tmp_path, np.zeros((3, 3), int).tolist(), curves=[Curve(name="mel", loss=[0.5])])
    expect(page.locator("#curves svg")).to_have_count(1)
    expect(page.get_by_text("accuracy is not measured")).to_be_visible()
    expect(page.locator("#confusion")).to_have_count(0)


def test_of_hundreds_of_species_the_matrix_keeps_the_most_confused(page, tmp_path):
    confusion = np.eye(501, dtype=int)
    confusion[499, 450] = 7
    open_report(page, tmp_path, confusion.tolist(), Figures(recordings=508, map=1, cmap=1, species=()))
    rows = table_of(page, "#confusion")
    assert len(rows) == 41
    assert [rows[-2][0], *rows[-2][-4:]] == ["Bird 499", "7", "1", "·", "·"]
