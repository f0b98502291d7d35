import json
import random
from html import escape
from urllib.parse import urlsplit

import pytest

from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.errors import InputError
from rooqi_queue.sources.items import FeedState, Item, Problem
from rooqi_queue.sources.kinds import FEED, feed, kind_of

MONDAY = "Mon, 01 Jan 2024 00:00:00 GMT"
POST = {"guid": "g", "link": "/a", "title": "A", "pubDate": MONDAY, "description": "one"}
CHINESE = "今天读完了第一章，明天继续读第二章。"
JSON_FEED = {"version": "https://jsonfeed.org/version/1.1", "title": "Blog"}


def element(entry):
    """A dict's values are escaped, and a string is the entry's XML as it stands."""
    if not isinstance(entry, str):
        entry = "".join(f"<{name}>{escape(text)}</{name}>" for name, text in entry.items())
    return f"<item>{entry}</item>"


def rss(*entries):
    return (
        '<rss version="2.0" xmlns:media="http://search.yahoo.com/mrss/"><channel><title>Blog</title>'
        f"<link>https://example.org/</link>{''.join(map(element, entries))}</channel></rss>"
    ).encode()


@pytest.fixture
def read(tmp_path):
    def read(data, **settings):
        (tmp_path / "feed.xml").write_bytes(data)
        return list(feed.read(tmp_path / "feed.xml", SourceSettings(path=".", **settings)))

    return read


def test_a_note_says_its_date_author_and_feed(read):
    html = '<p>See <a href="b c">this</a>.<p><img data-src="/d.png"><script>x()</script><![foo]'
    entry = POST | {"author": "ann@example.industries (Ann)", "description": html}
    [item] = read(rss(entry, entry))
    assert item.text == (
        "# A\n\n*2024-01-01 · Ann · Blog*  \n<https://example.org/a>\n\n"
        "See [this](https://example.org/b%20c).\n\n![](https://example.org/d.png)\n"
    )
    assert (item.modified, item.raw_entry) == (1704067200, ("g", "/a", "A", MONDAY, html))


def test_a_json_feed_gives_the_same_note(read, tmp_path):
    entry = {"id": 1, "url": "https://example.org/a", "title": "A", "content_html": "<p>one"}
    items = [entry | {"date_published": "2024-01-01T00:00:00Z"}, {"title": []}]
    data = json.dumps(JSON_FEED | {"items": items}).encode()
    item, problem = read(data)
    assert item.text == read(rss(POST))[0].text and isinstance(problem, Problem)
    (tmp_path / "feed.json").write_bytes(data)
    assert kind_of(tmp_path / "feed.json") == FEED


def test_an_entry_with_no_title_is_named_by_its_plain_words(read):
    [item] = read(rss({"description": '<p>Thank you <a href="/om">Om</a></p><p>Second</p>'}))
    assert item.title == "Thank you Om" and item.text.startswith("Thank you [Om]")


def test_a_pictures_description_follows_the_post_and_its_address_is_kept(read):
    media = (
        '<media:content url="/p.jpg" medium="image"><media:title>Photo</media:title>'
        '<media:description type="plain">A much longer caption</media:description></media:content>'
    )
    [item] = read(rss(f"{media}<title>A</title><description>Short</description>"))
    assert item.title == "A"
    assert item.text.endswith("Short\n\nA much longer caption\n\n![](https://example.org/p.jpg)\n")


@pytest.mark.parametrize(
    ("written", "title"),
    [("Q&A", "Q&A"), ("a&nbsp;&mdash; b &c;", "a — b &c;"), ("1 < 2", "1 < 2"), ("a\x0b\0b", "ab")],
)
def test_a_title_that_is_not_escaped_is_read_as_it_was_meant(read, written, title):
    assert read(rss(f"<title>{written}</title>"))[0].title == title


def test_an_entry_is_remembered_as_format_0001_read_it(read):
    assert read(rss("<title>Q&A</title>"))[0].raw_entry[2] == "Q&A;"


