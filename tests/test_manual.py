"""The manual's links lead somewhere, and the commands and snippets of its guides work."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from development.environment import ROOT
from support import python_path

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])
GUIDES = ["README.md", "docs/guide.md", "docs/installing.md", "docs/python.md"]
# A comment on the line before a block keeps it from being run.
BLOCK = re.compile(r"^(<!-- (?:set-up|not run: .+) -->\n)?```(sh|python)\n((?s:.*?))^```", re.M)


def anchors(page: Path) -> set[str]:
    titles = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page: Path) -> None:
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page() -> None:
    readme = (ROOT / "README.md").read_text()
    pages = [page.relative_to(ROOT) for page in ROOT.glob("docs/**/*.md")]
    assert [page for page in pages if f"({page}" not in readme] == []


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide(guide: str, installed_wheel: Path, tmp_path: Path) -> None:
    shutil.copy(ROOT / "examples" / "models" / "classifier.onnx", tmp_path / "model.onnx")
    blocks = BLOCK.findall((ROOT / guide).read_text())
    assert blocks
    path = f"{installed_wheel / 'bin'}{os.pathsep}{os.environ['PATH']}"
    variables = {**os.environ, "PATH": path, "PYTHONPATH": python_path(installed_wheel)}
    for language, command in ("sh", ["sh", "-ec"]), ("python", [sys.executable, "-c"]):
        script = "".join(text for excuse, kind, text in blocks if kind == language and not excuse)
        subprocess.run([*command, script], cwd=tmp_path, env=variables, check=True)
