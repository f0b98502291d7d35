"""Imports point only one way, as docs/development.md says."""

import ast
import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "rooqi_queue"
LAYERS = [
    "core",
    "files locks config",
    "journal",
    "bridge",
    "worker",
    "sources audit",
    "api queue",
    "doctor",
]
RANKS = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}
SHELLS = {"cli", "web", "demo"}


def imports():
    for path in PACKAGE.rglob("*.py"):
        importer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and str(node.module).startswith("rooqi_queue."):
                yield importer, node.module.split(".")[1], f"{path.name}: {node.module}"


def test_no_layer_imports_one_above_it():
    assert [
        where
        for importer, imported, where in imports()
        if importer in RANKS and (imported in SHELLS or RANKS.get(imported, 0) > RANKS[importer])
    ] == []


def test_the_simulator_stands_alone():
    sources = [path.read_text("utf-8") for path in PACKAGE.glob("simulator/*.py")]
    assert sources
    assert not re.search(r"^ *(from|import) (rooqi_queue|\.\.)", "\n".join(sources), re.MULTILINE)
