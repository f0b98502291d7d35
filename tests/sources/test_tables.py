import pytest

from rooqi_queue.core.errors import InputError
from rooqi_queue.sources.tables import Columns, read_table

TEXT = '今天读完了第一章, "很好";\n明天继续。'
CELL = '"' + TEXT.replace('"', '""') + '"'
RECORD = '{"Title": "阅读笔记", "text": "今天读完了第一章, \\"很好\\";\\r\\n明天继续。", "key": 7}'


@pytest.fixture
def read(tmp_path):
    def read(text, name="t.csv", saved_as="utf-8", **options):
        (tmp_path / name).write_text(text, saved_as, newline="\r\n")
        return read_table(tmp_path / name, **options)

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
)
def test_however_it_was_saved_the_item_is_the_same(read, name, text, encoding):
    [item] = read(text, name, encoding)
    assert (item.key, item.title, item.text) == ("7", "阅读笔记", TEXT)


def test_named_columns_and_a_very_long_cell(read):
    [item] = read("id,name,body\n1,," + "x" * 200_000, columns=Columns("Name", "Body", "ID"))
    assert (item.key, item.title, len(item.text)) == ("1", "x" * 199 + "…", 200_000)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", "name,body\na,b", "No header has the columns 'title' and 'text'"),
        ("t.csv", 'title,text\na,"b\nb"\nc,"open\nd,e', "line 4: A quotation mark"),
        ("t.csv", "title,text\na,b, and more", "line 2: The row has 3 cells"),
        ("t.csv", "title,text\na,b\nloose line", "line 3: The row has 1 cells"),
        ("t.csv", "title,text,Text\na,b,c", "line 1: There is more than one 'text'"),
        ("t.csv", "key,title,text\n1,a,b\n1,c,d", "line 3: The key '1' is already used at line 2"),
        ("t.jsonl", f'{RECORD}\n\n{{"title": "a"\n', "line 3: It is not valid JSON"),
        ("t.jsonl", '{"title": "a", "txt": "b"}', "line 1: There is no 'text'"),
        ("t.jsonl", '{"title": "a", "text": ["b"]}', "line 1: The text is not text"),
        ("t.jsonl", '{"title": "a", "text": "\\ud800"}', "line 1: The text is not text"),
        ("t.json", f"[{RECORD}, 3]", "item 2 of the array"),
    ],
)
def test_a_malformed_table_is_refused_whole(read, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(text, name)


def test_rows_without_keys_keep_theirs(read):
    known = {}

    def keys(*rows):
        items = read("\n".join(["title,text", *rows]), known=known)
        known.update((item.key, item.fingerprint) for item in items)
        assert len({item.key for item in items}) == len(rows)
        return [item.key for item in items]

    a, b, same, twin = keys("a,1", "b,2", "c,3", "c,3")
    assert keys("c,3", "new,0", "b,edited", "c,3", "a,1")[2::2] == [b, a]
    assert set(keys("c,3", "c,3")) == {same, twin}
    assert keys("b,another", "b,edited")[1] == b


def test_colour_codes_are_left_out_of_a_title(read):
    [item] = read(r'{"title": "\u001b[32mGreen\u001b[0m", "text": ""}', "t.jsonl")
    assert item.title == "Green"


@pytest.mark.parametrize(("text", "name"), [("a,b\n1,2\n", "t.csv"), ('{"a": "1"}', "t.jsonl")])
def test_a_table_with_other_columns_is_told_how_to_name_them(read, text, name):
    with pytest.raises(InputError, match="--title-column"):
        read(text, name)
