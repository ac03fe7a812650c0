"""Every example in the manual runs, page by page, in a folder where the demo has run."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from cortec import Schema
from cortec.model.tree.possible import check_possible
from tests.command import cortec

ROOT = Path(__file__).parents[1]
README, MANUAL = ROOT / "README.md", sorted((ROOT / "docs").glob("*.md"))


def examples(page):
    """Each block of code, as its language, its text, and any output shown directly after it."""
    pattern = r"^```(sh|python|toml)\n(.*?)^```(?:\n\n```text\n(.*?)^```)?"
    return re.findall(pattern, page.read_text(), re.M | re.S)


def words(text):
    """The words of some output, without the numbers, which noise changes."""
    return " ".join(re.findall(r"[A-Za-z]+", text))


def run_line(line, refused=False):
    """Run one line of shell, and print what it printed. `refused` expects cortec to refuse it."""
    program, *arguments = shlex.split(line)
    if program != "cortec" or re.search(r"[|>$]", line):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(["bash", "-ec", line], check=True, env=os.environ | {"PATH": path})
        return
    outcome = cortec(*arguments)
    # A verdict rests on fresh noise, and may go either way.
    allowed = (0, 1) if arguments[0] in ("attack", "bound") else (0,)
    assert outcome.status in ((2,) if refused else allowed), f"{line}\n{outcome.stderr}"
    print(outcome.stdout, outcome.stderr)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert cortec("demo", "-o", folder).status == 0
    return folder


@pytest.mark.parametrize(
    "page",
    [README, *(pytest.param(page, marks=pytest.mark.slow) for page in MANUAL if examples(page))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, demo, tmp_path, monkeypatch, capfd):
    shutil.copytree(demo, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text, shown in examples(page):
        if language == "python":
            exec(text, names)
        elif language == "toml":
            least = {"name": "fragment", "privacy": {"max_rows_per_person": 1}}
            check_possible(Schema.from_dict(least | tomllib.loads(text)))
        # The README's two set-up commands are run by test_install.py and by CI itself.
        elif not text.startswith("python3 -m venv"):
            for line in text.replace("\\\n", " ").splitlines():
                run_line(line, refused=shown.startswith("Error:"))
        # Only the first line is compared, since noise decides which lines follow a heading.
        printed = capfd.readouterr().out
        assert words(shown.partition("\n")[0]) in words(printed), f"{text}\n{printed}"


@pytest.mark.parametrize("page", [README, *MANUAL], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.parametrize("page", [README, *MANUAL], ids=lambda page: page.name)
def test_named_source_files_exist(page):
    for path in re.findall(r"`([\w/]+\.py)`", page.read_text()):
        assert any((ROOT / folder / path).exists() for folder in (".", "src/cortec", "tests")), path
