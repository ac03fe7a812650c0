"""Differentially private releases of tables, and synthetic rows decoded from them.

The names in `__all__` are the whole public interface. Every module and subpackage is private.
"""

from importlib import import_module as _import
from typing import TYPE_CHECKING as _TYPE_CHECKING

__all__ = [
    "CortecError",
    "LanguageModel",
    "Release",
    "Schema",
    "Source",
    "attack",
    "audit",
    "bound",
    "check",
    "combine",
    "decode",
    "demo",
    "estimate",
    "evaluate",
    "init",
    "kept",
    "ledger",
    "plan",
    "release",
    "review",
    "run",
    "split",
    "verify",
]

if _TYPE_CHECKING:
    from cortec.api.attack import attack
    from cortec.api.audit import audit
    from cortec.api.bound import bound
    from cortec.api.check import check
    from cortec.api.combine import combine
    from cortec.api.decode import decode
    from cortec.api.demo import demo
    from cortec.api.estimate import estimate
    from cortec.api.evaluate import evaluate
    from cortec.api.init import init
    from cortec.api.kept import kept
    from cortec.api.ledger import ledger
    from cortec.api.plan import plan
    from cortec.api.release import release
    from cortec.api.review import review
    from cortec.api.run import run
    from cortec.api.split import split
    from cortec.api.verify import verify
    from cortec.decode.llm.settings import LanguageModel
    from cortec.errors import CortecError
    from cortec.release.model import Release
    from cortec.schema.model import Schema
    from cortec.tables.read.source import Source
else:
    _CLASSES = {
        "CortecError": "errors",
        "LanguageModel": "decode.llm.settings",
        "Release": "release.model",
        "Schema": "schema.model",
        "Source": "tables.read.source",
    }

    # Two functions share their names with subpackages. Python binds a subpackage to its name on
    # its first import only, so import both now, while they are cheap, and free the names.
    for _name in ("decode", "release"):
        _import(f"{__name__}.{_name}")
        del globals()[_name]

    def __getattr__(name: str) -> object:
        # Loaded on first use, so that `cortec --help` imports nothing heavy.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_import(f"{__name__}.{_CLASSES.get(name, f'api.{name}')}"), name)

    def __dir__() -> list[str]:
        return __all__
