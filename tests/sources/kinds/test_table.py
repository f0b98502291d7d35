import csv
import io
import json
import random
import tracemalloc
from datetime import datetime

import openpyxl
import pytest

from rooqi_queue.config.sources import Columns, SourceSettings
from rooqi_queue.core.errors import InputError
from rooqi_queue.sources.items import LeftOut
from rooqi_queue.sources.kinds import table
from rooqi_queue.sources.rows import json_records

TEXT = '今天读完了第一章, "很好";\n明天继续。'
CELL = '"' + TEXT.replace('"', '""') + '"'
RECORD = '{"Title": "阅读笔记", "text": "今天读完了第一章, \\"很好\\";\\r\\n明天继续。", "key": 7}'
READWISE = """Highlight,Book Title,Book Author,Amazon Book ID,Note,Color,Tags,Location Type,Location
"Fear is

the mind-killer.",Dune,Frank Herbert,B1,Read it again,yellow,,page,8
Call me Ishmael.,Moby-Dick,,B2,,blue,sea,offset,1234
The spice must flow.,DUNE ,Frank\xa0Herbert,B1,,yellow,,location,90
"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="t.csv", saved_as="utf-8", **settings):
        if text is not None:
            (tmp_path / name).write_text(text, saved_as, "surrogateescape", newline="\r\n")
        return list(table.read(tmp_path / name, SourceSettings(path=".", **settings)))

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", f"title,text,key\n阅读笔记,{CELL},7"),
        ("t.csv", f'My "notes;;\n;;\n Key ;TITLE;Text;\n\n7;阅读笔记;{CELL};\n;;\n'),
        ("t.csv", f"sep=^\ntitle^text^key\n阅读笔记^{CELL}^7\n"),
        ("t.csv", f"title, text, key\n阅读笔记, {CELL}, 7"),
        ("t.tsv", f"title\tdate\ttext\tkey\n阅读笔记\t2024\t{CELL}\t7\n"),
        ("t.JSONL", f"\n{RECORD}\n\n"),
        ("t.json", f"[\n{RECORD}\n]"),
    ],
    ids=range(7),
)
def test_however_it_was_saved_the_item_is_the_same(read, name, text, encoding):
    [item] = read(text, name, encoding)
    assert (item.sure_id, item.title, item.text, item.doubt) == ("7", "阅读笔记", TEXT, None)


def test_a_workbook_is_read_as_it_is_shown(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    rows = [["My notes"], [], ["Title", "Text", "Key"], [datetime(2027, 1, 4), "a_x000D_\nb", 7.0]]
    for sheet in book.create_sheet("Notes"), book.create_sheet("Hidden"):
        for row in [*rows, [], [0.1 + 0.2]]:
            sheet.append(row)
    book["Hidden"].sheet_state = "hidden"
    book.save(tmp_path / "t.xlsx")
    found = [(item.title, item.text, item.sure_id) for item in read(None, "t.xlsx")]
    assert found == [("2027-01-04", "a\nb", "7"), ("0.3", "", None)]
    with pytest.raises(InputError, match="columns found are “Title”, “Text”, “Key”"):
        read(None, "t.xlsx", group_by="Book")
    with pytest.raises(InputError, match="damaged"):
        read("title,text", "t.xlsx")


def test_named_columns_and_a_very_long_cell(read):
    [item] = read("id,name,body\n1,," + "x" * 200_000, columns=Columns("Name", "Body", "ID"))
    assert (item.key, item.title, len(item.text)) == ("1", "x" * 80 + "…", 200_000)


@pytest.mark.parametrize("cell", ['"Open', '"Hello" she said', '"Stay hungry"'])
def test_a_tsv_cell_may_start_with_a_quotation_mark(read, cell):
    items = read(f'title\ttext\na\t{cell}\nb\tplain\nc\t12"\n', "t.tsv")
    assert [item.text for item in items] == [cell, "plain", '12"']


def test_readwise_needs_no_options(read):
    dune, moby = read(READWISE)
    assert dune.text == (
        "# Dune\n\nFrank Herbert\n\n> Fear is\n>\n> the mind-killer.\n> (Page 8)\n\n"
        "Note (Page 8): Read it again\n\n> The spice must flow.\n> (Location 90)\n"
    )
    assert (moby.title, moby.text) == (
        "Moby-Dick",
        "# Moby-Dick\n\n> Call me Ishmael.\n\nTags on “Call me Ishmael.”: sea\n",
    )


@pytest.mark.parametrize(
    "row",
    ["Total,,,,,,,,1332", "3,合计,,,,,,,1332", ",,,,,,,,-", "(text),(text),,,(text),,,,(page)"],
)
def test_a_row_of_totals_or_units_is_no_highlight(read, row):
    assert read(f"{READWISE}{row}\n") == [*read(READWISE), LeftOut("line 7", "summary")]


@pytest.mark.parametrize("row", ["Total,1984,,,,,,,7", "Words of no book,,,,,,,,7"])
def test_a_highlight_may_be_one_word_or_have_no_book(read, row):
    assert f"> {row.partition(',')[0]}\n" in read(f"{READWISE}{row}\n")[-1].text


def test_a_row_of_totals_is_no_note(read):
    note, total = read("title,text,pages\nTotal,We spent too much,3\nTotal:,,3")
    assert (note.title, total) == ("Total", LeftOut("line 3", "summary"))
    assert [row.title for row in read("title,text\n合计,total\n")] == ["合计"]
    _, total = read("week,text,pages\n1,a,3\nTotal,,3", group_by="week")
    assert total == LeftOut("line 3", "summary")


def test_a_template_lays_rows_out_and_a_group_gathers_them(read):
    dune, _ = read(READWISE, group_by="book_title", template=r"{{{color}}}\nMine: {Note}")
    assert dune.text == "# Dune\n\n{yellow}\nMine: Read it again\n\n{yellow}\n"
    [week] = read("week,title,text\n1,Mon,a\n1,Mon,b\n1,Tue,c", group_by="week")
    assert week.text == "# 1\n\n## Mon\n\na\n\nb\n\n## Tue\n\nc\n"
    [row] = read('{"title": "a", "tags": ["x", "y"]}', "t.jsonl", template="Tags: {tags}")
    assert (row.title, row.text) == ("a", "Tags: x, y\n")


def test_only_rows_that_may_be_garbled_are_in_doubt(read):
    def doubts(*arguments, **settings):
        return [bool(item.doubt) for item in read(*arguments, **settings)]

    assert doubts(f"title,text\na,{CELL}\nb,字\udce5\udcad") == [False, True]
    assert doubts("title,text\na,plain\nb,Grüße", "t.csv", "cp1252") == [False, True]
    assert doubts("title,text\na,plain\nb,Grüße", "t.csv", "cp1252", encoding="cp1252") == [0, 0]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (
            "t.csv",
            "Notes\nname;text\na;b",
            "no column “title”. .* “name”, “text”. .*--title-column",
        ),
        ("t.csv", 'title,text\na,"b\nb"\nc,"open\nd,e', "line 4: A quotation mark"),
        ("t.csv", "title,text\na,b, and more", "line 2: The row has 3 cells"),
        ("t.csv", "title,text\na,b\nloose line", "line 3: The row has only 1"),
        ("t.csv", "title,text,Text\na,b,c", "line 1: There is more than one column “text”"),
        ("t.jsonl", f'{RECORD}\n\n{{"title": "a"\n', "line 3: It is not valid JSON"),
        ("t.jsonl", '{"title": "a", "txt": "b"}', "line 1: There is no column “text”"),
        ("t.jsonl", '{"title": "a", "text": ["b"]}', "line 1: The cell under “text” is not text"),
        ("t.jsonl", '{"title": "a", "text": "\\ud800"}', "line 1: .* not text"),
        ("t.json", f"[{RECORD}, 3]", "item 2 of the array"),
        ("t.json", f"[{RECORD}", "closing bracket is missing"),
    ],
)
def test_a_malformed_table_is_refused_before_any_row(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{cause}.*No row was queued"):
        next(table.read(tmp_path / name, SourceSettings(path=".")))


def test_random_tables_come_back_as_written_and_damaged_ones_never_crash(read, monkeypatch):
    monkeypatch.setattr(json_records, "_CHUNK", 7)
    rng, atoms = random.Random(1), ["a", " ", ",", ";", '"', "\t", "\n", "字", "😀", "\\", "]", "{"]
    for _ in range(300):
        rows = [[f"t{n}", "".join(rng.choices(atoms, k=4))] for n in range(3)]
        records = [{"title": title, "text": text} for title, text in rows]
        separator, sheet = rng.choice(",;\t"), io.StringIO()
        csv.writer(sheet, delimiter=separator, lineterminator="\n").writerows(
            [["title", "text"], *rows]
        )
        saved = {
            "t.csv": sheet.getvalue(),
            "t.json": json.dumps(records, indent=rng.choice([None, 1])),
        }
        name, text = rng.choice(list(saved.items()))
        assert [[item.title, item.text] for item in read(text, name)] == rows, text
        at = rng.randrange(len(text))
        try:
            assert len(read(text[:at] + rng.choice(atoms) + text[at + 1 :], name)) < 8
        except InputError as error:
            assert name in str(error)


@pytest.mark.parametrize("name", ["t.csv", "t.json"])
def test_a_table_is_streamed(tmp_path, name):
    records = [{"title": "a", "text": "b" * 10_000}] * 2000
    text = (
        json.dumps(records) if name == "t.json" else "title,text\n" + f"a,{'b' * 10_000}\n" * 2000
    )
    (tmp_path / name).write_text(text)
    tracemalloc.start()
    try:
        assert (
            sum(1 for _ in table.read(tmp_path / name, SourceSettings(path=".", encoding="utf-8")))
            == 2000
        )
        assert tracemalloc.get_traced_memory()[1] < len(text) / 3
    finally:
        tracemalloc.stop()
