"""Installing as a stranger would, into an empty environment, from what git has committed."""

import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
OUTPUTS = {"release.json", "review.html", "synthetic.csv"}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def written(folder):
    return {path.name for path in folder.iterdir()}


def test_the_readme_command_a_wheel_and_a_git_url_each_give_a_working_demo(tmp_path):
    clone = tmp_path / "clone"
    run("git", "clone", "-q", ROOT, clone, cwd=tmp_path)
    (command,) = re.findall(r"^python3 .* demo.*", (clone / "README.md").read_text(), re.M)
    run("bash", "-c", command, cwd=clone)
    assert written(clone / "demo") >= OUTPUTS

    pip, cortec = (clone / ".venv" / "bin" / name for name in ("pip", "cortec"))
    installed = set(re.findall(r"^[\w-]+", run(pip, "freeze", cwd=tmp_path).lower(), re.M))
    assert "opendp" in installed
    assert not installed & {"jax", "torch", "pyspark", "adbc-driver-postgresql", "openai"}

    run(pip, "wheel", "-q", "--no-deps", clone, cwd=tmp_path)
    (wheel,) = tmp_path.glob("cortec-*.whl")
    for name, source in (("wheel", wheel), ("git", f"git+{clone.as_uri()}")):
        run(pip, "install", "-q", "--force-reinstall", "--no-deps", source, cwd=tmp_path)
        run(cortec, "demo", "-o", name, cwd=tmp_path)
        assert written(tmp_path / name) >= OUTPUTS
        run(cortec, "demo", "--related", "-o", f"{name}-related", cwd=tmp_path)
        assert written(tmp_path / f"{name}-related/synthetic") == {
            "patients.csv",
            "visits.csv",
            "drugs.csv",
        }
    assert any((clone / ".venv").glob("lib/*/site-packages/cortec/py.typed"))
