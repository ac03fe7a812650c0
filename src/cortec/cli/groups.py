"""Options that several commands take together, and receive as one argument."""

import inspect
from collections.abc import Callable
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees a parameter whose type is a NamedTuple as one option for each of its fields."""
    groups, parameters = {}, list[inspect.Parameter]()
    for one in inspect.signature(command).parameters.values():
        if hasattr(one.annotation, "_fields"):
            groups[one.name] = one.annotation
            parameters += inspect.signature(one.annotation).parameters.values()
        else:
            parameters.append(one)

    def spread(**arguments: Any) -> None:
        for name, group in groups.items():
            arguments[name] = group(*map(arguments.pop, group._fields))
        command(**arguments)

    signature = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in parameters])
    spread.__signature__ = signature  # type: ignore[attr-defined]
    spread.__annotations__ = {one.name: one.annotation for one in parameters}
    spread.__doc__ = command.__doc__
    return spread
