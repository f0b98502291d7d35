"""What each command loads, since imports are most of a short command's time."""

import os
import subprocess
import sys

import pytest

COMPLETE = {"_ROOQI_QUEUE_COMPLETE": "bash_complete", "COMP_WORDS": "rooqi-queue can"}
AFTER_JSON = {"COMP_WORDS": "rooqi-queue pdf read --json --re", "COMP_CWORD": "4"}
HEAVY = {"httpx", "fastapi", "mcp", "jinja2", "feedparser", "markdown_it", "jsonschema", "pydantic"}


@pytest.mark.parametrize(
    ("arguments", "environment", "printed", "unwanted"),
    [
        (["--help"], {}, "cancel", {"sqlalchemy"}),
        (["--version"], {}, "rooqi-queue 0", {"sqlalchemy"}),
        ([], COMPLETE | {"COMP_CWORD": "1"}, "cancel\n", {"sqlalchemy"}),
        ([], COMPLETE | AFTER_JSON, "--rect\n", {"sqlalchemy"}),
        (["add", "--title", "t", "--text", "x"], {}, "Queued", set()),
        (["status"], {}, "pending", set()),
    ],
)
def test_a_command_loads_only_what_it_needs(arguments, environment, printed, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "rooqi_queue", *arguments]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert printed in done.stdout and "click" in loaded
    assert loaded & (HEAVY | unwanted) == set()


def test_a_misspelt_command_is_compared_with_those_not_yet_loaded(shell):
    assert "Did you mean 'status'?" in shell("stauts", code=64).stderr
