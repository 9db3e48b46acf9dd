"""The manual's examples run, and print what the manual shows.

A `text` block straight after a Python block is what that prints. In a `console` block, what follows a command is what
a terminal shows; a command with nothing after it only has to succeed.
"""

import re
import shlex
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest

from passiverl_fast._cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
PYTHON = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ passiverl ((?:.*\\\n)*.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)


def comparable(text):
    """An error bound's last digits depend on the processor."""
    return [line.rstrip() for line in re.sub(r"within \S+e-\d+", "within rounding", text).strip("\n").splitlines()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "docs/data", tmp_path / "docs/data")
    monkeypatch.chdir(tmp_path / page.parent.relative_to(ROOT))
    text, names = page.read_text(encoding="utf-8"), {}
    with pl.Config():
        for code, shown in PYTHON.findall(text):
            exec(code, names)
            assert comparable(capsys.readouterr().out) == comparable(shown), code
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    for name, value in {"COLUMNS": "100", "TERM": "unknown"}.items():
        monkeypatch.setenv(name, value)
    for words, shown in COMMAND.findall(text):
        status, (printed, errors) = main(shlex.split(words.replace("\\\n", " "))), capsys.readouterr()
        assert status == 0, errors
        assert not shown or comparable(printed) == comparable(shown), words
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def test_the_examples_are_found():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert len(PYTHON.findall(text)) == text.count("```python") > 0
    assert len(COMMAND.findall(text)) == text.count("$ passiverl") > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
