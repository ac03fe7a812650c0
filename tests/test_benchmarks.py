from importlib import import_module
from pathlib import Path


def test_every_benchmark_finds_what_it_imports_from_the_project():
    names = [path.stem for path in (Path(__file__).parents[1] / "benchmarks").glob("[a-z]*.py")]
    lacking = set()
    for name in names:
        try:
            import_module(f"benchmarks.{name}")
        except ModuleNotFoundError as error:
            lacking.add(error.name.split(".")[0])  # peers and outside scorers may be absent
    assert "quality" in names
    assert not lacking & {"cortec", "benchmarks"}
