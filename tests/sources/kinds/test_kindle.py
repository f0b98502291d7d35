import pytest

from rooqi_queue.sources.kinds import FOLDER, kind_of
from tests.sources.kinds.exports import Read, clipping

BOOK = "Walden (Annotated) (Thoreau, Henry)"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
def test_a_note_for_each_book(tmp_path, encoding):
    text = (
        clipping(BOOK, "Your Highlight on page 9 | Location 120-121", "Simplify")
        + clipping(
            "围城 (钱锺书)",
            "您在第 3 页（位置 #37-38）的标注",
            "城外的人想冲进去，城里的人想逃出来。",
        )
        + clipping(BOOK, "Your Note on page 9 | Location 122", "Yes")
        + clipping(BOOK, "Your Highlight on page 9 | Location 120-122", "Simplify, simplify.")
        + clipping(BOOK, "Your Bookmark at location 300")
        + clipping("围城 (钱锺书)", "您在位置 #38 的笔记", "婚姻也罢，职业也罢")
        + clipping(BOOK, "Highlight Loc. 108-10", "Simplify")
    )
    read = Read(tmp_path / "any name.txt", text.encode(encoding))
    assert read.notes == {
        "Walden (Annotated)": "# Walden (Annotated)\n\nThoreau, Henry\n\n"
        "> Simplify\n>\n> — location 108–110\n\n"
        "> Simplify, simplify.\n>\n> — page 9, location 120–122\n\n"
        "**Note** (page 9, location 122): Yes",
        "围城": "# 围城\n\n钱锺书\n\n> 城外的人想冲进去，城里的人想逃出来。"
        "\n>\n> — 第 3 页, 位置 37–38\n\n"
        "**笔记**（位置 38）：婚姻也罢，职业也罢",
    }
    assert read.left_out == ["bookmark"] and not read.problems


def test_half_a_clipping_is_named_and_not_written(tmp_path):
    whole = clipping(BOOK, "Your Highlight at location 1-2", "Whole")
    read = Read(tmp_path / "My Clippings.txt", whole + whole.replace("Whole", "Half")[:-14])
    assert "Ha" not in read.items[0].text and "cut short" in read.problems


def test_other_text_stays_a_plain_note(tmp_path):
    (path := tmp_path / "a.txt").write_text("Plan\n- this | that\n\nHeading\n==========\n")
    assert kind_of(path) is FOLDER
