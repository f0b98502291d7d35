"""`init` and `source`, as a person or a script answers them."""
# ruff: noqa: F811

import io
import json
import sys

import pytest

from rooqi_queue import Config, Queue
from rooqi_queue.cli import run
from rooqi_queue.config import default_config_path
from rooqi_queue.journal import copying
from rooqi_queue.setup import launchd
from tests.sources.conftest import site  # noqa: F401
from tests.worker.conftest import launchctl, program  # noqa: F401

FEED = """<rss version="2.0"><channel><item><guid>{0}</guid><title>Old news {0}</title>
<pubDate>Mon, 01 Jan 2024 00:00:00 GMT</pubDate></item>{1}</channel></rss>"""
UNDATED = "<item><guid>u</guid><title>Undated</title></item>"


@pytest.fixture
def command(monkeypatch, capsys):
    def command(*arguments, typed="", code=0):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        exit_code = run(list(map(str, arguments)))
        printed = "".join(capsys.readouterr())
        assert exit_code == code, printed
        return printed

    return command


@pytest.fixture
def vault(tmp_path):
    (tmp_path / "my vault").mkdir()
    (tmp_path / "my vault" / "Kyoto.md").write_text("Temples.")
    return tmp_path / "my vault"


def titles():
    with Queue.from_config() as queue:
        return sorted(job.title for job in queue.jobs() if job.state != "cancelled")


def test_init_takes_a_new_user_to_a_running_agent(command, launchctl, vault):
    command("init", typed=f"\nnowhere\n'{vault}'\ny\n\n")
    config = Config.load()
    assert config.file.stat().st_mode & 0o777 == 0o600
    assert config.bridge.command[0].endswith("rooqi-sim")
    assert config.journal_path != Config().journal_path
    assert titles() == ["Kyoto"] and launchd.status().loaded


def test_changing_to_rooqi_leaves_the_simulators_journal(command, program, vault, tmp_path):
    command("init", "--no-simulator", "--yes", code=1)
    assert not default_config_path().exists()
    command("init", "--yes", "--source", vault)
    program("rooqi")
    assert "uses the simulator" in command("init", "--yes")
    command("init", "--yes", "--no-simulator")
    assert Config.load().bridge.command == (str(tmp_path / "rooqi"),)
    assert len(Config.load().source) == 1 and titles() == []
    command("init", "--yes", "--simulator", code=64)


@pytest.mark.parametrize("typed", ["", "\n", "what\nno\n"])
def test_nothing_is_added_without_a_yes(command, vault, typed):
    printed = command("source", "add", vault, typed=typed, code=1)
    assert "1 new" in printed and "approval" in printed
    assert titles() == [] and not default_config_path().exists()


@pytest.mark.parametrize(
    "before",
    [
        "# Mine\n[[source]]\npath = '/a'  # first\n\n# Pace\n[worker]\nlinger = '1m'\n# End\n",
        "# Mine\nsource = [{path = '/a'}]\n",
    ],
)
def test_comments_stay_and_nothing_is_added_twice(command, vault, before):
    (file := default_config_path()).parent.mkdir(parents=True)
    file.write_text(before)
    (link := vault.with_name("link")).symlink_to(vault)
    command("source", "add", vault, "--yes", "--set", "limit=5", "--set", "columns.title=A b")
    assert "already" in command("source", "add", link, "--yes")
    command("source", "remove", "/a")
    [added] = Config.load().source
    assert (added.path, added.limit, added.columns.title) == (str(vault), 5, "A b")
    assert [status["label"] for status in json.loads(command("source", "list", "--json"))] == [
        str(vault)
    ]
    command("source", "remove", link)
    command("source", "remove", link, code=64)
    assert Config.load().source == ()
    assert all(line in file.read_text() for line in before.split("\n") if line.startswith("#"))


@pytest.mark.parametrize(("answer", "written"), [("y", []), ("n", ["Old news 1", "Undated"])])
def test_a_page_leads_to_its_feed_which_can_start_from_now(command, site, answer, written):
    link = '<link rel="alternate" type="application/rss+xml" href="{}">'
    page = "<!doctype html>" + link.format("/comments/feed") + link.format("/feed?a=1&amp;b=2")
    site.routes["/"] = (200, {}, [page.encode()])
    site.routes["/feed"] = (200, {}, [FEED.format(1, UNDATED).encode()])
    command("source", "add", site.url + "/", typed=f"{answer}\ny\n")
    command("ingest", site.url + "/feed?a=1&b=2")
    assert titles() == written


def test_an_opml_list_adds_each_feed_that_answers_once(command, site, tmp_path):
    for number in (1, 2):
        site.routes[f"/{number}"] = (200, {}, [FEED.format(number, "").encode()])
    site.routes["/3"] = (404, {}, [])
    outlines = "".join(
        f'<outline text="Q&A" xmlUrl="{site.url}/{number}?a&copy=1"/>' for number in (1, 2, 1, 3)
    )
    opml = tmp_path / "feeds.xml"
    opml.write_text(f"<opml><head><title/></head><body><outline>{outlines}</outline></body></opml>")
    for _ in range(2):
        assert "404" in command("source", "add", opml, "--yes", "--backlog", code=1)
    assert [source.name for source in Config.load().source] == ["Q&A", "Q&A 2"]
    assert Config.load().source[0].url.endswith("?a&copy=1")
    assert titles() == ["Old news 1", "Old news 2"]


def test_the_preview_of_an_opml_list_copies_the_journal_once(command, site, tmp_path, monkeypatch):
    copies, copy = [], copying.copy_open
    monkeypatch.setattr(copying, "copy_open", lambda *both: copies.append(copy(*both)))
    for number in range(3):
        site.routes[f"/{number}"] = (200, {}, [FEED.format(number, "").encode()])
    outlines = "".join(f'<outline xmlUrl="{site.url}/{number}"/>' for number in range(3))
    (opml := tmp_path / "feeds.opml").write_text(f"<opml><body>{outlines}</body></opml>")
    assert "3 jobs" in command("source", "add", opml, "--backlog", typed="n\n", code=1)
    assert len(copies) == 1 and titles() == []


def test_an_export_that_cannot_be_read_is_not_added(command, tmp_path):
    (tmp_path / "Export.zip").write_text("half a download")
    assert "damaged" in command("source", "add", tmp_path / "Export.zip", "--yes", code=64)
    assert not default_config_path().exists()


def test_adding_a_source_again_never_passes_over_a_setting(command, vault):
    for _ in range(2):
        command("source", "add", vault, "--yes", "--exclude", "Drafts/")
    refusal = command("source", "add", vault, "--yes", "--exclude", "Drafts/", "--hold", code=64)
    assert "differs in: hold." in refusal
    [source] = Config.load().source
    assert (source.exclude, source.hold) == (("Drafts/",), False)


def test_the_cost_of_an_opml_list_is_what_its_drain_takes(command, site, tmp_path):
    for number in range(20):
        site.routes[f"/{number}"] = (200, {}, [FEED.format(number, "").encode()])
    outlines = "".join(f'<outline xmlUrl="{site.url}/{number}"/>' for number in range(20))
    (opml := tmp_path / "feeds.opml").write_text(f"<opml><body>{outlines}</body></opml>")
    command("init", "--yes", "--simulator")
    assert "20 jobs, for about 3 approvals" in command("source", "add", opml, "--backlog", "--yes")
    assert "in 3 approvals" in command("drain")
