import tomlkit

from rooqi_queue.cli import run


def test_a_repeated_option_is_refused_and_a_repeatable_one_is_not(tmp_path, capsys):
    (tmp_path / "config.toml").write_text(f'[journal]\npath = "{tmp_path}/journal.db"\n')
    (tmp_path / "t.csv").write_text("title,a,b\nT,1,2\n")
    ingest = ["--config", str(tmp_path / "config.toml"), "ingest"]
    assert run([*ingest, str(tmp_path / "t.csv"), "--text-column", "a", "--text-column=b"]) == 64
    assert "--text-column takes one value" in capsys.readouterr().err
    assert run([*ingest, str(tmp_path), "--exclude", "a", "--exclude", "b"]) == 0


def test_an_option_may_be_a_value_that_tomlkit_has_read(queue):
    options = tomlkit.parse('model = "m"\npriority = 2')
    assert queue.sync("books", [("k", "Title", "Text")], **options).new == 1
    [job] = queue.jobs()
    assert (job.model, job.priority) == ("m", 2)
    assert queue.drain().ok and queue.verify().ok
