"""Differentially private releases of tables, and synthetic rows decoded from them.

The names in `__all__` are the whole public interface. Every module and subpackage is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__: list[str] = []

_HOMES = {
    "CortecError": "errors",
    "Release": "release.model",
    "Schema": "schema.model",
    "Source": "tables.source",
}

if not TYPE_CHECKING:
    # Two functions share their names with subpackages. Python binds a subpackage to its name on
    # its first import only, so import both now, while they are cheap, and free the names.
    for _name in ("decode", "release"):
        import_module(f"{__name__}.{_name}")
        del globals()[_name]

    def __getattr__(name):
        # Loaded on first use, so that `cortec --help` imports nothing heavy.
        if name not in _HOMES and name not in _COMMANDS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, f'api.{name}')}"), name)


_COMMANDS = [
    "attack",
    "audit",
    "bound",
    "check",
    "decode",
    "demo",
    "evaluate",
    "init",
    "ledger",
    "plan",
    "release",
    "review",
    "run",
    "split",
    "verify",
]
