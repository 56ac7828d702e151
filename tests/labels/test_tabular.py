import csv

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from birdfuse import tabular
from birdfuse.errors import DataError
from birdfuse.tabular import as_text, from_text, read_table

COLUMNS = {"site": ("place",), "start_s": ()}
quick = settings(
    max_examples=60, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck), database=None
)


def read(folder, text):
    (folder / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [(row.text("site"), row.seconds("start_s")) for row in read_table(folder / "t.csv", COLUMNS)]


@pytest.mark.parametrize(
    "text",
    [
        'site,start_s\n"Øy, north",1.5\n',
        "\ufeffSITE;Start (s)\r\nØy, north;1,5\r\n",
        "site\tstart_s\tnote\rØy, north\t1.5",
        'Survey "2024, site list\n\n,,\nstart s , Place,\n\n "1,5" , "Øy, north" ,\n,,\n',
        'site;start_s;note\nØy, north;1,5;"cut sho\n',
        "sep=;\nsite;start_s\nØy, north;0:01,5\nsite;start_s\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == [("Øy, north", 1.5)]


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("site;start_s\na;1,234", 1.234),
        ("site,start_s\na,1.234", 1.234),
        ("site\tstart_s\na\t0,5\na\t1,234", 1.234),
        ('site,start_s\na,"1,234.5"', 1234.5),
        ("site;start_s\na;1.234,5", 1234.5),
        ("site;start_s\na;1\N{NO-BREAK SPACE}234,5", 1234.5),
        ("site,start_s\na,1:02:03.5", 3723.5),
    ],
)
def test_numbers(tmp_path, text, last):
    assert read(tmp_path, text)[-1][1] == last


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        ("site,when\na,1", "column for start_s; found 'site, when'"),
        ("title\nsite,start_s\n\na,soon", "line 4: start_s 'soon' is not a number"),
        ("site,start_s\na,nan", "not a number"),
        ("site,start_s\na,1_0", "not a number"),
        ("site,start_s\na,-1", "below 0"),
        ("site,start_s\n,1", "line 2: site is empty"),
        ("site,start_s\na,1,5", "line 2: more cells than the header"),
        ('site,start_s\na,"1,234"', "decimals or thousands"),
        ("site;start_s\na;0,5\nb;1.234", "line 3: start_s '1.234' may hold"),
        ('site,start_s\n"a\nb",1\n"c,2\nd,3', "line 4: a quote is left open"),
        ("site,Site,start_s\na,b,1", "two columns are named"),
        ("site,start_s\na,1".encode("utf-16"), "not UTF-8"),
        ("site,start_s\nØy,1".encode("latin-1"), "not UTF-8"),
    ],
)
def test_faults_name_the_file_line_and_cause(tmp_path, text, message):
    with pytest.raises(DataError, match=rf"t\.csv.*{message}"):
        read(tmp_path, text)


def test_an_open_quote_in_a_tabbed_note_swallows_no_row(tmp_path):
    assert read(tmp_path, 'site\tstart_s\tnote\na\t1\t"loud\nb\t2\t\n') == [("a", 1), ("b", 2)]


def test_missing_and_oversized_tables_are_refused(tmp_path, monkeypatch):
    with pytest.raises(DataError, match="No such file"):
        read_table(tmp_path / "absent.csv", COLUMNS)
    monkeypatch.setattr(tabular, "MAX_TABLE_BYTES", 10)
    with pytest.raises(DataError, match="at most"):
        read(tmp_path, "site,start_s\na,1")


@quick
@given(st.text(" \t\r\n'=+-@a", max_size=5))
def test_guarded_text_is_no_formula_and_comes_back(cell):
    assert not as_text(cell).lstrip().startswith(("=", "+", "-", "@"))
    assert from_text(as_text(cell)) == cell


@quick
@given(
    st.lists(st.tuples(st.text("aø\"',;= ", min_size=1).map(str.strip).filter(bool), st.floats(0, 1e6)), max_size=4),
    st.sampled_from(",;\t"),
)
def test_what_a_csv_writer_wrote_is_read_back(tmp_path, rows, delimiter):
    with (tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([COLUMNS, *((as_text(site), start) for site, start in rows)])
    assert read(tmp_path, (tmp_path / "t.csv").read_bytes()) == rows


@quick
@given(st.text('a1.,;:\t\r\n"\0 ', max_size=30))
def test_any_text_gives_rows_or_a_clear_error(tmp_path, body):
    try:
        rows = read(tmp_path, f"site,start_s\n{body}")
    except DataError as error:
        rows = [(str(error), 0)]
    assert all(site and start_s >= 0 for site, start_s in rows)
