import pytest

from tests.sources.kinds.exports import Read


def page(charset, words):
    return f'<meta charset="{charset}"><title>T</title><p>{words}'


@pytest.mark.parametrize(
    ("words", "charset", "saved_as"),
    [
        ("①髙橋さん", "Shift_JIS", "cp932"),
        ("똠방각하", "EUC-KR", "cp949"),
        ("It’s “fine”", "latin1", "cp1252"),
        ("朱镕基", "gb2312", "gbk"),
    ],
)
def test_a_pages_charset_is_read_as_a_browser_reads_it(tmp_path, words, charset, saved_as):
    [item] = Read(tmp_path / "a.html", page(charset, words).encode(saved_as)).items
    assert (item.text, item.doubt) == (words + "\n", None)


def test_torn_utf8_is_held_whatever_the_page_says(tmp_path):
    data = page("iso-8859-1", "It’s a café, and it’s open").encode() + b"\xe2\x80."
    [item] = Read(tmp_path / "a.html", data).items
    assert item.doubt.kind == "encoding"
