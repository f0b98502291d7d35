"""Notifications and the launchd agent, against stand-ins for macOS's programs."""

import json
import logging
import os
import plistlib

import pytest

from rooqi_queue.config.worker import NotifySettings
from rooqi_queue.core.errors import InputError
from rooqi_queue.setup import launchd
from rooqi_queue.worker.notifications import Notifier


def test_the_text_is_an_argument_and_never_script(program, site):
    arguments = program("osascript")
    site.routes["/"] = (204, {}, [])
    message = '-e "quoted" & 中文'
    Notifier(NotifySettings(webhook=site.url)).notify("blocked", message + "\0")
    assert arguments()[-2:] == ["rooqi-queue", message + " "]
    assert "quoted" not in "".join(arguments()[:-1])
    [(_, body)] = site.requests
    assert json.loads(body) == {"source": "rooqi-queue", "event": "blocked", "text": message + " "}


def test_failures_are_logged_without_the_url(program, site, caplog):
    caplog.set_level(logging.INFO)
    program("osascript", "exit 1")
    site.routes["/secret"] = (500, {}, [])
    Notifier(NotifySettings(webhook=site.url + "/secret")).notify("approval", "Approve")
    Notifier(NotifySettings(desktop=False, webhook="http://secret\0")).notify("approval", "Approve")
    assert [record.levelname for record in caplog.records] == ["WARNING"] * 3
    assert "500" in caplog.text and "secret" not in caplog.text


def test_the_plist_has_absolute_paths_with_links_unresolved(program, tmp_path):
    program("python3.11")
    program("rooqi")
    (tmp_path / "python").symlink_to("python3.11")
    plist = plistlib.loads(launchd.build_plist(["python", "work", "a & <b>"], tmp_path / "out"))
    assert plist["ProgramArguments"] == [str(tmp_path / "python"), "work", "a & <b>"]
    assert plist["EnvironmentVariables"]["PATH"].split(":")[0] == str(tmp_path)
    assert plist["KeepAlive"] is True
    with pytest.raises(InputError, match="'absent' was not found"):
        launchd.build_plist(["python"], tmp_path / "out", "absent")


def test_install_twice_then_uninstall(launchctl, tmp_path):
    plist = launchd.build_plist(["/bin/sh"], tmp_path / "logs" / "out", None)
    launchd.install(plist)
    path = launchd.install(plist)
    assert path.read_bytes() == plist and (tmp_path / "logs").is_dir()
    assert launchctl()[-3:] == ["bootstrap", f"gui/{os.getuid()}", str(path)]
    assert launchctl().count("bootout") == 1
    paths = str(path), str(launchd.log_path())
    assert launchd.status() == launchd.AgentStatus(True, True, 42, None, *paths)
    assert (launchd.uninstall(), launchd.uninstall()) == (True, False)


def test_a_failed_install_leaves_nothing(program, tmp_path):
    plist = launchd.build_plist(["/bin/sh"], tmp_path / "out", None)
    with pytest.raises(launchd.AgentError, match="needs macOS"):
        launchd.install(plist)
    program("launchctl", "echo Input/output error >&2; exit 5")
    with pytest.raises(launchd.AgentError, match="Input/output error"):
        launchd.install(plist)
    assert not launchd.plist_path().exists()


def test_the_agent_has_the_shells_network_and_clock_but_not_its_folder(monkeypatch, tmp_path):
    kept = {"all_proxy": "socks5://127.0.0.1:7890", "NO_PROXY": "localhost", "TZ": "Asia/Tokyo"}
    for name, value in (kept | {"SSL_CERT_FILE": "ca.pem", "API_TOKEN": "secret"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    plist = plistlib.loads(launchd.build_plist(["/bin/sh"], tmp_path / "out", None))
    environment = plist["EnvironmentVariables"]
    assert environment.items() >= (kept | {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}).items()
    assert "API_TOKEN" not in environment
    assert plist["WorkingDirectory"] == str(tmp_path / "home")
    assert plist["MaterializeDatalessFiles"] and plist["AbandonProcessGroup"]