@pytest.mark.parametrize(
    "broken",
    [
        "<description><![CDATA[never closed</description>",
        "<description><![foo] <b>open</description>",
        "<title>&#xD800; &#99999999999;</title>",
        "<title>open",
        "<description><![CDATA[<item><title>Sample</title></item><item>]]></description>",
    ],
)
def test_one_bad_entry_spoils_no_other(read, broken):
    last = "<title>B &amp; C</title><description><![CDATA[<p>two</p>]]></description>"
    first, _, third = read(rss(POST, broken, last))
    assert [first, third] == read(rss(POST, last))


def test_a_feed_that_is_cut_short_gives_its_whole_entries(read):
    item, problem = read(rss(POST, POST | {"title": "B"})[:-40])
    assert item.title == "A" and "cut short" in str(problem.message)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"<html><body>Sign in</body></html>", "not an RSS"),
        (b"\xef\xbb\xbf", "not an RSS"),
        (b'{"error": "Sign in"}', "not a valid JSON Feed"),
        (rss(POST)[:-40], "cut short"),
    ],
)
def test_what_is_no_feed_is_refused(read, data, cause):
    with pytest.raises(InputError, match=rf"feed\.xml: .*{cause}"):
        read(data)


def test_no_entity_is_expanded(read):
    prolog = b'<!DOCTYPE rss [\n<!ENTITY a "expanded">\n]>\n'
    assert read(prolog + rss("<title>&a;</title>"))[0].title == "&a;"


@pytest.mark.parametrize(
    ("title", "saved_as", "declared"),
    [
        (CHINESE, "utf-8", "iso-8859-1"),
        (CHINESE, "utf-8", "gb2312"),
        (CHINESE * 3, "gbk", "utf-8"),
        ("纯牛奶", "gbk", "gb2312"),
        (CHINESE, "utf-16", "utf-16"),
        ("Grüße", "latin-1", "iso-8859-1"),
        ("Привет", "cp1251", "windows-1251"),
    ],
)
def test_the_bytes_count_for_more_than_the_encoding_named(read, title, saved_as, declared):
    text = f'<?xml version="1.0" encoding="{declared}"?>' + rss({"title": title}).decode()
    assert [(item.title, item.doubt) for item in read(text.encode(saved_as))] == [(title, None)]


@pytest.mark.parametrize("declared", [b"utf-8", b"gb2312", b"iso-8859-1"])
@pytest.mark.parametrize("title", [CHINESE, "It’s"])
def test_a_torn_character_holds_only_its_entry(read, title, declared):
    data = rss({"title": title}, {"title": "字x"}).replace("字".encode(), "字".encode()[:2])
    whole, torn = read(b'<?xml version="1.0" encoding="%s"?>' % declared + data)
    assert (whole.title, whole.doubt, torn.doubt.kind) == (title, None, "encoding")


def test_dates_follow_the_feeds_language_and_one_unread_is_a_question_with_since(read):
    data = rss(
        {"title": CHINESE, "pubDate": "Mon, 01 Jan 2024 08:00:00 CST"}, POST | {"pubDate": "?"}
    )
    assert [(item.modified, item.doubt) for item in read(data)] == [
        (1704067200, None),
        (None, None),
    ]
    assert read(data, since="7d")[1].doubt.kind == "date"


@pytest.mark.parametrize(
    ("body", "is_edit"),
    [
        ('<img src="https://cdn.example.org/a.png?Expires={n}&Signature=x{n}">', False),
        ("<p>Points: {n}</p><p># Comments: {n}</p>", False),
        ("<p>{n} points by ann {n} hours ago | <a href='/c'>{n} comments</a></p>", False),
        ("正文。阅读({n}) 评论({n})", False),
        ("<p>Beitrag.</p><p>{n} Kommentare | {n} vues</p><p>♥ {n} · コメント {n}件</p>", False),
        ('<img src="https://pic{n}.example.org/a.png">', False),
        ("The team scored {n} points", True),
        ("The budget is {n}", True),
        ('<img src="https://cdn.example.org/{n}.png">', True),
    ],
)
def test_signatures_and_counters_are_no_edit(read, body, is_edit):
    def version(n):
        link = f"/a?p=7&utm_source={n}&sig={n}"
        return read(rss(POST | {"link": link, "description": body.format(n=n)}))[0]

    assert version(12).clues == version(13).clues and "p=7" in version(12).clues[1]
    assert (version(12).fingerprint != version(13).fingerprint) == is_edit


