import gzip
import logging
import time
from email.utils import formatdate
from html import escape

import pytest

from rooqi_queue.core.errors import InputError
from rooqi_queue.sources.feeds import parse_feed, read_feed
from rooqi_queue.sources.fetching import FetchError, fetch

ORIGIN = "https://example.org/blog/feed.xml"
MONDAY, TUESDAY = "Mon, 01 Jan 2024 00:00:00 GMT", "Tue, 02 Jan 2024 00:00:00 GMT"
POST = {"guid": "g", "link": "/a", "title": "A", "pubDate": MONDAY, "description": "one"}


def rss(*entries):
    items = ("".join(f"<{k}>{escape(v)}</{k}>" for k, v in entry.items()) for entry in entries)
    body = "".join(f"<item>{item}</item>" for item in items)
    return f'<rss version="2.0"><channel><title>Blog</title>{body}</channel></rss>'.encode()


def keys(known, *entries):
    items = parse_feed(rss(*entries), ORIGIN, known)
    known.update((item.key, item.fingerprint) for item in items)
    return [item.key for item in items]


def test_an_entry_becomes_markdown_with_absolute_links():
    html = '<p>See <a href="b c">this</a>.</p><script>x()</script><a href="javascript:x()">no</a>'
    [item] = parse_feed(rss(POST | {"title": "Q&A 中", "description": html}), ORIGIN)
    assert (item.title, item.modified) == ("Q&A 中", 1704067200)
    assert item.text == (
        "# Q&A 中\n\n<https://example.org/a>\n\nSee [this](https://example.org/b%20c).\n\nno\n"
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (POST, POST | {"link": "/b", "title": "B", "description": "two"}),
        (POST, POST | {"title": "B", "pubDate": TUESDAY, "description": "two"}),
        (POST, POST | {"guid": "h", "pubDate": TUESDAY}),
        ({"link": "/a", "title": "A"}, {"link": "/a", "title": "B"}),
        ({"guid": "g", "title": "A", "link": "/a"}, {"guid": "g", "title": "B", "link": "/b"}),
        ({"description": "one"}, {"description": "two"}),
    ],
)
def test_different_entries_get_a_key_each_together_or_apart(first, second):
    together = keys({}, first, second, first)
    assert len(set(together)) == len(together) == 2
    assert keys({}, second, first) == together[::-1]
    known = {}
    assert keys(known, first) + keys(known, second) == together
    assert keys(known, first, second) == together


def test_an_entry_keeps_its_key_through_edits():
    known, entry = {}, POST
    original = keys(known, entry)
    for edit in [{"description": "two"}, {"title": "B"}, {"link": "/b"}, {"pubDate": TUESDAY}]:
        entry = entry | edit
        assert keys(known, {"title": "Other"}, entry)[1:] == original
    assert keys(known, entry | {"title": "C", "description": "three"}) == original


def test_an_entry_with_no_title_is_named_by_its_text(tmp_path):
    (tmp_path / "feed.xml").write_bytes(rss({"description": "<p>First</p><p>Second</p>"}))
    [item] = read_feed(tmp_path / "feed.xml")
    assert (item.title, item.text) == ("First", "First\n\nSecond\n")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"<html><body>Sign in</body></html>", "not an RSS or Atom feed"),
        (b"", "not an RSS or Atom feed"),
        (rss(POST)[:-40], "cut short"),
    ],
)
def test_what_is_not_a_whole_feed_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        parse_feed(data, ORIGIN)


def test_a_body_is_never_taken_for_a_file_name(tmp_path):
    (tmp_path / "feed.xml").write_bytes(rss(POST))
    with pytest.raises(InputError, match="not an RSS"):
        parse_feed(bytes(tmp_path / "feed.xml"), ORIGIN)


def test_redirects_are_followed_and_validators_sent_back(site):
    site.routes["/old"] = (301, {"Location": "/new"}, [])
    site.routes["/new"] = (200, {"ETag": '"é"', "Last-Modified": MONDAY}, [rss(POST)])
    download = fetch(site.url + "/old")
    assert (download.body, download.url) == (rss(POST), site.url + "/new")
    site.routes["/new"] = (304, {}, [])
    assert fetch(site.url + "/old", download.etag, download.last_modified) is None
    headers, _ = site.requests[-1]
    assert (headers["If-None-Match"], headers["If-Modified-Since"]) == ('"é"', MONDAY)


def test_credentials_are_sent_even_after_a_redirect_but_never_shown(site, caplog):
    caplog.set_level(logging.INFO)
    site.routes["/old"] = (302, {"Location": site.url + "/feed"}, [])
    site.routes["/feed"] = (403, {}, [])
    with pytest.raises(FetchError, match="403 Forbidden") as caught:
        fetch(site.url.replace("//", "//me:secret@") + "/old?token=secret")
    assert "secret" not in str(caught.value) + caplog.text
    assert [headers["Authorization"] for headers, _ in site.requests] == ["Basic bWU6c2VjcmV0"] * 2


def test_retry_after_is_read_in_both_forms(site):
    for value in ["86400", formatdate(time.time() + 86400, usegmt=True)]:
        site.routes["/"] = (429, {"Retry-After": value}, [])
        with pytest.raises(FetchError) as caught:
            fetch(site.url)
        assert caught.value.retry_after == pytest.approx(86400, abs=600)


def drip():
    while True:
        time.sleep(0.02)
        yield b" "


def test_a_server_cannot_hold_or_flood_us(site):
    site.routes["/drip"] = (200, {}, drip())
    site.routes["/big"] = (200, {"Content-Encoding": "gzip"}, [gzip.compress(b" " * 2_000_000)])
    site.routes["/loop"] = (302, {"Location": "/loop"}, [])
    with pytest.raises(FetchError, match="did not arrive"):
        fetch(site.url + "/drip", timeout=0.3)
    with pytest.raises(FetchError, match="limit of 1 MB"):
        fetch(site.url + "/big", max_bytes=2**20)
    with pytest.raises(FetchError, match="redirects"):
        fetch(site.url + "/loop")
