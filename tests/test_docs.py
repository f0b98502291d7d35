"""The manual says what the product does."""

import ast
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from rooqi_queue import Client, Config, Queue
from rooqi_queue.cli import cli
from rooqi_queue.core.states import diagram
from rooqi_queue.journal.schema import metadata
from rooqi_queue.web.server import create_app

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
EXAMPLE = (ROOT / "config.example.toml").read_text("utf-8")


def page(name):
    return PAGES[ROOT / name]


def fenced(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def walk_commands(group, prefix=""):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if hasattr(command, "commands"):
            yield from walk_commands(command, f"{name} ")
        else:
            yield prefix + name, command


@pytest.fixture(scope="module")
def commands():
    return dict(walk_commands(cli))


@pytest.fixture(scope="module")
def sources():
    return {path: path.read_text("utf-8") for path in ROOT.glob("rooqi_queue/**/*.py")}


@pytest.fixture(scope="module")
def code(sources):
    return [node for text in sources.values() for node in ast.walk(ast.parse(text))]


def test_the_tutorial_runs_and_prints_what_it_shows():
    steps = re.findall(
        r"```sh\n(.*?)```(?:\n```text\n(.*?)```)?", page("docs/tutorial.md"), re.DOTALL
    )
    assert steps.pop(0) == ("pipx install .\n", "")
    # A denied drain exits with 1, which must not end the script.
    script = re.sub(r"(?m)^\w+=deny .*", r"\g<0> && exit 9", "echo @@\n".join(dict(steps)))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", f"exec 2>&1\n{script}"],
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout
    for (_, shown), printed in zip(steps, done.stdout.split("@@\n"), strict=True):
        pattern = "(?s:.*)".join(re.escape(line).replace("…", ".*") for line in shown.splitlines())
        assert re.search(pattern, printed), printed
    assert done.stdout.split("@@\n")[5].count("- [x] passport") == 1  # the note, read back


@pytest.mark.parametrize("name", ["README", "docs/tutorial"])
def test_a_translation_has_the_same_commands_and_figures(name):
    def essentials(text):
        blocks = re.sub(r" +# .*", "", "".join(fenced(text, r"\w+")))
        return blocks, sorted(re.findall(r"\d+(?:[.,]\d+)*", text))

    assert essentials(page(f"{name}.zh-CN.md")) == essentials(page(f"{name}.md"))


def test_the_reference_lists_every_command(commands):
    table = page("docs/commands.md").split("\n## ")[0].split("|---|")[1]
    assert sorted(re.findall(r"`(.+?)`", table)) == sorted(commands)


def test_help_explains_every_command_and_option(commands):
    for name, command in commands.items():
        assert not command.get_short_help_str(58).endswith("..."), f"`--help` cuts {name} short"
        assert all(parameter.help for parameter in command.params), name


def test_the_options_that_the_manual_names_exist(commands):
    names = "|".join(sorted(commands, key=len, reverse=True))
    text = "\n".join([*PAGES.values(), EXAMPLE])
    uses = re.findall(rf"(?:`|rooqi-queue )({names}) ([^`\n]*)", text)
    assert len(uses) > 50
    for name, rest in uses:
        known = {
            flag for option in commands[name].params for flag in option.opts + option.secondary_opts
        }
        assert set(re.findall(r"--[a-z][\w-]*", rest)) <= known | {"--help"}, f"{name} {rest}"


def settings(kind):
    for field in getattr(kind, "fields", ()):
        yield field.encode_name
        for member in getattr(field.type, "types", [field.type]):
            yield from settings(getattr(member, "item_type", member))


def test_the_example_config_has_every_setting():
    names = set(settings(msgspec.inspect.type_info(Config)))
    assert {"linger", "pdf_applied", "stillness", "tool"} < names
    assert [name for name in names if not re.search(rf"[\[. ]{name}(\]| =)", EXAMPLE)] == []


@pytest.mark.parametrize("uncommented", [False, True])
def test_the_example_config_loads(tmp_path, uncommented):
    text = re.sub(r"^# (?=\[|\w+ = )", "", EXAMPLE, flags=re.MULTILINE) if uncommented else EXAMPLE
    (tmp_path / "config.toml").write_text(text, "utf-8")
    assert len(Config.load(tmp_path / "config.toml").source) == 3 * uncommented


def test_the_api_page_gives_real_methods_and_arguments():
    shared, own = (
        dict(re.findall(r"`(\w+)\(([\w, ]*)\)`", "".join(re.findall(r"(?m)^\|[^|]*", table))))
        for table in page("docs/api.md").split("## HTTP")[0].split("| `Queue` only")
    )
    assert set(shared) == {name for name in vars(Client) if name[0] != "_"} - {"close"}
    assert own and not set(own) & set(vars(Client))
    for kind, methods in ((Client, shared), (Queue, shared | own)):
        for name, arguments in methods.items():
            known = inspect.signature(getattr(kind, name)).parameters
            assert set(re.findall(r"\w+", arguments)) <= set(known), name


def test_the_api_page_lists_every_route():
    table = page("docs/api.md").split("under `/v1` |\n")[1].split("\n\n")[0]
    listed = re.findall(r"(/[\w/{}-]+)`", table.replace("…", "/jobs/{job}"))
    paths = create_app(None, "token").openapi()["paths"]
    assert {f"/v1{path}" for path in listed} == {path for path in paths if path.startswith("/v1")}


def test_troubleshooting_quotes_real_messages(code):
    quoted = re.findall(r'"(.+?)"', page("docs/troubleshooting.md"))
    strings = "\n".join(str(node.value) for node in code if isinstance(node, ast.Constant))
    assert len(quoted) > 15
    assert [message for message in quoted if message not in strings] == []


def test_the_code_uses_the_words_of_the_glossary(sources, code):
    names = [path.stem for path in sources]
    names += [node.name for node in code if isinstance(node, ast.ClassDef | ast.FunctionDef)]
    names += [node.id for node in code if isinstance(node, ast.Name)]
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", " ".join(set(names)))}
    words |= {path.parent.name for path in sources}
    terms = " ".join(re.findall(r"\*\*(.+?)\*\*", page("docs/glossary.md")))
    assert set(terms.lower().replace("-", "").split()) - words == set()


def test_the_architecture_names_real_files_and_every_table():
    text = page("docs/architecture.md")
    paths = set(re.findall(r"`([\w/]+(?:\.py|/))`", text)) - {"rooqi_queue/"}
    assert len(paths) > 20
    assert [path for path in paths if not (ROOT / "rooqi_queue" / path).exists()] == []
    tables = re.findall(r"`(\w+)`", "".join(re.findall(r"(?m)^\| `[^|]*", text)))
    assert set(tables) == set(metadata.tables)


def test_the_state_diagram_is_drawn_from_the_state_table():
    assert f"```mermaid\n{diagram()}\n```" in page("docs/guarantee.md")


def anchors(text):
    headings = re.findall(r"^#+ (.+)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", sorted(PAGES), ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[path]):
        target = (path.parent / file).resolve() if file else path
        assert target.exists(), file
        assert not anchor or anchor in anchors(PAGES[target]), anchor


def test_the_pages_that_code_and_settings_name_exist(sources):
    named = set(re.findall(r"docs/[\w.-]+\.md", "\n".join([*sources.values(), EXAMPLE])))
    assert named
    assert [name for name in named if ROOT / name not in PAGES] == []


@pytest.mark.parametrize("name", ["docs/api.md", "docs/development.md"])
def test_python_examples_run(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (example,) = fenced(page(name), "python")
    exec(example, {})  # each asserts its own results