def test_a_move_is_remembered_without_its_secret_and_a_gone_feed_says_so(site):
    token = "k3Jd92hA7c"
    entry = POST | {"link": "post", "description": f"<a href='/get/{token}/a.mp3'>Listen</a>"}
    site.routes[f"/old/{token}"] = (301, {"Location": f"/new/{token}/rss?token=abcdef"}, [])
    site.routes[f"/new/{token}/rss"] = (200, {}, [rss(entry)])
    settings = SourceSettings(url=f"{site.url}/old/{token}?token=abcdef")
    [item], state = (fetched := feed.fetch(settings, FeedState())).entries, fetched.state
    assert token not in repr((item.text, item.clues, state)) and "abcdef" not in repr(state)
    assert feed.fetch(settings, state).state == state and len(site.requests) == 3
    site.routes[f"/new/{token}/rss"] = (410, {}, [])
    assert feed.fetch(settings, state).state.is_gone
    site.routes[f"/new/{token}/rss"] = (404, {}, [])
    site.routes[f"/old/{token}"] = (200, {}, [rss(entry)])
    assert feed.fetch(settings, state).state == FeedState()


def test_a_feed_that_names_its_own_address_does_not_give_it_away(site):
    url = f"{site.url}/u/Ann7/rss"
    site.routes["/u/Ann7/rss"] = (200, {}, [rss({"link": "a", "description": f"Yours is {url}."})])
    [item] = feed.fetch(SourceSettings(url=url), FeedState()).entries
    assert "Ann7" not in item.text and f"<{site.url}/a>" in item.text


@pytest.mark.parametrize("path", ["/feeds/{}.xml", "/{}/rss", "/rss/{}", "/feed/ann/{}/atom.xml"])
def test_a_secret_that_is_a_plain_word_is_in_no_name(path):
    first, second = (
        SourceSettings(url="https://example.org" + path.format(word)).label
        for word in ("banana", "cherry")
    )
    assert "banana" not in first and first != second


def test_a_plain_word_that_is_labelled_as_a_secret_is_in_no_link(site):
    entry = {"link": f"{site.url}/private/banana/1.mp3", "title": "On the banana"}
    site.routes["/private/banana/rss"] = (200, {}, [rss(entry)])
    [item] = feed.fetch(SourceSettings(url=f"{site.url}/private/banana/rss"), FeedState()).entries
    assert "/banana" not in item.text and item.title == "On the banana"


@pytest.mark.parametrize(
    ("address", "link"),
    [
        ("{site}/feed?token=banana", "https://cdn.example.net/banana/1.mp3"),
        ("{site}/private-feed/banana/rss", "https://cdn.example.net/1.mp3?k=banana"),
        ("{site}/private/banana/rss", "https://cdn.example.net/1.mp3?k=banana"),
        ("http://ann:banana@{host}/feed", "https://cdn.example.net/1.mp3?p=banana"),
    ],
)
def test_a_plain_word_token_that_links_repeat_is_in_no_note_or_journal(vault, site, address, link):
    names = {"site": site.url, "host": site.url.removeprefix("http://")}
    url, link = address.format(**names), link.format(**names)
    entries = {"link": link}, {"title": "A", "description": f'<a href="{link}">Listen</a>'}
    data = rss(*entries).replace(b"https://example.org/", escape(url).encode())
    site.routes[urlsplit(url).path] = (200, {}, [data])
    assert vault.sync(url) == {"new": 2}
    assert all(link.replace("banana", "REDACTED") in text for text in vault.texts())
    stored = b"".join(file.read_bytes() for file in vault.path.parent.glob("journal.db*"))
    assert "banana" not in repr(vault.notes()) and b"banana" not in stored


