"""All that is promised for good. `public-surface.txt` may gain lines, and must never lose one."""

import dataclasses
import inspect
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest
import typer

import cortec
from cortec.cli.app import build
from tests.command import cortec as command

COMMANDS = typer.main.get_command(build()).commands
PINNED = Path(__file__).with_name("public-surface.txt")


def _fields(prefix, kind):
    """The attributes of a result, which are also the keys of `--json`."""
    for inner in typing.get_args(kind):
        yield from _fields(prefix, inner)
    if dataclasses.is_dataclass(kind):
        for field in dataclasses.fields(kind):
            yield f"{prefix}.{field.name}"
            yield from _fields(f"{prefix}.{field.name}", field.type)
    yield from (f"{prefix}.{name}" for name in getattr(kind, "_fields", ()))


def _keys(prefix, node, definitions):
    if isinstance(node, list):
        for item in node:
            yield from _keys(prefix, item, definitions)
    elif isinstance(node, dict):
        if "$ref" in node:
            node = definitions[node["$ref"].rpartition("/")[2]]
        for key, child in node.get("properties", {}).items():
            yield f"{prefix}.{key}"
            yield from _keys(f"{prefix}.{key}", child, definitions)
        for key in ("anyOf", "items", "additionalProperties"):
            yield from _keys(prefix, node.get(key), definitions)


def surface():
    for name in cortec.__all__:
        thing = getattr(cortec, name)
        yield f"cortec.{name}"
        if name in ("Schema", "Release"):
            methods = (m for m in vars(thing) if not m.startswith(("_", "model_")))
            yield from (f"cortec.{name}.{method}" for method in methods)
        elif name != "CortecError":
            signature = inspect.signature(thing)
            for place, each in enumerate(signature.parameters.values()):
                where = "" if each.kind == each.KEYWORD_ONLY else f"{place}: "
                default = "" if each.default is each.empty else f"={each.default!r}"
                yield f"cortec.{name}({where}{each.name}{default})"
                if (name, each.name) == ("init", "data"):  # required in format 1's interface
                    yield "cortec.init(0: data)"
            yield from _fields(f"cortec.{name}()", signature.return_annotation)
    for name, each in COMMANDS.items():
        yield from (f"cortec {name} {o}" for p in each.params for o in p.opts + p.secondary_opts)
    schema = cortec.Schema.model_json_schema()
    yield from _keys("schema", schema, schema["$defs"])


def test_the_public_surface_is_the_pinned_one():
    assert set(surface()) == set(PINNED.read_text().splitlines())


def test_the_functions_keep_their_names_beside_the_subpackages():
    from cortec.model import fit  # noqa: F401
    from cortec.release import model  # noqa: F401

    assert inspect.isfunction(cortec.decode)
    assert inspect.isfunction(cortec.release)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example(name):
    assert re.search(rf"Examples?:\s+cortec {name}", command(name, "--help").stdout)


def test_help_imports_nothing_heavy():
    traced = [sys.executable, "-X", "importtime", "-m", "cortec", "--help"]
    imported = subprocess.run(traced, capture_output=True, text=True, check=True).stderr
    assert " typer\n" in imported
    assert not re.search(r" (numpy|pyarrow|pydantic|opendp|jinja2)\n", imported)
