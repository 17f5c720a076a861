"""The manual's examples, and its links."""

import re
import shlex
from pathlib import Path

import pytest
from PIL import Image
from scenes import novel_view_psnr

from kinetwin import load_twin
from kinetwin.batches.manifest import read_jobs
from kinetwin.cli import app, main

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def examples(language):
    return [block for text in PAGES.values() for block in re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)]


def test_the_demo_and_then_the_python_examples(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    output = capsys.readouterr().out
    assert "Found 4 joints; the truth has 4" in output and "MISSING" not in output
    assert novel_view_psnr(load_twin("kinetwin-demo/twin"), load_twin("kinetwin-demo/truth"), 5, 400) > 30
    assert Image.open("kinetwin-demo/opening.png").size == (1280, 640)

    exec("\n".join(examples("python")), {})
    assert len(load_twin("twin").joints) == 4 and "left drawer" in load_twin("edited").parts


@pytest.mark.parametrize("line", re.findall(r"^ *(kinetwin [^[`\n]*)$", "\n".join(PAGES.values()), re.MULTILINE))
def test_each_command_is_understood(line):
    arguments = shlex.split(line, comments=True)[1:]
    assert app.parse_args(arguments, exit_on_error=False)[0].__name__ == arguments[0]


def test_the_manifest(tmp_path):
    (tmp_path / "jobs.csv").write_text(*examples("csv"))
    assert [job.options for job in read_jobs(tmp_path / "jobs.csv")] == [{"fast": True}, {"size": 0.6}, {"size": 0.31}]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
