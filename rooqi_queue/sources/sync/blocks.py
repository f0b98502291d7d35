"""A Markdown text as blocks, which blocks are new, and those blocks with their context.

A block is a heading, a paragraph, a list item without its children, a table row or a whole
fenced block. It is known by a digest of its words, so renumbering and reflowing change nothing.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import cache, lru_cache
from hashlib import blake2b
from itertools import pairwise
from typing import TYPE_CHECKING, Final

from msgspec import Struct

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_KEY: Final = 8  # bytes of a mark that stand for the block
_CONTEXT: Final = 4  # and for all that it stands under
_MARK: Final = _KEY + _CONTEXT
_SHORT_PARAGRAPH: Final = 3  # lines; such a one is always written whole
_LONGEST_PARAGRAPH: Final = 40  # lines of wrapped prose

_CJK: Final = r"[\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef]"
_SPACE_BESIDE_CJK: Final = re.compile(rf"(?<={_CJK}) | (?={_CJK})")  # a wrap, or a linter's
# What Obsidian and Logseq add to a block that is linked to or folded.
_APP_MARKS: Final = re.compile(
    r" \^[a-z0-9]{6}$|\n[ \t]*+(?:collapsed:: \w+|id:: [0-9a-f-]{36})$", re.M
)
_CELL_BORDER: Final = re.compile(r"\s*\|\s*")
_MATH_FENCE: Final = re.compile(r"^\$\$[ \t]*(\n(?:(?!```|~~~|\$\$).*\n)*?)\$\$[ \t]*$", re.M)
_SENTENCE_END: Final = re.compile(r"[.!?:;。！？：；][)\"'*_”’）]*\s*$")
_FIRST_LETTER: Final = re.compile(r"""[\s>`*("“]*+(?!\w+://)([^\W\d_]?)""")
_NO_WORDS: Final = re.compile(r"[\s>]*(?:[-*+]|\d+[.)])?\s*")
_CANNOT_INTERRUPT: Final = re.compile(r"[\s>]*(?!1[.)])\d+[.)]")
_LEAVES: Final = {
    "heading_open": "heading",
    "paragraph_open": "paragraph",
    "tr_open": "row",
    "fence": "code",
    "code_block": "code",
    "html_block": "paragraph",
    "hr": "rule",
}


class Block(Struct, eq=False):
    kind: str
    start: int
    end: int
    key: bytes
    parent: "Block | None"  # its heading, its table's header or the item that it is in
    top: int  # the first line of its outermost list, table or quotation
    context: bytes = bytes(_CONTEXT)
    line_keys: tuple[bytes, ...] = ()  # of a paragraph that has several lines
    missing_fence: str = ""  # what would close it

    def __post_init__(self) -> None:
        if self.parent:
            self.context = _digest(self.parent.key + self.parent.context)[:_CONTEXT]


class Outline(Struct, frozen=True, array_like=True):
    """What is remembered of a text's blocks. It spells none of them."""

    marks: bytes
    missing_fence: str = ""  # what must come before anything else can follow the text

    def each_mark(self) -> list[bytes]:
        return [self.marks[at : at + _MARK] for at in range(0, len(self.marks), _MARK)]

    def keys(self) -> set[bytes]:
        return {mark[:_KEY] for mark in self.each_mark()}


Selection = dict[Block, list[int]]  # the lines to write of each block


class Markdown:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        # CommonMark has no display maths, which must stay whole as code does.
        tokens = _parser().parse(_MATH_FENCE.sub(r"~~~~~\1~~~~~", text))
        self.blocks = list(_Reader(self.lines).blocks(tokens))

    def outline(self) -> Outline:
        marks = (
            key + block.context for block in self.blocks for key in (block.key, *block.line_keys)
        )
        return Outline(b"".join(marks), self.blocks[-1].missing_fence if self.blocks else "")

    def text_of(self, block: Block) -> str:
        return "\n".join(self.lines[block.start : block.end])

    def new_since(self, old: Outline) -> Selection:
        """The blocks that the old text did not have. One that has only moved is not new."""
        pool = _Pool(old, self.outline())
        changed = []
        for block, mark in zip(self.blocks, pool.take(self.blocks), strict=True):
            if mark:
                pool.discard(key + mark[_KEY:] for key in block.line_keys)
            else:
                changed.append(block)
        lines = [
            Block("line", number, number + 1, key, block.parent, block.top)
            for block in changed
            for number, key in enumerate(block.line_keys, block.start)
        ]
        known = {line.start for line, mark in zip(lines, pool.take(lines), strict=True) if mark}
        return self._select(changed, known)

    def not_among(self, keys: Container[bytes], *, by_line: bool = False) -> Selection:
        """The blocks that are none of these, wherever they stand."""
        changed = [block for block in self.blocks if block.key not in keys]
        known = {
            number
            for block in changed
            for number, key in enumerate(block.line_keys, block.start)
            if key in keys
        }
        return self._select(changed, known, by_line=by_line)

    def from_line(self, first: int) -> Selection:
        return {
            block: list(range(max(block.start, first if block.line_keys else 0), block.end))
            for block in self.blocks
            if block.end > first
        }

    def _select(
        self, blocks: list[Block], known_lines: set[int], *, by_line: bool = False
    ) -> Selection:
        selection = {}
        for block in blocks:
            numbers = range(block.start, block.end)
            if new := [number for number in numbers if number not in known_lines]:
                is_short = len(numbers) <= _SHORT_PARAGRAPH
                whole = list(numbers) if is_short else self._readable(block, new)
                selection[block] = new if by_line else whole
        return selection if any(block.kind != "rule" for block in selection) else {}

    def excerpt(self, selection: Selection, withheld: Container[bytes] = ()) -> str:
        """These lines under their headings, headers and parent items, but for those `withheld`."""
        shown = dict(selection)
        for block, numbers in selection.items():
            if block.kind == "item" and block.start not in numbers:
                shown[block] = self._readable(block, [block.start, *numbers])
            parent = block.parent
            while parent and parent not in shown:
                if parent.key not in withheld:
                    shown[parent] = self._readable(parent, [parent.start])
                parent = parent.parent
        lines: list[str] = []
        previous = None
        for block in sorted(shown, key=lambda block: block.start):
            if previous and (between := self._between(previous, block)) is not None:
                lines.append(between)
            lines += [self.lines[number] for number in shown[block]]
            lines += [block.missing_fence] if block.missing_fence else []
            previous = block
        if previous is None:
            return ""
        return "\n".join(lines + (self.lines[previous.end :] if self.ends_with(shown) else [""]))

    def ends_with(self, selection: Selection) -> bool:
        """Whether its excerpt ends exactly as the text does."""
        last = self.blocks[-1]
        return last in selection and selection[last][-1] == last.end - 1 and not last.missing_fence

    def _readable(self, block: Block, numbers: list[int]) -> list[int]:
        """These lines if each stands alone, as in a log. Part of a paragraph could mislead."""
        is_cut = block.line_keys and not _is_wrapped(self.lines[block.start : block.end])
        return numbers if is_cut else list(range(block.start, block.end))

    def _between(self, previous: Block, block: Block) -> str | None:
        """The blank line, if any, that keeps two blocks apart as they were."""
        above = self.lines[block.start - 1]
        if previous.end == block.start or (block.kind == "row" and previous.top == block.top):
            return None
        if previous.top != block.top:
            return ""
        if not above.strip("> \t"):
            return above
        is_tight = block.kind == "item" and not (
            block.parent is previous and _CANNOT_INTERRUPT.match(self.lines[block.start])
        )
        return None if is_tight else ""


# So that a long text and its last version can be parsed before the journal is locked.
parse: Final = lru_cache(maxsize=2)(Markdown)


class _Pool:
    """The marks of an old text, each of which accounts for one block of a new text."""

    def __init__(self, old: Outline, new: Outline) -> None:
        old_marks, new_marks = old.each_mark(), new.each_mark()
        self._left: dict[bytes, Counter[bytes]] = defaultdict(Counter)
        for mark in old_marks:
            self._left[mark[:_KEY]][mark] += 1
        self._lasting = {mark[_KEY:] for mark in old_marks} & {mark[_KEY:] for mark in new_marks}
        self._uses = Counter(mark[:_KEY] for mark in old_marks + new_marks)

    def take(self, blocks: list[Block]) -> list[bytes | None]:
        """The old mark of each block, looking first in the same place."""
        found = [self._take(block.key + block.context) for block in blocks]
        return [mark or self._take_moved(block) for block, mark in zip(blocks, found, strict=True)]

    def discard(self, marks: Iterable[bytes]) -> None:
        for mark in marks:
            self._take(mark)

    def _take(self, mark: bytes) -> bytes | None:
        left = self._left[mark[:_KEY]]
        if not left[mark]:
            return None
        left[mark] -= 1
        if not left[mark]:
            del left[mark]
        return mark

    def _take_moved(self, block: Block) -> bytes | None:
        for mark in self._left[block.key]:
            # A line that recurs, such as "[x] Run", says something else under each heading.
            both_last = mark[_KEY:] in self._lasting and block.context in self._lasting
            if self._uses[block.key] == 2 or not both_last:
                return self._take(mark)
        return None


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._headings: list[tuple[str, Block]] = []
        self._items: list[Block | None] = []  # the first block of each open list item
        self._header: Block | None = None
        self._read_to = self._top = self._quotes = 0

    def blocks(self, tokens: list["Token"]) -> Iterator[Block]:
        for token, following in pairwise([*tokens, *tokens[-1:]]):
            if token.level == 0 and token.map:
                yield from self._untokenised(token.map[0])
                self._top = token.map[0]
            if token.type == "list_item_open":
                self._items.append(None)
            elif token.type == "list_item_close":
                self._items.pop()
            elif token.type == "table_close":
                self._header = None
            elif token.tag == "blockquote":
                self._quotes += token.nesting
            elif token.type in _LEAVES and token.map:
                yield from self._untokenised(token.map[0])
                yield self._leaf(token, following.content, *token.map)
        yield from self._untokenised(len(self._lines))

    def _parent(self) -> Block | None:
        heading = self._headings[-1][1] if self._headings else None
        return self._header or next(filter(None, reversed(self._items)), heading)

    def _untokenised(self, end: int) -> Iterator[Block]:
        """Definitions of links and footnotes, and what is nested past the parser's limit."""
        for number in range(self._read_to, end):
            if not _NO_WORDS.fullmatch(line := self._lines[number]):
                yield Block("paragraph", number, number + 1, _key(line), self._parent(), number)
        self._read_to = max(self._read_to, end)

    def _leaf(self, token: "Token", inline: str, start: int, end: int) -> Block:
        kind, words = _LEAVES[token.type], token.content or inline
        is_section = kind == "heading" and token.level == 0
        while is_section and self._headings and self._headings[-1][0] >= token.tag:
            self._headings.pop()
        if kind == "row":
            key = _key(_CELL_BORDER.sub("|", self._lines[start]).strip("|> "), kind)
            end += self._header is None  # the line of dashes
        elif kind == "code":
            key = _digest(f"code {token.info}\n{token.content.rstrip()}".encode())
        elif kind == "paragraph":
            key = _key(words, ">" * self._quotes)
        else:
            key = _key(words if kind == "heading" else "", token.tag)
        self._read_to = end
        while end - 1 > start and not self._lines[end - 1].strip():
            end -= 1
        block = Block(kind, start, end, key, self._parent(), self._top)
        if kind == "paragraph" and end - start > 1 and words.rstrip().count("\n") < end - start:
            lines = words.split("\n")[: end - start]
            block.line_keys = tuple(_key(line, ">" * self._quotes) for line in lines)
        if token.type == "fence" and len(_lines_in(token.content)) == self._read_to - start - 1:
            indent = self._lines[start].partition(token.markup)[0]
            block.missing_fence = re.sub(r"[^>\t]", " ", indent) + token.markup
        if is_section:
            self._headings.append((token.tag, block))
        elif kind == "row":
            self._header = self._header or block
        elif self._items and self._items[-1] is None:
            self._items[-1] = block
            block.kind = "item" if kind == "paragraph" else kind
        return block


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")
    return parser.disable(["inline", "text_join"])


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=_KEY).digest()


def _key(words: str, kind: str = "") -> bytes:
    words = " ".join(_APP_MARKS.sub("", words).split())
    if not words.isascii():
        words = _SPACE_BESIDE_CJK.sub("", words)
    return _digest(f"{kind} {words}".encode())


def _lines_in(content: str) -> list[str]:
    return content.removesuffix("\n").split("\n") if content else []


def _is_break(line: str, following: str) -> bool:
    """Whether a sentence ends with this line."""
    return bool(_SENTENCE_END.search(line)) and not _first_letter(following).islower()


def _is_wrapped(lines: list[str]) -> bool:
    """Whether most lines that end no sentence fill the width and run on into the next."""
    if len(lines) > _LONGEST_PARAGRAPH or not (
        unended := [pair for pair in pairwise(lines) if not _is_break(*pair)]
    ):
        return False
    width = sorted(len(line) for line, _ in unended)[len(unended) // 2]
    run_on = sum(
        len(line) > 0.6 * width
        and not _SENTENCE_END.search(line)
        and bool(first := _first_letter(following))
        and not first.isupper()
        for line, following in unended
    )
    return 30 <= width <= 160 and 2 * run_on >= len(unended)


def _first_letter(line: str) -> str:
    """Empty if it starts with anything but a word."""
    found = _FIRST_LETTER.match(line)
    return found[1] if found else ""
