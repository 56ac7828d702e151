import csv
from contextlib import nullcontext

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.report import SIZES, made_up_manifest, made_up_results, numbered_species
from birdfuse.calibration import calibrate
from birdfuse.labels import read_labels
from birdfuse.labels.verdicts import read_verdicts
from birdfuse.pipeline import failed
from birdfuse.results.report import clips
from birdfuse.species import Species
from tests.report.reports import RATE_HZ, data_of, report, result, table_of, tones, write_wav

pytestmark = pytest.mark.slow

CURRENT = ".card[aria-current=true]"
WATCH_SOUND = """
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function () {
  window.played = { samples: [...this.buffer.getChannelData(0)], context: this.context };
  start.call(this);
};"""
BRIGHTEST = """canvas => {
  const { width, height, data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const bright = [...Array(width * height).keys()].filter((at) => data[4 * at + 1] > 230);
  const xs = bright.map((at) => (at % width) / width);
  return [Math.min(...xs), Math.max(...xs), 1 - bright[bright.length >> 1] / width / height];
}"""


@pytest.fixture
def small_report(tmp_path):
    write_wav(tmp_path / "east/a.wav", tones(10, []))
    return report(tmp_path, [result("east/a.wav", [(1, 0), (3, 0), (5, 0), (7, 1), (9, 1)], "2026-05-01T06:00")])


def start_review(page, path):
    page.goto(path.as_uri())
    page.get_by_role("link", name="Review").press("Enter")


