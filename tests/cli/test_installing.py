"""Installed outside the checkout, the package finds its migrations and does the main job."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
# The build backend and the dependencies come from this environment, so no network is needed.
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_wheel(project):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", "dist", ".", cwd=project)
    return str(next(project.glob("dist/*.whl")))


def as_git_url(project):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        run(*git, *arguments, cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_the_installed_command_runs_the_demo(tmp_path, package):
    project, environment = tmp_path / "project", tmp_path / "venv"
    for name in ("rooqi_queue", "migrations"):
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, project)
    venv.create(environment, symlinks=True)
    (site,) = environment.glob("lib/python*/site-packages")
    # A folder named in a .pth file has its own .pth files ignored, so the checkout stays unseen.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = environment / "bin" / "python"
    run(python, *PIP[1:], "install", *OFFLINE, "--ignore-installed", package(project), cwd=tmp_path)
    shutil.rmtree(project)
    origin = run(python, "-c", "import rooqi_queue; print(rooqi_queue.__file__)", cwd=tmp_path)
    assert origin.startswith(str(site))
    told = run(environment / "bin" / "rooqi-queue", "demo", cwd=tmp_path)
    assert told.count("once, whole") == 12
    assert "5 texts written and 4 confirmed" in told
