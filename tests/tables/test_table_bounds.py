"""Where a table's names and rows start and end, among other tables, notes, totals and stray quotes."""

import numpy as np
import pytest

import regkit
from regkit.io import text as text_reader
from tests.tables.files import build_xlsx, find_notes, list_values, read_content


def format_rows(count, start=0):
    return "".join(f"{row},{7 * row % 11}.5\n" for row in range(start, start + count))


@pytest.mark.parametrize("row_count", [12, 300])
@pytest.mark.parametrize(
    "divider",
    [
        "\nday,signups\n",
        "\n# Period: spring\nday,signups\n",
        "day,signups\n",
        ",\nYearly returns,\nday,visitors\n",
        "Yearly returns\nday,visitors\n",
        "\n\nOrders\n\nweek,orders\n",
        "\nday,orders,refunds\n",
        "\nYear:,2024\nday,visitors\n",
        "\nGrowth\nday,2019\n",
    ],
)
def test_second_table_is_skipped(divider, row_count):
    table = read_content("day,visitors\n" + format_rows(row_count) + divider + format_rows(row_count))
    assert list_values(table.frame.day) == list(range(row_count))
    assert any(note.warning for note in table.notes)


def test_second_table_is_found_at_any_block_boundary(monkeypatch):
    content = "day,visitors\n" + format_rows(60) + "\nYearly returns\n\nday,visitors\n" + format_rows(300)
    for block_bytes in range(425, 475, 4):
        monkeypatch.setattr(text_reader, "BLOCK_BYTES", block_bytes)
        assert len(read_content(content).frame) == 60


@pytest.mark.parametrize(
    "divider",
    ["\n", "\nday,visitors\n", "\nTraffic\nPage 2\nday,visitors\n", "# paused\n", "\nabsent,absent\n"],
)
def test_continued_table_keeps_its_rows(divider):
    table = read_content("Traffic\nday,visitors\n" + format_rows(300) + divider + format_rows(300, 300))
    assert table.frame.visitors.count() == 600


def test_second_table_in_blocks(tmp_path):
    first_table, second_table = (
        "day,visitors\n" + format_rows(30),
        "\nYearly\nday,visitors\n" + format_rows(5),
    )
    (tmp_path / "b.csv").write_text(first_table + second_table)
    assert regkit.read_blocks(tmp_path / "b.csv").row_count == 30
    (tmp_path / "a.csv").write_text(first_table + format_rows(20))
    with pytest.raises(regkit.RegkitError, match="Another table starts at line 32"):
        regkit.ols("visitors ~ day", regkit.read_blocks(tmp_path))


def test_second_table_below_amounts_and_labels():
    rows = "".join(f"c{row};{row},50 €\n" for row in range(300))
    for divider in ("city;margin\n", "\ncountry;gdp\n"):
        assert len(read_content("city;sales\n" + rows + divider + rows).frame) == 300


def test_unnamed_last_column():
    table = read_content("store,sales,\nS1,70,9\nS2,11,2\nS3,12,6\n")
    assert table.frame.columns.tolist() == ["store", "sales", "V3"]
    assert list_values(table.frame.sales) == [70, 11, 12]


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("# air temp\n", ["V1", "V2", "V3"]),
        ("# year mean error\n", ["year", "mean", "error"]),
        ("year mean error\n# air temp\n", ["year", "mean", "error"]),
    ],
)
def test_comment_is_not_the_names(top, names):
    table = read_content(top + "2001 1.5 0.8\n2002 2.5 0.7\n# gauge moved\n2003 3.5 0.4\n2004 3.1 0.2\n")
    assert table.frame.columns.tolist() == names
    assert list_values(table.frame[names[1]]) == [1.5, 2.5, 3.5, 3.1]


@pytest.mark.parametrize("cells", [('"', '"'), ('"big bolt', 'nail 5"')])
@pytest.mark.parametrize("gap", [0, 2, 40])
def test_stray_quotes_swallow_no_row(cells, gap):
    items = ["nut", "nut", cells[0], *["bolt"] * gap, cells[1], "nut"]
    table = read_content("item,x,y\n" + "".join(f"{item},{row},2.5\n" for row, item in enumerate(items)))
    assert list_values(table.frame.x) == list(range(len(items)))


def test_cell_of_several_lines_stays_whole():
    table = read_content('x,address\n1,Lyon\n2,"3 rue Haute\nParis, France"\n3,"a\n4, b, c"\n4,Nice\n')
    assert list_values(table.frame.x) == [1, 2, 3, 4]


def test_notes_in_several_columns():
    rows = [
        ["site", "x", "y", "ok"],
        *([site, row, 2.5, "yes"] for row, site in enumerate(["north", "south"] * 4)),
    ]
    notes = [
        ["Checked"],
        [None, "by the lab"],
        [None, None, "see the", "appendix"],
        [None, None, None, "draft"],
    ]
    assert len(read_content(build_xlsx({"data": rows + notes})).frame) == 8


@pytest.mark.parametrize(
    "names",
    [
        ("Total: Account", "Total: Search", "Total: Video"),
        ("Total", "Search total", "Video total"),
    ],
)
def test_totals_by_type(names):
    rows = "A,Search,10.5,3\nB,Video,20.25,40\nC,Search,31,50\nD,Video,7,11\n"
    totals = "{},,68.75,104\n{},,41.5,53\n{},,27.25,51\n".format(*names)
    assert list_values(read_content("name,type,cost,clicks\n" + rows + totals).frame.name) == list("ABCD")


@pytest.mark.parametrize("level", ["All", "Average", "Total", "Max"])
def test_level_named_like_a_total(level):
    rng = np.random.default_rng(1)
    kinds = rng.choice([level, "Teen", "Kids", "Mature", "Adult"], 400)
    rows = "".join(f"{kind},{rng.choice([9.99, 19.99, 29.99])},{rng.integers(1, 9)}\n" for kind in kinds)
    table = read_content("kind,price,units\n" + rows)
    assert len(table.frame) == 400
    assert not find_notes(table, "total")


LETTER = """Madame, Monsieur,

Je vous écris au sujet de la facture du 3 mars, que je n'ai jamais reçue.
Pourriez-vous me la renvoyer à mon adresse habituelle dès que possible ?

Cordialement,
Jeanne Martin
"""


@pytest.mark.parametrize("letter", [LETTER, LETTER.replace(",", ""), " ".join(LETTER.split())])
def test_letter_is_not_a_table(letter):
    with pytest.raises(regkit.RegkitError, match="running text"):
        read_content(letter)


def test_long_answers_are_a_table():
    answers = [f"the staff of shop {letter} were kind and very quick" for letter in "ABCDEFGH"]
    assert list_values(read_content("\n".join(["comment", *answers])).frame.comment) == answers
    assert (
        len(read_content("\n".join(["comment, score", *(f"{answer}, 4" for answer in answers)])).frame) == 8
    )
