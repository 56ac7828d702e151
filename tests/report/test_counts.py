import tracemalloc
from collections import Counter

import pytest

from benchmarks.report import Size, made_up_results, numbered_species
from birdfuse.pipeline import failed
from birdfuse.results import Recording
from birdfuse.results.report import writer
from birdfuse.results.report.tally import MAX_CAUSES, MAX_FILES_A_CAUSE
from tests.report.reports import data_of, report, result


def rows(tally):
    return {row["key"]: (row["seconds"], row["counts"]) for row in tally["rows"]}


def test_every_file_and_detection_is_accounted_for(tmp_path):
    results = [
        result("east/a.wav", [(1, 2), (5, 2), (9, 0)], "2026-05-01T06:00"),
        result("east/b.wav", [(1, 2)], duration_s=30, status="partial", message="cut short"),
        failed("north/c.wav", "the file is empty"),
        result("west/d.wav", [], "2026-05-03T06:00"),
    ]
    data = data_of(report(tmp_path, results))
    assert data["files"] == {"ok": 2, "partial": 1, "failed": 1}
    assert data["seconds"] == 150
    assert [(one["common_name"], one["detections"], one["files"]) for one in data["species"]] == [
        ("Bird 2", 3, 2),
        ("Bird 0", 1, 1),
    ]
    assert rows(data["sites"]) == {"east": (90, [3, 1]), "west": (60, [0, 0])}
    assert rows(data["days"]) == {"2026-05-01": (60, [2, 1]), "2026-05-03": (60, [0, 0])}
    assert data["undated"] == {"files": 1, "detections": 1}
    assert [(group["status"], group["files"][0]["file"]) for group in data["problems"]] == [
        ("failed", "north/c.wav"),
        ("partial", "east/b.wav"),
    ]


def test_a_recording_is_split_at_local_midnight(tmp_path):
    night = result("a.wav", [(0, 0), (599.999, 0), (600, 0), (4300, 0)], "2026-05-02T03:50+00:00", duration_s=4500)
    data = data_of(report(tmp_path, [night], timezone="America/Puerto_Rico"))
    assert rows(data["hours"]) == {23: (600, [2]), 0: (3600, [1]), 1: (300, [1])}
    assert rows(data["days"]) == {"2026-05-01": (600, [2]), "2026-05-02": (3900, [2])}
    assert data["zones"] == ["America/Puerto_Rico"]


def test_hours_agree_with_each_detections_own_clock_time(tmp_path):
    results = list(made_up_results(Size(100, 10, 3, days=300, file_s=9000)))
    recordings = [Recording.place(one, None, "Europe/Paris") for one in results]
    wanted = Counter(one.local_time_at(found.start_s).hour for one in recordings for found in one.result.detections)
    hours = rows(data_of(report(tmp_path, results, timezone="Europe/Paris"))["hours"])
    assert Counter({hour: sum(counts) for hour, (_, counts) in hours.items()}) == wanted
    assert sum(seconds for seconds, _ in hours.values()) == pytest.approx(100 * 9000)


def test_sites_and_days_past_the_limits_are_pooled(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_SITES", 2)
    monkeypatch.setattr(writer, "MAX_DAYS", 3)
    data = data_of(report(tmp_path, [result(f"{day}/a.wav", [(1, 0)], f"2026-05-0{day}") for day in range(1, 8)]))
    assert (len(data["sites"]["rows"]), data["sites"]["rest"]) == (2, {"seconds": 300, "counts": [5]})
    assert (len(data["days"]["rows"]), data["days"]["rest"]) == (3, {"seconds": 240, "counts": [4]})


def test_a_common_fault_does_not_hide_a_rare_one(tmp_path):
    results = [failed(f"{at}.wav", f"damaged at {at}.5 s") for at in range(3000)] + [failed("z.wav", "a zip archive")]
    groups = data_of(report(tmp_path, results))["problems"]
    assert [(group["cause"], group["count"], len(group["files"])) for group in groups] == [
        ("damaged at … s", 3000, MAX_FILES_A_CAUSE),
        ("a zip archive", 1, 1),
    ]


def test_many_long_causes_are_all_counted_in_a_small_page(tmp_path):
    path = report(tmp_path, (failed(f"{at}.wav", f"fault_{at} {'x' * 2000}") for at in range(1000)))
    groups = data_of(path)["problems"]
    assert (len(groups), sum(group["count"] for group in groups)) == (MAX_CAUSES + 1, 1000)
    assert path.stat().st_size < 150_000


def test_memory_does_not_grow_with_the_files(tmp_path):
    held = []

    def watched(results):
        for number, one in enumerate(results):
            if number in (500, 1999):
                held.append(tracemalloc.get_traced_memory()[0])
            yield one

    tracemalloc.start()
    try:
        report(tmp_path, watched(made_up_results(Size(2000, 3, 2, failed_share=0.3))), numbered_species(2))
    finally:
        tracemalloc.stop()
    assert held[1] - held[0] < 50_000
