"""Packages import in one direction, which the manual's table gives."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "kinetwin"
TABLE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").partition("| Package |")[2].partition("\n\n")[0]
ORDER = [name for row in TABLE.splitlines()[2:] for name in re.findall(r"`(\w+)`", row.split("|")[1])]


def imported(file):
    """The packages that a file imports, at its top or on use."""
    modules = (node.module for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.ImportFrom))
    return {name.split(".")[1] for name in modules if name.startswith("kinetwin.")}


def test_the_manual_lists_every_package():
    assert sorted(ORDER) == sorted(path.stem for path in SOURCE.iterdir() if path.stem[0] != "_" and path.stem != "py")


def test_a_package_imports_only_those_above_it_in_the_table():
    for file in SOURCE.rglob("*.py"):
        if (own := file.relative_to(SOURCE).parts[0].removesuffix(".py")) in ORDER:
            assert imported(file) <= set(ORDER[: ORDER.index(own) + 1]), file


def test_no_method_can_read_the_truth():
    assert max(map(ORDER.index, ["scans", "videos", "photosets"])) < min(map(ORDER.index, ["synthetic", "evaluation"]))
