"""Every Python block and every `$ passiverl` line of the manual runs."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") or blocks(p, "console")], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    folder = tmp_path / page.parent.relative_to(ROOT)
    (script := folder / "page.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    lines = re.findall(r"^\$ passiverl (.*)", "".join(blocks(page, "console")).replace("\\\n", " "), re.MULTILINE)
    for arguments in ([script], *(["-m", "passiverl_fast", *shlex.split(line, comments=True)] for line in lines)):
        done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, check=False)
        assert done.returncode == 0, (arguments, done.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
