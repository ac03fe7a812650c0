"""Options that several commands take together, and receive as one argument."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Command = Callable[..., None]


def grouped(name: str, group: Callable[..., object]) -> Callable[[Command], Command]:
    """Put the parameters of `group` in the place of a command's parameter `name`.

    Typer then shows them as options, and the command is given what `group` makes of them.
    """
    options = inspect.signature(group).parameters

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_options(**arguments: Any) -> None:
            given = {option: arguments.pop(option) for option in options}
            command(**arguments, **{name: group(**given)})

        parameters = [
            each.replace(kind=each.KEYWORD_ONLY)
            for parameter in inspect.signature(command).parameters.values()
            for each in (options.values() if parameter.name == name else [parameter])
        ]
        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_options

    return decorate