def save(page, folder):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(folder / "verdicts.csv")
    with (folder / "verdicts.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def marks(page):
    return page.locator(".card").evaluate_all("cards => cards.map((card) => card.dataset.verdict)")


def tips(page, chart):
    expect(page.locator("#activity svg")).to_have_count(2)
    titles = page.locator("#activity svg").nth(chart).locator("title").all_text_contents()
    return [title for title in titles if "nothing recorded" not in title]


def test_the_page_shows_sites_activity_and_failures(page, tmp_path):
    results = [
        result("east/a.wav", [(1, 0), (2, 0), (3, 1, 0.62)], "2026-05-01T06:00", duration_s=1800),
        result("west/b.wav", [(1, 0)], "2026-05-03T19:00"),
        failed("west/c.wav", "the file is empty"),
    ]
    page.goto(report(tmp_path, results).as_uri())
    expect(page.locator(".tile").last).to_have_text("3 files2 ok, 0 partial, 1 failed")
    assert table_of(page, "#species") == [
        ["Bird 0 Avis species0", "3", "2", "0.90", "2", "1"],
        ["Bird 1 Avis species1", "1", "1", "0.62", "1", "·"],
    ]
    page.get_by_label("Cells").select_option("Per recorded hour")
    page.get_by_label("Find a species").fill("SPECIES0")
    assert [cells[4:] for cells in table_of(page, "#species")] == [["4", "60"]]
    assert tips(page, 0) == ["06:00: 3 detections in 30 min", "19:00: 1 detection in 1 min"]
    page.get_by_label("Species to chart").select_option("Bird 1")
    assert tips(page, 1) == ["1 May 2026: 1 detection in 30 min", "3 May 2026: 0 detections in 1 min"]
    expect(page.locator("#files details")).to_have_text("1 failed the file is emptywest/c.wav")
    expect(page.locator(".picture").first).to_contain_text("No such file")


def test_a_clock_reset_to_1970_does_not_squeeze_the_calendar(page, tmp_path):
    days = ("1970-01-01", "2026-05-01", "2026-05-02")
    page.goto(report(tmp_path, [result(f"{day}.wav", [(1, 0)], day) for day in days]).as_uri())
    assert [tip.split(":")[0] for tip in tips(page, 1)] == ["1 Jan 1970", "1 May 2026", "2 May 2026"]


@pytest.mark.parametrize("results", [[], [failed("a.wav", "the file is empty")], [result("a.wav")]])
def test_a_run_with_no_detections_says_so(page, tmp_path, results):
    page.goto(report(tmp_path, results).as_uri())
    expect(page.locator("#species")).to_contain_text("No species was detected")


@pytest.mark.parametrize("most_mu_law_clips", [1, 0], ids=["mu-law", "mp3"])
def test_the_call_is_drawn_and_played_at_its_time_and_pitch(page, tmp_path, monkeypatch, most_mu_law_clips):
    monkeypatch.setattr(clips, "MAX_MU_LAW_CLIPS", most_mu_law_clips)
    write_wav(tmp_path / "a.wav", tones(10, [(4, 9000)]))
    page.add_init_script(WATCH_SOUND)
    start_review(page, report(tmp_path, [result("a.wav", [(4, 0)])]))
    assert page.locator("canvas").evaluate(BRIGHTEST) == pytest.approx([0.375, 0.625, 9 / 12], abs=0.01)
    edges = page.locator(".bout").evaluate("({ style }) => [style.left, style.right].map(parseFloat)")
    assert edges == pytest.approx([37.5, 37.5], abs=1)
    page.keyboard.press("Space")
    while not page.evaluate("window.played?.context.state === 'running'"):
        page.wait_for_timeout(20)
    played = np.array(page.evaluate("played.samples"))
    assert np.abs(np.fft.rfft(played)).argmax() * RATE_HZ / len(played) == pytest.approx(9000, abs=2)
    assert 0.5 < np.abs(played).max() < 1
    expect(page.locator(".playhead")).to_have_count(0)


def test_keys_move_mark_and_undo_and_verdicts_survive_a_reload(page, small_report):
    start_review(page, small_report)
    for key in ("r", "ArrowRight", "ArrowLeft", "W"):
        page.keyboard.press(key)
    assert marks(page) == ["right", "wrong", ""]
    page.keyboard.type("rw")
    assert marks(page) == ["wrong", ""]
    page.keyboard.type("uu")
    assert marks(page) == ["right", "wrong", ""]
    page.keyboard.press("ArrowLeft")
    page.keyboard.type("ru")
    page.reload()
    assert marks(page) == ["right", "wrong", ""]
    expect(page.locator(".card").last).to_have_attribute("aria-current", "true")
    expect(page.locator(".picker button").first).to_contain_text("2/3")


def test_nothing_is_judged_unseen_by_typing_or_by_a_held_key(page, small_report):
    page.set_viewport_size({"width": 1280, "height": 400})
    page.goto(small_report.as_uri())
    page.keyboard.press("r")
    page.set_viewport_size({"width": 1280, "height": 2000})
    page.get_by_label("Find a species").press_sequentially("wren")
    assert marks(page) == ["", "", ""]
    page.locator(CURRENT).focus()
    page.keyboard.down("r")
    page.keyboard.down("r")
    assert marks(page) == ["right", "", ""]


def test_saved_verdicts_calibrate_and_train(page, tmp_path):
    names = ["=1+1.wav", 'río, "alto"; 鳥/a.wav']
    for number, name in enumerate(names):
        write_wav(tmp_path / name, tones(22, [(number, 3000)]))
    results = [result(name, [(at + 0.1234, 0, 0.5 + at / 50) for at in range(20)]) for name in names]
    path = report(tmp_path, results)
    samples = data_of(path)["species"][0]["samples"]
    start_review(page, path)
    page.get_by_label("Play on moving").uncheck()
    page.keyboard.type("".join("w" if sample["start_s"] < 2 else "r" for sample in samples))
    rows = save(page, tmp_path / "downloads")
    assert list(rows[0]) == ["file", "start_s", "end_s", "scientific_name", "confidence", "verdict", "root", "model"]
    assert {row["file"] for row in rows} == {"'=1+1.wav", names[1]}

    [calibration] = calibrate(read_verdicts([tmp_path / "downloads/verdicts.csv"])[0], precision=0.9)
    assert (calibration.threshold, calibration.verdicts, calibration.right) == (0.54, 40, 36)
    assert calibration.model == made_up_manifest(numbered_species(3)).fingerprint
    recordings = read_labels([tmp_path / "downloads/verdicts.csv"]).recordings
    assert {one.path: [(event.start_s, event.present) for event in one.events] for one in recordings} == {
        tmp_path / name: [(pytest.approx(at + 0.123), at >= 2) for at in range(20)] for name in names
    }


def test_the_most_confident_detection_is_not_judged_unless_it_was_drawn(page, tmp_path):
    write_wav(tmp_path / "a.wav", tones(31, []))
    found = [(at / 10, 0, 0.5 + at / 1000) for at in range(300)]
    start_review(page, report(tmp_path, [result("a.wav", found)], review_samples=2))
    expect(page.locator(".card").first).to_contain_text("0.80")
    page.keyboard.press("ArrowLeft")
    page.keyboard.type("rrr")
    assert marks(page) == ["", "right", "right"]
    assert len(save(page, tmp_path)) == 2


def test_verdicts_outlive_a_rerun_and_a_second_tab(page, small_report, tmp_path):
    other = page.context.new_page()
    for tab in (page, other):
        start_review(tab, small_report)
    page.keyboard.press("r")
    other.keyboard.type("nw")
    expect(page.get_by_role("button", name="Save")).to_have_text("Save 2 verdicts")
    report(tmp_path, [result("east/a.wav", [(2, 2)])])
    page.reload()
    page.keyboard.press("r")
    assert sorted((row["scientific_name"][-1], row["verdict"]) for row in save(page, tmp_path)) == [
        ("0", "right"),
        ("1", "wrong"),
        ("2", "right"),
    ]


def test_jobs_have_no_root_and_do_not_share_verdicts(page, tmp_path):
    for name in ("a.wav", "b.wav"):
        write_wav(tmp_path / name, tones(3, []))
        page.goto("about:blank")
        start_review(page, report(tmp_path, [result(name, [(1, 0)])], is_job=True))
        page.get_by_role("button", name="Right").click()
        assert [(row["file"], row["root"]) for row in save(page, tmp_path)] == [(name, "")]


def test_review_works_and_warns_when_storage_is_blocked(page, small_report, tmp_path):
    page.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw new Error('blocked'); } })")
    start_review(page, small_report)
    page.keyboard.press("w")
    expect(page.get_by_text("not keeping your verdicts")).to_be_visible()
    assert [row["verdict"] for row in save(page, tmp_path)] == ["wrong"]