@pytest.mark.parametrize(
    ("path", "title", "home", "link"),
    [
        ("/python/cpython/tags.atom", "Tags", "/python/cpython", "{site}/python/cpython/tag/1"),
        ("/tag/deep-learning/feed", "Deep Learning - Blog", "/", "{site}/deep-learning/first"),
        ("/category/gardening/feed", "Blog", "/", "{site}/gardening/first"),
        ("/hf/tokenizers/tags.atom", "Tags", "/", "{site}/hf/tokenizers/tags/1"),
        ("/labs/sealed-secrets/commits/main.atom", "Log", "/", "{site}/sealed-secrets/commits/1"),
        ("/category/private-equity/deals/feed", "Blog", "/", "{site}/private-equity/deals/1"),
        ("/writing/rss.xml", "Blog", "/", "{site}/writing/first"),
        ("/mirror/trending", "Blog", "/", "https://example.net/trending/first"),
    ],
)
def test_a_public_name_stays_in_links(site, path, title, home, link):
    link = link.format(site=site.url)
    data = rss({"link": link}).replace(b"https://example.org/", (site.url + home).encode())
    site.routes[path] = (200, {}, [data.replace(b"Blog", title.encode())])
    [item] = feed.fetch(SourceSettings(url=site.url + path), FeedState()).entries
    assert f"<{link}>" in item.text


def test_a_folder_that_calls_itself_a_token_is_in_no_link(site):
    path = "/token-QwErTyUiOp"
    site.routes[f"{path}/rss"] = (200, {}, [rss({"link": f"{site.url}{path}/1"})])
    [item] = feed.fetch(SourceSettings(url=f"{site.url}{path}/rss"), FeedState()).entries
    assert f"<{site.url}/REDACTED/1>" in item.text


def test_a_relative_link_keeps_the_folders_that_the_home_page_shows(site):
    data = rss({"link": "a", "title": "A"}).replace(b"example.org/", b"example.org/~ann/")
    site.routes["/~ann/banana/rss"] = (200, {}, [data])
    [item] = feed.fetch(SourceSettings(url=f"{site.url}/~ann/banana/rss"), FeedState()).entries
    assert f"<{site.url}/~ann/a>" in item.text


def test_a_guid_is_a_link_only_if_it_looks_like_one(read):
    bare, linked = read(rss({"guid": "7", "title": "A"}, {"guid": "8", "link": "b", "title": "B"}))
    assert "<" not in bare.text and "<https://example.org/b>" in linked.text


def test_tags_may_be_in_capitals(read):
    assert read(b"<RSS><CHANNEL><ITEM><TITLE>A</TITLE></ITEM></CHANNEL></RSS>")[0].title == "A"


def test_a_damaged_feed_gives_entries_or_a_sentence(read):
    scraps = [
        b"<",
        b">",
        b"&",
        b"<![",
        b"]]>",
        b"<item>",
        b"</item>",
        b"\xff",
        b"\0",
        b'"',
        b"<!--",
    ]
    item = {"id": "1", "title": "\ud83d", "content_text": "b", "authors": [{"name": "c"}]}
    samples = [rss(POST, {"title": CHINESE}), json.dumps(JSON_FEED | {"items": [item]}).encode()]
    rng, read_whole = random.Random(1), 0
    for _ in range(200):
        data = rng.choice(samples).replace(MONDAY.encode(), b"")
        for at in rng.sample(range(len(data)), 2):
            data = data[:at] + rng.choice(scraps) + data[at + rng.randrange(4) :]
        try:
            items = [entry for entry in read(data) if isinstance(entry, Item)]
        except InputError:
            continue
        read_whole += bool(items)
        assert all(item.title.encode() and b"\0" not in item.text.encode() for item in items)
    assert read_whole > 50
