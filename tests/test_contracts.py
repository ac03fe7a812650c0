"""Each import contract can fail, and the privacy core stays short enough to read."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "cortec"
PLANTED = {
    "Layers: decode and release never reach the code that reads real rows": (
        "decode/rows.py",
        "cortec.curator.ledger",
    ),
    "Only privacy imports OpenDP": ("curator/spend.py", "opendp"),
    "Privacy knows no table": ("privacy/budget.py", "pandas"),
    "Only the gate draws noise": ("curator/draft/discover.py", "cortec.privacy.noise"),
    "Methods see only what the gate gives back": (
        "curator/methods/linked.py",
        "cortec.curator.count.local",
    ),
    "What reads a release reads no table": ("model/fit.py", "cortec.tables.read.source"),
    "Private discovery never reaches the drafting that reads rows freely": (
        "curator/draft/private/search.py",
        "cortec.curator.draft.public.cells",
    ),
    "No import circles": ("schema/axis.py", "cortec.schema.model"),
}


def test_a_planted_import_breaks_each_contract(tmp_path):
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    assert {contract["name"] for contract in settings["contracts"]} == set(PLANTED)
    shutil.copytree(SOURCE, tmp_path / "cortec", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for path, module in PLANTED.values():
        with (tmp_path / "cortec" / path).open("a") as file:
            file.write(f"import {module}\n")
    lint = "from importlinter.cli import lint_imports; lint_imports(no_cache=True)"
    done = subprocess.run(
        [sys.executable, "-c", lint], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    report = " ".join(done.stdout.split())
    for name, (path, module) in PLANTED.items():
        assert f"{name} BROKEN" in report
        if name != "No import circles":
            assert f"cortec.{path.removesuffix('.py').replace('/', '.')} -> {module}" in report


def test_the_privacy_core_is_under_1300_lines():
    core = [*SOURCE.glob("privacy/*.py"), *SOURCE.glob("curator/gate/*.py")]
    assert 0 < sum(len(path.read_text().splitlines()) for path in core) < 1_300