def test_users_text_stays_text(page, tmp_path):
    text = "<!--<script></script><marquee>&amp;\u2028\"'"
    results = [result(f"{text}/a.wav", [(1, 0)], "2026-05-01"), failed(text, text)]
    page.goto(report(tmp_path, results, [Species(scientific_name=text, common_name=text)]).as_uri())
    for part in ("#species tbody", "#activity select", ".card", "#files summary", "#files li"):
        assert text in page.locator(part).text_content()
    expect(page.locator("marquee")).to_have_count(0)


def test_a_large_run_makes_a_light_page_that_fits_a_phone(page, tmp_path):
    size = SIZES["million"]._replace(files=8000, failed_share=0.3, file_s=5)
    write_wav(tmp_path / "a.wav", tones(5, []))
    species = numbered_species(size.species)
    path = report(tmp_path, made_up_results(size), species, lambda _: nullcontext(tmp_path / "a.wav"))
    page.set_viewport_size({"width": 360, "height": 700})
    start_review(page, path)
    expect(page.locator("canvas").first).to_be_visible()
    assert len(tips(page, 1)) == 50
    assert page.locator("main *").count() < 5000
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_label("Sites shown").select_option("Sites 289 to 300 of 300")
    page.get_by_role("button", name="Show all 300 species").click()
    expect(page.locator("#species thead th").last).to_contain_text("site299")
    expect(page.locator("#species tbody tr")).to_have_count(300)
